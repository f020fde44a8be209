"""Disk usage of the store: --max-size, --max-age and instr-ctl gc."""

import random
import time
from pathlib import Path

from daemon_fixture import MIB
from harness import BIN, PROGRAMS, build_program, run_command, wait_until
from harness import execute_sql, get_call_counts, query_rows, run_query
from stores import Function, Module, Store, make_call_sites

pytest_plugins = ["daemon_fixture"]


def write_chunks(daemon, service, size):
    """Makes `service` record events until chunks of `size` bytes in total have been written."""
    sizes = {}
    while sum(sizes.values()) < size:
        service.run_commands("work 200000", "stamp 1")
        daemon.flush()
        sizes.update(daemon.execute_sql("SELECT id, length(data) FROM chunks"))


def test_max_size_drops_the_oldest_chunks_of_a_live_run_but_not_of_a_kept_one(daemon):
    daemon.start("--max-size", "2M")
    daemon.start_service("stamp 3").finish()
    daemon.flush()
    daemon.run_ctl("keep")
    daemon.start_service("other 9").finish()
    service = daemon.start_service("stamp 1")
    write_chunks(daemon, service, 3 * MIB)
    assert 1.6 * MIB < daemon.get_store_size() < 2.2 * MIB

    serials = daemon.get_serials()
    assert serials[0] > 1 and serials == list(range(serials[0], serials[-1] + 1))
    assert daemon.get_call_counts()["do_work"] * 2 + serials[-1] == service.executed
    assert daemon.get_serials("--run", "1") == [1, 2, 3]
    assert daemon.get_call_counts("--run", "2") == {"do_other_work": 9}
    assert daemon.query_rows("events", "--run", "2") == []
    daemon.check_store()


def test_max_age_drops_old_chunks_that_follow_a_future_timestamp(daemon):
    daemon.start()
    service = daemon.start_service()
    for _ in range(3):
        service.run_commands("work 10")
        daemon.flush()
    daemon.stop()
    daemon.execute_sql("UPDATE chunks SET end_ns = ? WHERE id = 1", time.time_ns() + 10**15)
    daemon.start("--max-age", "1s")
    wait_until(lambda: daemon.execute_sql("SELECT id FROM chunks") == [(1,)])
    assert daemon.get_call_counts() == {"do_work": 30}


def test_nothing_is_deleted_without_a_limit_and_gc_applies_one(daemon):
    def run_gc(*limits):
        return run_command(BIN / "instr-ctl", "gc", "--db", daemon.db, *limits).stdout

    daemon.start()
    service = daemon.start_service()
    write_chunks(daemon, service, 1.5 * MIB)
    service.finish()
    daemon.stop()
    assert run_gc().startswith("dropped 0 chunks")
    assert run_gc("--max-age", "1h").startswith("dropped 0 chunks")
    assert daemon.assert_events_accounted(service) == 0
    calls = daemon.get_call_counts()

    run_gc("--max-size", "1M")
    assert 0.5 * MIB < daemon.get_store_size() <= MIB
    run_gc("--max-age", "1ms")
    assert (
        daemon.query_scalar("SELECT count(*) FROM chunks") == 0
        and daemon.get_store_size() < MIB // 4
    )
    assert daemon.get_call_counts() == calls
    daemon.check_store()


def pad_history(daemon):
    """Simulates a long history: pads the row of each ended process to 20 KiB."""
    daemon.execute_sql("UPDATE processes SET command = printf('%.20000c', 'x') WHERE ended_ns")


def test_old_runs_are_evicted_to_keep_new_events(daemon):
    daemon.start()
    for _ in range(50):
        daemon.start_service("work 1").finish()
    daemon.stop()
    pad_history(daemon)
    daemon.start("--max-size", "1M")
    service = daemon.start_service()
    write_chunks(daemon, service, MIB)
    assert daemon.query_scalar("SELECT total(length(data)) FROM chunks") > MIB / 5
    runs = [run["run"] for run in daemon.query_rows("runs")]
    assert 5 < len(runs) < 30 and runs == list(range(runs[0], 52))
    daemon.check_store()


def test_interval_summaries_are_dropped_before_any_run(daemon):
    daemon.start("--flight-recorder", "1s")
    for _ in range(3):
        daemon.start_service("work 1", "snapshot").finish()
    daemon.stop()
    daemon.execute_sql("UPDATE interval_summaries SET data = zeroblob(400000)")
    daemon.run_ctl("gc", "--db", daemon.db, "--max-size", "1M")
    assert daemon.get_store_size() < MIB
    assert daemon.get_call_counts("--all-runs") == {"do_work": 3}
    assert daemon.query_scalar("SELECT count(*) FROM interval_summaries") == 0


