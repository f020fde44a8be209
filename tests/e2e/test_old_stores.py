"""Every version must read all events of the stores in tests/fixtures, which are never regenerated.

Their runs are labelled by preset. format-1.db has tests/programs/service.c and query_covered.c, and
leak.c, stray_write.c and contention.c of docs/examples. format-2.db has four rounds of the timer
scenario of tests/programs/runtime/event_groups.c. format-3.db has
tests/programs/store_fixture.c, query_covered.c as "other", store_fixture_untimed.c as "untimed" and
"counted", and store_fixture_waits.c as "waits" and, from a flight recorder, "summarized". Functions
have the names that those programs had when the store was recorded. A new store format adds a store.
"""

import shutil

import pytest
from harness import ROOT, get_call_counts, query_rows, run_query, trace_command
from query_helpers import select_columns

FIXTURES = ROOT / "tests/fixtures"
EVENTS = {
    "format-1.db": {"calls": 2050, "heap": 10999, "values": 23, "locks": 8025, "coverage": 0},
    "format-2.db": {"memory": 125},
    "format-3.db": {
        "args": 6,
        "heap": 6,
        "coverage": 0,
        "other": 0,
        "untimed": 2_000_002,
        "counted": 250_086,
        "waits": 29,
        "summarized": 29,
    },
}
UNSTORED_EVENTS = {"summarized": 24}
LISTED_EVENTS = 20_000
each_store = pytest.mark.parametrize("name", EVENTS)


@pytest.fixture
def db(name, tmp_path):
    return shutil.copyfile(FIXTURES / name, tmp_path / "old.db")


@each_store
def test_every_event_is_readable_and_the_file_is_unchanged(db, name):
    assert query_rows(db, "check") == []
    assert dict(select_columns(query_rows(db, "runs"), "label", "events")) == EVENTS[name]
    for label, events in EVENTS[name].items():
        events -= UNSTORED_EVENTS.get(label, 0)
        count = query_rows(db, "sql", "SELECT count(*) AS n FROM events", "--run", label)
        assert count == [{"n": events}]
        assert len(query_rows(db, "events", "--run", label, "--limit", LISTED_EVENTS)) == min(
            events, LISTED_EVENTS
        )
    assert db.read_bytes() == (FIXTURES / name).read_bytes()


@pytest.mark.parametrize("name", ["format-1.db"])
def test_query_results_match_the_recorded_programs(db):
    def query_run(run, *command):
        return query_rows(db, *command, "--run", run)

    assert get_call_counts(db, "--run", "calls") == {"work": 1020, "other": 3}
    assert select_columns(query_run("calls", "slow", "work", "--limit", 1), "duration_ns") == [691]
    assert select_columns(query_run("calls", "gaps"), "reason") == ["paused"]
    assert select_columns(query_run("calls", "markers"), "text") == ['half "way"']
    assert select_columns(query_run("heap", "heap", "leaks"), "blocks", "span", "line") == [
        (2, "GET 399", 9)
    ]
    writes = query_run("values", "watch", "config+8")
    assert select_columns(writes, "function", "new") == [
        ("main", "100"),
        ("set_name", "~762668333"),
    ]
    wait = query_run("locks", "locks")[0]
    assert (wait["holder"], wait["wait_ns"]) == ("main;save_cache", 131_884_112)
    assert (
        "FNDA:10,classify" in run_query(db, "coverage", "--run", "coverage", "--format=lcov").stdout
    )


@pytest.mark.parametrize("name", ["format-2.db"])
def test_groups_have_their_addresses(db):
    rows = query_rows(
        db, "sql", "SELECT address + 0 AS a FROM accesses WHERE function = 'go_round'"
    )
    assert select_columns(rows, "a") == 4 * list(range(0x20000000, 0x20000000 + 12))


@pytest.mark.parametrize("name", ["format-3.db"])
def test_source_names_ownership_states_and_scopes_are_kept(db):
    calls = query_rows(db, "replay", "scale_point", "--run", "args")
    assert calls[0]["named_arguments"] == {"point": "{1, 2.5}", "factor": 2}
    states = select_columns(query_rows(db, "processes", "--run", "args"), "state")
    assert states == ["exited", "exited", "replaced by exec"]
    leaks = query_rows(db, "heap", "leaks", "--run", "heap")
    assert select_columns(leaks, "bytes", "line") == [(64, 31)]
    assert "DA:31,1\nDA:32,0" in run_query(db, "coverage", "--run", 3, "--format=lcov").stdout
    mains = query_rows(db, "top", "--run", "coverage", "--run", "other", "--function", "main")
    assert select_columns(mains, "calls") == [1, 1]


@pytest.mark.parametrize("name", ["format-3.db"])
def test_estimates_and_counts_are_kept(db):
    for command in "top", "tree":  # from summaries, and from chunks
        rows = query_rows(db, command, "--run", "untimed")
        assert sorted(select_columns(rows, "function", "calls", "timed_calls", "self_ns")) == [
            ("main", 1, 1, 6_766_180),
            ("step", 1_000_000, 125_649, 26_427_850),
        ]
    slowest = query_rows(db, "slow", "step", "--run", "untimed", "--limit", 1)
    assert select_columns(slowest, "duration_ns", "error_ns") == [(20_219_746, 579_134)]
    counted = query_rows(db, "top", "--run", "counted", "--function", "step")
    assert select_columns(counted, "calls", "counted_calls") == [(1_000_000, 874_958)]


@pytest.mark.parametrize("name", ["format-3.db"])
@pytest.mark.parametrize(
    ("run", "wait_ns", "blocked_ns", "snapshot_count"),
    [("waits", 49_949_891, 1_250_116_172, 0), ("summarized", 49_972_882, 1_250_226_899, 1)],
)
def test_thread_states_and_interval_summaries_are_kept(
    db, run, wait_ns, blocked_ns, snapshot_count
):
    sleeps = query_rows(db, "top", "--function", "usleep", "--run", run)
    assert select_columns(sleeps, "library", "self_blocked_ns") == [(True, blocked_ns)]
    waits = query_rows(db, "locks", "--run", run)
    assert select_columns(waits, "lock", "holder", "wait_ns") == [("mutex", "main", wait_ns)]
    growth = query_rows(db, "heap", "growth", "--run", run)
    assert select_columns(growth, "kind", "bytes")[:2] == [("mmap", 1 << 16), ("heap", 5000)]
    assert len(query_rows(db, "snapshots", "--run", run)) == snapshot_count


@each_store
def test_an_old_store_accepts_a_new_run(db, name):
    trace_command(db, "true")
    assert len(query_rows(db, "runs")) == len(EVENTS[name]) + 1
    assert query_rows(db, "check") == []
