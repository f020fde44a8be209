"""What queries say about untimed and counted calls: on written stores, and on one real trace."""

import json
from collections import Counter

import pytest
from harness import PROGRAMS, build_and_trace, query_rows, run_query
from query_helpers import APP, IDLE, MAIN, MS, PARSE, US, WORK
from query_helpers import create_single_thread_store, create_untimed_store, query_tuples
from query_helpers import select_columns, write_work_calls
from stores import CALLS_CONFIG, CLOCK, RESUME, SUSPEND, TRACER, Module, Store

NOTE = "record with --time PATTERN"


def get_rows_by_function(db, *arguments):
    return {row["function"]: row for row in query_rows(db, *arguments, "--limit", 0)}


@pytest.fixture(scope="module")
def written_db(tmp_path_factory):
    return create_untimed_store(tmp_path_factory.mktemp("written") / "t.db")


def test_only_estimates_are_marked(written_db):
    result = run_query(written_db, "top")
    lines = {line.split()[-2]: line for line in result.stdout.splitlines()[1:]}
    assert lines["parse"].count("~") == 7 and "~" not in lines["idle"]
    assert NOTE in result.stderr and "from a sample of timed calls" in result.stderr
    assert "1.6%" not in result.stderr
    for command in "top", "tree":
        rows = get_rows_by_function(written_db, command)
        assert select_columns(
            [rows["parse"], rows["idle"]], "calls", "timed_calls", "times_estimated"
        ) == [(1011, 10, True), (1, 1, False)]
    assert "~" not in run_query(written_db, "top", "--format", "csv").stdout
    assert run_query(written_db, "tree", "idle").stderr == ""
    assert "from the timed calls, 10 of 1,011" in run_query(written_db, "hist", "parse").stderr
    errors = query_tuples(written_db, "SELECT error_ns > 0, count(*) FROM calls GROUP BY 1")
    assert errors == [(0, 22), (1, 2002)]
    replayed = query_rows(written_db, "replay", "parse", "--no-fold", "--limit", 0)
    assert [row["error_ns"] > 0 for row in replayed] == 10 * [False] + 1001 * [True]


def test_a_timed_caller_of_untimed_calls_has_estimates_in_top_and_tree(written_db):
    for command in "top", "tree":
        main = get_rows_by_function(written_db, command)["main"]
        assert (main["timed_calls"], main["times_estimated"]) == (1, True)


def test_timelines_mark_estimated_calls(written_db):
    result = run_query(written_db, "export", "--format", "chrome")
    ends = [event for event in json.loads(result.stdout)["traceEvents"] if event["ph"] in "Ei"]
    marks = Counter(event.get("args", {}).get("estimated duration", False) for event in ends)
    assert marks == {False: 22, True: 2002} and NOTE in result.stderr


@pytest.mark.parametrize("options", [(), ("--limit", 15), ("--depth", 9), ("--from", "1ms")])
def test_slow_ranks_the_long_untimed_call_and_no_short_one(written_db, options):
    slowest, *others = query_rows(written_db, "slow", "parse", *options)
    assert slowest["duration_ns"] == pytest.approx(8 * MS, rel=0.1)
    assert abs(slowest["duration_ns"] - 8 * MS) <= slowest["error_ns"] < MS
    assert set(select_columns(others, "duration_ns", "error_ns")) == {(20, 0)}


@pytest.mark.parametrize(
    "from_ns, to_ns", [(-100, 8 * MS + 100), (-100, 300 * US), (7900 * US, 9 * MS)]
)
def test_an_extract_keeps_the_estimates_of_its_window(written_db, tmp_path, from_ns, to_ns):
    start_ns = query_rows(written_db, "slow", "parse")[0]["start_ns"]
    window = "--from", start_ns + from_ns, "--to", start_ns + to_ns
    run_query(written_db, "extract", "-o", tmp_path / "part.db", *window)
    assert query_rows(tmp_path / "part.db", "check") == []
    for command, keys in [
        (["events", "--limit", 0], ["time_ns", "function"]),
        (["slow", "parse"], ["start_ns", "duration_ns"]),
        (["top"], ["function", "calls", "self_ns"]),
    ]:
        expected, extracted = (
            select_columns(query_rows(db, *command, *window), *keys)
            for db in (written_db, tmp_path / "part.db")
        )
        assert extracted == [pytest.approx(row, abs=10) for row in expected]


