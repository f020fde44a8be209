"""The heap preset and instr-query heap."""

import gzip
import re

import pytest
from harness import EXAMPLES, MEMORY_PROGRAMS, build_program, find_line, query_rows, record_preset
from harness import get_call_counts, run_command, run_query, trace_command, write_file
from query_helpers import sum_columns


def query_heap(db, *arguments):
    return query_rows(db, "heap", *arguments, "--limit", 0)


@pytest.fixture(scope="module")
def families_db(tmp_path_factory):
    return record_preset(
        tmp_path_factory.mktemp("families"), MEMORY_PROGRAMS / "families.c", "heap"
    )[0]


@pytest.fixture(scope="module")
def leak_db(tmp_path_factory):
    return record_preset(tmp_path_factory.mktemp("leaky"), EXAMPLES / "leak.c", "heap")[0]


def assert_agrees_with_valgrind(db, source):
    native = build_program(source, db.with_name("native"), "-O1", native=True)
    report = run_command("valgrind", "--undef-value-errors=no", native).stderr.replace(",", "")
    in_use = re.search(r"in use at exit: (\d+) bytes in (\d+) blocks", report)
    usage = re.search(r"total heap usage: (\d+) allocs \d+ frees (\d+) bytes", report)
    assert sum_columns(query_heap(db, "allocations"), "blocks", "bytes") == tuple(
        map(int, usage.groups())
    )
    assert sum_columns(query_heap(db, "leaks"), "bytes", "blocks") == tuple(
        map(int, in_use.groups())
    )


def test_c_agrees_with_valgrind(families_db):
    assert_agrees_with_valgrind(families_db, MEMORY_PROGRAMS / "families.c")
    assert len(query_heap(families_db, "leaks", "--libc", "--blocks")) == 2  # the streams' buffers


def test_cpp_agrees_with_valgrind(tmp_path):
    source = MEMORY_PROGRAMS / "families.cpp"
    db, _ = record_preset(tmp_path, source, "heap")
    assert_agrees_with_valgrind(db, source)
    largest = query_heap(db, "leaks")[0]
    assert (largest["bytes"], largest["line"]) == (8000, find_line(source, "vector<long>"))
    assert re.search(r"allocate \(new_allocator.h:\d+\) < .* < main \(families", largest["stack"])
    table = run_query(db, "heap", "--limit", 1).stdout
    assert re.search(r"  std::vector<\.\.>::\w+ < main \(families.cpp:\d+\)$", table), table


ALLOCATING_PROGRAM = """
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#define KEPT __attribute__((noinline))
void *volatile block;
KEPT void allocate(size_t size) { block = malloc(size); }
KEPT void allocate_directly(size_t size) { allocate(size); }
void (*volatile callback)(size_t) = allocate;
KEPT void allocate_indirectly(size_t size) { callback(size); }
KEPT size_t measure(const char *text) { assert(*text); return strlen(text); }
KEPT size_t measure_twice(const char *text) { return measure(text) + measure(text + 1); }
int main(int argc, char **argv)
{
    allocate_directly(measure_twice(argv[0]));
    allocate_indirectly(argc);
}
"""


def test_only_functions_that_may_allocate_are_traced(tmp_path):
    source = write_file(tmp_path / "allocating.c", ALLOCATING_PROGRAM)
    db, _ = record_preset(tmp_path, source, "heap")
    expected = {"main": 1, "allocate": 2, "allocate_directly": 1, "allocate_indirectly": 1}
    assert get_call_counts(db) == expected
    stacks = {re.sub(r" \(.*?\)", "", row["stack"]) for row in query_heap(db, "leaks")}
    assert stacks == {f"allocate < allocate_{how} < main" for how in ("directly", "indirectly")}


def test_call_queries_note_that_leaf_functions_are_not_traced(leak_db):
    def get_stderr(*arguments):
        return run_query(leak_db, *arguments, status=None).stderr

    for arguments in (["top"], ["tree"], ["flame"], ["slow", "a_leaf"]):
        assert "functions that call nothing" in get_stderr(*arguments)
    assert "functions that call nothing" not in get_stderr("heap") + get_stderr("threads")


def test_a_leak_names_its_request(leak_db):
    source = EXAMPLES / "leak.c"
    line = find_line(source, "strdup")
    (leak,) = query_heap(leak_db, "leaks")
    assert (leak["blocks"], leak["stack"]) == (2, f"parse (leak.c:{line}) < handle < main")
    blocks = query_heap(leak_db, "leaks", "--blocks")
    assert [block["span"] for block in blocks] == ["GET 399", "GET 799"]
    (span,) = query_rows(leak_db, "spans", "GET 799")
    assert 0 <= blocks[1]["time_ns"] - span["start_ns"] <= span["duration_ns"]
    (run_row,) = query_rows(leak_db, "runs")
    later = query_heap(leak_db, "leaks", "--from", f"{span['start_ns'] - run_row['started_ns']}ns")
    assert [row["span"] for row in later] == ["GET 799"]
    annotated = query_rows(leak_db, "annotate", "leak.c")[line - 1]
    assert (annotated["allocations"], annotated["leaked_bytes"]) == (1000, 16)


