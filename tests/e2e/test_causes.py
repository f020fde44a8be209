"""Why a call was slow: states in `slow`, causes in `explain`, and hung threads in `last`."""

import csv
import random
import subprocess
from collections import Counter

import pytest

from harness import BIN, TEXT_PIPES, build_program, execute_sql, query_rows, run_query, wait_until
from harness import write_file
from query_helpers import MS, SECOND, US, create_untimed_store, get_query_error, select_columns
from stores import CLOCK, END, RESUME, SUSPEND, TRACER, Function, Module, Store
from stores import make_call_sites

MAIN, HANDLE, PARSE, FLUSH, REHASH, HASH, COPY = FUNCTIONS = [
    Function(name) for name in ("main", "handle", "parse", "flush_log", "rehash", "hash", "copy")
]
SYNC = Function("fdatasync", file="", line=0, library=True)
APP = Module(make_call_sites(*FUNCTIONS, SYNC))
STATE_KEYS = "cpu_ns", "blocked_ns", "runnable_ns", "tracer_ns"


def create_thread(path, has_states=True):
    store = Store(path, has_states=has_states)
    return store, store.add_run(APP).add_process().add_thread().enter(MAIN)


def sync_log(thread, ns=80 * MS):
    thread.enter(FLUSH).enter(SYNC).wait_in_states(ns, blocked_ns=ns).leave().leave()


def preempt(thread, ns=11 * MS):
    thread.enter(PARSE).wait_in_states(ns, runnable_ns=ns).leave()


def rehash(thread):
    """Takes 42 ms, of which no function's self time has half."""
    thread.enter(REHASH).wait(12 * MS).call(HASH, 15 * MS).flush().call(COPY, 15 * MS).leave()


def wait_for_tracer(thread):
    thread.enter(PARSE).add_op(CLOCK).wait(571 * MS).add_op(TRACER).leave()


def touch_pages(thread):
    thread.enter(COPY).wait_in_states(9 * MS, page_faults=5000).leave()


def read_pages(thread):
    states = {"blocked_ns": 8 * MS, "page_faults": 3, "major_faults": 3}
    thread.enter(COPY).wait_in_states(8 * MS, **states).leave()


def sync_and_preempt(thread):
    sync_log(thread, 20 * MS)
    preempt(thread, 30 * MS)


def add_request(thread, action=None):
    """A request with no `action` takes 10 us."""
    thread.enter(HANDLE).wait(4 * US).call(PARSE, 6 * US)
    if action:
        action(thread)
    thread.leave()


def write_requests(path, *actions, fast_count=20, **options):
    store, thread = create_thread(path, **options)
    for action in *[None] * fast_count, *actions:
        add_request(thread, action)
    return store.write()


def test_slow_splits_each_duration_into_states(tmp_path):
    db = write_requests(tmp_path / "t.db", sync_and_preempt, wait_for_tracer, read_pages)
    expected = [
        (10 * US, 0, 0, 571 * MS, 0, 0),
        (10 * US, 20 * MS, 30 * MS, 0, 0, 0),
        (10 * US, 8 * MS, 0, 0, 3, 3),
    ]
    for limit in 3, 11:  # from the summary, and from the chunks
        rows = query_rows(db, "slow", "handle", "--limit", limit)
        assert select_columns(rows, *STATE_KEYS, "page_faults", "major_faults")[:3] == expected
        assert all(sum(row[key] for key in STATE_KEYS) == row["duration_ns"] for row in rows)
    heading = run_query(db, "slow", "handle", "--limit", 1).stdout.splitlines()[0]
    assert "Tracer" in heading and "Blocked" not in heading
    csv = run_query(db, "slow", "--format", "csv").stdout
    assert csv.startswith("duration_ns,times_median,start_ns,pid,thread,tid,function,file,line,")


def test_a_store_without_states_has_null_states_and_a_cause_in_wall_time(tmp_path):
    db = write_requests(tmp_path / "t.db", rehash, has_states=False)
    slowest = query_rows(db, "slow", "handle")[0]
    assert [slowest[key] for key in (*STATE_KEYS, "page_faults")] == [None] * 5
    assert run_query(db, "explain", "handle").stdout.startswith("Cause: 42.0 ms in rehash\n\n")
    assert query_rows(db, "last")[-1]["state"] is None


