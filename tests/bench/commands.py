"""Paths of the built programs, and helpers that run them, for all benchmarks."""

import json
import os
import re
import resource
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("INSTR_BUILD", ROOT / "build")).resolve()
BIN = BUILD / "bin"
# Holds fetched sources and compiled workloads. It may be shared, and deleted at any time.
CACHE = Path(os.environ.get("INSTR_BENCH_CACHE", ROOT / "build-bench")).resolve()
STORE = "trace.db"
LLVM = os.environ.get("INSTR_LLVM_VERSION", "22")
CLANG = (f"clang-{LLVM}", f"clang++-{LLVM}")
INSTR_CC = (str(BIN / "instr-cc"), str(BIN / "instr-c++"))
CSMITH = ("csmith", "--no-argc", "--max-funcs", "3", "--max-block-depth", "3")

Command = Sequence[str | Path]


@dataclass(frozen=True)
class TimedResult:
    seconds: float
    cpu_seconds: float  # of the process, and of the descendants that it waited for
    stdout: str
    stderr: str


def run_command(command: Command, directory: Path) -> str:
    """Runs `command` in `directory`, and returns its stdout."""
    return subprocess.check_output(command, cwd=directory, text=True, errors="surrogateescape")


def wait_until(condition: Callable[[], object], timeout: float = 60) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition is still false after {timeout} s")
        time.sleep(0.02)


def get_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def read_proc_status(pid: int, name: str) -> int:
    """Returns the field `name` of /proc/PID/status; sizes are in bytes."""
    match = re.search(rf"{name}:\s*(\d+)( kB)?", Path(f"/proc/{pid}/status").read_text())
    assert match
    return int(match[1]) * (1024 if match[2] else 1)


def report_checks(checks: dict[str, bool]) -> bool:
    """Prints each description with whether its check passed. Returns whether all did."""
    for text, has_passed in checks.items():
        print("ok  " if has_passed else "FAIL", text, flush=True)
    return all(checks.values())


def make_environment(directory: Path, variables: dict[str, str] | None = None) -> dict[str, str]:
    """Returns os.environ plus `variables`, without the user's own collector and its settings."""
    private = {"INSTR_SOCKET": str(directory / "absent.sock"), "XDG_CONFIG_HOME": str(directory)}
    return {**os.environ, **private, **(variables or {})}


def run_timed(command: Command, directory: Path, env: dict[str, str] | None = None) -> TimedResult:
    """Runs `command` in `directory`. Output goes to files, so no pipe reader competes for CPU."""
    environment = make_environment(directory, env)
    out, err = directory.with_suffix(".out"), directory.with_suffix(".err")
    with out.open("w") as stdout, err.open("w") as stderr:
        start, cpu_start = time.perf_counter(), get_children_cpu_seconds()
        status = subprocess.call(
            command, cwd=directory, env=environment, stdout=stdout, stderr=stderr
        )
        times = time.perf_counter() - start, get_children_cpu_seconds() - cpu_start
    with out.open(errors="replace") as output_file:
        result = TimedResult(*times, output_file.read(1 << 24), err.read_text(errors="replace"))
    out.unlink()
    if status:
        raise RuntimeError(f"{command} exited with {status}:\n{result.stderr}")
    return result


def make_query_command(directory: Path, *arguments: str) -> Command:
    """Returns an instr-query command line for the STORE in `directory`."""
    return [BIN / "instr-query", "--db", directory / STORE, *arguments]


def query_rows(directory: Path, *arguments: str) -> list[dict[str, Any]]:
    """Returns the rows of a query on the STORE in `directory`, and discards its notes."""
    command = make_query_command(directory, *arguments, "--format=json")
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{command} exited with {result.returncode}:\n{result.stderr}")
    rows: list[dict[str, Any]] = json.loads(result.stdout)
    return rows
