"""diff with thread states and with several runs a side, and the verdict of --fail-over."""

import json
import math
from statistics import fmean, variance

import pytest

from harness import PROGRAMS, build_program, query_rows, run_query, trace_command
from query_helpers import MAIN, MS, PARSE, US, WORK, get_query_error, select_columns
from stores import TRACER, Function, Module, Store, make_call_sites

WORKER, POLLER, FLUSH = (Function(name) for name in ("worker", "poller", "flush"))
STEPS = [Function(f"step{index}") for index in range(5)]
LIBRARY = {
    name: Function(name, "", 0, library=True)
    for name in "usleep pause poll fsync pthread_join pthread_cond_wait pthread_mutex_lock".split()
}
MODULE = Module(
    make_call_sites(MAIN, WORK, PARSE, WORKER, POLLER, FLUSH, *STEPS, *LIBRARY.values())
)
TIME_MEASURES = "self", "total", "mean", "p50", "p99", "max"


def add_call(thread, function, cpu_ms=0, blocked_ms=0, runnable_ms=0):
    """`function` is a Function, or the name of a library function."""
    blocked_ns, runnable_ns = int(blocked_ms * MS), int(runnable_ms * MS)
    thread.enter(LIBRARY.get(function, function))
    wall_ns = int(cpu_ms * MS) + blocked_ns + runnable_ns
    if blocked_ns or runnable_ns:
        thread.wait_in_states(wall_ns, blocked_ns=blocked_ns, runnable_ns=runnable_ns)
    else:
        thread.wait(wall_ns)
    thread.leave()


def add_service_run(store, cpu_ms=2, runnable_ms=0, tracer_ms=0, wait=None, label=""):
    """A worker makes 10 calls of work, and each may call `wait`, a library function and its time in
    ms. Meanwhile main joins the worker, a thread polls with usleep, and eight threads pause."""
    process = store.add_run(MODULE, label=label).add_process()
    main, worker = process.add_thread(), process.add_thread("worker").enter(WORKER)
    for _ in range(10):
        worker.enter(WORK).wait_in_states((cpu_ms + runnable_ms) * MS, runnable_ns=runnable_ms * MS)
        add_call(worker, PARSE, 1)
        if tracer_ms:
            worker.wait(tracer_ms * MS).add_op(TRACER)
        if wait:
            add_call(worker, wait[0], 0.01, blocked_ms=wait[1])
        worker.leave()
    worker.leave().finish()
    run_ms = (worker.now - main.now) // MS
    add_call(main.enter(MAIN).wait(10 * US), "pthread_join", blocked_ms=run_ms)
    poller = process.add_thread("poller").enter(POLLER)
    for start_ms in range(0, run_ms, 7):
        add_call(poller.wait(5 * US), "usleep", 0.1, blocked_ms=min(7, run_ms - start_ms))
    for thread in main, poller:
        thread.leave().finish()
    for _ in range(8):
        add_call(process.add_thread("idle").enter(FLUSH), "pause", blocked_ms=run_ms)
        process.threads[-1].leave().finish()


def run_gate(db, *arguments):
    """Returns the exit status, the rows that are over the threshold by function, and stderr."""
    result = run_query(db, "diff", "--fail-over=10%", "--format=json", *arguments, status=None)
    rows = {row["function"]: row for row in json.loads(result.stdout) if row["over"]}
    return result.returncode, rows, result.stderr


@pytest.fixture(scope="module")
def service_db(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("service") / "t.db", has_states=True)
    add_service_run(store, label="base")
    add_service_run(store, label="busy", runnable_ms=9, tracer_ms=4)
    add_service_run(store, label="slower", cpu_ms=3)
    add_service_run(store, label="sleep", wait=("usleep", 1), runnable_ms=9)
    add_service_run(store, label="longer-sleep", wait=("usleep", 2))
    add_service_run(store, label="poll", wait=("poll", 1))
    add_service_run(store, label="longer-poll", wait=("poll", 5))
    add_service_run(store, label="sync", wait=("fsync", 1))
    add_service_run(store, label="condition", wait=("pthread_cond_wait", 5))
    return store.write()


