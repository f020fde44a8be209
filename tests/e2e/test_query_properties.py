"""Every aggregate against a naive walk over random traces, with and without time windows."""

from collections import Counter
from dataclasses import dataclass
from random import Random

import pytest

from harness import query_rows, run_query
from random_traces import UNBOUNDED_WINDOW, compute_totals, get_quantile, list_events, list_slices
from random_traces import fold_thread, write_random_run
from stores import CALL, END, EVENT, TRUNCATED

SEEDS = range(4)


@dataclass
class Case:
    db: object
    threads: list
    window: tuple
    options: list
    random: Random

    def query_rows(self, *arguments):
        return query_rows(self.db, *arguments, *self.options)

    @property
    def slices(self):
        return list_slices(self.threads)


@pytest.fixture(scope="module", params=SEEDS)
def random_trace(request, tmp_path_factory):
    db = tmp_path_factory.mktemp("random") / "t.db"
    return db, write_random_run(db, Random(request.param)), request.param


@pytest.fixture(params=["whole", "window", "window of a process", "thread", "exclude"])
def case(request, random_trace):
    db, trace, seed = random_trace
    random = Random(f"{seed} {request.param}")
    threads, window, options = trace.threads, UNBOUNDED_WINDOW, []
    if request.param == "thread":
        threads = [random.choice(threads)]
        options += ["--thread", f"tid:{threads[0].tid}"]
    if "process" in request.param:
        threads = trace.processes[0].threads
        options += ["--process", "pid:100"]
    if request.param == "exclude":
        excluded = random.sample("cdefg", 4)
        threads = [fold_thread(thread, excluded) for thread in threads]
        options += [f"--exclude={name}" for name in excluded]
    if "window" in request.param or (request.param == "exclude" and seed % 2):
        # Edges fall on events, to expose off-by-one errors.
        times = sorted({op.time for thread in threads for op in thread.ops})
        window = sorted(random.sample(times, 2))
        options += ["--from", window[0], "--to", window[1]]
    return Case(db, threads, window, options, random)


def assert_rows_match(rows, key, expected, sums):
    assert Counter(row[key] for row in rows) == Counter(expected.keys())
    for row in rows:
        totals, latencies = expected[row[key]]
        assert {name: row[name] for name in sums} == {name: totals[name] for name in sums}
        assert row["max_ns"] == max(latencies, default=None)
        if latencies:
            assert row["mean_ns"] == sum(latencies) // len(latencies)
            assert row["percentile_error"] <= 0.02
            for name, fraction in ("p50_ns", 0.5), ("p99_ns", 0.99), ("p999_ns", 0.999):
                exact = get_quantile(latencies, fraction)
                assert row[name] == pytest.approx(exact, rel=row["percentile_error"])


@pytest.mark.parametrize("depth", [None, 2])
def test_top_by_function(case, depth):
    rows = case.query_rows("top", "--limit", 0, *(["--depth", depth] if depth else []))
    expected = compute_totals(case.slices, case.window, lambda call: call.name, depth)
    assert_rows_match(rows, "function", expected, ["calls", "total_ns", "self_ns", "unwound"])


def test_top_by_file_thread_and_process(case):
    for by, key, subject in (
        ("file", "file", lambda call: call.push.function.file),
        ("thread", "tid", lambda call: call.thread.tid),
        ("process", "pid", lambda call: call.thread.process.pid),
    ):
        expected = compute_totals(case.slices, case.window, subject)
        assert_rows_match(case.query_rows("top", "--by", by), key, expected, ["calls", "self_ns"])


def attach_paths(rows, first_depth=1):
    path = ()
    for row in rows:
        path = (*path[: row["depth"] - first_depth], row["function"])
        yield path, row


def test_tree_and_flame(case):
    calls, total, own_values = Counter(), Counter(), Counter()
    for call in case.slices:
        calls[call.path] += call.has_start_in(case.window)
        total[call.path] += call.get_total_ns(case.window)
        own_values[call.path] += call.get_self_ns(case.window)
    rows = dict(attach_paths(case.query_rows("tree", "--limit", 0)))
    for name, expected in ("calls", calls), ("total_ns", total), ("self_ns", own_values):
        assert {path: row[name] for path, row in rows.items() if row[name]} == +expected
    folded = run_query(case.db, "flame", "--format=folded", *case.options)
    lines = (line.split() for line in folded.stdout.splitlines())
    assert {tuple(stack.split(";")): int(ns) for stack, ns in lines} == +own_values


def test_callers(case):
    calls, total = Counter(), Counter()
    for call in (call for call in case.slices if call.name == "b"):
        caller_path = (*call.path[::-1], "(no traced caller)")
        for path in {caller_path[:length] for length in (1, 2, 3)}:
            calls[path] += call.has_start_in(case.window)
            total[path] += call.get_total_ns(case.window) * ("b" not in call.path[:-1])
    rows = dict(attach_paths(case.query_rows("callers", "b", "--depth", 2), 0))
    for name, expected in ("calls", calls), ("total_ns", total):
        assert {path: row[name] for path, row in rows.items() if row[name]} == +expected


