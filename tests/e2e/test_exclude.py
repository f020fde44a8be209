"""--exclude. test_query_properties.py also compares each command with a model under it."""

import json
import shutil
from collections import Counter
from random import Random

import pytest

from harness import PROGRAMS, ROOT, build_and_trace, find_line, get_call_counts, query_rows
from harness import run_query
from query_helpers import APP, IDLE, MAIN, MS, PARSE, WORK, create_single_thread_store
from query_helpers import query_tuples, select_columns, write_sample_calls
from random_stacks import create_random_store, list_expected_calls
from random_traces import FUNCTIONS, PLACEHOLDER, fold_thread
from stores import (
    CALLS_CONFIG,
    CLOCK,
    POINTER,
    UNWOUND,
    Field,
    Module,
    Site,
    Store,
    make_call_sites,
)

SOURCE = PROGRAMS / "excluded.cpp"
TIME_KEYS = ("self_ns",)


def fold_path(path, excluded):
    outermost = PLACEHOLDER.symbol if path[0] in excluded else path[0]
    return (outermost, *(name for name in path[1:] if name not in excluded))


def read_tree(db, *options):
    """Returns (stack, row) for each row of `tree`."""
    rows, path = [], ()
    for row in query_rows(db, "tree", "--limit", 0, *options):
        path = (*path[: row["depth"] - 1], row["function"])
        rows.append((path, row))
    return rows


def sum_self_times(tree, excluded=()):
    sums = Counter()
    for path, row in tree:
        sums.update({(fold_path(path, excluded), key): row[key] or 0 for key in TIME_KEYS})
    return +sums


def list_stacks(db, *options):
    return {path for path, _ in read_tree(db, *options)}


