"""Processes that cannot connect, and those that must notice a resume or a new collector."""

import os
import resource
import shutil
import socket
import time

import pytest
from daemon_fixture import DaemonFixture, Service
from harness import BIN, PROGRAMS, TEXT_PIPES, build_program, needs_root, wait_until, write_file
from harness import make_setpriv_prefix
from install_helpers import create_public_directory

SOURCE = PROGRAMS / "unconnected.c"
# Root is exempt from the limit on descriptors in flight, and no other test has this user.
ORDINARY_USER = make_setpriv_prefix(61017)
LAUNCHER = () if os.geteuid() else ORDINARY_USER
CHILD_EVENT_COUNT = 20
POLL_DELAY_SECONDS = 0.3  # longer than the runtime's interval between attempts to connect
UNAVAILABLE = "collector absent or behind"


@pytest.fixture(scope="module")
def public_directory():
    with create_public_directory() as directory:
        shutil.copy(BIN / "instrd", directory)
        build_program(SOURCE, directory / "service", "-O1", "-static")
        yield directory


@pytest.fixture
def daemon(public_directory):
    directory = public_directory / f"{len(list(public_directory.iterdir()))}"
    directory.mkdir()
    directory.chmod(0o777)
    with DaemonFixture(directory, public_directory / "service") as fixture:
        yield fixture


def start_as_ordinary_user(daemon):
    paths = "--db", daemon.db, "--socket", daemon.socket
    daemon.launch(*LAUNCHER, daemon.program.with_name("instrd"), *paths)


def start_connected_service(daemon, **options):
    service = daemon.start_service("work 1", **options)
    wait_until(lambda: daemon.get_status()["processes"])
    return service


def get_gaps(daemon):
    rows = daemon.query_rows("--all-runs", "gaps", "--limit", "0")
    return [(row["reason"], row["lost"]) for row in rows]


def test_fork_storm_behind_stopped_daemon_is_reported(daemon):
    start_as_ordinary_user(daemon)
    service = start_connected_service(daemon, launcher=(*LAUNCHER, "prlimit", "--nofile=256"))
    with daemon.suspend():
        service.run_commands("fork 300", "pass_descriptor")
    service.finish()
    daemon.stop()
    assert daemon.execute_sql("SELECT count(*), count(DISTINCT run) FROM processes") == [(301, 1)]
    stored_count, lost_count = daemon.get_event_totals(service)
    assert stored_count + lost_count == service.executed
    assert stored_count > 50 * CHILD_EVENT_COUNT
    assert set(get_gaps(daemon)) == {(UNAVAILABLE, CHILD_EVENT_COUNT)}


def test_processes_beyond_the_notice_file_share_a_gap(daemon):
    daemon.start()
    service = start_connected_service(daemon)
    with daemon.suspend():
        service.run_commands("nofile 0", "fork 1000")
        last_fork_ns = time.time_ns()
        service.run_commands("fork 1")
    service.finish()
    daemon.stop()
    [(end_ns, run_count)] = daemon.execute_sql(
        "SELECT max(end_ns), (SELECT count(*) FROM runs) FROM gaps"
        " JOIN processes p ON p.id = process WHERE command = 'unlisted-processes'"
    )
    assert end_ns > last_fork_ns and run_count == 1


@pytest.mark.parametrize(
    "command, reason",
    [
        ("nofile 0", "process out of descriptors"),
        pytest.param("chroot {directory}", "socket unreachable", marks=needs_root),
    ],
)
def test_sandboxed_children_have_gaps_with_their_cause(daemon, command, reason):
    daemon.start()
    service = start_connected_service(daemon)
    service.run_commands(command.format(directory=daemon.directory), "fork 1", "fork_killed 1")
    daemon.flush()
    assert get_gaps(daemon) == [(reason, CHILD_EVENT_COUNT), (reason, 0)]
    commands = daemon.execute_sql("SELECT run, command FROM processes")
    assert commands == [(1, str(daemon.program))] * 3


def count_lost_child_events(daemon, service):
    return daemon.query_scalar("SELECT total(lost) FROM processes WHERE pid != ?", service.pid)


def test_notice_that_cannot_be_marked_as_stored_counts_once(daemon):
    daemon.start()
    service = start_connected_service(daemon)
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (256, limits[1]))
    for _ in range(3):  # each new notice makes the daemon read all of them
        service.run_commands("nofile 0", "fork 1")
        daemon.run_ctl("snapshot", status=None)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
    daemon.stop()
    assert count_lost_child_events(daemon, service) == 3 * CHILD_EVENT_COUNT


def test_notice_that_two_daemons_read_counts_once(daemon):
    daemon.start()
    service = start_connected_service(daemon)
    path = daemon.socket.with_name("s.notices")
    with daemon.suspend():
        service.run_commands("nofile 0", "fork 1")
        service.finish()
        unread_content = path.read_bytes()
    daemon.stop()
    path.write_bytes(unread_content)
    daemon.start()
    daemon.stop()
    assert count_lost_child_events(daemon, service) == CHILD_EVENT_COUNT


def test_deleted_notice_file_is_still_read(daemon):
    daemon.start()
    service = start_connected_service(daemon)
    service.run_commands("nofile 0")
    path = daemon.socket.with_name("s.notices")
    path.unlink()
    wait_until(path.exists)
    service.run_commands("fork 1")
    daemon.stop()
    assert ("process out of descriptors", CHILD_EVENT_COUNT) in get_gaps(daemon)


