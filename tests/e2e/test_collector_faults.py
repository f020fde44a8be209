"""Programs continue while the collector is absent or stopped. $INSTR_KILLS is the kill count."""

import os
import random
import time
from pathlib import Path

import pytest
from daemon_fixture import MIB, get_memory_bytes
from harness import BINARY_PIPES, PROGRAMS, build_program, query_rows, trace_command, wait_until

pytest_plugins = ["daemon_fixture"]

KILL_COUNT = int(os.environ.get("INSTR_KILLS", 8))
HEARTBEAT_OFFSET = 24  # in struct mapping_header


def is_attached(daemon, service):
    return service.pid in [process["pid"] for process in daemon.get_status()["processes"]]


def test_memory_is_constant_without_a_collector_and_lost_events_are_counted(daemon):
    service = daemon.start_service("work 100000")
    before = get_memory_bytes(service.process)
    lost_count = service.run_commands("work 10000000")
    assert get_memory_bytes(service.process) - before < MIB // 4

    daemon.start()
    time.sleep(0.3)  # the runtime retries the connection every 250 ms
    service.run_commands("work 2048")
    assert is_attached(daemon, service)
    service.run_commands("other 50")
    service.finish()
    daemon.stop()
    assert lost_count <= daemon.assert_events_accounted(service) <= lost_count + 4096
    assert daemon.get_call_counts()["do_other_work"] == 50
    assert "collector absent or behind" in daemon.get_query_stderr("top")


@pytest.mark.parametrize("end", ["killed", "joined"])
@pytest.mark.parametrize("restarted", [False, True], ids=["late", "restarted"])
def test_lost_events_of_an_idle_thread_are_counted(daemon, restarted, end):
    if restarted:
        daemon.start()
    service = daemon.start_service("work 1")
    if restarted:
        daemon.stop()
    service.run_commands("idle 30000")
    daemon.start()
    wait_until(lambda: service.run_commands("work 2048") and is_attached(daemon, service))
    service.run_commands("work 100000")
    daemon.flush()
    if end == "killed":
        service.process.kill()
        service.process.wait()
    else:
        service.finish()
    daemon.stop()
    assert daemon.assert_events_accounted(service) > 0


def test_each_access_of_a_lost_event_group_is_counted(daemon, tmp_path):
    program = build_program(
        PROGRAMS / "memory/runs.c", tmp_path / "a", "--instr-config=memory", "-O1"
    )
    trace_command(tmp_path / "complete.db", program, input="")
    late_client = daemon.spawn(program, env={"INSTR_SOCKET": daemon.socket}, **BINARY_PIPES)
    late_client.stdout.readline()
    daemon.start()
    time.sleep(0.3)
    late_client.communicate(b"", timeout=60)
    daemon.stop()
    (complete,), (partial,) = query_rows(tmp_path / "complete.db", "runs"), daemon.query_rows(
        "runs"
    )
    assert partial["events"] > 50_000 < partial["lost"]
    assert partial["events"] + partial["lost"] == complete["events"]


def test_a_stopped_collector_blocks_the_program_once_and_causes_one_gap(daemon):
    daemon.start()
    service = daemon.start_service("work 1000", "stamp 1")
    with daemon.suspend():
        service.run_commands("work 500000")
        before = get_memory_bytes(service.process)
        service.run_commands("work 5000000")
        assert get_memory_bytes(service.process) - before < MIB // 4
        assert (
            get_memory_bytes(service.process, "RssShmem") <= MIB
        )  # the buffers of its only thread
    for _ in range(2):
        daemon.flush()
        service.run_commands("work 2048")
    service.run_commands("other 50", "stamp 1")
    service.finish()
    daemon.stop()
    assert daemon.assert_events_accounted(service) > 10_000_000
    assert daemon.get_call_counts()["do_other_work"] == 50
    assert daemon.get_serials() == [1, 2]
    assert len(daemon.query_rows("gaps")) == 1


def test_a_program_blocks_while_the_heartbeat_changes(daemon):
    daemon.start()
    service = daemon.start_service("work 1")
    daemon.flush()
    files = Path(f"/proc/{service.pid}/fd").iterdir()
    memfd_path = next(file for file in files if "memfd:instr" in os.readlink(file))
    with memfd_path.open("r+b", buffering=0) as header:

        def read_heartbeat():
            return os.pread(header.fileno(), 8, HEARTBEAT_OFFSET)

        first = read_heartbeat()
        wait_until(lambda: read_heartbeat() != first)
        with daemon.suspend():
            service.send_command("work 500000")
            heartbeat_times = [time.monotonic()]
            while heartbeat_times[-1] - heartbeat_times[0] < 1.6:
                os.pwrite(header.fileno(), os.urandom(8), HEARTBEAT_OFFSET)
                time.sleep(0.05)
                heartbeat_times.append(time.monotonic())
    service.process.stdout.readline()
    service.finish()
    daemon.stop()
    stalled = (
        max(later - earlier for earlier, later in zip(heartbeat_times, heartbeat_times[1:])) > 0.3
    )
    lost = daemon.assert_events_accounted(service)
    if lost and stalled:
        pytest.skip("the test was descheduled for over 0.3 s, so its simulated heartbeat paused")
    assert lost == 0


