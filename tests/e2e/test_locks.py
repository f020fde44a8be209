"""The locks preset on a real program, and the arithmetic of `locks` on synthetic stores."""

import os
import shutil
import sys

import pytest
from harness import PROGRAMS, ROOT, build_program, query_rows, run_command, run_query, trace_command
from harness import execute_sql
from lock_stores import ACQUIRE, GIVE_UP, HANDLE, READ, RELEASE, SAVE, SIGNAL, SYNC, WAIT
from lock_stores import WAIT_CONDITION, WAIT_WRITE, WAKE, WRITE
from lock_stores import acquire_lock, create_three_thread_store, hold_lock
from query_helpers import MS, get_query_error, select_columns
from stores import CLOCK, Function, Module, Store, make_call_sites


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    directory = tmp_path_factory.mktemp("locks")
    source = PROGRAMS / "locks_library.c"
    library = build_program(source, directory / "library.so", "-shared", "-fPIC", native=True)
    return build_program(
        PROGRAMS / "locks.cpp", directory / "locks", "--instr-config=locks", library
    )


@pytest.fixture(scope="module")
def locks_db(program):
    trace_command(program.with_suffix(".db"), program)
    return program.with_suffix(".db")


def get_innermost_function(stack):
    """Returns a list with the innermost extern "C" function of `stack`, if it has one."""
    return [name for name in stack.split(";") if name.isidentifier()][-1:]


@pytest.fixture(scope="module")
def summarized_db(locks_db):
    """A copy of `locks_db` with no events."""
    db = shutil.copy(locks_db, locks_db.with_name("summarized.db"))
    execute_sql(db, "DELETE FROM chunks")
    return db


@pytest.mark.parametrize(
    "options", ["--by waiter", "--by lock --function wait_*", "--holds", "--conditions --by waiter"]
)
def test_summaries_have_the_totals_of_the_events(locks_db, summarized_db, options):
    def get_totals(db):
        keys = "lock", "kind", "waiter", "holder", "waits", "wait_ns", "max_ns", "gave_up"
        rows = query_rows(db, "locks", "--limit", "0", *options.split())
        # Clock skew between threads can shorten a replayed hold, so hold times are not compared.
        keys += ("holds",) if options == "--holds" else ("holds", "unfinished")
        return sorted(str([row.get(key) for key in keys]) for row in rows)

    assert get_totals(summarized_db) == get_totals(locks_db) != []


@pytest.mark.parametrize("options", [[], ["--conditions"]])
def test_summaries_have_the_holders_of_long_waits(locks_db, summarized_db, options):
    def get_pairs(db, min_ns):
        rows = query_rows(db, "locks", "--limit", "0", *options)
        return {(r["lock"], r["waiter"], r["holder"]) for r in rows if r["max_ns"] >= min_ns}

    assert set() < get_pairs(locks_db, 15 * MS) <= get_pairs(summarized_db, 10 * MS)


def test_each_wait_is_reported_with_both_stacks(locks_db):
    rows = query_rows(locks_db, "locks", "--min-duration", "15ms")
    actual = {
        (
            row["lock"].split("x")[0],
            row["kind"],
            *get_innermost_function(row["waiter"]),
            *get_innermost_function(row["holder"]),
        )
        + ("gave up",) * row["gave_up"]
        + ("unfinished",) * row["unfinished"]
        for row in rows
    }
    assert actual == {
        ("plain", "mutex", "wait_plain", "hold_by_trylock"),
        ("timed", "mutex", "wait_with_timeout", "hold_timed_mutex", "gave up"),
        ("timed", "mutex", "hold_timed_mutex"),
        ("nested", "mutex", "wait_nested", "hold_nested"),
        ("shared", "read", "wait_to_read", "hold_to_write"),
        ("shared", "write", "wait_to_write", "hold_to_read"),
        ("0", "mutex", "wait_in_library", "hold_in_library"),
        ("stuck", "mutex", "wait_forever", "hold_forever", "unfinished"),
    }
    (wait,) = query_rows(locks_db, "locks", "--function", "wait_plain")
    (call,) = query_rows(locks_db, "top", "--function", "wait_plain")
    assert 15e6 < wait["wait_ns"] <= call["total_ns"]