@pytest.mark.parametrize("measure", TIME_MEASURES)
def test_waits_for_a_core_and_the_tracer_pass_and_so_do_idle_threads(service_db, measure):
    assert run_gate(service_db, "base", "busy", "--by", measure)[:2] == (0, {})
    assert "work" in run_gate(service_db, "base", "busy", "--by", measure, "--state=wall")[1]


@pytest.mark.parametrize("measure", TIME_MEASURES)
def test_cpu_time_and_a_new_sleep_fail(service_db, measure):
    keys = "judged_state", "judged_change"
    call_count = 10 if measure in ("self", "total") else 1
    for label, state in ("slower", "cpu"), ("sleep", "blocked"):
        status, rows, _ = run_gate(service_db, "base", label, "--by", measure)
        assert status == 1 and set(rows) == ({"work"} if measure == "self" else {"work", "worker"})
        assert select_columns([rows["work"]], *keys) == [
            (state, pytest.approx(call_count * MS, rel=0.02))
        ]


@pytest.mark.parametrize(
    "arguments, blocked_in",
    [
        ("base sleep", "usleep"),
        ("base sleep --function work", "usleep"),
        ("base sleep --state blocked", "usleep"),
        ("base sleep --state cpu", None),
        ("base sleep --function parse", None),
        ("base slower --state blocked", None),
        ("sleep longer-sleep", "usleep"),
        ("longer-sleep sleep", None),
        ("base sync", "fsync"),
        ("base poll", "poll"),
        ("poll longer-poll", None),
        ("base condition", None),
    ],
)
def test_blocked_time_is_judged_by_what_it_waits_for(service_db, arguments, blocked_in):
    status, rows, stderr = run_gate(service_db, *arguments.split())
    assert status == bool(blocked_in)
    assert {name: row["blocked_in"] for name, row in rows.items()} == (
        {"work": blocked_in} if blocked_in else {}
    )
    assert not blocked_in or f"work the most: +10.0 ms of blocked time in {blocked_in}" in stderr


def test_json_keeps_wall_time_and_the_table_leaves_out_idle_threads(service_db):
    (row,) = query_rows(service_db, "diff", "base", "sleep", "--function=work", "--state=runnable")
    assert select_columns([row], "before", "after", "state_before", "state_after") == [
        (20 * MS, 110 * MS, 0, 90 * MS)
    ]
    assert query_rows(service_db, "diff", "base", "slower")[0]["function"] == "pause"
    assert query_rows(service_db, "diff", "base", "slower", "--state=cpu")[0]["function"] == "work"
    first_row = run_query(service_db, "diff", "base", "slower").stdout.splitlines()[1]
    assert first_row.split()[:6] == "20.0 ms 30.0 ms +10.0 ms".split() and " work " in first_row
    options = "--function=work", "--by=max", "--state=cpu"
    (row,) = query_rows(service_db, "diff", "base", "busy", *options)
    assert select_columns([row], "after", "state_after") == [(16 * MS, 3 * MS)]
    assert "does not go with --by calls" in get_query_error(
        service_db, "diff", 1, 2, "--by=calls", "--state=cpu"
    )


@pytest.mark.parametrize("library_function", ["pthread_mutex_lock", None])
def test_blocked_time_passes_as_far_as_other_threads_were_delayed(tmp_path, library_function):
    store = Store(tmp_path / "t.db", has_states=True)
    for blocked_ms, runnable_ms, tracer_ms in (1, 0, 0), (30, 15, 15), (30, 0, 0):
        process = store.add_run(MODULE).add_process()
        holder = process.add_thread().enter(WORKER)
        if tracer_ms:
            holder.wait(tracer_ms * MS).add_op(TRACER)
        add_call(holder, PARSE, 20, runnable_ms=runnable_ms)
        holder.leave()
        thread = process.add_thread()
        if library_function:
            add_call(thread.enter(WORK).wait(20 * MS), library_function, blocked_ms=blocked_ms)
            thread.leave()
        else:
            add_call(thread, WORK, 20, blocked_ms)
        for thread in process.threads:
            thread.finish()
    db = store.write()
    assert run_gate(db, 1, 2)[0] == 0
    assert list(run_gate(db, 1, 3)[1]) == ["work"]