def test_slow_says_when_it_lists_interpolated_durations(written_db):
    result = run_query(written_db, "slow", "parse", "--limit", 0)
    assert result.stdout.count("\n") == 1 + 1011
    assert "1000 of these durations are interpolated" in result.stderr


def test_explain_tells_apart_calls_with_one_estimated_start(tmp_path):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    thread.enter(MAIN)
    write_work_calls(thread, 100)
    for _ in range(20):
        thread.enter(WORK, False).call(IDLE, 0, False).leave(False)
    thread.enter(WORK, False).enter(PARSE, False)
    thread.lines.append(("sample", thread.now))
    thread.wait_with_samples(8 * MS).leave(False).leave(False).leave().finish()
    db = store.write()
    rows = get_rows_by_function(db, "explain", "work")
    (slowest,) = query_rows(db, "slow", "work")
    shared_start = f"function = 'work' AND start_ns = {slowest['start_ns']}"
    assert query_tuples(db, f"SELECT count(*) > 1 FROM calls WHERE {shared_start}") == [(1,)]
    assert rows["work"]["slow_ns"] == slowest["duration_ns"]
    assert rows["parse"]["slow_calls"] == 1
    assert rows["parse"]["self_difference_ns"] == pytest.approx(8 * MS, rel=0.1)


def test_the_tracers_time_is_in_durations_and_in_no_function(tmp_path):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    for _ in range(5):
        thread.enter(WORK).call(PARSE, 10 * US).leave()
    thread.enter(WORK).enter(PARSE).wait(4 * US).add_op(CLOCK).wait(5 * MS).add_op(TRACER)
    thread.wait(6 * US).leave().leave().finish()
    db = store.write()
    parse = get_rows_by_function(db, "top")["parse"]
    assert (parse["self_ns"], parse["max_ns"]) == (60 * US, 5 * MS + 10 * US)
    assert select_columns(query_rows(db, "explain", "work"), "function", "self_difference_ns") == [
        ("work", 0),
        ("(tracer)", 5 * MS),
        ("parse", 0),
    ]
    notes = run_query(db, "explain", "work").stderr
    assert "5.00 ms, is in (tracer)" in notes and "suspended" not in notes


def test_an_untimed_call_on_a_fiber_is_one_row(tmp_path):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    thread.add_op(CLOCK).wait(100).enter(WORK, False).wait(700).add_op(SUSPEND)
    thread.wait(MS).add_op(RESUME, WORK, start=thread.process.run.start + 1)
    thread.lines[-1] += (800,)  # the error bound of the start
    thread.wait(50).leave().finish()
    ((outcome, duration_ns, error_ns),) = query_tuples(
        store.write(), "SELECT outcome, duration_ns, error_ns FROM calls"
    )
    assert outcome == "returned" and abs(duration_ns - (MS + 750)) <= error_ns <= 800


def write_diff_run(store, parse_ns, timed, counted=False):
    module = Module(APP.sites, configs=[CALLS_CONFIG])
    thread = store.add_run(module).add_process().add_thread().enter(MAIN)
    if counted:
        for _ in range(2000):
            thread.call(WORK, 10 + parse_ns)
        thread.process.add_thread("(counters)").add_counted_calls(PARSE, 2000)
    else:
        write_work_calls(thread, 2000, parse_ns, timed)
    thread.leave().finish()