def write_untimed_store(path, random):
    store = Store(path, has_states=True)
    thread = store.add_run(Module(make_call_sites(*FUNCTIONS))).add_process().add_thread()
    thread.record_cost_ps = 1500
    thread.enter(FUNCTIONS[0])
    for _ in range(1500):
        thread.wait(random.choice([1, 20, 300, 3000]))
        sample, timed = random.random(), random.random() < 0.1
        if sample < 0.45 and len(thread.stack) < 5:
            thread.enter(random.choice(FUNCTIONS[:4]), timed)
        elif sample < 0.9 and thread.stack:
            thread.leave(timed)
        elif sample < 0.93 and thread.stack:
            thread.add_op(UNWOUND, timed=timed)
        elif sample < 0.95:
            thread.wait_with_samples(MS)
        elif sample < 0.97:
            thread.add_op(CLOCK).wait_in_states(MS, blocked_ns=MS // 2, runnable_ns=MS // 4)
            thread.add_op(CLOCK)
        elif sample < 0.99:
            thread.add_op(CLOCK)
        else:
            thread.add_op(CLOCK).flush().add_op(CLOCK)
    thread.add_op(CLOCK).finish()
    return store.write(), thread


@pytest.mark.parametrize("seed", range(2))
def test_estimated_times_are_those_of_the_unfolded_trace(tmp_path, seed):
    random = Random(seed)
    db, thread = write_untimed_store(tmp_path / "t.db", random)
    start, stop = sorted(op.time for op in random.sample(thread.ops, 2))
    options = "--exclude", "a", "--exclude", "c"
    for window in (), ("--from", start, "--to", stop):
        expected = sum_self_times(read_tree(db, *window), "ac")
        assert sum_self_times(read_tree(db, *window, *options)) == expected
        self_times = Counter()
        for (path, key), ns in expected.items():
            self_times[path[-1], key] += ns
        top = query_rows(db, "top", *window, *options)
        assert self_times == Counter(
            {(row["function"], key): row[key] or 0 for row in top for key in TIME_KEYS}
        )
    calls = "SELECT function, start_ns, end_ns, error_ns FROM calls WHERE function IN ('b', 'd')"
    assert query_tuples(db, calls, "--limit", 0, *options) == query_tuples(db, calls, "--limit", 0)


@pytest.mark.parametrize("excluded", ["f", "main"])
def test_sql_calls_of_fibers_match_the_model(tmp_path, excluded):
    store = create_random_store(tmp_path / "t.db", seed=1, shortest_ns=1)
    keys = "start_ns", "function", "depth", "self_ns", "duration_ns", "outcome"
    expected = [
        tuple(call[key] for key in keys)
        for thread in store.runs[0].threads
        for call in list_expected_calls(fold_thread(thread, {excluded}))
    ]
    statement = f"SELECT {', '.join(keys)} FROM calls WHERE function LIKE '%s'"
    for pattern, names in ("%", None), ("g", {"g"}), ("(ex%", {PLACEHOLDER.symbol}):
        rows = query_tuples(store.path, statement % pattern, "--exclude", excluded, "--limit", 0)
        assert rows and Counter(rows) == Counter(r for r in expected if not names or r[1] in names)


@pytest.fixture(scope="module")
def sample_db(tmp_path_factory):
    store, thread = create_single_thread_store(
        tmp_path_factory.mktemp("exclude") / "t.db", Module(APP.sites, configs=[CALLS_CONFIG])
    )
    write_sample_calls(thread)
    thread.process.add_thread("counters").add_counted_calls(IDLE, 70).finish()
    return store.write()


@pytest.mark.parametrize(
    "options, expected",
    [
        ("--exclude work", {"main": 7, "parse": 2, "idle": 0}),
        ("--exclude idle", {"main": 1, "work": 6, "parse": 2}),
        ("--exclude main --exclude idle", {"(excluded)": 1, "work": 6, "parse": 2}),
        ("--exclude *", {"(excluded)": 9}),
        ("--exclude work --depth 2 --exclude idle", {"main": 7, "parse": 2}),
        ("--exclude parse --function work", {"work": 8}),
        ("--exclude work --function *r*", {"parse": 2}),
        ("--exclude * --function work", {"work": 8}),
    ],
)
def test_self_times_with_other_options(sample_db, options, expected):
    rows = query_rows(sample_db, "top", *options.split())
    assert {row["function"]: (row["self_ns"] or 0) / MS for row in rows} == expected


def test_notes(sample_db):
    def get_notes(*arguments):
        return run_query(sample_db, *arguments).stderr

    result = run_query(sample_db, "top", "--exclude", "wrok")
    assert "--exclude: no function matches 'wrok'; the nearest are work" in result.stderr
    assert result.stdout == run_query(sample_db, "top").stdout
    assert "only counted" in get_notes("tree", "--exclude", "work")
    assert "only counted" not in get_notes("tree", "--exclude", "idle")
    result = run_query(sample_db, "counts", "--exclude", "work")
    assert "--exclude has no effect on counts" in result.stderr and "work" in result.stdout


def test_diff_explain_and_exports(sample_db):
    rows = query_rows(sample_db, "diff", 1, 1, "--exclude", "work")
    assert dict(select_columns(rows, "function", "after"))["main"] == 7 * MS
    rows = query_rows(sample_db, "explain", "main", "--exclude", "work")
    assert select_columns(rows, "function") == ["main", "parse"]
    trace = json.loads(run_query(sample_db, "export", "--format=chrome", "--exclude=work").stdout)
    names = Counter(event["name"] for event in trace["traceEvents"] if event["ph"] == "B")
    assert (names["main"], names["work"], names["parse"]) == (1, 0, 2)


def test_summaries_are_used_only_if_they_have_no_excluded_call(tmp_path):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    thread.enter(MAIN).enter(WORK).call(PARSE, MS).wait(MS).leave().flush(stored=False)
    thread.wait(MS).leave().call(IDLE, MS).finish()
    store.add_run(APP).add_process().add_thread().call(MAIN, MS).flush(stored=False)
    db = store.write()
    result = run_query(db, "top", "--run", 1, "--exclude", "work", "--format=json")
    assert "--exclude cannot fold summaries" in result.stderr
    assert "lacks up to 5 events" in result.stderr
    assert {row["function"] for row in json.loads(result.stdout)} == {"main", "idle"}
    result = run_query(db, "top", "--run", 2, "--exclude", "idle", "--format=json")
    assert select_columns(json.loads(result.stdout), "self_ns") == [MS] and not result.stderr
    rows = query_rows(db, "hist", "parse", "--run", 1, "--exclude", "work")
    assert select_columns(rows, "calls") == [1]


def test_accesses_count_for_the_caller(tmp_path):
    fields = Field("pointer", POINTER), Field("value_size", constant=8)
    plain = Site(IDLE, "load", fields=fields, timed=False, locations=((IDLE, 5),))
    inlined = Site(WORK, "load", fields=fields, timed=False, locations=((WORK, 20), (IDLE, 5)))
    module = Module([*make_call_sites(MAIN, WORK, PARSE, IDLE), plain, inlined])
    store, thread = create_single_thread_store(tmp_path / "t.db", module)
    thread.enter(MAIN)
    for index, caller in enumerate([PARSE, WORK, PARSE]):
        thread.enter(caller).enter(IDLE).wait(1).add_event(plain, 4096 + 8 * index).leave().leave()
    thread.enter(WORK).add_event(inlined, 8192).leave().leave().finish()
    db, options = store.write(), ("--exclude", "idle")
    rows = query_rows(db, "memory", *options)
    assert set(select_columns(rows, "function", "line", "reads")) == {
        ("parse", None, 2),
        ("work", None, 1),
        ("work", 20, 1),
    }
    statement = "SELECT address + 0 FROM accesses WHERE function = 'parse'"
    assert query_tuples(db, statement, *options) == [(4096,), (4112,)]
    rows = query_rows(db, "events", "--function", "parse", *options)
    assert select_columns(rows, "event") == ["call", "load", "return"] * 2


@pytest.fixture(scope="module")
def program_db(tmp_path_factory):
    directory = tmp_path_factory.mktemp("program")
    presets = "--instr-config=calls", "--instr-config=heap"
    return build_and_trace(directory, SOURCE, *presets, "-O0", "-g")[0]


def test_std_frames_of_a_real_program(program_db):
    sort_numbers = "sort_numbers<std::less<int>>(std::less<int>)"
    all_counts = get_call_counts(program_db, has_library_calls=True)
    options = "--exclude", "std::*"
    excluded = {name for name in all_counts if name.startswith("std::")}
    assert len(excluded) > 20
    tree = read_tree(program_db, *options)
    assert sum_self_times(tree) == sum_self_times(read_tree(program_db), excluded)
    rows = dict(tree)
    comparisons = rows["(excluded)", "run_worker()", sort_numbers, "is_less(int, int)"]
    assert comparisons["calls"] == all_counts["is_less(int, int)"]


def test_allocations_count_for_the_callers_of_wrappers(program_db):
    options = "--exclude", "xmalloc", "--exclude", "checked_malloc", "--function", "make_*"
    rows = query_rows(program_db, "heap", "leaks", *options)
    line = find_line(SOURCE, "the inlined wrapper's call")
    assert select_columns(rows, "bytes", "function", "line", "stack") == [
        (1000, "make_table()", None, "make_table < main"),
        (400, "make_table()", line, f"make_table (excluded.cpp:{line}) < main"),
        (24, "make_node()", None, "make_node < main"),
    ]


def test_stores_of_old_formats(tmp_path):
    db = shutil.copyfile(ROOT / "tests/fixtures/format-1.db", tmp_path / "1.db")
    for pattern, holder in ("save_cache", "main"), ("*", "(excluded)"):
        wait = query_rows(db, "locks", "--run", "locks", "--exclude", pattern)[0]
        assert wait["holder"] == holder and wait["wait_ns"] >= 131_884_112
    writes = query_rows(db, "watch", "config+8", "--run", "values", "--exclude", "set_name")
    assert select_columns(writes, "function", "new") == [
        ("main", "100"),
        ("rename_server", "~762668333"),
    ]
    db = shutil.copyfile(ROOT / "tests/fixtures/format-2.db", tmp_path / "2.db")
    statement = "SELECT address + 0, function FROM accesses"
    unfolded, folded = (query_tuples(db, statement, *o) for o in ((), ("--exclude", "go_round")))
    assert [row[0] for row in folded] == [row[0] for row in unfolded]
    assert {row[1] for row in unfolded} - {row[1] for row in folded} == {"go_round"}
