"""Queries on programs that are really compiled and traced."""

import json
import re
import subprocess
import time

import pytest

from harness import BIN, PROGRAMS, build_program, execute_sql, get_call_counts, query_rows
from harness import run_command, run_query, trace_command
from query_helpers import select_columns


@pytest.fixture(scope="module")
def annotated_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("annotated") / "program"
    return build_program(PROGRAMS / "query_annotated.c", program, "-g", "--instr-config=args")


def test_annotations_values_and_a_crash(annotated_program, tmp_path):
    db = tmp_path / "t.db"
    trace_command(db, annotated_program, input="=one\ntwo\ncrash\n", status=-9)
    markers = query_rows(db, "markers")
    assert select_columns(markers, "text", "function") == [
        (t, "handle_line") for t in ("=one", "two", "crash")
    ]
    assert select_columns(query_rows(db, "counters"), "value") == [2, 4, 6]
    assert [row["duration_ns"] is None for row in query_rows(db, "spans")] == [False, False, True]
    calls = query_rows(db, "replay", "double_value")
    assert select_columns(calls, "arguments", "returned") == [([1], 2), ([2], 4), ([3], 6)]
    assert select_columns(query_rows(db, "last", "--limit", 2), "event", "function") == [
        ("counter", "handle_line"),
        ("call", "kill_self"),
        *(("stack", name) for name in ("kill_self", "handle_line", "main")),
    ]
    assert query_rows(db, "check") == []


def test_tail_follows_a_live_run(annotated_program, tmp_path):
    db, pipe = tmp_path / "t.db", {"stdout": subprocess.PIPE, "text": True}
    # Between its two traced processes, only the shell is running.
    script = 'echo first | "$0"; read -r line; echo "$line" | "$0"; cat'
    command = [BIN / "instrd", "run", "--db", db, "--", "sh", "-c", script, annotated_program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as traced:
        while "exited" not in run_query(db, "processes", status=None).stdout:
            assert traced.poll() is None
            time.sleep(0.1)
        assert "still going" in run_query(db, "events", "--from", "1h").stderr
        command = [BIN / "instr-query", "--db", db, "tail", "-f", "--format", "json"]
        with subprocess.Popen(command, **pipe) as tail:
            lines = [tail.stdout.readline()]
            print("second", file=traced.stdin, flush=True)
            while lines[-1] and "second" not in lines[-1]:
                lines.append(tail.stdout.readline())
            traced.stdin.close()
            lines += tail.stdout
    assert tail.returncode == 0
    assert json.loads("".join(lines)) == query_rows(db, "events")


@pytest.fixture(scope="module")
def coverage_db(tmp_path_factory):
    directory = tmp_path_factory.mktemp("covered")
    program = build_program(
        PROGRAMS / "query_covered.c", directory / "p", "-g", "--instr-config=coverage"
    )
    trace_command(directory / "t.db", program, "x")
    execute_sql(directory / "t.db", "DELETE FROM chunks")
    return directory / "t.db"


def test_coverage_counts_lines_from_summaries_alone(coverage_db):
    source = enumerate((PROGRAMS / "query_covered.c").read_text().splitlines(), 1)
    expected = {n: int(match[1]) for n, line in source if (match := re.search(r"runs (\d+)", line))}
    counts = dict(
        select_columns(query_rows(coverage_db, "coverage", "--by", "line"), "line", "count")
    )
    assert {line: counts.get(line) for line in expected} == expected
    assert select_columns(
        query_rows(coverage_db, "coverage"), "function", "calls", "never_ran"
    ) == [
        ("triple_value", 0, True),
        ("classify_number", 10, False),
        ("main", 1, False),
    ]
    (file,) = query_rows(coverage_db, "coverage", "--by", "file")
    assert (file["lines"], file["lines_missed"]) == (len(counts), list(counts.values()).count(0))


def test_genhtml_reads_the_lcov_file(coverage_db, tmp_path):
    run_query(coverage_db, "coverage", "--format", "lcov", "-o", tmp_path / "c.info")
    result = run_command("genhtml", tmp_path / "c.info", "-o", tmp_path / "html")
    (file,) = query_rows(coverage_db, "coverage", "--by", "file")
    assert f"({file['lines'] - file['lines_missed']} of {file['lines']} lines)" in result.stdout
    assert "(2 of 3 functions)" in result.stdout and not result.stderr


def test_coverage_includes_inlined_functions(tmp_path):
    flags = "-O2", "-g", "--instr-config=coverage"
    trace_command(
        tmp_path / "t.db", build_program(PROGRAMS / "query_covered.c", tmp_path / "p", *flags), "x"
    )
    rows = query_rows(tmp_path / "t.db", "coverage", "--function", "classify_number")
    assert select_columns(rows, "function", "calls", "never_ran") == [
        ("classify_number", None, False)
    ]


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -ffp-contract=off"])
def test_flops_do_not_depend_on_vectors_or_fusing(tmp_path, flags):
    db, source = tmp_path / "t.db", PROGRAMS / "query_flops.c"
    trace_command(
        db, build_program(source, tmp_path / "p", "-g", "--instr-config=flops", *flags.split())
    )
    execute_sql(db, "DELETE FROM chunks")
    for name, flops in ("compute_axpy", 2048), ("normalize_value", 300):
        assert sum(select_columns(query_rows(db, "counts", "--function", name), "flops")) == flops
    assert (
        "2,348 floating-point operations" in run_query(db, "counts", "--by", "opportunity").stderr
    )
    busiest = query_rows(db, "counts", "--by", "line", "--sort", "flops")[0]
    assert "y[i] +=" in source.read_text().splitlines()[busiest["line"] - 1]


def test_instr_cc_accepts_the_suggested_config(tmp_path):
    db, source, config = tmp_path / "t.db", PROGRAMS / "query_tiny.c", tmp_path / "lean.json"
    trace_command(db, build_program(source, tmp_path / "whole"))
    assert get_call_counts(db) == {"main": 1, "run_batch": 2, "mix_value": 600000}
    run_query(db, "suggest", "-o", config)
    trace_command(db, build_program(source, tmp_path / "lean", f"--instr-config={config}"))
    assert get_call_counts(db) == {"main": 1, "run_batch": 2}
