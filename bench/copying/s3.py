"""To and from MinIO, beside s5cmd and rclone: the time that a copy takes, and the processor time of its client."""

import functools
import shutil
from collections.abc import Mapping
from pathlib import Path

from bench.copying.frame import FULMAR, Cost, check_same, checksums, fulmar_copy, make_tree, run, scratch, take_turns
from bench.measure import Options, say
from bench.report import Target, at_least, at_most, print_figures
from driver.binary import Argument
from driver.minio import BUCKET, REGION, Minio

SMALL_FILE_BYTES = 4096
LARGE_FILES = 4
PEERS = ("s5cmd", "rclone")
S5CMD = ["s5cmd", "--log=error", "--numworkers=32", "cp", "--concurrency=4", "--part-size=64"]
RCLONE = [
    *("rclone", "copy", "--config=", "--stats=0", "--transfers=32", "--fast-list", "--no-check-dest", "--inplace"),
    *("--ignore-checksum", "--use-server-modtime", "--local-no-preallocate", "--multi-thread-streams=0"),
    *("--buffer-size=0", "--s3-provider=Minio", "--s3-env-auth", "--s3-no-check-bucket", "--s3-no-head"),
    *("--s3-no-head-object", "--s3-disable-checksum", "--s3-use-unsigned-payload=true", "--s3-upload-cutoff=5G"),
]


class Copies:
    """Moves the tree in `source` with each tool. Every tool downloads the same objects."""

    def __init__(self, minio: Minio, source: Path, frees_space: bool) -> None:
        self._minio = minio
        self._source = source
        self._frees_space = frees_space
        self._expected = checksums(source)
        self._objects = minio.fresh_url()
        self._environment = minio.environment() | {
            "S3_ENDPOINT_URL": f"http://{minio.address}",
            "RCLONE_S3_ENDPOINT": f"http://{minio.address}",
            "RCLONE_S3_REGION": REGION,
        }
        self._copy(FULMAR, source, self._objects)

    def upload(self, tool: str, round_number: int) -> Cost:
        url = f"s3://{BUCKET}/{tool}-{round_number}"
        cost = self._copy(tool, self._source, url)
        if round_number == 0:
            self._fetch("s5cmd", url, self._source.with_name(f"upload of {tool}"), tool)
        if self._frees_space:
            for name in self._minio.names(url):
                self._minio.request("DELETE", f"{url}/{name}")
        return cost

    def download(self, tool: str, round_number: int) -> Cost:
        return self._fetch(tool, self._objects, self._source.with_name(f"{tool}-{round_number}"), tool)

    def _fetch(self, tool: str, url: str, target: Path, maker: str) -> Cost:
        cost = self._copy(tool, url, target)
        check_same(self._expected, target, maker)
        if self._frees_space:
            shutil.rmtree(target)
        return cost

    def _copy(self, tool: str, source: Path | str, target: Path | str) -> Cost:
        if tool == FULMAR:
            return fulmar_copy(source, target, env=self._environment)
        command: list[Argument]
        if tool == "s5cmd":
            command = [*S5CMD, f"{source}/" if isinstance(source, Path) else f"{source}/*", f"{target}/"]
        else:
            command = [*RCLONE, *(str(place).replace("s3://", ":s3:") for place in (source, target))]
        sync: list[list[Argument]] = [["sync", "--file-system", target]] if isinstance(target, Path) else []
        return run(command, *sync, env=self._environment)


def run_small_files(options: Options) -> list[Target]:
    return _measure(f"{options.objects:,} files of 4 KB", options.objects, SMALL_FILE_BYTES, options.copy_runs)


def run_large_files(options: Options) -> list[Target]:
    work = f"{LARGE_FILES} files of {options.object_mib:,} MiB"
    return _measure(work, LARGE_FILES, options.object_mib << 20, options.copy_runs)


def _measure(work: str, files: int, file_bytes: int, runs: int) -> list[Target]:
    with scratch() as folder, scratch() as server_folder, Minio(server_folder) as minio:
        say(f"copying {work} to and from MinIO")
        # Small files stay, since ext4 is slow to make files where it has just removed some.
        copies = Copies(minio, make_tree(folder / "source", files, file_bytes), file_bytes > SMALL_FILE_BYTES)
        ways = {
            way: take_turns({tool: functools.partial(copy, tool) for tool in (FULMAR, *PEERS)}, runs)
            for way, copy in (("to MinIO", copies.upload), ("from MinIO", copies.download))
        }
    rows = {}
    for way, costs in ways.items():
        rows[f"{way}, ms"] = {tool: cost.seconds * 1000 for tool, cost in costs.items()}
        rows[f"{way}, client CPU, ms"] = {tool: cost.cpu_seconds * 1000 for tool, cost in costs.items()}
    print_figures(work, rows)
    return [target for way, costs in ways.items() for target in _targets(f"{work} {way}", costs)]


def _targets(work: str, costs: Mapping[str, Cost]) -> list[Target]:
    fastest = min(PEERS, key=lambda peer: costs[peer].seconds)
    leanest = min(PEERS, key=lambda peer: costs[peer].cpu_seconds)
    ours = costs[FULMAR]
    return [
        at_least(work, costs[fastest].seconds / ours.seconds, f"times {fastest}", 1),
        at_most(f"{work}: client CPU", ours.cpu_seconds / costs[leanest].cpu_seconds, f"of {leanest}'s", 0.5),
    ]