def test_the_fixed_program_leaks_nothing(tmp_path):
    db, _ = record_preset(tmp_path, EXAMPLES / "leak.c", "heap", "-DFIXED")
    assert query_heap(db, "leaks") == []
    assert "nothing leaked" in run_query(db, "heap").stderr


def test_the_views_agree_with_the_blocks(families_db):
    blocks = query_rows(families_db, "sql", "SELECT * FROM blocks")

    def list_live_blocks(time):
        return [b for b in blocks if b["time_ns"] <= time < (b["freed_ns"] or 2**63)]

    peak = max(
        (list_live_blocks(b["time_ns"]) for b in blocks), key=lambda at: sum_columns(at, "size")
    )
    assert sum_columns(query_heap(families_db, "peak"), "bytes", "blocks") == (
        *sum_columns(peak, "size"),
        len(peak),
    )
    assert query_heap(families_db, "peak")[0]["function"] == "grow_block"
    steps = query_heap(families_db, "timeline")
    assert max(step["peak_bytes"] for step in steps) == 64000
    assert sum_columns(steps, "allocations") == (len(blocks),)
    assert steps[-1]["bytes"] == sum(b["size"] for b in blocks if not b["freed_ns"])
    assert query_heap(families_db, "temporary")[0]["blocks"] == 100
    freed = [block for block in blocks if block["freed_ns"]]
    assert sum_columns(query_heap(families_db, "temporary", "--within", "1h"), "blocks") == (
        len(freed),
    )
    assert sum_columns(
        query_heap(families_db, "allocations", "--function", "grow_block"), "blocks"
    ) == (7,)


def test_depth_merges_stacks(leak_db):
    rows = query_heap(leak_db, "allocations", "--depth", 1, "--function", "handle")
    assert [(row["blocks"], row["stack"].split()[0], "<" in row["stack"]) for row in rows] == [
        (1000, "parse", False)
    ]


def test_other_formats(leak_db, tmp_path):
    assert (
        run_query(leak_db, "heap", "leaks", "--format", "folded").stdout == "main;handle;parse 16\n"
    )
    assert "<title>parse\n16 bytes" in run_query(leak_db, "heap", "--format", "svg").stdout
    run_query(leak_db, "heap", "peak", "--format", "pprof", "-o", tmp_path / "heap.pb.gz")
    profile = gzip.decompress((tmp_path / "heap.pb.gz").read_bytes())
    assert b"inuse_space" in profile and b"parse" in profile
    page = run_query(leak_db, "report").stdout
    assert '"title":"Leaks"' in page and "GET 399" in page and '"title":"Cache"' not in page
    assert '"title":"Short-lived blocks"' in page and "functions that call nothing" in page


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["leak"], "'leak' is not one of leaks, peak"),
        (["peak", "--blocks"], "are for 'heap leaks'"),
        (["timeline", "--format", "svg"], "shows stacks"),
        (["timeline", "--step", "0s"], "would give over"),
    ],
)
def test_invalid_arguments(leak_db, arguments, message):
    assert message in run_query(leak_db, "heap", *arguments, status=1).stderr


def test_frees_on_another_thread_and_after_fork(tmp_path):
    db, _ = record_preset(tmp_path, MEMORY_PROGRAMS / "handover.c", "heap")
    assert [(leak["bytes"], leak["blocks"]) for leak in query_heap(db, "leaks")] == [(77, 1)]
    crossed = "SELECT count(*) AS n FROM blocks WHERE size IN (1500, 3000) AND freed_ns"
    assert query_rows(db, "sql", crossed) == [{"n": 40000}]


@pytest.mark.parametrize(
    "flag", [MEMORY_PROGRAMS / "own_malloc.c", "-static"], ids=["own", "static"]
)
def test_without_the_wrappers(tmp_path, flag):
    db, _ = record_preset(tmp_path, MEMORY_PROGRAMS / "plain_heap.c", "heap", "-O0", flag)
    assert sum_columns(query_heap(db, "allocations"), "blocks", "bytes") == (5, 610)
    assert [leak["bytes"] for leak in query_heap(db, "leaks")] == [300, 200]
    assert "has its own malloc or is linked statically" in run_query(db, "heap").stderr


def test_a_sample_yields_no_false_leaks(leak_db, tmp_path):
    trace_command(tmp_path / "t.db", leak_db.with_name("traced"), env={"INSTR_SAMPLE": "25%"})
    assert query_heap(tmp_path / "t.db", "leaks") == []
    assert "takes every event" in run_query(tmp_path / "t.db", "heap").stderr


def test_the_first_free_may_come_from_dlerror(tmp_path):
    source = tmp_path / "a.c"
    source.write_text(
        """#include <dlfcn.h>
        #include <stdio.h>
        int main(void) { dlsym(0, "absent"); dlsym(0, "missing"); puts(dlerror()); }"""
    )
    result = trace_command(
        tmp_path / "t.db", build_program(source, tmp_path / "a", "--instr-config=heap")
    )
    assert result.stdout.endswith("undefined symbol: missing\n")