def test_exited_threads_release_their_buffers(daemon):
    daemon.start()
    service = daemon.start_service(
        "work 1", env={"INSTR_SOCKET": daemon.socket, "INSTR_ON_FULL": "drop"}
    )
    with daemon.suspend():
        service.run_commands(*["load 100"] * 8)
        wait_until(lambda: get_memory_bytes(service.process, "RssShmem") > 4 * MIB)
    service.run_commands("join")
    wait_until(
        lambda: service.run_commands("work 1")
        and get_memory_bytes(service.process, "RssShmem") < 2 * MIB
    )
    daemon.flush()
    wait_until(lambda: get_memory_bytes(daemon.process, "RssShmem") < MIB // 2)


def test_a_loss_that_spans_several_polls_is_one_gap(daemon):
    daemon.start()
    service = daemon.start_service(
        "work 1", env={"INSTR_SOCKET": daemon.socket, "INSTR_ON_FULL": "drop"}
    )
    with daemon.suspend():
        service.run_commands("work 500000")
    for _ in range(3):
        daemon.flush()
        service.run_commands("work 1")  # too few events for the runtime to search for a free buffer
    daemon.stop()
    assert daemon.assert_events_accounted(service) > 0
    assert len(daemon.query_rows("gaps")) == 1


def test_sigterm_drains_and_a_restart_continues_the_run(daemon):
    daemon.start()
    service = daemon.start_service("hold", "work 50000", "stamp 2")
    daemon.stop()
    assert daemon.get_event_totals(service) == (service.executed - 2, 0)
    assert not daemon.socket.exists()
    assert [run["state"] for run in daemon.query_rows("runs")] == ["end unknown"]

    service.run_commands("work 50000")
    daemon.start()
    wait_until(lambda: service.run_commands("work 2048") and is_attached(daemon, service))
    service.run_commands("stamp 1")
    service.finish()
    daemon.stop()
    daemon.assert_events_accounted(service)
    assert daemon.get_serials() == [1, 2, 3]
    assert [(run["state"], run["processes"]) for run in daemon.query_rows("runs")] == [
        ("exited", 1)
    ]


def test_a_process_that_reconnects_to_a_stopped_collector_is_not_reaped(daemon):
    daemon.start()
    service = daemon.start_service("work 10", "stamp 1")
    daemon.flush()
    service.run_commands("closefrom")
    daemon.flush()
    with daemon.suspend():
        time.sleep(0.5)  # the collector's timer then fires first when it resumes
        service.run_commands("work 10000", "stamp 1")
    daemon.flush()
    service.finish()
    daemon.stop()
    assert daemon.assert_events_accounted(service) == 0


def test_a_process_that_never_reconnects_has_an_unknown_end(daemon):
    daemon.start()
    service = daemon.start_service("work 10")
    daemon.flush()
    daemon.kill()
    service.finish()
    assert [(run["state"], run["events"]) for run in daemon.query_rows("runs")] == [
        ("end unknown", 20)
    ]
    assert "is unknown" in daemon.get_query_stderr("top")


def test_a_pause_has_a_gap_if_the_collector_is_killed_after_the_resume(daemon):
    daemon.start()
    service = daemon.start_service("work 10", "pause", "work 10")
    daemon.flush()
    time.sleep(0.05)  # both sleeps exceed the error of stored times
    paused_ns = time.time_ns()
    time.sleep(0.05)
    with daemon.suspend():
        service.run_commands("resume", "work 1")
        daemon.kill()
    daemon.start()
    wait_until(lambda: service.run_commands("work 1") and is_attached(daemon, service))
    service.finish()
    daemon.stop()
    assert any(gap["start_ns"] < paused_ns < gap["end_ns"] for gap in daemon.query_rows("gaps"))


def test_a_resume_reaches_a_process_that_has_not_reconnected_yet(daemon):
    daemon.start()
    service = daemon.start_service("work 1", "pause", "work 1")
    daemon.stop()
    daemon.start()
    daemon.run_ctl("resume")
    wait_until(lambda: service.run_commands("stamp 1") and daemon.get_serials())


def test_sigkill_at_random_under_load(daemon):
    rng = random.Random(int(os.environ.get("INSTR_SEED", 1)))
    daemon.start()
    services = [
        daemon.start_service("load 4000", "load 4000"),
        daemon.start_service("hold", "load 4000"),
    ]
    for _ in range(KILL_COUNT):
        time.sleep(rng.uniform(0, 1.1))
        daemon.kill()
        time.sleep(rng.choice([0, 0, 0.3]))
        daemon.start()
    for service in services:
        wait_until(lambda: is_attached(daemon, service))
    daemon.flush()
    for service in services:
        service.finish()
    daemon.stop()
    lost = daemon.assert_events_accounted(*services)
    assert 0 < lost < sum(service.executed for service in services)
    assert len(daemon.query_rows("runs")) == 2
    assert "dropped" not in daemon.log
    print(
        f"{KILL_COUNT} kills: {sum(s.executed for s in services)} events executed, {lost:.0f} lost"
    )
