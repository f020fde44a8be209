"""Runs the scenarios of tests/programs/runtime natively and traced, and checks each trace.

INSTR_TEST_SIZE=full selects sizes too slow for tests/run. INSTR_TEST_TARGET=aarch64
cross-compiles them and runs them under qemu-user; tests/aarch64 sets that up.
"""

import functools
import os
import re
import zlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from harness import CLANG, PROGRAMS, build_program, query_rows, require_namespaces, run_command
from harness import ROOT, trace_command

SOURCES = PROGRAMS / "runtime"
EMULATED = os.environ.get("INSTR_TEST_TARGET") == "aarch64"
EMULATOR = ["qemu-aarch64"] if EMULATED else []
TARGET = ["--target=aarch64-linux-gnu"] if EMULATED else []
# The emulated counter does not run at the rate that the collector measures.
ACCURATE_CLOCK_ENV = {"INSTR_CLOCK": "monotonic"} if EMULATED else {}
LEVELS = ("-O0", "-O2")
OVERFLOW_CALL_COUNT = 70000  # as in tests/programs/runtime/scenario.h
SLEEP_NS = 20_000_000
SELF = object()  # in Case.arguments, stands for the command that runs the program


native_only = pytest.mark.skipif(EMULATED, reason="needs a feature that qemu-user lacks")


def select_size(default, full):
    return full if os.environ.get("INSTR_TEST_SIZE") == "full" else default


@dataclass
class Case:
    """A scenario and what its trace must show.

    `tree` has the call count of every path, as in "a=1 a/b=2 a/b/c=*"; * matches any count or 0.
    A path that begins with "." is below main and the scenario's function.
    """

    scenario: str
    size: int = 1
    tree: str | None = None
    calls: dict = field(default_factory=dict)  # expected call counts by function, over all paths
    unwound: dict | None = field(default_factory=dict)  # unwound calls by function; None: any
    max_depth: int | None = None
    sleeping_function: str | None = None  # the caller of sleep_20_ms()
    status: int = 0
    processes: int = 1
    arguments: tuple = ()
    env: dict = field(default_factory=dict)
    name: str = ""
    is_emulable: bool = True  # whether qemu-user can run the scenario
    has_library_calls: bool = False  # whether `tree` and `unwound` list library functions
    namespaces: tuple = ()  # unshare(1) flags for the namespaces that the scenario creates


def parametrize_cases(cases):
    parameters = [
        pytest.param(
            case, id=case.name or case.scenario, marks=() if case.is_emulable else native_only
        )
        for case in cases
    ]
    return pytest.mark.parametrize("case", parameters)


class ProgramCache:
    """Builds each program once."""

    def __init__(self, directory):
        self.directory = directory
        self.untraced = directory / "untraced.o"
        source = SOURCES / "untraced.c"
        flags = "-std=gnu23", "-D_GNU_SOURCE", f"-I{ROOT}", "-O1", "-fPIC"
        run_command(CLANG, *TARGET, *flags, "-c", source, "-o", self.untraced)

    @functools.cache
    def get_program(self, source, *flags, native=False):
        output = self.directory / re.sub(r"\W", "_", f"{source}{flags}{native}")
        language = "-std=c++20" if source.endswith(".cpp") else "-D_GNU_SOURCE"
        flags = (*TARGET, language, *flags, self.untraced, "-lm")
        return build_program(SOURCES / source, output, *flags, native=native)

    def check_case(self, case, db, source, *flags):
        check_scenario(
            case, db, self.get_program(source, *flags), self.get_program(source, native=True)
        )


def make_scenario_command(case, program):
    self_command = [*EMULATOR, program]
    extra_arguments = [
        argument
        for item in case.arguments
        for argument in (self_command if item is SELF else [item])
    ]
    return [*self_command, case.scenario, case.size, *extra_arguments]


@functools.cache
def run_native_program(*command):
    return run_command(*command, status=None)


