"""--flight-recorder: only summaries are stored, until a snapshot stores the recent events."""

import subprocess
import time

import pytest
from daemon_fixture import MIB
from harness import PROGRAMS, build_program, wait_until

pytest_plugins = ["daemon_fixture"]


def wait_until_summarized(daemon, *services):
    wait_until(
        lambda: daemon.get_status()["stored"] == sum(service.executed for service in services)
    )


def test_summaries_cover_the_whole_run_and_no_event_is_stored(daemon):
    daemon.start("--flight-recorder", "10s", "--snapshot-when", "sleep_ms>1m")
    service = daemon.start_service("work 100000", "slow 20", "stamp 1")
    service.finish()
    daemon.stop()
    rows = {row["function"]: row for row in daemon.query_rows("top")}
    assert rows["do_work"]["calls"] == 100000
    assert rows["sleep_ms"]["max_ns"] >= 20 * 10**6
    assert daemon.get_event_totals(service) == (service.executed, 0)
    assert daemon.query_scalar("SELECT count(*) FROM chunks") == 0
    daemon.check_store()


TRIGGERS = {
    "instr-ctl": lambda daemon, service: daemon.run_ctl("snapshot", "--pid", service.pid),
    "instr.h": lambda daemon, service: service.run_commands("snapshot"),
    "crash": lambda daemon, service: service.process.kill(),
    "slow call": lambda daemon, service: service.run_commands("slow 60"),
    "hung call": lambda daemon, service: service.run_commands("hold"),
}
# A sweep can find a slow call before it returns.
LISTED_TRIGGERS = {
    "instr-ctl": [("instr-ctl snapshot", None)],
    "instr.h": [("instr_snapshot()", None)],
    "crash": [("abrupt end", None)],
    "slow call": [("slow call", "sleep_ms"), ("open call", "sleep_ms")],
    "hung call": [("open call", "hold_call_open")],
}


@pytest.mark.parametrize("trigger", TRIGGERS)
def test_a_snapshot_stores_only_the_triggering_process(daemon, trigger):
    limits = "--snapshot-when", "slee*>50ms", "--snapshot-when", "hold_call_open>50ms"
    daemon.start("--flight-recorder", "1m", *limits)
    service, other_service = daemon.start_service("stamp 2"), daemon.start_service("stamp 5")
    wait_until_summarized(daemon, service, other_service)
    service.run_commands("stamp 1")
    TRIGGERS[trigger](daemon, service)
    wait_until(lambda: daemon.get_serials("--all-runs") == [1, 2, 3])
    daemon.stop()
    assert daemon.get_serials("--all-runs") == [1, 2, 3]
    snapshots = daemon.query_rows("snapshots", "--all-runs")
    assert {row["pid"] for row in snapshots} == {service.pid}
    assert (snapshots[-1]["trigger"], snapshots[-1]["function"]) in LISTED_TRIGGERS[trigger]
    for row in snapshots:
        assert not row["function"] or row["duration_ns"] >= row["threshold_ns"] == 50 * 10**6
    daemon.check_store()


def test_locks_shows_an_open_wait_and_then_its_end(daemon):
    def get_waits():
        keys = "lock", "waiter", "holder", "waits", "unfinished"
        return [[row[key] for key in keys] for row in daemon.query_rows("locks")]

    source = PROGRAMS / "locks_deadlock.c"
    program = build_program(source, daemon.directory / "app", "--instr-config=locks")
    daemon.start("--flight-recorder", "1s")
    process = daemon.spawn(program, env={"INSTR_SOCKET": daemon.socket}, stdin=subprocess.PIPE)
    wait_until(lambda: get_waits() == [["table_lock", "read_table", "main", 1, 1]])
    process.stdin.close()
    assert process.wait() == 0
    daemon.stop()
    assert get_waits() == [["table_lock", "read_table", "main", 1, 0]]
    (row,) = daemon.query_rows("locks")
    assert row["holds"] == 1 and row["hold_ns"] == row["max_hold_ns"] > 0
    assert daemon.query_scalar("SELECT count(*) FROM chunks") == 0


def test_a_snapshot_has_the_last_seconds_and_the_stacks_of_idle_threads(daemon):
    daemon.start("--flight-recorder", "1s")
    service = daemon.start_service("hold", "stamp 1")
    wait_until(lambda: daemon.get_status()["stored"] == service.executed - 2)
    time.sleep(1)
    for _ in range(5):  # a stalled machine may outlast the window
        service.run_commands("stamp 1")
        daemon.run_ctl("snapshot")
        daemon.run_ctl("snapshot")
        if daemon.get_serials():
            break
    assert daemon.get_serials() == [service.executed - 5]
    stack = [row["function"] for row in daemon.query_rows("last") if row["event"] == "stack"]
    assert stack == ["wait_for_release", "hold_call_open"]
    daemon.check_store()


def test_memory_is_bounded(daemon):
    daemon.start("--flight-recorder", "1h", "--flight-memory", "1M")
    service = daemon.start_service("stamp 1")
    while daemon.get_status()["flight_bytes"] < MIB // 2:
        service.run_commands("work 1000000")
    service.run_commands(f"work {service.executed * 2}", "stamp 1")
    wait_until_summarized(daemon, service)
    assert daemon.get_status()["flight_bytes"] <= MIB
    daemon.run_ctl("snapshot")
    assert daemon.get_serials() == [2]
    assert daemon.get_call_counts()["do_work"] == service.executed // 2 - 1
    daemon.assert_peak_memory_below(128 * MIB)