@pytest.mark.parametrize(
    "action, cause, kind, function",
    [
        (sync_log, "blocked 80.0 ms in fdatasync under flush_log", "blocked", "fdatasync"),
        (rehash, "42.0 ms of CPU in rehash", "cpu", "rehash"),
        (preempt, "preempted for 11.0 ms, waiting for a core", "runnable", None),
        (wait_for_tracer, "waited 571 ms for the tracer", "tracer", None),
        (touch_pages, "9.00 ms of CPU in copy, with 5,000 page faults", "cpu", "copy"),
        (read_pages, "blocked 8.00 ms in copy, with 3 major page faults", "blocked", "copy"),
    ],
)
def test_explain_gives_the_cause_first(tmp_path, action, cause, kind, function):
    db = write_requests(tmp_path / "t.db", action)
    assert run_query(db, "explain", "handle").stdout.startswith(f"Cause: {cause}\nThe call took ")
    first, *others = query_rows(db, "explain", "handle")
    assert (first["cause"], first["cause_kind"], first["cause_function"]) == (cause, kind, function)
    assert set(select_columns(others, "cause")) == {None}


def test_a_preemption_is_in_no_functions_row(tmp_path):
    db = write_requests(tmp_path / "t.db", sync_and_preempt)
    result = run_query(db, "explain", "handle")
    assert result.stdout.splitlines()[:3] == [
        "Cause: preempted for 30.0 ms, waiting for a core",
        "Also:  blocked 20.0 ms in fdatasync under flush_log",
        "The call took 50.0 ms: 10.0 us of CPU, 20.0 ms blocked, 30.0 ms waiting for a core",
    ]
    assert "30.0 ms, is in (preempted)" in result.stderr
    assert result.stdout.splitlines()[-1].split()[:4] == ["0", "ns", "0", "ns"]
    keys = "function", "adjusted_difference_ns", "difference_ns"
    assert select_columns(query_rows(db, "explain", "handle"), *keys) == [
        ("handle", 50 * MS, 50 * MS),
        ("(preempted)", 30 * MS, 0),
        ("flush_log", 20 * MS, 20 * MS),
        ("fdatasync", 20 * MS, 20 * MS),
        ("parse", 0, 30 * MS),
    ]


def test_the_cause_is_the_excess_over_a_typical_call(tmp_path):
    def sync_and_rehash(thread):
        sync_log(thread)
        rehash(thread)

    db = write_requests(tmp_path / "t.db", *[sync_log] * 9, sync_and_rehash, fast_count=0)
    assert query_rows(db, "explain", "handle")[0]["cause"] == "42.0 ms of CPU in rehash"
    assert select_columns(query_rows(db, "explain", "handle", "--tail", "100%"), "calls") == [9, 1]


def test_suspension_and_estimates_are_named(tmp_path):
    def suspend(thread):
        start = thread.stack[-1].start
        thread.add_op(SUSPEND).wait(7 * MS).add_op(RESUME, HANDLE, start)
        thread.lines[-1] += (0, 7 * MS)  # the error of the start, and the time blocked so far

    def block_by_estimate(thread):
        thread.enter(SYNC).wait_in_states(MS, blocked_ns=MS, estimated_ns=MS).leave()

    db = write_requests(tmp_path / "t.db", suspend, block_by_estimate)
    causes = [query_rows(db, "explain", "handle", "--rank", rank)[0]["cause"] for rank in (1, 2)]
    assert causes == ["suspended for 7.00 ms with its fiber", "blocked ~1.00 ms in fdatasync"]
    groups = query_rows(db, "explain", "handle", "--tail", "9%")
    assert select_columns(groups, "cause_kind") == ["suspended", "blocked"]
    assert select_columns(query_rows(db, "slow", "handle"), "states_estimated")[:2] == [False, True]


@pytest.fixture(scope="module")
def tail_db(tmp_path_factory):
    actions = [sync_log] * 3 + [rehash] + [preempt] * 6
    return write_requests(tmp_path_factory.mktemp("tail") / "t.db", *actions, fast_count=990)


def query_groups(db, function, percentage, *options):
    """Returns the rows of --tail, after checking that each example opens with the row's cause."""
    groups = query_rows(db, "explain", function, "--tail", percentage, *options)
    for group in groups:
        opened = query_rows(db, "explain", function, *group["example"].split(), *options)[0]
        for key in "cause_kind", "cause_function", "cause_caller":
            assert opened[key] == group[key]
    return groups


