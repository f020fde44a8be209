"""Paths of the built programs, and helpers that compile, trace and query for end-to-end tests."""

import json
import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
MEMORY_PROGRAMS = PROGRAMS / "memory"
# For programs whose own count of their events is compared with the stored one.
NO_LIBRARY_CALLS = f"--instr-config={PROGRAMS / 'no_library_calls.json'}"
EXAMPLES = ROOT / "docs" / "examples"
BUILD = Path(os.environ.get("INSTR_BUILD", ROOT / "build")).resolve()
BIN = BUILD / "bin"
SQLITE_EXTENSION = BUILD / "lib" / "instr_sqlite.so"
LLVM = os.environ.get("INSTR_LLVM_VERSION", "22")
CLANG = f"clang-{LLVM}"
CLANGXX = f"clang++-{LLVM}"
CMAKE_DIRECTORY = Path(shutil.which("cmake")).parent  # the distribution's CMake may be too old
BINARY_PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
TEXT_PIPES = {**BINARY_PIPES, "text": True}

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can use other uids and gids")


def extend_environment(variables):
    """Returns os.environ plus `variables`, which may be None or have values of any type."""
    return {**os.environ, **{name: str(value) for name, value in (variables or {}).items()}}


def run_command(*command, status=0, env=None, timeout=300, **options):
    """Runs `command` to completion. `status` is the expected exit status, or None for any."""
    result = subprocess.run(
        [str(argument) for argument in command],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        env=extend_environment(env),
        **options,
    )
    message = f"{command}: exit {result.returncode}\n{result.stderr}"
    assert status in (None, result.returncode), message
    return result


def make_setpriv_prefix(user, *groups):
    membership = f"--groups={groups[0]}" if groups else "--clear-groups"
    return "setpriv", f"--reuid={user}", f"--regid={user}", membership


def require_namespaces(*flags):
    """Skips the test unless unshare(1) can create the namespaces that `flags` select."""
    probe = run_command("unshare", *flags, "true", status=None)
    if probe.returncode:
        pytest.skip(f"unshare {' '.join(flags)} is not permitted: {probe.stderr.strip()}")


def wait_until(condition, timeout=60):
    """Polls `condition` for up to `timeout` seconds, and returns its first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition is still false after {timeout} s"
        time.sleep(0.05)
    return value


def write_file(path, content):
    """Writes a string verbatim, and any other `content` as JSON. Returns `path`."""
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def find_line(source, text):
    """Returns the number of the only line of the file `source` that contains `text`."""
    (number,) = (n for n, line in enumerate(source.read_text().splitlines(), 1) if text in line)
    return number


def build_program(source, output, *flags, native=False):
    """Compiles and links `source` with instr-cc, or with clang if `native`. Returns `output`."""
    compilers = (CLANG, CLANGXX) if native else (BIN / "instr-cc", BIN / "instr-c++")
    run_command(compilers[Path(source).suffix == ".cpp"], source, "-o", output, *flags)
    return output


def trace_command(db, *command, **options):
    return run_command(BIN / "instrd", "run", "--db", db, "--", *command, **options)


def build_and_trace(directory, source, *flags, **options):
    """Builds `source` as `directory`/traced and runs it. Returns the store and its stdout."""
    db = directory / "t.db"
    return (
        db,
        trace_command(db, build_program(source, directory / "traced", *flags), **options).stdout,
    )


def record_preset(directory, source, preset, *flags):
    """Calls build_and_trace with `preset`, -O1 and debug information."""
    return build_and_trace(directory, source, f"--instr-config={preset}", "-O1", "-g", *flags)


def run_query(db, *arguments, **options):
    return run_command(BIN / "instr-query", "--db", db, *arguments, **options)


def query_rows(db, *arguments):
    """Returns the result of instr-query as a list of dicts."""
    return json.loads(run_query(db, *arguments, "--format", "json").stdout)


def query_traced_rows(db, *arguments):
    """Returns the rows of query_rows that are not about library functions."""
    return [row for row in query_rows(db, *arguments) if not row["library"]]


def get_call_counts(db, *arguments, has_library_calls=False):
    query = query_rows if has_library_calls else query_traced_rows
    return {row["function"]: row["calls"] for row in query(db, "top", "--limit", "0", *arguments)}


def execute_sql(db, statement, *values):
    """Executes and commits `statement` on the store's own tables, and returns the rows."""
    with closing(sqlite3.connect(db, timeout=60)) as connection, connection:
        return connection.execute(statement, values).fetchall()
