"""The traced program dies or goes idle, and the trace holds its last event."""

import resource
import signal
import time

import pytest
from harness import wait_until

pytest_plugins = ["daemon_fixture"]


def limit_stack_and_core_size():
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def get_last_events_by_thread(daemon):
    threads, names = {}, dict(daemon.execute_sql("SELECT id, name FROM threads"))
    for row in daemon.query_rows("last", "--depth", "100000"):
        threads.setdefault(names[row["thread"]], []).append((row["event"], row["function"]))
    return threads


@pytest.mark.parametrize(
    "command, fatal_signal, stack",
    [
        (None, signal.SIGKILL, []),
        ("fault 0", signal.SIGSEGV, ["trigger_fault"]),
        ("fault 1", signal.SIGABRT, ["trigger_fault"]),
    ],
)
def test_every_completed_event_is_stored_after_a_crash(daemon, command, fatal_signal, stack):
    daemon.start()
    service = daemon.start_service(
        "hold", "work 30000", "other 1", preexec_fn=limit_stack_and_core_size
    )
    if command:
        service.send_command(command)
    else:
        service.process.kill()
    assert service.process.wait() == -fatal_signal
    wait_until(lambda: [run["state"] for run in daemon.query_rows("runs")] == ["ended abruptly"])

    service.executed += len(stack) - 2  # the holder's two calls never returned
    assert daemon.assert_events_accounted(service) == 0
    threads = get_last_events_by_thread(daemon)
    assert threads["holder"][-4:] == [
        ("call", "hold_call_open"),
        ("call", "wait_for_release"),
        ("stack", "wait_for_release"),
        ("stack", "hold_call_open"),
    ]
    ending = [("return", "do_other_work")] + [
        (event, f) for event in ("call", "stack") for f in stack
    ]
    assert threads["service"][-len(ending) :] == ending


def test_a_stack_overflow_shows_the_whole_recursion(daemon):
    daemon.start()
    service = daemon.start_service("work 1", preexec_fn=limit_stack_and_core_size)
    service.send_command("overflow")
    assert service.process.wait() == -signal.SIGSEGV
    daemon.stop()
    depth = daemon.get_call_counts()["overflow_stack"]
    assert 850 < depth < 1024  # frames of just over 1 KiB, in 1 MiB
    assert get_last_events_by_thread(daemon)["service"].count(("stack", "overflow_stack")) == depth
    assert daemon.get_event_totals(service) == (2 + depth, 0)


def test_a_sleeping_threads_events_are_queryable_within_two_seconds(daemon):
    def measure_delay(service):
        start, before = time.monotonic(), daemon.query_scalar("SELECT total(events) FROM chunks")
        service.run_commands("hold")
        wait_until(lambda: daemon.query_scalar("SELECT total(events) FROM chunks") == before + 3)
        return time.monotonic() - start

    daemon.start()
    service = daemon.start_service()
    assert any(measure_delay(service) < 2 for _ in range(5))  # the machine itself may stall
    events = [row["event"] for row in daemon.query_rows("events", "--limit", "3")]
    assert events == ["mark", "call", "call"]


def test_a_program_that_dies_while_the_collector_is_stopped_loses_nothing(daemon):
    daemon.start()
    with daemon.suspend():
        service = daemon.start_service("work 1000", "stamp 3")
        service.process.kill()
        service.process.wait()
    daemon.stop()
    assert daemon.assert_events_accounted(service) == 0
    assert daemon.get_serials() == [1, 2, 3]