def test_the_tail_is_grouped_by_cause(tail_db):
    groups = query_groups(tail_db, "handle", "1%")
    assert select_columns(groups, "calls", "percent", "max_ns", "cause") == [
        (6, 60, 11 * MS + 10 * US, "preempted, waiting for a core"),
        (3, 30, 80 * MS + 10 * US, "blocked in fdatasync under flush_log"),
        (1, 10, 42 * MS + 10 * US, "CPU time in rehash"),
    ]
    notes = run_query(tail_db, "explain", "handle", "--tail", "1%").stderr
    assert "the slowest 10 of 1,000 calls, which took 11.0 ms or more" in notes
    narrow = run_query(tail_db, "explain", "handle", "--tail", "1%", env={"COLUMNS": 90})
    assert "blocked in fdatasync under flush_log" in narrow.stdout


@pytest.mark.parametrize(
    "options, counts",
    [
        (["0.0001%"], [1]),
        (["0.7%"], [3, 3, 1]),
        (["1.2%"], [6, 3, 2, 1]),
        (["100%", "--limit", 2], [990, 6]),
        (["100%", "--min-duration", "20ms"], [3, 1]),
        (["100%", "--from", "0.26s"], [6, 1]),
    ],
)
def test_the_tail_has_exactly_the_requested_calls(tail_db, options, counts):
    groups = query_rows(tail_db, "explain", "handle", "--tail", *options)
    assert select_columns(groups, "calls") == counts


@pytest.mark.parametrize(
    "arguments, message",
    [
        *((f"explain handle --tail={text}", "not a percentage") for text in ("1", "0%", "101%")),
        *((f"explain handle --tail={text}", "not a percentage") for text in ("-1%", "nan%", "%")),
        ("explain handle --tail 1% --rank 2", "only one of"),
        ("explain handle --call 1s", "not a Thread and a Start"),
        ("explain handle --call 1:1ns", "no stored, finished call"),
        ("explain handle --sort nothing", "no column"),
        ("slow --follow", "needs a threshold"),
        ("slow --follow --min-duration 1ms --sort start", "does not go with"),
    ],
)
def test_invalid_options_are_refused(tail_db, arguments, message):
    assert message in get_query_error(tail_db, *arguments.split())


def add_random_call(thread, rng, function, depth):
    thread.enter(function)
    for _ in range(rng.randrange(1, 4)):
        ns = int(10 ** rng.uniform(2, 7))
        state = rng.choice(["blocked_ns", "runnable_ns", "page_faults"])
        thread.wait_in_states(ns, **{state: rng.randrange(2) * ns}).add_op(CLOCK)
        if rng.random() < 0.1:
            thread.flush()
        if depth < 6 and rng.random() < 0.55:
            add_random_call(thread, rng, rng.choice(FUNCTIONS[1:5]), depth + 1)
    thread.leave()