def test_an_extract_warns_that_it_may_lack_the_names(locks_db, tmp_path):
    def get_extract_stderr(name, *options):
        return run_query(locks_db, "extract", "-o", tmp_path / name, *options).stderr

    assert "have no names" in get_extract_stderr("late.db", "--from", "-50ms")
    assert "have no names" not in get_extract_stderr("complete.db")


def test_conditions_are_listed_separately_with_the_signaller(locks_db):
    row = query_rows(locks_db, "locks", "--conditions")[0]
    assert (row["lock"], row["kind"]) == ("changed", "condition")
    assert get_innermost_function(row["waiter"]) + get_innermost_function(row["holder"]) == [
        "wait_for_change",
        "signal_change",
    ]


def test_c11_locks_are_recorded(tmp_path):
    db = tmp_path / "t.db"
    trace_command(
        db, build_program(PROGRAMS / "locks_c11.c", tmp_path / "a", "--instr-config=locks")
    )

    def query_lock_rows(*options):
        rows = query_rows(db, "locks", *options)
        return {(row["lock"], row["waiter"], row["holder"], row["gave_up"]) for row in rows}

    assert query_lock_rows() == {
        ("gate", "lock_and_signal;wait_with_timeout", "main", 1),
        ("gate", "lock_and_signal", "main", 0),
    }
    assert query_lock_rows("--conditions") == {
        ("changed", "main", "lock_and_signal", 0),
        ("changed", "main", None, 1),
    }


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    output = tmp_path_factory.mktemp("plugin") / "plugin.so"
    return build_program(
        PROGRAMS / "locks_plugin.cpp", output, "--instr-config=locks", "-shared", "-fPIC"
    )


@pytest.mark.parametrize(
    "dlopen_flags", [os.RTLD_LOCAL, os.RTLD_DEEPBIND, None], ids=["python", "deepbind", "linked"]
)
def test_only_a_shared_library_is_instrumented(plugin, tmp_path, dlopen_flags):
    db, source = tmp_path / "t.db", tmp_path / "host.c"
    if dlopen_flags is None:
        source.write_text("int run_contention(void); int main(void) { return run_contention(); }")
        trace_command(db, build_program(source, tmp_path / "host", plugin, native=True))
    else:
        script = f"import ctypes; ctypes.CDLL({str(plugin)!r}, {dlopen_flags}).run_contention()"
        trace_command(db, sys.executable, "-c", script)
    rows = query_rows(db, "locks") + query_rows(db, "locks", "--conditions")
    assert {(row["lock"], row["kind"], row["waits"]) for row in rows if row["holder"]} >= {
        ("table_mutex", "mutex", 1),
        ("index_lock", "write", 1),
        ("queue_changed", "condition", 1),
    }


def test_empty_results_state_the_reason(program, tmp_path):
    def get_stderr(db):
        return run_query(db, "locks").stderr

    trace_command(tmp_path / "calm.db", program, "calm")
    assert "no thread had to wait" in get_stderr(tmp_path / "calm.db")
    store, f = Store(tmp_path / "calls.db"), Function("f")
    store.add_run(Module(make_call_sites(f))).add_process().add_thread().call(f, 1)
    assert "'locks' preset" in get_stderr(store.write())


def test_the_program_runs_with_no_collector(program):
    assert run_command(program).stderr == ""


def query_waits(db, *options):
    rows = query_rows(db, "locks", *options)
    return {(r["lock"], r["waiter"], r["holder"]): (r["wait_ns"], r["waits"]) for r in rows}