def test_slow_and_hist_match_the_model(case):
    calls = [(call.get_latency(case.window), call) for call in case.slices if call.name == "a"]
    slowest = sorted(
        (-ns, call.push.start, call.thread.tid) for ns, call in calls if ns is not None
    )
    for limit in 10, 25, 0:
        rows = case.query_rows("slow", "a", "--limit", limit)
        actual = [(-row["duration_ns"], row["start_ns"], row["tid"]) for row in rows]
        assert actual == slowest[: limit or None]
    bins = case.query_rows("hist", "a")
    assert sum(row["calls"] for row in bins) == len(slowest)
    for row in bins:
        assert row["calls"] == sum(row["from_ns"] <= -ns < row["to_ns"] for ns, *_ in slowest)


def summarize_events(events):
    return [(row["time_ns"], row["tid"], row["function"]) for row in events]


def test_events_and_tail(case):
    listed = summarize_events(case.query_rows("events", "--limit", 0))
    assert [event[0] for event in listed] == sorted(event[0] for event in listed)
    assert sorted(listed, key=lambda event: event[1]) == list_events(case.threads, case.window)
    count = case.random.randrange(1, 60)
    assert summarize_events(case.query_rows("tail", "--limit", count)) == listed[-count:]


def test_last_matches_the_model(case):
    rows = case.query_rows("last", "--limit", 7)
    for thread in case.threads:
        own_values = [row for row in rows if row["tid"] == thread.tid]
        events = [row for row in own_values if row["event"] != "stack"]
        assert summarize_events(events) == list_events([thread], case.window)[-7:]
        to, stack = case.window[1], [
            row["function"] for row in own_values if row["event"] == "stack"
        ]
        if case.window == UNBOUNDED_WINDOW:
            running = [call for call in list_slices([thread]) if call.end_kind in (None, END)]
            assert (
                stack == [call.name for call in reversed(running)]
                or thread.ops[-1].kind == TRUNCATED
            )
        elif running := [call for call in list_slices([thread]) if call.push.time < to <= call.end]:
            assert stack == [call.name for call in reversed(running)]


def test_replay(case):
    start, stop = case.window
    expected_slices = [call for call in case.slices if call.push.time < stop and call.end >= start]
    rows = case.query_rows("replay", "--limit", 0, "--no-fold")
    assert [(row["tid"], row["function"], row["depth"]) for row in rows] == [
        (call.thread.tid, call.name, len(call.path)) for call in expected_slices
    ]
    for row, call in zip(rows, expected_slices):
        assert row["start_ns"] + row["duration_ns"] == call.end or not call.push.start
        assert row["start_ns"] == call.push.time or call.push.kind != CALL
    sums = [Counter(), Counter()]
    for total, listing in zip(sums, (rows, case.query_rows("replay", "--limit", 0))):
        for path, row in attach_paths(listing):
            total.update({(path, "calls"): row["calls"], (path, "ns"): row["duration_ns"]})
    assert sums[0] == sums[1]


def test_sql_matches_the_model(random_trace):
    db, trace, seed = random_trace
    start, stop = sorted(op.time for op in Random(seed).sample(trace.threads[0].ops, 2))
    sums = "SELECT function, count(*) AS calls FROM calls WHERE start_ns >= {} AND start_ns < {}"
    for window in (0, 2**63 - 1), (start, stop):
        # A call whose start is unknown is not counted, here as in `top`.
        rows = query_rows(db, "sql", sums.format(*window) + " GROUP BY 1")
        call_counts = Counter(
            call.name for call in list_slices(trace.threads) if call.has_start_in(window)
        )
        assert {row["function"]: row["calls"] for row in rows} == call_counts
        events = "FROM events JOIN threads USING (thread) WHERE time_ns >= {} AND time_ns < {}"
        rows = query_rows(
            db, "sql", "SELECT time_ns, tid, function " + events.format(*window), "--limit", 0
        )
        assert sorted(summarize_events(rows)) == sorted(list_events(trace.threads, window))
    longest = query_rows(
        db,
        "sql",
        "SELECT function, max(duration_ns) AS ns FROM calls"
        " WHERE outcome IN ('returned', 'threw', 'unwound', 'exited') GROUP BY 1",
    )
    expected = compute_totals(list_slices(trace.threads), UNBOUNDED_WINDOW, lambda call: call.name)
    assert {row["function"]: row["ns"] for row in longest} == {
        name: latencies[-1] for name, (_, latencies) in expected.items()
    }


def test_counts_and_check(random_trace):
    db, trace, _ = random_trace
    kinds = {CALL: "function", EVENT: "load"}
    ops = [op for thread in trace.threads for op in thread.ops if op.kind in kinds]
    rows = query_rows(db, "counts", "--limit", 0)
    assert {(row["function"], row["opportunity"]): row["count"] for row in rows} == Counter(
        (op.function.symbol, kinds[op.kind]) for op in ops
    )
    assert query_rows(db, "check") == []