def get_call_tree(db, has_library_calls=False):
    """Returns the rows of `instr-query tree`, keyed by call path.

    Without `has_library_calls`, each library function is replaced by its callees.
    """
    ancestors, rows = [("", 0)], {}  # the path and the depth of each, from the root
    for row in query_rows(db, "tree", "--limit", "0"):
        path, depth = ancestors[row["depth"] - 1]
        if has_library_calls or not row["library"]:
            path, depth = f"{path}/{row['function']}" if path else row["function"], depth + 1
            earlier_calls = rows[path]["calls"] if path in rows else 0
            rows[path] = {**row, "depth": depth, "calls": row["calls"] + earlier_calls}
        ancestors[row["depth"] :] = [(path, depth)]
    return rows


def check_tree(case, db):
    root_path = f"main/{case.scenario}"
    expected = {"main": "1", root_path: "1"}
    expected.update(re.sub(r"^\.", root_path, entry).split("=") for entry in case.tree.split())
    rows = get_call_tree(db, case.has_library_calls)
    actual = {path: str(row["calls"]) for path, row in rows.items()}
    wildcard_paths = {path for path, calls in expected.items() if calls == "*"}
    assert {path: calls for path, calls in actual.items() if path not in wildcard_paths} == {
        path: calls for path, calls in expected.items() if path not in wildcard_paths
    }


def check_scenario(case, db, program, native):
    """Checks a run with modes that flip at random, then one with the defaults, which is in `db`."""
    if case.namespaces:
        require_namespaces(*case.namespaces)
    seed = zlib.crc32(f"{case.scenario} {Path(program).name}".encode()) or 1
    check_run(case, db.with_suffix(".random.db"), program, native, INSTR_RANDOM_MODES=seed)
    check_run(case, db, program, native)


def check_run(case, db, program, native, **environment):
    """Compares a traced run of `program` with `case`, and its output with that of `native`."""
    expected = run_native_program(*make_scenario_command(case, native))
    assert case.status == (
        expected.returncode if expected.returncode >= 0 else 128 - expected.returncode
    ), expected.stderr
    env = {**case.env, **environment, **(ACCURATE_CLOCK_ENV if case.sleeping_function else {})}
    result = trace_command(
        db, *make_scenario_command(case, program), status=expected.returncode, env=env, timeout=600
    )
    assert result.stdout == expected.stdout
    assert "instr:" not in result.stderr and result.stderr.count("instrd:") == 1, result.stderr

    (run_row,) = query_rows(db, "runs")
    assert (run_row["lost"], run_row["processes"]) == (0, case.processes)
    rows = query_rows(db, "top", "--limit", "0")
    calls, unwound = Counter(), Counter()
    for row in rows:
        calls[row["function"]] += row["calls"]
        if case.has_library_calls or not row["library"]:
            unwound[row["function"]] += row["unwound"]
        # A negative duration would have wrapped around.
        assert 0 <= row["self_ns"] <= row["total_ns"] < 2**62, row
        assert (row["max_ns"] or 0) <= run_row["duration_ns"], row
    counted = {
        name: int(count) for name, count in re.findall(r"counted (\w+) (\d+)", result.stderr)
    }
    expected_calls = {**case.calls, **counted}
    assert {name: calls[name] for name in expected_calls} == expected_calls
    if case.unwound is not None:
        assert dict(+unwound) == case.unwound
    if case.tree is not None:
        check_tree(case, db)
    if case.max_depth:
        assert max(row["depth"] for row in get_call_tree(db).values()) <= case.max_depth
    if case.sleeping_function:
        # An estimate is only as good as the position samples, which a busy machine delays.
        min_self_ns = SLEEP_NS // 2 if "INSTR_RANDOM_MODES" in environment else SLEEP_NS
        sleep_times_ns = [
            row["self_ns"]
            for path, row in get_call_tree(db, has_library_calls=True).items()
            if path.endswith((f"{case.sleeping_function}/usleep", case.sleeping_function))
        ]
        assert sum(sleep_times_ns) >= min_self_ns