def test_a_wait_is_divided_among_the_lock_holders(tmp_path):
    store, (first, second, waiter) = create_three_thread_store(tmp_path / "t.db")
    first.add_event(ACQUIRE, 16).flush().wait(100).add_event(RELEASE, 16)
    second.wait(105).add_event(ACQUIRE, 16).wait(300).add_event(RELEASE, 16)
    waiter.wait(10).add_event(WAIT, 16).flush().wait(400).add_event(ACQUIRE, 16).add_event(
        RELEASE, 16
    )
    first.wait(900).add_event(READ, 32).wait(100).add_event(RELEASE, 32)
    second.wait(595).add_event(READ, 32).wait(500).add_event(RELEASE, 32)
    waiter.wait(610).add_event(WAIT_WRITE, 32).wait(480).add_event(WRITE, 32)
    db = store.write()
    assert query_waits(db) == {
        ("0x10", "w", "a"): (90, 1),
        ("0x10", "w", "b"): (310, 1),
        ("0x20", "w", "a"): (40, 1),
        ("0x20", "w", "b"): (440, 1),
    }
    assert query_waits(db, "--by", "lock") == {
        ("0x10", None, None): (400, 1),
        ("0x20", None, None): (480, 1),
    }
    assert query_waits(db, "--from", "50ns", "--to", "80ns", "--thread", "w") == {
        ("0x10", "w", "a"): (30, 1)
    }
    assert query_waits(db, "--thread", "a") == {}


def test_no_holder_is_attributed_across_a_gap(tmp_path):
    store, (first, second, waiter) = create_three_thread_store(tmp_path / "t.db")
    first.add_event(ACQUIRE, 16).add_gap(50, 1)
    waiter.wait(100).add_event(WAIT, 16).wait(100).add_event(ACQUIRE, 16)
    waiter.add_event(WAIT, 32).wait(70).add_event(ACQUIRE, 32)
    second.wait(260).add_event(RELEASE, 32)
    waiter.add_event(WAIT, 48).wait(5).add_gap(1000, 1).add_event(ACQUIRE, 48)
    assert query_waits(store.write()) == {
        ("0x10", "w", None): (100, 1),
        ("0x20", "w", "b"): (70, 1),
        ("0x30", "w", None): (5, 1),
    }


def query_holds(db, *options):
    rows = query_rows(db, "locks", "--holds", *options)
    keys = "hold_ns", "holds", "max_hold_ns", "unfinished"
    return {(row["lock"], row["holder"]): tuple(row[key] for key in keys) for row in rows}


@pytest.mark.parametrize("timed", [True, False], ids=["timed", "untimed"])
def test_hold_times_and_stacks_do_not_depend_on_library_frames(tmp_path, timed):
    store, (first, _, waiter) = create_three_thread_store(tmp_path / "t.db", has_states=True)
    for ns in 1000, 300:
        acquire_lock(first.wait(50).enter(SAVE, timed).wait(50), 16, timed=timed)
        first.call(HANDLE, ns, timed).add_event(RELEASE, 16).wait(100).leave(timed)
    acquire_lock(waiter.wait(400), 16, 710, timed).wait(20).add_event(RELEASE, 16)
    db = store.write()
    keys = "waiter", "holder", "wait_ns", "hold_ns", "holds", "max_hold_ns"
    expected = [("w", "a;save", 710, 1300, 2, 1000)]
    assert select_columns(query_rows(db, "locks"), *keys) == expected
    for option in ["--thread", "w"], ["--function", "pthread_mutex_lock"]:
        assert select_columns(query_rows(db, "locks", *option), *keys) == expected
    by_lock = query_rows(db, "locks", "--by", "lock")
    assert select_columns(by_lock, *keys) == [(None, None, 710, 1320, 3, 1000)]


