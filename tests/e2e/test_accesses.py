"""The memory and values presets, and the commands memory, watch, cache, sharing and annotate."""

from collections import Counter, OrderedDict, defaultdict
from statistics import median

import pytest
from harness import EXAMPLES, MEMORY_PROGRAMS, build_program, find_line, query_rows, record_preset
from harness import run_command, run_query
from query_helpers import select_columns, sum_columns

KERNELS = MEMORY_PROGRAMS / "kernels.c"
THREADS = MEMORY_PROGRAMS / "threads.c"


def index_rows_by(key, db, *arguments):
    return {row[key]: row for row in query_rows(db, *arguments, "--limit", 0)}


@pytest.fixture(scope="module")
def kernels_db(tmp_path_factory):
    return record_preset(tmp_path_factory.mktemp("kernels"), KERNELS, "memory")[0]


@pytest.fixture(scope="module")
def threads_trace(tmp_path_factory):
    return record_preset(tmp_path_factory.mktemp("threads"), THREADS, "values")


def measure_cachegrind_misses(program, size, ways):
    out = program.with_name("cachegrind.out")
    caches = (f"--D1={size},{ways},64", "--I1=32768,8,64", "--LL=8388608,16,64", "--cache-sim=yes")
    run_command("valgrind", "--tool=cachegrind", *caches, f"--cachegrind-out-file={out}", program)
    misses = Counter()
    for line in out.read_text().splitlines():
        if line.startswith("events:"):
            names = line.split()
        elif line.startswith("fn="):
            function = line[3:]
        elif line[:1].isdigit():
            counts = dict(zip(names, map(int, line.split())))
            misses[function] += counts.get("D1mr", 0) + counts.get("D1mw", 0)
    return misses


@pytest.mark.parametrize("size, ways", [(32768, 8), (8192, 2)])
def test_misses_agree_with_cachegrind(kernels_db, size, ways):
    native = build_program(KERNELS, kernels_db.with_name("native"), "-O1", native=True)
    expected = measure_cachegrind_misses(native, size, ways)
    geometry = ("--size", size, "--ways", ways, "--line-size", 64)
    actual = index_rows_by("function", kernels_db, "cache", "--by", "function", *geometry)
    for kernel in ("scan_rows", "scan_columns", "multiply_matrices"):
        assert actual[kernel]["misses"] == pytest.approx(expected[kernel], rel=0.05), kernel


def test_both_cache_levels_match_an_lru_model(kernels_db):
    """The set counts, 24 and 2304, are not powers of two."""
    levels = [(defaultdict(OrderedDict), 24, 2), (defaultdict(OrderedDict), 2304, 4)]
    misses = [0, 0]
    statement = "SELECT address / 64 AS line FROM accesses WHERE function GLOB 'scan_*'"
    for row in query_rows(kernels_db, "sql", statement, "--limit", 0):
        for level, (sets, count, ways) in enumerate(levels):
            cached_lines = sets[row["line"] % count]
            is_hit = cached_lines.pop(row["line"], False)
            cached_lines[row["line"]] = True
            if is_hit:
                break
            misses[level] += 1
            if len(cached_lines) > ways:
                cached_lines.popitem(last=False)
    geometry = ("--size=3K", "--ways=2", "--last-size=576K", "--last-ways=4", "--line-size=64")
    grid = index_rows_by("object", kernels_db, "cache", "--by", "object", *geometry)["grid"]
    assert [grid["misses"], grid["last_misses"]] == misses and misses[0] > misses[1] > 0


