"""Counts of calls, loads and stores, against clang's own instrumentation."""

from collections import Counter, defaultdict

import pytest
from harness import CLANG, LLVM, build_program, query_rows, query_traced_rows, run_command
from harness import trace_command
from runtime_scenarios import LEVELS, SOURCES

CALL_HOOKS = ("-finstrument-functions-after-inlining",)
ACCESS_HOOKS = ("-fsanitize-coverage=func,trace-loads,trace-stores", "-fno-sanitize-link-runtime")


@pytest.fixture(scope="module")
def oracle_object(tmp_path_factory):
    output = tmp_path_factory.mktemp("oracle") / "oracle.o"
    run_command(CLANG, "-O2", "-c", SOURCES / "oracle.c", "-o", output)
    return output


def run_oracle(program, threads):
    """Returns the stdout of `program`, and its counts keyed by (kind, address or size)."""
    result = run_command(program, threads)
    lines = map(str.split, result.stderr.splitlines())
    return result.stdout, {(kind, int(key)): int(count) for kind, key, count in lines}


def is_generated(symbol):
    """clang's hooks leave out the functions that it makes to construct globals."""
    return symbol.startswith(("_GLOBAL__sub_I_", "__cxx_global_var_init"))


def get_names_by_address(program):
    names = defaultdict(set)
    for line in run_command(f"llvm-nm-{LLVM}", "--defined-only", program).stdout.splitlines():
        address, _, name = line.split()
        names[int(address, 16)].add(name)
    return names


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("source", ("counted.c", "counted.cpp"))
def test_call_counts_match_clang_hooks(oracle_object, tmp_path, source, level):
    source, db = SOURCES / source, tmp_path / "t.db"
    oracle = build_program(
        source, tmp_path / "oracle", level, "-no-pie", oracle_object, *CALL_HOOKS, native=True
    )
    program = build_program(source, tmp_path / "traced", level)
    names = get_names_by_address(oracle)
    for threads in (0, 4):
        output, counts = run_oracle(oracle, threads)
        assert trace_command(db, program, threads).stdout == output
        rows = query_traced_rows(db, "top", "--limit", "0")
        traced = {row["symbol"]: row["calls"] for row in rows if not is_generated(row["symbol"])}
        # A constructor can have two names for one address.
        expected = {
            min(names[address] & traced.keys() or names[address]): count
            for (_, address), count in counts.items()
        }
        assert traced == expected and sum(expected.values()) > 1000


@pytest.mark.parametrize("level", LEVELS)
def test_access_counts_match_clang_hooks(oracle_object, tmp_path, level):
    source, db = SOURCES / "counted.c", tmp_path / "t.db"
    oracle = build_program(
        source, tmp_path / "oracle", level, oracle_object, *ACCESS_HOOKS, native=True
    )
    output, expected = run_oracle(oracle, 1)
    program = build_program(source, tmp_path / "traced", level, "--instr-config=memory")
    assert trace_command(db, program, 1).stdout == output
    events = query_rows(db, "events", "--limit", "0")
    traced = Counter((row["event"], row["size"]) for row in events)
    assert {key: count for key, count in traced.items() if key[0] in ("load", "store")} == expected
    assert sum(expected.values()) > 1000