def test_children_with_a_socket_but_no_shared_file(daemon):
    daemon.start()
    service = start_connected_service(daemon)
    for command in "nofile 4", "fork 1", "fork_killed 1":
        service.run_commands(command)
        daemon.flush()
    service.finish()
    daemon.stop()
    assert daemon.get_call_counts()["do_work"] == 11
    assert get_gaps(daemon) == [("process out of descriptors", 0)]


def test_children_during_a_restart_are_counted(daemon):
    daemon.start()
    service = start_connected_service(daemon)
    daemon.stop()
    daemon.start_service("work 5").finish()  # of no run, so it is not stored
    service.run_commands("fork 3", "work 7")
    service.finish()
    daemon.start()
    daemon.stop()
    assert daemon.execute_sql("SELECT count(*), count(DISTINCT run) FROM processes") == [(4, 1)]
    assert sum(daemon.get_event_totals(service)) == service.executed


@pytest.mark.parametrize("content", [b"", b"\xa5"], ids=["truncated", "overwritten"])
def test_damaged_notice_file_harms_nobody_and_is_replaced(daemon, content):
    daemon.start()
    service = start_connected_service(daemon)
    path = daemon.socket.with_name("s.notices")
    size = path.stat().st_size
    with daemon.suspend():
        path.write_bytes(content * size)
        service.run_commands("fork 2")
    daemon.flush()
    assert path.read_bytes().count(0) > size // 2
    service.finish()
    daemon.stop()
    assert daemon.get_event_totals(service) == (service.executed, 0)


def test_daemon_with_few_descriptors_stores_its_whole_backlog(daemon):
    daemon.start(launcher=("prlimit", "--nofile=64"))
    service = start_connected_service(daemon)
    with daemon.suspend():
        service.run_commands("fork 40")
        service.finish()
    daemon.stop()
    assert daemon.get_event_totals(service) == (service.executed, 0)


def test_truncated_descriptor_is_a_gap(daemon):
    """The daemon runs out of descriptors between accept() and the Hello."""
    daemon.start()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(daemon.directory / "relay"))
        listener.listen()
        service = daemon.start_service("work 1", env={"INSTR_SOCKET": listener.getsockname()})
        with listener.accept()[0] as source:
            hello, descriptors, *_ = socket.recv_fds(source, 1 << 16, 1)
    service.process.kill()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        client.connect(str(daemon.socket))
        daemon.get_status()  # so the earlier connection has been accepted
        limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        socket.send_fds(client, [hello], descriptors)
        wait_until(lambda: "no descriptor is left for its shared file" in daemon.log)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
    os.close(descriptors[0])
    daemon.stop()
    assert get_gaps(daemon) == [("collector out of descriptors", 0)]


@pytest.mark.parametrize("is_paused", [True, False], ids=["resume", "late_daemon"])
@pytest.mark.parametrize(
    "startup_calls, arguments", [(5, ()), (1_000_001, ("--traced-read",))], ids=["idle", "busy"]
)
def test_recording_begins_with_the_next_call(daemon, is_paused, startup_calls, arguments):
    if is_paused:
        daemon.start("--paused")
    env = {"INSTR_SOCKET": daemon.socket}
    service = Service(daemon.spawn(daemon.program, *arguments, env=env, **TEXT_PIPES))
    service.run_commands(f"work {startup_calls}")
    if is_paused:
        daemon.run_ctl("resume")
    else:
        daemon.start()
        time.sleep(POLL_DELAY_SECONDS)
    service.run_commands("work 3")
    service.process.kill()
    service.process.wait()
    daemon.stop()
    assert daemon.get_call_counts()["do_work"] == 3


def test_pause_gap_of_a_busy_thread_covers_its_skipped_calls(daemon):
    daemon.start("--paused")
    service = daemon.start_service("work 1000001")
    daemon.run_ctl("resume")
    resumed_ns = time.time_ns()
    service.run_commands("work 1000")
    service.finish()
    daemon.stop()
    missing_call_count = 1000 - daemon.get_call_counts()["do_work"]
    gap_end_ns = daemon.query_scalar("SELECT max(end_ns) FROM gaps")
    assert not missing_call_count or gap_end_ns > resumed_ns


@pytest.fixture(scope="module")
def counting_programs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("counting")
    source = write_file(directory / "plugin.c", "void run_plugin(void) {}\n")
    flags = "--instr-config=counts", "-O1"
    return (
        build_program(SOURCE, directory / "service", *flags, "-DHAS_PLUGINS"),
        build_program(source, directory / "plugin.so", *flags, "-shared", "-fPIC"),
    )


@pytest.mark.parametrize(
    "is_restarted, ending", [(False, "exit"), (True, "exit"), (True, "_exit"), (False, "kill")]
)
def test_late_collector_gets_all_counts(daemon, counting_programs, is_restarted, ending):
    daemon.program, plugin = counting_programs
    if is_restarted:
        daemon.start()
    service = daemon.start_service("work 100", f"plugin {plugin}")
    if is_restarted:
        daemon.stop()
    service.run_commands("work 100", f"plugin {plugin}")
    daemon.start()
    if ending == "kill":
        time.sleep(POLL_DELAY_SECONDS)
    service.run_commands("work 100")
    if ending == "kill":
        service.process.kill()
    elif ending == "_exit":
        service.send_command("_exit")
    service.process.communicate()
    daemon.stop()
    assert daemon.get_call_counts() == {"do_work": 300, "run_plugin": 2}