def test_counts_by_line_function_and_object(kernels_db):
    cells, columns = 256 * 256, ("reads", "writes", "read_bytes", "written_bytes")
    objects = index_rows_by("object", kernels_db, "memory", "--by", "object")
    assert select_columns([objects["grid"]], *columns) == [(cells, cells, 8 * cells, 8 * cells)]
    assert objects["grid"]["file"] == str(KERNELS)
    lines = index_rows_by("line", kernels_db, "memory")
    line = find_line(KERNELS, "sum += grid")
    assert select_columns([lines[line]], "function", *columns) == [
        ("scan_columns", cells, 0, 8 * cells, 0)
    ]
    functions = query_rows(kernels_db, "memory", "--by", "function")
    steps = query_rows(kernels_db, "memory", "timeline", "--line-size", 64)
    assert sum_columns(functions, *columns) == sum_columns(objects.values(), *columns)
    assert sum_columns(steps, "reads", "writes") == sum_columns(functions, "reads", "writes")
    assert sum_columns(steps, "new_bytes") == (8 * (cells + 3 * 96 * 96),)
    assert sum_columns(
        query_rows(kernels_db, "memory", "--function", "scan_rows"), *columns[:2]
    ) == (
        0,
        cells,
    )
    annotated = query_rows(
        kernels_db, "annotate", KERNELS.name, "--misses", "--size=32K", "--ways=8"
    )
    assert select_columns([annotated[line - 1]], "reads", "misses") == [(cells, cells)]
    assert [row["text"] for row in annotated] == KERNELS.read_text().splitlines()


def test_watch_lists_many_accesses(kernels_db):
    rows = query_rows(kernels_db, "watch", "grid", "--limit", 0)
    assert [row["object"] for row in rows] == [f"grid+{8 * i}" for i in range(256 * 256)]
    byte_rows = query_rows(kernels_db, "watch", "grid+4100", "--reads")
    assert select_columns(byte_rows, "function", "write") == [
        ("scan_rows", True),
        ("scan_columns", False),
    ]
    assert len(query_rows(kernels_db, "watch", byte_rows[0]["address"])) == 1


def test_watch_finds_an_overflowing_memcpy_on_another_thread(tmp_path):
    source = EXAMPLES / "stray_write.c"
    db, output = record_preset(tmp_path, source, "values")
    direct_write, overflow = query_rows(db, "watch", "config+8")
    assert select_columns(
        [direct_write, overflow], "access", "function", "order", "old", "new"
    ) == [
        ("store", "main", None, "0", "100"),
        ("memcpy", "set_name", overflow["order"], overflow["old"], overflow["new"]),
    ]
    assert overflow["thread"] != direct_write["thread"]
    assert (
        overflow["stack"]
        == f"set_name (stray_write.c:{find_line(source, 'memcpy')}) < rename_server"
    )
    assert overflow["new"] in (None, "~" + output.split()[1])
    db, _ = record_preset(tmp_path, source, "values", "-DFIXED")
    assert select_columns(query_rows(db, "watch", "config+8"), "function") == ["main"]


def test_false_sharing(tmp_path):
    source = EXAMPLES / "false_sharing.c"
    db, _ = record_preset(tmp_path, source, "memory", "-O2")
    line = find_line(source, "hits++")
    assert select_columns(
        query_rows(db, "sharing"), "sharing", "field", "size", "writes", "line"
    ) == [
        ("false", "counters+0", 8, 100000, line),
        ("false", "counters+8", 8, 100000, line),
    ]
    assert query_rows(db, "sharing", "--line-size", 8) == []
    page = run_query(db, "report").stdout
    assert '"title":"Cache"' in page and "counters+8" in page
    db, _ = record_preset(tmp_path, source, "memory", "-DFIXED")
    assert query_rows(db, "sharing") == []


def test_true_sharing_is_reported_only_for_concurrent_threads(threads_trace):
    counts = Counter(select_columns(query_rows(threads_trace[0], "sharing"), "sharing", "field"))
    assert counts == {("true", "racy+0"): 2, ("true", "total+0"): 2}


def test_threads_that_block_between_writes_are_ordered(threads_trace):
    rows = query_rows(threads_trace[0], "watch", "turn")
    assert select_columns(rows, "old", "new", "order") == [
        (str(n), str(n + 1), None) for n in range(6)
    ]
    assert median(row["within_ns"] for row in rows) < 100_000


