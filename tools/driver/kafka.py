"""A real Kafka broker, which is its own controller, on free loopback ports."""

import subprocess
import time
from pathlib import Path
from typing import Self

from driver import maven
from driver.ports import HOST, reserve_port

ARTIFACTS = ("org.apache.kafka:kafka_2.13:4.1.1", "org.slf4j:slf4j-simple:1.7.36")
WAIT_SECONDS = 120
USER = "reader"
PASSWORD = "correct-horse-battery"
KEY_PASSWORD = "staple-for-the-key"

# SSL asks for a client's certificate, and the two SASL listeners for a password.
LISTENERS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
JAVA_OPTIONS = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)
STARTED = "Kafka Server started"


def _run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, timeout=WAIT_SECONDS)
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")


class Broker:
    """Runs in the empty `folder` until its `with` block ends. It keeps its ports and data over `stop` and `start`.

    One self-signed certificate stands for the authority, the broker and the client. `keys` is the folder that holds
    it, as certificate.pem, and its key, as key.pem under KEY_PASSWORD.
    """

    def __init__(self, folder: Path) -> None:
        self._java = ["java", *JAVA_OPTIONS, "-cp", maven.class_path(*ARTIFACTS)]
        self._folder = folder
        self._properties = folder / "server.properties"
        self._log = folder / "broker.log"
        self._ports = {name: reserve_port() for name in (*LISTENERS, "CONTROLLER")}
        self.keys = folder / "keys"
        self._make_keys()
        self._properties.write_text("".join(f"{name}={value}\n" for name, value in self._settings().items()))
        self._format()
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        for reservation in self._ports.values():
            reservation.close()

    def address(self, listener: str = "PLAINTEXT") -> str:
        return f"{HOST}:{self._ports[listener].getsockname()[1]}"

    def start(self) -> None:
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*self._java, "kafka.Kafka", self._properties], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        deadline = time.monotonic() + WAIT_SECONDS
        while STARTED not in self._log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError(f"the broker did not start:\n{self._log.read_text()}")
            time.sleep(0.05)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(WAIT_SECONDS)

    def _make_keys(self) -> None:
        self.keys.mkdir()
        certificate, key, password = self.keys / "certificate.pem", self.keys / "key.pem", f"pass:{KEY_PASSWORD}"
        request = f"req -x509 -newkey rsa:2048 -days 2 -subj /CN=tests -addext subjectAltName=IP:{HOST}".split()
        _run("openssl", *request, "-passout", password, "-keyout", key, "-out", certificate)
        export = ["pkcs12", "-export", "-passin", password, "-passout", password]
        _run("openssl", *export, "-in", certificate, "-inkey", key, "-out", self._folder / "broker.p12")

    def _format(self) -> None:
        scram = f"SCRAM-SHA-256=[name={USER},password={PASSWORD}]"
        arguments = ["--config", str(self._properties), "--cluster-id", "RnVsbWFyJ3MgdGVzdHMhIQ", "--add-scram", scram]
        _run(*self._java, "kafka.tools.StorageTool", "format", *arguments)

    def _settings(self) -> dict[str, object]:
        security = "org.apache.kafka.common.security"
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self._folder / "data",
            "controller.quorum.voters": f"1@{self.address('CONTROLLER')}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(f"{name}://{self.address(name)}" for name in self._ports),
            "listener.security.protocol.map": ",".join(["CONTROLLER:PLAINTEXT", *(f"{n}:{n}" for n in LISTENERS)]),
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": self._folder / "broker.p12",
            "ssl.keystore.password": KEY_PASSWORD,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.keys / "certificate.pem",
            "ssl.client.auth": "required",
            "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
                f'{security}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
            ),
            "listener.name.sasl_ssl.sasl.enabled.mechanisms": "SCRAM-SHA-256",
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": f"{security}.scram.ScramLoginModule required;",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "log.retention.ms": -1,
            "log.index.size.max.bytes": 1 << 18,
            "log.cleaner.dedupe.buffer.size": 1 << 21,
            "num.network.threads": 1,
            "num.io.threads": 2,
            "broker.heartbeat.interval.ms": 250,
        }