def test_holds_end_at_the_outermost_release_a_gap_or_the_end_of_the_thread(tmp_path):
    store, (first, second, third) = create_three_thread_store(tmp_path / "t.db")
    first.add_event(ACQUIRE, 16).wait(10).add_event(ACQUIRE, 16).wait(10).add_event(RELEASE, 16)
    first.wait(10).add_event(RELEASE, 16).add_event(ACQUIRE, 48).wait(7).add_gap(500, 1)
    first.add_event(RELEASE, 48)
    second.add_event(READ, 32).wait(100).add_event(RELEASE, 32)
    third.wait(40).add_event(READ, 32).wait(200).add_op(CLOCK).finish()
    db = store.write()
    assert query_holds(db) == {
        ("0x10", "a"): (30, 1, 30, 0),
        ("0x30", "a"): (7, 1, 7, 1),
        ("0x20", "b"): (100, 1, 100, 0),
        ("0x20", "w"): (200, 1, 200, 1),
    }
    assert query_holds(db, "--from", "50ns", "--to", "80ns", "--by", "lock") == {
        ("0x20", None): (60, 2, 30, 1)
    }
    assert list(query_holds(db, "--thread", "a", "--min-duration", "8ns")) == [("0x10", "a")]
    assert "has no holder" in get_query_error(db, "locks", "--holds", "--conditions")
    assert "has no waiter" in get_query_error(db, "locks", "--holds", "--by", "site,waiter")
    assert "--by" in get_query_error(db, "locks", "--by", "")


def query_wait_rows(db, *options):
    rows = [row for row in query_rows(db, "replay", *options) if row["lock"]]
    keys = "function", "depth", "calls", "duration_ns", "lock", "holder", "holder_thread", "outcome"
    return select_columns(rows, *keys)


def test_replay_names_the_lock_and_the_thread_that_held_it_longest(tmp_path):
    store, (first, second, waiter) = create_three_thread_store(tmp_path / "t.db", has_states=True)
    hold_lock(first, 16, 900)
    hold_lock(second.wait(900), 16, 100)
    acquire_lock(waiter.wait(100), 16, 910).add_event(RELEASE, 16)
    # Two equal waits are folded.
    for _ in range(2):
        hold_lock(second.wait(waiter.now + 10 - second.now), 32, 50)
        acquire_lock(waiter.wait(20), 32, 45).add_event(RELEASE, 32)
    waiter.wait(100).add_event(WAIT_CONDITION, 48).wait(70).add_event(WAKE, 48)
    first.wait(waiter.now - 10 - first.now).add_event(SIGNAL, 48)
    waiter.add_event(WAIT_CONDITION, 48).wait(5).add_event(GIVE_UP, 48)
    db = store.write()
    assert query_wait_rows(db) == [
        ("(lock wait)", 3, 1, 910, "0x10", "save", 1, "returned"),
        ("(lock wait)", 3, 2, 90, "0x20", "save", 2, "returned"),
        ("(condition wait)", 2, 1, 70, "0x30", "a", 1, "returned"),
        ("(condition wait)", 2, 1, 5, "0x30", None, None, "returned"),
    ]
    assert len(query_wait_rows(db, "--no-fold")) == 5
    assert [row[3] for row in query_wait_rows(db, "--depth", 2, "--min-duration", "6ns")] == [70]
    assert [row[3] for row in query_wait_rows(db, "pthread_mutex_lock")] == [910, 90]


def test_replay_shows_a_deadlock_that_began_before_the_window(tmp_path):
    store, (first, second, _) = create_three_thread_store(tmp_path / "t.db", has_states=True)
    for thread, own, other in (first, 16, 32), (second, 32, 16):
        thread.add_event(ACQUIRE, own).wait(10).add_event(WAIT, other).wait(90).add_op(CLOCK)
        thread.flush().wait(900).add_op(CLOCK).finish()
    db = store.write()
    for options in [], ["--from", "500ns"]:
        assert [row[3:] for row in query_wait_rows(db, *options)] == [
            (990, "0x20", "b", 2, "open"),
            (990, "0x10", "a", 1, "open"),
        ]