def test_a_slow_loop_is_bounded_write_by_write(threads_trace):
    rows = query_rows(threads_trace[0], "watch", "slow")
    elapsed_ns = rows[-1]["time_ns"] - rows[0]["time_ns"]
    assert len(rows) == 300 and median(row["within_ns"] for row in rows) < elapsed_ns / 30


def test_no_order_is_claimed_where_bounds_overlap(threads_trace):
    rows = query_rows(threads_trace[0], "watch", "total", "--limit", 0)
    assert len(rows) == 2000
    latest = defaultdict(int)  # per thread: upper time bound of its last row
    highest = defaultdict(int)  # per thread: the last value written
    for row in rows:
        others = [thread for thread in latest if thread != row["thread"]]
        if row["order"] is None:
            assert all(latest[t] < row["time_ns"] and highest[t] < int(row["new"]) for t in others)
        latest[row["thread"]] = row["time_ns"] + row["within_ns"]
        highest[row["thread"]] = int(row["new"])


def test_values_of_atomics_and_globals_after_fork(threads_trace):
    rows = query_rows(threads_trace[0], "watch", "flags")
    assert select_columns(rows, "access", "old", "new") == [
        ("atomicrmw", "0", "6"),
        ("cmpxchg", "6", "-1"),
        ("store", "-1", "9"),
    ]
    assert rows[0]["pid"] != rows[2]["pid"]
    assert query_rows(threads_trace[0], "watch", "flags", "--reads")[1]["access"] == "cmpxchg read"


def test_addresses_have_names(threads_trace):
    db, output = threads_trace
    in_block, on_stack = output.split()
    name = f"48-byte block from threads.c:{find_line(THREADS, 'the block')}"
    assert select_columns(query_rows(db, "watch", in_block)[-1:], "object", "new") == [
        (f"{name}, +16", "7")
    ]
    local = query_rows(db, "watch", on_stack)[-1]
    assert local["object"] == f"stack of thread {local['thread']}"
    assert index_rows_by("object", db, "memory", "--by", "object")[name]["written_bytes"] == 8
    rows = query_rows(db, "sql", f"SELECT * FROM accesses WHERE address = {in_block}")
    assert select_columns(rows[-1:], "object", "object_offset", "access") == [(name, 16, "store")]


def test_only_active_vector_lanes_are_accessed(tmp_path):
    db, _ = record_preset(tmp_path, MEMORY_PROGRAMS / "lanes.ll", "memory", "-O0")
    assert select_columns(query_rows(db, "watch", "cells"), "access", "object", "size") == [
        ("masked store", "cells+0", 8),
        ("masked store", "cells+12", 4),
        ("scatter", "cells+28", 4),
        ("compressing store", "cells+40", 8),
    ]


def test_two_presets_count_an_access_once(tmp_path):
    flags = ("--instr-config=values", "--instr-config=heap")
    db, _ = record_preset(tmp_path, EXAMPLES / "false_sharing.c", "memory", *flags)
    assert select_columns(query_rows(db, "memory")[:1], "reads", "writes") == [(200000, 200000)]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["watch", "gird"], "the nearest is 'grid'"),
        (["watch", "grid+524288"], "has only 524288 bytes"),
        (["watch", "0x1g"], "is not like"),
        (["cache", "--size", "100"], "whole lines"),
        (["cache", "--size", "32K", "--ways", "7"], "do not make sets of 7"),
        (["sharing", "--line-size", "48"], "not a power of two"),
        (["memory", "--by", "thread"], "not one of line, function, object"),
        (["annotate", "nels.c"], "no instrumented code comes from such a file"),
    ],
)
def test_invalid_arguments(kernels_db, arguments, message):
    assert message in run_query(kernels_db, *arguments, status=1).stderr