@pytest.mark.parametrize("measure", ["self", "total", "mean", "p99"])
def test_diff_fails_for_growth_and_not_for_a_change_of_mode(tmp_path, measure):
    store = Store(tmp_path / "t.db")
    write_diff_run(store, 20, timed=False)
    write_diff_run(store, 60, timed=True)  # the clock reads add 40 ns
    write_diff_run(store, 60, timed=True, counted=True)
    write_diff_run(store, 5000, timed=True)
    db = store.write()
    options = "--by", measure, "--fail-over", "10%"
    assert "a change of mode can explain" in run_query(db, "diff", 1, 2, *options).stderr
    for runs in (2, 3), (3, 2):
        run_query(db, "diff", *runs, *options)
        run_query(db, "diff", *runs, *options, "--function", "work")
    run_query(db, "diff", 2, 4, *options, status=1)
    if measure != "p99":  # the first run has no timed call to take a percentile of
        run_query(db, "diff", 1, 4, *options, status=1)


def test_counted_calls_are_in_top_and_lists_say_that_they_lack_them(tmp_path):
    store = Store(tmp_path / "t.db")
    write_diff_run(store, 60, timed=True, counted=True)
    db = store.write()
    keys = "calls", "counted_calls", "timed_calls", "self_ns", "times_estimated"
    assert select_columns(query_rows(db, "top", "--function", "parse"), *keys) == [
        (2000, 2000, 0, 0, True)
    ]
    for command in ["top"], ["tree", "work"], ["replay", "--thread", "main"], ["slow", "parse"]:
        notes = run_query(db, *command).stderr
        assert "2,000 calls of parse were only counted" in notes
        assert "'unwound' covers only recorded calls" in notes
    assert "that function were only counted" in run_query(db, "callers", "parse").stderr


STEP_COUNT = 200_000 + 53 * 1000
HOT_FUNCTIONS = "run_step", "mix_bits", "check_value"


@pytest.fixture(scope="module")
def real_trace(tmp_path_factory):
    """The store of untimed_calls.c, and the duration that it measured for its slow call."""
    flags = "-O1", "-g", "-pthread", "--instr-config=memory", "--instr-config=locks"
    source = PROGRAMS / "untimed_calls.c"
    db, stdout = build_and_trace(tmp_path_factory.mktemp("real"), source, *flags)
    return db, int(stdout.split()[0])


@pytest.fixture
def real_db(real_trace):
    return real_trace[0]


def test_counts_are_exact_and_the_store_is_valid(real_db):
    top = get_rows_by_function(real_db, "top")
    for function in HOT_FUNCTIONS:
        assert top[function]["calls"] == STEP_COUNT and None not in top[function].values()
    assert min(top[function]["timed_calls"] for function in HOT_FUNCTIONS) < STEP_COUNT
    assert top["run_steps"]["timed_calls"] == top["run_steps"]["calls"] == 45
    assert query_rows(real_db, "check") == []
    assert set(get_rows_by_function(real_db, "suggest")) >= {"mix_bits"}


def get_self_times(rows):
    times = Counter()
    for function, self_ns in rows:
        times[function] += self_ns
    return +times


@pytest.mark.parametrize("is_windowed", [False, True])
def test_all_commands_agree_on_self_times(real_db, tmp_path, is_windowed):
    (slowest,) = query_rows(real_db, "slow", "check_value", "--limit", 1)
    window = "--from", slowest["start_ns"] - 10 * US, "--to", slowest["start_ns"] + 201 * MS
    options = "--limit", 0, *(window if is_windowed else ())

    def query_self_times(db, *command):
        rows = query_rows(db, *command)
        return get_self_times(select_columns(rows, "function", "self_ns"))

    expected = query_self_times(real_db, "top", *options)
    assert query_self_times(real_db, "tree", *options) == expected
    assert query_self_times(real_db, "sql", "SELECT * FROM functions", *options) == expected
    folded = run_query(real_db, "flame", "--format", "folded", *options).stdout.splitlines()
    stacks = (line.rsplit(" ", 1) for line in folded)
    assert get_self_times((stack.split(";")[-1], int(ns)) for stack, ns in stacks) == expected
    if is_windowed:
        run_query(real_db, "extract", "-o", tmp_path / "part.db", *window)
        assert query_rows(tmp_path / "part.db", "check") == []
        extracted = query_self_times(tmp_path / "part.db", "top", *options)
        # Attribution points fall differently in the chunks that the window cuts.
        assert extracted == pytest.approx(expected, abs=200 * US)
    else:
        statement = "SELECT function, sum(self_ns) AS self_ns FROM calls GROUP BY 1"
        sums = query_self_times(real_db, "sql", statement)
        assert sums == pytest.approx(expected, rel=0.02, abs=MS)  # see docs/sql.md