def test_idle_thread_below_a_shared_launcher_fails_only_for_longer_sleeps(tmp_path):
    store = Store(tmp_path / "t.db", has_states=True)
    for runnable_ms, sleep_ms in (0, 5), (500, 5.7), (0, 10):
        process = store.add_run(MODULE).add_process()
        worker, poller = (process.add_thread().enter(MAIN) for _ in range(2))
        add_call(worker, WORK, 100, runnable_ms=runnable_ms)
        poller.enter(POLLER)
        for _ in range(20 + runnable_ms // 5):
            add_call(poller.wait(15 * US), "usleep", blocked_ms=sleep_ms)
        poller.leave().leave().finish()
        worker.leave().finish()
    db = store.write()
    assert run_gate(db, 1, 2)[:2] == (0, {})
    assert list(run_gate(db, 1, 3)[1]) == ["poller"]


@pytest.mark.parametrize("is_stored", [True, False])
def test_sleep_of_a_working_thread_hides_no_regression(tmp_path, is_stored):
    store = Store(tmp_path / "t.db", has_states=True)
    for cpu_ms, sleep_ms in (1, 900), (4, 900), (1, 1200):
        thread = store.add_run(MODULE).add_process().add_thread().enter(MAIN)
        add_call(thread, WORK, cpu_ms)
        add_call(thread, "usleep", blocked_ms=sleep_ms)
        thread.leave().flush(stored=is_stored).finish()
    db = store.write()
    assert list(run_gate(db, 1, 2)[1]) == ["work"]
    assert list(run_gate(db, 1, 3)[1]) == ["main" if is_stored else "usleep"]


def add_step_runs(store, label, slowdowns, factors=()):
    """Adds a run for each of `slowdowns`, in which all STEPS take that many times 10 ms, give or
    take 2%. `factors` scale the first steps."""
    for slowdown in slowdowns:
        thread = store.add_run(MODULE, label=label).add_process().add_thread()
        for index, step in enumerate(STEPS):
            noise = 1 + 0.02 * math.sin(7 * len(store.runs) * (index + 1))
            factor = factors[index] if index < len(factors) else 1
            add_call(thread, step, 10 * slowdown * noise * factor)
        thread.finish()


@pytest.fixture(scope="module")
def drift_db(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("drift") / "t.db", has_states=True)
    add_step_runs(store, "base", [1, 1.3, 0.9, 1.2, 1])
    add_step_runs(store, "same", [1.4, 1.1, 1.3, 1, 1.5])
    add_step_runs(store, "one-slower", [1.3, 1, 0.9, 1.2, 1.1], [1.3])
    add_step_runs(store, "three-runs", [1.3, 1, 1.1], [1.3])
    add_step_runs(store, "others-faster", [1, 1.3, 0.9, 1.2, 1], [1, 0.7, 0.7, 0.7, 0.7])
    add_step_runs(store, "all-slower", [2, 2.6, 1.8, 2.4, 2])
    add_step_runs(store, "single", [1.5])
    return store.write()


@pytest.mark.parametrize(
    "label, expected",
    [
        ("same", []),
        ("others-faster", []),
        ("one-slower", ["step0"]),
        ("label:three-runs", ["step0"]),
        ("all-slower", [step.symbol for step in STEPS]),
        ("single", [step.symbol for step in STEPS]),
    ],
)
def test_change_must_stand_out_from_the_spread(drift_db, label, expected):
    status, rows, stderr = run_gate(drift_db, "base", label)
    assert (status, sorted(rows)) == (bool(expected), expected)
    assert ("95% interval" in stderr) == (label != "single")
    assert ("within the spread" in stderr) == (label == "same")
    if expected == ["step0"]:
        row = rows["step0"]
        assert 15 < row["interval_low_percent"] < 30 < row["interval_high_percent"] < 45


# Two-sided 95% quantiles of Student's distribution, by degrees of freedom.
T_QUANTILES = {2: 4.302653, 3: 3.182446, 5: 2.570582, 8: 2.306004}


@pytest.mark.parametrize("before_count, after_count", [(2, 2), (2, 3), (4, 3), (5, 5)])
def test_interval_is_that_of_a_t_test(tmp_path, before_count, after_count):
    sides = {"a": [10, 12, 9, 11, 13][:before_count], "b": [20, 17, 23, 19, 21][:after_count]}
    store = Store(tmp_path / "t.db", has_states=True)
    for label, call_counts in sides.items():
        for call_count in call_counts:
            thread = store.add_run(MODULE, label=label).add_process().add_thread()
            for _ in range(call_count):
                thread.call(WORK, US)
    (row,) = query_rows(store.write(), "diff", "a", "b", "--by=calls")
    before, after = ([math.log(count) for count in counts] for counts in sides.values())
    degrees = before_count + after_count - 2
    pooled = sum(variance(side) * (len(side) - 1) for side in (before, after)) / degrees
    margin = T_QUANTILES[degrees] * math.sqrt(pooled / before_count + pooled / after_count)
    assert [row["interval_low_percent"], row["interval_high_percent"]] == pytest.approx(
        [100 * math.expm1(fmean(after) - fmean(before) + sign * margin) for sign in (-1, 1)],
        abs=0.002,
    )
    assert (row["runs_before"], row["runs_after"]) == (before_count, after_count)
    assert row["after"] == int(fmean(sides["b"]) + 0.5)


def test_runs_of_one_side_may_come_from_different_directories(tmp_path):
    store = Store(tmp_path / "t.db", has_states=True)
    for index, label in enumerate("aabb"):
        steps = [Function("step", f"/{index}/{file}", local=True) for file in ("x.c", "y.c")]
        run = store.add_run(Module(make_call_sites(*steps)), label=label)
        run.add_process().add_thread().call(steps[0], (index + 1) * MS).call(steps[1], MS)
    assert select_columns(
        query_rows(store.write(), "diff", "a", "b"), "file", "before", "after"
    ) == [
        ("/3/x.c", 1500 * US, 3500 * US),
        ("/3/y.c", MS, MS),
    ]


def test_runs_without_states_are_compared_one_with_one_in_wall_time(tmp_path):
    store = Store(tmp_path / "t.db")
    for label, time_ms in zip("aabb", (50, 10, 5, 12)):
        store.add_run(MODULE, label=label).add_process().add_thread().call(WORK, time_ms * MS)
    db = store.write()
    status, rows, stderr = run_gate(db, "a", "b")
    keys = "before", "after", "judged_state", "interval_low_percent"
    assert select_columns(rows.values(), *keys) == [(10 * MS, 12 * MS, "wall", None)]
    assert status == 1 and "leaves out earlier runs" in stderr
    assert "without thread states" in get_query_error(db, "diff", "a", "b", "--state=cpu")


def test_new_sleep_in_a_real_program_names_its_function(tmp_path):
    db, program = tmp_path / "t.db", tmp_path / "program"
    build_program(PROGRAMS / "gate_threads.c", program, "-O1", "-pthread")
    for sleep_us in 0, 15000:
        trace_command(db, program, sleep_us)
    # The threshold is high because a loaded machine can also prolong the sleeps of the poller.
    status, rows, _ = run_gate(db, 1, 2, "--state=blocked", "--fail-over=100%")
    assert status == 1 and rows["handle_request"]["blocked_in"] == "usleep"
    assert not {"main", "poll_forever"} & set(rows)
