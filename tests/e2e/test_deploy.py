"""The files under deploy/, as Kubernetes' API server, Compose and systemd judge them. No container or unit runs."""

import copy
import json
import os
import re
import subprocess

import pytest

from driver.binary import BINARY, ROOT
from driver.certificates import Certificates
from driver.kubernetes import ApiServer, Etcd

DEPLOY = ROOT / "deploy"
UNIT = (DEPLOY / "fulmar.service").read_text()
PAGE = (ROOT / "docs/deploying.md").read_text()
WORKLOADS = ["fulmar-root", "fulmar-data", "fulmar-ingest", "fulmar-compact"]
PASSWORDS = {"FULMAR_ADMIN_PASSWORD": "first", "POSTGRES_PASSWORD": "se/c@nd", "MINIO_ROOT_PASSWORD": "the third"}
ROLES = {"root", "data", "metadata", "ingest", "compact"}
FLIGHT_PORT = 8434


def output_of(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def flags_of(arguments):
    assert arguments[0] == "serve"
    return dict(argument.split("=", 1) for argument in arguments[1:])


def example(text):
    """The page's one block of shell that has this text."""
    [block] = [block for block in re.findall(r"^```sh\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL) if text in block]
    return block


def follow_page(api, overlay):
    """Runs the page's commands that apply this folder of deploy/, and returns its objects as the server has them."""
    result = api.shell(example(f"--kustomize deploy/{overlay}\n"))
    # kubectl validates strictly by default. Pod Security's objections to a workload are only warnings.
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(output_of(api.kubectl("get", "--output=json", "--kustomize", DEPLOY / overlay)))["items"]


def keys_of(api, kind, name):
    return set(json.loads(output_of(api.kubectl("get", "--namespace=fulmar", "--output=json", kind, name)))["data"])


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    (folder / "deploy").symlink_to(DEPLOY)
    with Etcd(folder) as etcd, ApiServer(folder, etcd) as server:
        yield server


@pytest.fixture(scope="module")
def objects(api):
    """What the server holds once the manifests are applied, by kind and name."""
    (api.folder / "secrets.env").write_text(example("FULMAR_CATALOG="))
    items = follow_page(api, "kubernetes")
    # A pod needs this, which a controller would make.
    output_of(api.kubectl("create", "serviceaccount", "default", "--namespace=fulmar"))
    return {(item["kind"], item["metadata"]["name"]): item for item in items}


@pytest.fixture
def templates(objects):
    """The template of each workload's pods, by the workload's name."""
    found = {name: item["spec"]["template"] for (_, name), item in objects.items() if "template" in item["spec"]}
    assert sorted(found) == sorted(WORKLOADS)
    return copy.deepcopy(found)


def create_pod(api, template):
    """Pod Security only warns about a workload. It refuses the pods."""
    metadata = template["metadata"] | {"name": "trial", "namespace": "fulmar"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
    return api.kubectl("create", "--dry-run=server", "--validate=strict", "--filename=-", stdin=json.dumps(pod))


def selected(templates, labels):
    return [name for name, template in templates.items() if labels.items() <= template["metadata"]["labels"].items()]


def test_every_manifest_is_applied(objects):
    manifests = [path for path in (DEPLOY / "kubernetes").iterdir() if path.name != "kustomization.yaml"]
    kinds = [kind for path in manifests for kind in re.findall(r"^kind: (\w+)", path.read_text(), re.MULTILINE)]
    assert sorted(kinds) == sorted(kind for kind, _ in objects)


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_pod_is_admitted_at_the_restricted_level(api, templates, name):
    output_of(create_pod(api, templates[name]))


def test_the_page_makes_the_settings_that_pods_read(api, templates):
    for template in templates.values():
        config, secret = template["spec"]["containers"][0]["envFrom"]
        assert "FULMAR_STORAGE" in keys_of(api, "configmap", config["configMapRef"]["name"])
        assert {"FULMAR_CATALOG", "FULMAR_ADMIN_PASSWORD"} <= keys_of(api, "secret", secret["secretRef"]["name"])


def test_a_pod_that_may_run_as_root_is_refused(api, templates):
    del templates["fulmar-data"]["spec"]["securityContext"]["runAsNonRoot"]
    result = create_pod(api, templates["fulmar-data"])
    assert result.returncode != 0
    assert re.search(r'Forbidden.*violates PodSecurity "restricted', result.stderr)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("readinessProbe", "readynessProbe", "unknown field"),
        ("containerPort: 8434", "containerPort: 84340", "must be between 1 and 65535"),
        ("name: scratch, emptyDir", "name: other, emptyDir", 'Not found: "scratch"'),
    ],
)
def test_a_broken_manifest_is_refused(api, objects, right, wrong, message):
    text = (DEPLOY / "kubernetes/compact.yaml").read_text().replace("fulmar-compact", "broken").replace(right, wrong)
    result = api.kubectl(
        "create", "--dry-run=server", "--validate=strict", "--namespace=fulmar", "--filename=-", stdin=text
    )
    assert result.returncode != 0
    assert message in result.stderr


def test_pods_fill_every_role_and_have_time_to_drain(templates):
    roles = set()
    for template in templates.values():
        [container] = template["spec"]["containers"]
        flags = flags_of(container["args"])
        roles.update(flags["--roles"].split(","))
        needed = container["lifecycle"]["preStop"]["sleep"]["seconds"] + int(flags["--drain-timeout"])
        assert template["spec"]["terminationGracePeriodSeconds"] > needed
        ports = {port["name"] for port in container["ports"]}
        assert {container[f"{kind}Probe"]["httpGet"]["port"] for kind in ("startup", "liveness", "readiness")} <= ports
    assert roles == ROLES


def test_services_and_budgets_select_their_own_pods(objects, templates):
    for name in WORKLOADS:
        assert selected(templates, objects["PodDisruptionBudget", name]["spec"]["selector"]["matchLabels"]) == [name]
    for service, name in {"fulmar": "fulmar-root", "fulmar-data": "fulmar-data"}.items():
        spec = objects["Service", service]["spec"]
        assert selected(templates, spec["selector"]) == [name]
        ports = {port["name"] for port in templates[name]["spec"]["containers"][0]["ports"]}
        assert {port["targetPort"] for port in spec["ports"]} <= ports


def test_the_policy_opens_the_flight_port_only_to_peers_and_the_clients_of_roots(objects, templates):
    policy = objects["NetworkPolicy", "fulmar"]["spec"]
    assert selected(templates, policy["podSelector"]["matchLabels"]) == list(templates)
    [rule] = [rule for rule in policy["ingress"] if FLIGHT_PORT in [port["port"] for port in rule["ports"]]]
    assert rule["from"] == [{"podSelector": policy["podSelector"]}]
    for_clients = objects["NetworkPolicy", "fulmar-root"]["spec"]
    assert selected(templates, for_clients["podSelector"]["matchLabels"]) == ["fulmar-root"]
    assert for_clients["ingress"] == [{"ports": [{"port": FLIGHT_PORT, "protocol": "TCP"}]}]


@pytest.fixture(scope="module")
def encrypted_templates(api, objects):
    made = Certificates(api.folder / "certificates", "DNS:fulmar.fulmar.svc")
    for name, file in {"tls.crt": made.certificate, "tls.key": made.key, "ca.crt": made.authority}.items():
        file.rename(api.folder / name)
    items = follow_page(api, "kubernetes-tls")
    return [item["spec"]["template"] for item in items if "template" in item["spec"]]


def test_with_tls_every_pod_has_the_keys(api, encrypted_templates):
    assert len(encrypted_templates) == len(WORKLOADS)
    for template in encrypted_templates:
        output_of(create_pod(api, template))
        [container] = template["spec"]["containers"]
        settings = {variable["name"]: variable.get("value") for variable in container["env"]}
        mounts = {mount["mountPath"]: mount["name"] for mount in container["volumeMounts"]}
        [volume] = [volume for volume in template["spec"]["volumes"] if volume["name"] == "tls"]
        files = keys_of(api, "secret", volume["secret"]["secretName"])
        for name in ("CERT", "KEY", "CA"):
            folder, _, file = settings[f"FULMAR_TLS_{name}"].rpartition("/")
            assert mounts[folder] == "tls" and file in files
        assert "FULMAR_ADVERTISE" in settings


def compose_config(folder, passwords):
    return subprocess.run(
        ["docker-compose", "--file", DEPLOY / "compose.yaml", "--env-file", os.devnull, "config", "--format=json"],
        capture_output=True,
        text=True,
        env={"PATH": os.environ["PATH"], "HOME": str(folder), **passwords},
        timeout=120,
    )


@pytest.fixture
def services(tmp_path):
    return json.loads(output_of(compose_config(tmp_path, PASSWORDS)))["services"]


def test_compose_fills_every_role_and_publishes_only_on_loopback(services):
    roles = set()
    for name, service in services.items():
        if service["image"] == "fulmar":
            flags = flags_of(service["command"])
            roles.update(flags["--roles"].split(","))
            assert flags["--name"] == flags["--advertise"] == name
    assert roles == ROLES
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    build = services["root"]["build"]
    assert build["context"] == str(ROOT) and (ROOT / build["dockerfile"]).is_file()


@pytest.mark.parametrize("missing", PASSWORDS)
def test_compose_has_no_default_password(tmp_path, missing):
    result = compose_config(tmp_path, {name: value for name, value in PASSWORDS.items() if name != missing})
    assert result.returncode != 0
    assert missing in result.stderr


def analyze_unit(folder, text, *arguments):
    unit = folder / "fulmar.service"
    # The program must exist.
    unit.write_text(text.replace("/usr/local/bin/fulmar", str(BINARY)))
    return subprocess.run(["systemd-analyze", *arguments, unit], capture_output=True, text=True, timeout=120)


def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path):
    verified = analyze_unit(tmp_path, UNIT, "verify")
    assert (verified.returncode, verified.stderr) == (0, "")
    output_of(analyze_unit(tmp_path, UNIT, "security", "--offline=true", "--threshold=20"))
    assert "ProtectHouse" in analyze_unit(tmp_path, UNIT.replace("ProtectHome", "ProtectHouse"), "verify").stderr


def test_the_unit_has_time_to_drain():
    drain, stop = (int(re.search(rf"{name}=(\d+)", UNIT)[1]) for name in ("DRAIN_TIMEOUT", "TimeoutStopSec"))
    assert drain < stop


def test_every_setting_is_one_that_the_server_has(fulmar, templates, encrypted_templates, services):
    commands = [template["spec"]["containers"][0]["args"] for template in templates.values()]
    commands += [service["command"] for service in services.values() if service["image"] == "fulmar"]
    used = {flag for command in commands for flag in flags_of(command)}
    # The page has the ConfigMap and the Secret. The image's first stage has settings of ./dev.
    image = (DEPLOY / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    text = json.dumps([templates, encrypted_templates, services]) + image + UNIT + PAGE
    used |= {"--" + name.lower().replace("_", "-") for name in re.findall(r"\bFULMAR_([A-Z_]+)", text)}
    listed = set(re.findall(r"^ {1,12}(?:-\w, +)?(--[\w-]+)", fulmar("serve", "--help").stdout, re.MULTILINE))
    assert sorted(used - listed) == []