def test_the_slow_call_of_a_hot_function_is_found(real_trace):
    db, slept_ns = real_trace
    for options in (), ("--depth", 9):
        (slowest,) = query_rows(db, "slow", "check_value", "--limit", 1, *options)
        assert slowest["duration_ns"] == pytest.approx(slept_ns, rel=0.1)
        assert slowest["duration_ns"] + slowest["error_ns"] >= slept_ns
    assert "is in check_value" in run_query(db, "explain", "run_step").stderr


def test_other_events_have_the_stacks_and_order_of_untimed_calls(real_db):
    leaks = [row for row in query_rows(real_db, "heap", "leaks") if row["bytes"] < 1000]
    assert select_columns(leaks, "bytes") == [77]
    assert leaks[0]["stack"].endswith("< run_step < run_steps < main")
    writes = query_rows(real_db, "watch", "turn_count")
    threads = select_columns(writes, "thread")
    assert threads == 20 * threads[:2] and threads[0] != threads[1]
    assert all("< run_step < run_steps < take_turns" in row["stack"] for row in writes)
    wait = query_rows(real_db, "locks")[0]
    assert wait["holder"] == "main;take_turns;run_steps;run_step;check_value"


@pytest.mark.parametrize("options", [(), ("--depth", 9)])
def test_timed_calls_are_weighted_by_the_untimed_calls_that_they_represent(tmp_path, options):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    thread.enter(MAIN)
    for _ in range(1000):
        thread.call(PARSE, 30)
    # Only one in three of the later chunks has timed calls.
    for timed_count in 4, 0, 0:
        thread.flush()
        for index in range(1000):
            thread.call(PARSE, 600, index < timed_count)
        thread.add_op(CLOCK)
    thread.leave().finish()
    db = store.write()
    assert query_rows(db, "check") == []
    row = get_rows_by_function(db, "top", *options)["parse"]
    assert (row["calls"], row["timed_calls"]) == (4000, 1004)
    assert row["p50_ns"] == row["p99_ns"] == pytest.approx(600, rel=1 / 64)
    counts = select_columns(query_rows(db, "hist", "parse", *options), "calls")
    assert [count for count in counts if count] == [1000, 3000]


def test_times_that_exclude_a_modelled_cost_are_estimates(tmp_path):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    thread.call(IDLE, MS).flush()
    thread.record_cost_ps = 5000
    thread.enter(MAIN).enter(WORK)
    for _ in range(100):
        thread.call(PARSE, 20, False)
    thread.leave().leave().finish()
    db = store.write()
    expected = {"idle": False, "main": True, "work": True, "parse": True}
    for command in (
        ["top"],
        ["top", "--depth", 9],
        ["tree"],
        ["sql", "SELECT * FROM functions"],
        ["sql", "SELECT * FROM calls"],
    ):
        rows = get_rows_by_function(db, *command)
        assert {name: row["times_estimated"] for name, row in rows.items()} == expected
    main = get_rows_by_function(db, "top")["main"]
    assert main["total_ns"] < main["max_ns"] == 2000


def test_top_and_tree_mark_a_function_with_timed_and_counted_calls(tmp_path):
    store = Store(tmp_path / "t.db")
    thread = store.add_run(Module(APP.sites, configs=[CALLS_CONFIG])).add_process().add_thread()
    thread.call(IDLE, MS).call(PARSE, US).finish()
    thread.process.add_thread("(counters)").add_counted_calls(PARSE, 100)
    db = store.write()
    for command in "top", "tree":
        rows = get_rows_by_function(db, command)
        assert select_columns([rows["parse"], rows["idle"]], "times_estimated") == [True, False]