@pytest.mark.parametrize("seed", range(2))
def test_the_tail_of_random_recursive_calls(tmp_path, seed):
    """--tail profiles calls in one scan, and --call from a call tree, so each checks the other."""
    store, thread = create_thread(tmp_path / "t.db")
    rng = random.Random(seed)
    for _ in range(40):
        add_random_call(thread, rng, HANDLE, 1)
    db = store.write()
    groups = query_rows(db, "explain", "handle", "--tail", "10%", "--limit", 0)
    calls = query_rows(db, "slow", "handle", "--limit", 0)
    tail = calls[: -(-len(calls) // 10)]
    causes = Counter()
    for call in tail:
        opened = query_rows(db, "explain", "handle", "--call", f"1:{call['start_ns']}")[0]
        keys = "cause_kind", "cause_function", "cause_caller"
        causes[*(opened[key] for key in keys), bool(opened["cause_page_faults"])] += 1
    assert causes == {
        (*(group[key] for key in keys), "faults" in group["cause"]): group["calls"]
        for group in groups
    }
    total_ns = sum(group["calls"] * group["mean_ns"] for group in groups)
    assert total_ns == pytest.approx(sum(select_columns(tail, "duration_ns")), abs=len(tail))


def test_the_tail_with_dropped_chunks(tmp_path):
    store, thread = create_thread(tmp_path / "t.db")
    add_request(thread, preempt)
    thread.enter(HANDLE)
    sync_log(thread)
    thread.flush().wait(US).leave()
    for action in rehash, *[None] * 97:
        add_request(thread, action)
    db = store.write()
    execute_sql(db, "DELETE FROM chunks WHERE sequence = 0")
    groups = query_groups(db, "handle", "3%")
    assert select_columns(groups, "cause") == ["blocked", "CPU time in rehash"]
    notes = run_query(db, "explain", "handle", "--tail", "3%").stderr
    assert "the tail is 3 of 100 calls; 2 were found" in notes and "dropped" in notes


def test_the_tail_of_an_untimed_function(tmp_path):
    db = create_untimed_store(tmp_path / "t.db")
    groups = query_groups(db, "work", "0.05%")
    assert select_columns(groups, "calls", "cause_function", "times_estimated") == [
        (1, "parse", True)
    ]
    result = run_query(db, "explain", "work", "--tail", "0.05%")
    assert "~8.0" in result.stdout and "only those that clearly took" in result.stderr


def test_timed_calls_stand_for_the_short_untimed_calls_of_the_tail(tmp_path):
    store, thread = create_thread(tmp_path / "t.db")
    for number in range(1000):
        is_timed, callee_ns = number % 10 == 0, 20 * US if number % 100 < 10 else US
        thread.enter(HANDLE, is_timed).call(REHASH, callee_ns, is_timed).leave(is_timed)
        thread.add_op(CLOCK)
    add_request(thread, sync_log)
    groups = query_rows(store.write(), "explain", "handle", "--tail", "5%")
    assert select_columns(groups, "cause_function", "calls", "calls_estimated") == [
        ("rehash", 50, True),
        ("fdatasync", 1, False),
    ]


def test_last_shows_how_long_a_thread_has_been_blocked_or_running(tmp_path):
    store, blocked = create_thread(tmp_path / "t.db")
    blocked.wait(SECOND).enter(FLUSH).enter(SYNC).wait(3 * SECOND).add_op(CLOCK).flush()
    for _ in range(2):
        blocked.wait_in_states(SECOND, blocked_ns=SECOND).add_op(CLOCK).flush()
    blocked.add_op(END).add_op(END).add_op(END)
    blocked.process.add_thread().enter(REHASH).wait(4 * SECOND).add_op(CLOCK)
    blocked.process.add_thread().enter(HANDLE).wait(SECOND).enter(PARSE)
    db = store.write()
    for options, expected in [
        ([], [("fdatasync", "blocked", 2 * SECOND), ("rehash", "cpu", 4 * SECOND)]),
        (["--to", "4.5s"], [("fdatasync", "blocked", SECOND // 2), ("rehash", "cpu", 4 * SECOND)]),
    ]:
        rows = [row for row in query_rows(db, "last", *options) if row["state"]]
        assert select_columns(rows, "function", "state", "state_ns") == expected
        assert set(select_columns(rows, "event", "state_estimated")) == {("stack", False)}


def test_slow_follow_lists_each_slow_call_once_while_the_run_is_live(tmp_path):
    source = """\
#include <stdio.h>
#include <unistd.h>
void handle(int sleep_ms) { usleep(1000 * sleep_ms); }
int main(void) { for (int sleep_ms; scanf("%d", &sleep_ms) == 1;) handle(sleep_ms); }
"""
    db, query = tmp_path / "t.db", ["slow", "handle", "--min-duration", "20ms"]
    program = build_program(write_file(tmp_path / "p.c", source), tmp_path / "p", "-O0")
    command = [BIN / "instrd", "run", "--db", db, "--", program]
    with subprocess.Popen(command, **TEXT_PIPES) as traced:
        print("20 0", file=traced.stdin, flush=True)
        wait_until(lambda: "handle" in run_query(db, *query, status=None).stdout)
        command = [BIN / "instr-query", "--db", db, *query, "--follow", "--format=csv"]
        follower = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        rows = csv.DictReader(follower.stdout)
        listed = [next(rows)]
        print("0 30", file=traced.stdin, flush=True)
        listed.append(next(rows))
        print("25", file=traced.stdin, flush=True)
    with follower:
        listed += rows
    expected = select_columns(query_rows(db, *query), "start_ns")
    assert follower.returncode == 0 and len(expected) >= 3
    assert sorted(int(row["start_ns"]) for row in listed) == sorted(expected)