@pytest.fixture(scope="module")
def requests_db(tmp_path_factory):
    """Of 20 calls of `handle`, two wait for `save` and one for `b`. One syncs for longer than it
    waits."""
    path = tmp_path_factory.mktemp("requests") / "t.db"
    store, (first, second, waiter) = create_three_thread_store(path, has_states=True)
    for _ in range(16):
        waiter.call(HANDLE, 1000)
    for lock, wait_ns, sync_ns in (16, 40 * MS, 0), (32, 30 * MS, 0), (16, 20 * MS, 25 * MS):
        hold_lock(first, lock, waiter.now + wait_ns - first.now)
        acquire_lock(waiter.enter(HANDLE), lock, wait_ns + 10).add_event(RELEASE, lock)
        waiter.enter(SYNC).wait_in_states(sync_ns, blocked_ns=sync_ns).leave().leave().wait(10)
        first.wait(20)
    second.wait(waiter.now - 5 - second.now).add_event(ACQUIRE, 16).wait(10 * MS)
    second.add_event(RELEASE, 16)
    acquire_lock(waiter.enter(HANDLE), 16, 10 * MS).leave()
    return store.write()


def test_explain_names_the_lock_only_of_the_function_that_is_the_cause(requests_db):
    def get_cause(*options):
        keys = "cause", "cause_lock", "cause_holder", "cause_holder_thread"
        return select_columns(query_rows(requests_db, "explain", "handle", *options), *keys)[0]

    assert get_cause() == ("blocked 25.0 ms in fdatasync", None, None, None)
    text = "blocked 40.0 ms in pthread_mutex_lock, for lock 0x10 held by save on thread 1"
    assert get_cause("--rank", 2) == (text, "0x10", "save", 1)
    # The lock was taken before this window, on a thread that is not selected.
    assert get_cause("--thread", "w", "--from", "39ms", "--to", "41ms")[0] == text


def test_the_tail_is_grouped_by_holder(requests_db):
    rows = query_rows(requests_db, "explain", "handle", "--tail", "20%")
    assert select_columns(rows, "calls", "cause", "cause_lock") == [
        (2, "blocked in pthread_mutex_lock, for locks held by save", None),
        (1, "blocked in fdatasync", None),
        (1, "blocked in pthread_mutex_lock, for lock 0x10 held by b", "0x10"),
    ]


def test_heap_locks_are_named_and_grouped_by_allocation_site(tmp_path):
    db, source = tmp_path / "t.db", PROGRAMS / "locks_heap.c"
    presets = "--instr-config=locks", "--instr-config=heap"
    trace_command(db, build_program(source, tmp_path / "a", "-O0", *presets))
    lines = enumerate(source.read_text().splitlines(), 1)
    temporary, accounts = (f"locks_heap.c:{number}" for number, text in lines if "malloc(" in text)
    rows = query_rows(db, "locks", "--holds", "--by", "site")
    assert set(select_columns(rows, "lock", "allocation_site", "locks", "holds")) == {
        ("stripes", None, 4, 4),
        (None, temporary, 1, 1),
        (None, accounts, 3, 5),
    }
    (wait,) = query_rows(db, "locks")
    assert (wait["allocation_site"], wait["waiter"], wait["holder"]) == (
        accounts,
        "deposit;hold_briefly",
        "main;audit",
    )
    assert wait["lock"] == wait["address"] and wait["hold_ns"] >= 30 * MS
    assert [row[4:7] for row in query_wait_rows(db)] == [
        (f"{wait['lock']} from {accounts}", "audit", 1)
    ]


def test_the_example_and_the_statement_of_the_manual(tmp_path):
    docs = ROOT / "docs"
    example = build_program(docs / "examples/contention.c", tmp_path / "a", "--instr-config=locks")
    trace_command(tmp_path / "t.db", example)
    stacks = [(r["lock"], r["waiter"], r["holder"]) for r in query_rows(tmp_path / "t.db", "locks")]
    assert ("cache+8", "serve;look_up", "main;save_cache") in stacks
    assert "save_cache < main" in run_query(tmp_path / "t.db", "report").stdout
    statement = (docs / "sql.md").read_text().split("```sql")[1].split("```")[0]
    rows = query_rows(tmp_path / "t.db", "sql", statement)
    assert "lock_wait" in {row["event"] for row in rows}
