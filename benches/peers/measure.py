"""Runs one side (one library) of a row. All sides share its repetition and memory measurement."""

import json
import os
import pickle
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import threadpoolctl

from peers.inputs import WORK_DIRECTORY, Input
from peers.worker import Job

SCRATCH = (WORK_DIRECTORY / f"scratch-{os.getpid()}").absolute()
MAX_CALL_COUNT, SMALL_SAMPLE_SIZE, FIRST_CALL_PROCESS_COUNT = 2000, 9, 5
SLOW_SECONDS = 2.5
"""A side is not called again once its calls total this many seconds."""


class ProcessError(Exception):
    """A side's process ended with an error."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    memory: int
    """The peak increase of the resident set during the first call, in bytes."""
    output_directory: Path


class LsiSide:
    """A job of the Rust driver. As another side's argument, it resolves to its outputs' path."""

    def __init__(self, job: str, *arguments: "Argument", name: str = "lsi", keep: bool = False):
        self.job, self.arguments, self.name, self.keep = job, arguments, name, keep
        self.output_directory: Path | None = None

    def build_command(self, directory: Path) -> list[object]:
        return [build_driver(), directory, self.job, *map(resolve_argument, self.arguments)]


class Peer:
    """A Python function that reads its arguments and returns the job to time."""

    def __init__(self, name: str, prepare: Callable[..., Job], *arguments: "Argument"):
        self.name, self.prepare, self.arguments = name, prepare, arguments

    def build_command(self, directory: Path) -> list[object]:
        call = self.prepare, [resolve_argument(argument) for argument in self.arguments]
        (directory / "call").write_bytes(pickle.dumps(call))
        return [sys.executable, "-m", "peers.worker", directory]


class RustPeer:
    """A job of the package in benches/svd."""

    def __init__(self, name: str, *arguments: "Argument"):
        self.name, self.arguments = name, arguments

    def build_command(self, directory: Path) -> list[object]:
        return [build_rust_peers(), directory, *map(resolve_argument, self.arguments)]


Side = LsiSide | Peer | RustPeer
Argument = str | int | float | Input | LsiSide


def resolve_argument(argument: Argument) -> object:
    if isinstance(argument, Input):
        return argument.path().absolute()
    if isinstance(argument, LsiSide):
        return argument.output_directory or measure(argument, 0).output_directory
    return argument


def build_executable(*arguments: object) -> str:
    """Runs cargo, and returns the path of the executable that it built."""
    command = ["cargo", *map(str, arguments), "--message-format=json-render-diagnostics"]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return str([path for line in lines if (path := json.loads(line).get("executable"))][-1])


@cache
def build_driver() -> str:
    """Builds the driver, unless LSI_DRIVER names one that was built before."""
    return os.environ.get("LSI_DRIVER") or build_executable("bench", "--bench=driver", "--no-run")


@cache
def build_rust_peers() -> str:
    manifest = "--manifest-path=benches/svd/Cargo.toml"
    return build_executable("build", "--release", manifest, "--target-dir", WORK_DIRECTORY / "rust")


@cache
def detect_blas_kernel() -> dict[str, str]:
    """The kernel that the newest OpenBLAS here picks, as an environment variable for every peer.

    faiss ships an old OpenBLAS, which misdetects a recent processor as one without AVX.
    """
    pools = [pool for pool in threadpoolctl.threadpool_info() if pool["internal_api"] == "openblas"]
    pools.sort(key=lambda pool: [int(part) for part in re.findall(r"\d+", pool["version"])])
    return {"OPENBLAS_CORETYPE": pools[-1]["architecture"]} if pools else {}


def needs_more_calls(times: list[float], budget: float) -> bool:
    """The first call also pays for page faults, so it is the only sample only if it is slow."""
    if len(times) < 3:
        return sum(times) < SLOW_SECONDS
    return len(times) < MAX_CALL_COUNT and sum(times[1:]) < budget


def summarize_times(times: list[float]) -> float:
    """The median, or the minimum of a small sample, because noise only ever adds time."""
    return min(times) if len(times) <= SMALL_SAMPLE_SIZE else statistics.median(times)


def measure(side: Side, budget: float) -> Measurement:
    directory = Path(tempfile.mkdtemp(dir=SCRATCH))
    command = [str(word) for word in side.build_command(directory)]
    os.sync()  # Earlier rows' dirty pages must not be flushed during this one.
    pipe, env = (
        subprocess.PIPE,
        (detect_blas_kernel() if isinstance(side, Peer) else {}) | os.environ,
    )
    with (
        open(directory / "errors", "w") as errors,
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=errors, text=True, env=env
        ) as process,
    ):

        def request_calls(call_count: int | None = None) -> list[str]:
            assert process.stdin and process.stdout
            if call_count:
                print(call_count, file=process.stdin, flush=True)
            if words := process.stdout.readline().split():
                return list(words)
            raise make_process_error(side, directory, process.wait())

        request_calls()
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # Resets the peak.
        before = read_status_bytes(process.pid, "VmRSS")
        times = [float(word) for word in request_calls(1)]
        memory = read_status_bytes(process.pid, "VmHWM") - before
        while budget and needs_more_calls(times, budget):
            times += map(float, request_calls(1 + len(times) // 4))
    if process.returncode:
        raise make_process_error(side, directory, process.returncode)
    if isinstance(side, LsiSide) and side.keep:
        side.output_directory = directory
    return Measurement(summarize_times(times), max(memory, 0), directory)


def measure_first_call(side: Side) -> Measurement:
    """The median of the first calls of several new processes."""
    start, runs = time.monotonic(), [measure(side, 0)]
    while len(runs) < FIRST_CALL_PROCESS_COUNT and time.monotonic() - start < SLOW_SECONDS:
        runs.append(measure(side, 0))
    return replace(runs[0], seconds=statistics.median(run.seconds for run in runs))


def read_status_bytes(pid: int, field: str) -> int:
    match = re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    assert match
    return int(match[1]) * 1024


def make_process_error(side: Side, directory: Path, exit_code: int) -> ProcessError:
    return ProcessError(
        f"{side.name} ended with status {exit_code}:\n{(directory / 'errors').read_text()}"
    )
