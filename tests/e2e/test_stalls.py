"""Under the daemon, waits are bounded and no client starves another. These tests make the collector
block indefinitely, so they need no time limits; tests/bench/stalls measures the bounds."""

import os
import random
import subprocess
import time

import pytest
from harness import BIN, PROGRAMS, TEXT_PIPES, build_program, query_rows, trace_command
from harness import wait_until, write_file

pytest_plugins = ["daemon_fixture"]

LARGE_TABLE_MAIN = """
__attribute__((noinline)) void do_work(void) { __asm__ volatile(""); }
int main(void)
{
    for (int c; (c = getchar()) != EOF; putchar(c), fflush(stdout))
        do_work();
}
"""


def get_default_environment(daemon):
    return {"INSTR_SOCKET": daemon.socket, "INSTR_ON_FULL": ""}


def count_received_events(daemon, pid):
    return sum(row["events"] for row in daemon.get_status()["processes"] if row["pid"] == pid)


def wait_until_throttled(daemon, pid):
    """Returns once the daemon has stopped reading from the busy process `pid`."""

    def is_count_constant():
        count = count_received_events(daemon, pid)
        time.sleep(0.3)
        return count and count == count_received_events(daemon, pid)

    wait_until(is_count_constant, timeout=120)


def test_a_client_that_fills_the_queue_of_a_hung_disk_delays_nobody_else(daemon, tmp_path):
    shim = build_program(
        PROGRAMS / "slow_disk.c", tmp_path / "disk.so", "-shared", "-fPIC", native=True
    )
    flooding_program = build_program(
        PROGRAMS / "random_values.c", tmp_path / "flood", "--instr-config=values", "-O1"
    )
    flag = tmp_path / "hung"
    asan_options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    disk = {"LD_PRELOAD": shim, "SLOW_DISK_FLAG": flag, "SLOW_DISK_HANGS": 1}
    daemon.start(env={**disk, "ASAN_OPTIONS": asan_options})
    environment = get_default_environment(daemon)
    flag.touch()
    try:
        flooder = daemon.spawn(flooding_program, env=environment, stdin=subprocess.PIPE)
        wait_until_throttled(daemon, flooder.pid)
        flooder.stdin.close()
        assert flooder.wait(60) == 0
        # Far more than its socket and buffers hold, so it ends only if the daemon reads from it.
        waiting_service = daemon.start_service("work 1000000")
        service = daemon.start_service("other 1000", env=environment)
        wait_until(lambda: count_received_events(daemon, service.pid) == service.executed)
        snapshot = daemon.spawn(BIN / "instr-ctl", "--socket", daemon.socket, "snapshot")
        time.sleep(0.1)
        assert daemon.get_status()["stored"] == 0
    finally:
        flag.unlink()
    snapshot.wait(60)
    services = service, waiting_service
    for each in services:
        each.finish()
    daemon.stop()
    for each in services:
        assert daemon.get_event_totals(each) == (each.executed, 0)
    assert daemon.query_scalar("SELECT lost FROM processes WHERE pid = ?", flooder.pid) > 0


def test_threads_that_exit_behind_a_full_socket_are_accounted_for_once(daemon):
    daemon.start()
    service = daemon.start_service("hold", env=get_default_environment(daemon))
    daemon.flush()
    with daemon.suspend():
        service.run_commands("work 500000", "join", *["idle 10", "join"] * 100)
        service.finish()
    daemon.stop()
    assert daemon.assert_events_accounted(service) > 0
    assert {row["reason"] for row in daemon.query_rows("gaps")} == {"collector absent or behind"}


@pytest.fixture(scope="module")
def large_table_program(tmp_path_factory):
    """Calls do_work for each byte of stdin, which it echoes. Its site table exceeds any socket."""
    directory, generator = tmp_path_factory.mktemp("large"), random.Random(1)
    functions = [f"void f{generator.randbytes(8000).hex()}(void) {{}}\n" for _ in range(200)]
    source = write_file(
        directory / "large.c", "".join(["#include <stdio.h>\n", *functions, LARGE_TABLE_MAIN])
    )
    config = PROGRAMS / "no_library_calls.json"
    return build_program(source, directory / "large", f"--instr-config={config}", "-O1")


def call_once(process):
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline() == "\n"


def test_events_are_buffered_while_the_site_table_is_unsent(daemon, large_table_program):
    daemon.start()
    with daemon.suspend():
        process = daemon.spawn(
            large_table_program, env=get_default_environment(daemon), **TEXT_PIPES
        )
        call_once(process)
    call_count = 1

    def is_table_received():
        nonlocal call_count
        call_once(process)
        call_count += 1
        return count_received_events(daemon, process.pid)

    wait_until(is_table_received)
    process.communicate(timeout=60)
    daemon.stop()
    assert daemon.get_call_counts() == {"main": 1, "do_work": call_count}
    assert daemon.query_rows("gaps") == []


def test_a_process_that_exits_before_its_site_table_is_sent_is_a_gap(daemon, large_table_program):
    daemon.start()
    with daemon.suspend():
        process = daemon.spawn(
            large_table_program, env=get_default_environment(daemon), **TEXT_PIPES
        )
        process.communicate("x" * 10, timeout=60)
    daemon.stop()
    assert [(run["events"], run["lost"]) for run in daemon.query_rows("runs")] == [(0, 22)]


def test_instrd_run_waits_even_if_only_its_socket_is_inherited(service_program, tmp_path):
    """The collector is stopped for 0.2 s, a fifth of the timeout, while the program outruns it."""
    script = """kill -STOP $PPID; (sleep 0.2; kill -CONT $PPID) &
                start=$(date +%s%N)
                echo work 1000000 | env -i INSTR_SOCKET="$INSTR_SOCKET" "$0" >/dev/null
                wait; echo $(($(date +%s%N) - start))"""
    elapsed_ns = int(trace_command(tmp_path / "t.db", "sh", "-c", script, service_program).stdout)
    (run,) = query_rows(tmp_path / "t.db", "runs")
    if run["lost"] and elapsed_ns > 1e9:
        pytest.skip("on this loaded machine, the collector may have been stopped for over a second")
    assert (run["events"], run["lost"]) == (2_000_000, 0)