def test_interval_summaries_of_live_run_stay_if_deleting_them_saves_no_run(daemon):
    daemon.start("--flight-recorder", "1s")
    for _ in range(2):
        daemon.start_service("work 1").finish()
        daemon.flush()
    daemon.run_ctl("keep", "1")
    service = daemon.start_service("work 1")
    daemon.flush()
    daemon.execute_sql("UPDATE runs SET command = printf('%.2000000c', 'x') WHERE id = 1")
    count_sql = "SELECT count(*) FROM interval_summaries WHERE run = 3"
    assert daemon.query_scalar(count_sql) > 0
    daemon.run_ctl("gc", "--db", daemon.db, "--max-size", "1M")
    assert daemon.execute_sql("SELECT id FROM runs ORDER BY id") == [(1,), (3,)]
    assert daemon.query_scalar(count_sql) > 0
    service.finish()


def test_thread_states_are_dropped_before_any_run(tmp_path):
    functions = [Function(f"f{index}") for index in range(300)]
    module, rng = Module(make_call_sites(*functions)), random.Random(1)
    store = Store(tmp_path / "trace.db", has_states=True)
    for _ in range(24):
        thread = store.add_run(module).add_process().add_thread()
        for function in functions:
            states = {key: rng.randrange(10**8) for key in ("blocked_ns", "runnable_ns")}
            thread.enter(function).wait_in_states(10**9, page_faults=rng.randrange(999), **states)
            thread.leave()
        thread.flush(stored=False)
    db = store.write()
    call_counts = get_call_counts(db, "--all-runs")
    # With the padding, the store is a little larger than its limit.
    padding_size = MIB + 20_000 - db.stat().st_size
    execute_sql(db, "UPDATE runs SET label = printf('%.*c', ?, 'x') WHERE id = 24", padding_size)
    run_command(BIN / "instr-ctl", "gc", "--db", db, "--max-size", "1M")
    assert db.stat().st_size <= MIB and get_call_counts(db, "--all-runs") == call_counts
    assert query_rows(db, "top", "--run", "1")[0]["self_blocked_ns"] is None
    run_query(db, "check")


def test_the_ended_children_of_a_live_run_are_merged_with_their_counts(daemon):
    daemon.start()
    service = daemon.start_service("work 1", "fork 60")
    daemon.flush()
    wait_until(lambda: daemon.query_scalar("SELECT count(ended_ns) FROM processes") == 60)
    pad_history(daemon)
    daemon.run_ctl("gc", "--max-size", "1M")
    assert daemon.get_store_size() < MIB
    assert daemon.execute_sql("SELECT pid, events FROM processes") == [(service.pid, 2), (0, 1200)]
    assert daemon.get_call_counts() == {"do_work": 601}
    assert daemon.get_call_counts("--process", "(earlier processes)") == {"do_work": 600}
    daemon.check_store()


def test_a_large_program_that_is_nearly_idle_writes_little(daemon):
    def get_written_bytes():
        return int(Path(f"/proc/{daemon.process.pid}/io").read_text().split()[3])

    source = daemon.directory / "large.c"
    names = [f"f{number}" for number in range(1500)]
    lines = [f"void {name}(void) {{}}" for name in names]
    constructor_body = (
        "for (int i = 0; i < 20; i++) {" + "".join(f"{name}();" for name in names) + "}"
    )
    lines.append(f"__attribute__((constructor)) void start(void) {{ {constructor_body} }}")
    source.write_text("\n".join(lines))
    daemon.program = build_program(
        PROGRAMS / "service.c", daemon.directory / "large", source, "-pthread"
    )
    daemon.start()
    service = daemon.start_service("work 1")
    daemon.flush()
    # Otherwise a checkpoint during the measurement would copy earlier pages.
    daemon.execute_sql("PRAGMA wal_checkpoint")
    before, summaries = get_written_bytes(), daemon.query_scalar(
        "SELECT total(length(data)) FROM summaries"
    )
    for _ in range(5):
        service.run_commands("work 1")
        daemon.flush()
    assert (get_written_bytes() - before) / 5 < summaries / 2
    calls = daemon.get_call_counts()
    assert (calls["do_work"], calls["f1499"]) == (6, 20)
    daemon.check_store()
