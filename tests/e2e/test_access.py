"""Permissions: which users may read the store, send traces and control the daemon."""

import grp
import os
import shutil
import stat
import tempfile
from pathlib import Path

import pytest
from daemon_fixture import DaemonFixture
from harness import BIN, PROGRAMS, build_program, make_setpriv_prefix, needs_root, run_command
from install_helpers import create_public_directory

pytest_plugins = ["daemon_fixture"]

OWNER, MEMBER, NON_MEMBER = 61001, 61002, 61003
GROUP = grp.getgrnam("users")


@pytest.fixture(scope="module")
def public_directory():
    """Copies of the programs where other users can run them."""
    with create_public_directory() as directory:
        for program in "instrd", "instr-ctl":
            shutil.copy(BIN / program, directory)
        build_program(PROGRAMS / "service.c", directory / "service", "-O1", "-static", "-pthread")
        yield directory


@pytest.fixture
def shared_daemon(public_directory):
    """A DaemonFixture in a world-writable directory."""
    directory = Path(tempfile.mkdtemp(dir=public_directory))
    directory.chmod(0o777)
    with DaemonFixture(directory, public_directory / "service") as daemon:
        yield daemon


def stop_and_list_pids(daemon):
    daemon.stop()
    return [pid for (pid,) in daemon.execute_sql("SELECT pid FROM processes")]


def test_the_store_and_socket_are_private(daemon):
    env = {"XDG_RUNTIME_DIR": daemon.directory, "XDG_DATA_HOME": daemon.directory / "data"}
    daemon.launch(BIN / "instrd", env=env, umask=0)
    created = [path for path in daemon.directory.rglob("*") if path != daemon.log_path]
    assert {"instrd.sock", "instr.db", "instr.db-wal"} < {path.name for path in created}
    assert [path for path in created if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


@needs_root
def test_a_group_may_send_traces_but_not_control(shared_daemon, public_directory):
    owner, member = make_setpriv_prefix(OWNER, GROUP.gr_gid), make_setpriv_prefix(
        MEMBER, GROUP.gr_gid
    )
    path_options = "--db", shared_daemon.db, "--socket", shared_daemon.socket
    shared_daemon.launch(
        *owner, public_directory / "instrd", *path_options, "--group", GROUP.gr_name
    )
    sender = shared_daemon.start_service("work 5", launcher=member)
    shared_daemon.start_service("work 5", launcher=make_setpriv_prefix(NON_MEMBER)).finish()

    def run_ctl(user, *command, status):
        return run_command(*user, public_directory / "instr-ctl", *command, status=status).stderr

    for command in "pause", "status":
        assert "only root and the user" in run_ctl(member, command, *path_options[2:], status=1)
    assert "Permission denied" in run_ctl(
        make_setpriv_prefix(NON_MEMBER), "pause", *path_options[2:], status=1
    )
    assert "Permission denied" in run_ctl(member, "delete", "1", *path_options[:2], status=1)
    run_ctl(owner, "snapshot", *path_options[2:], status=0)
    assert not shared_daemon.get_status()["paused"]
    assert stop_and_list_pids(shared_daemon) == [sender.pid]
    assert shared_daemon.get_event_totals(sender) == (10, 0)


@needs_root
def test_a_default_socket_of_another_user_is_not_used(shared_daemon, public_directory):
    default_env = {"XDG_RUNTIME_DIR": shared_daemon.directory}
    shared_daemon.socket = shared_daemon.directory / "instr" / "instrd.sock"
    shared_daemon.launch(
        *make_setpriv_prefix(OWNER),
        public_directory / "instrd",
        "--db",
        shared_daemon.db,
        env=default_env,
    )
    shared_daemon.start_service("work 5", env=default_env).finish()
    assert (
        "another user's"
        in run_command(BIN / "instr-ctl", "status", env=default_env, status=1).stderr
    )
    other_db_option = "--db", shared_daemon.directory / "other.db"
    result = run_command(BIN / "instrd", *other_db_option, env=default_env, status=1)
    assert "not a directory owned by uid" in result.stderr

    owner_client = shared_daemon.start_service(
        "work 5", launcher=make_setpriv_prefix(OWNER), env=default_env
    )
    explicit_client = shared_daemon.start_service("work 5")
    assert sorted(stop_and_list_pids(shared_daemon)) == [owner_client.pid, explicit_client.pid]


@pytest.fixture
def fallback_directory():
    """The directory of NON_MEMBER's default socket if no environment variable selects one."""
    directory = Path(f"/tmp/instr-{NON_MEMBER}")
    directory.mkdir()
    os.chown(directory, NON_MEMBER, NON_MEMBER)
    yield directory
    shutil.rmtree(directory)


@needs_root
def test_a_setuid_program_ignores_its_variables(
    fallback_directory, shared_daemon, public_directory
):
    shared_daemon.start()
    shared_daemon.socket.chmod(0o666)
    plain_client = shared_daemon.start_service("work 5", launcher=make_setpriv_prefix(MEMBER))
    shared_daemon.program = Path(shutil.copy(public_directory / "service", shared_daemon.directory))
    os.chown(shared_daemon.program, NON_MEMBER, NON_MEMBER)
    shared_daemon.program.chmod(0o4755)
    with DaemonFixture(fallback_directory, None) as owner_daemon:
        owner_daemon.launch(
            *make_setpriv_prefix(NON_MEMBER),
            public_directory / "instrd",
            "--db",
            owner_daemon.db,
            env={"XDG_RUNTIME_DIR": ""},
        )
        setuid_client = shared_daemon.start_service("work 5", launcher=make_setpriv_prefix(MEMBER))
        if (
            f"Uid:\t{MEMBER}\t{NON_MEMBER}"
            not in Path(f"/proc/{setuid_client.pid}/status").read_text()
        ):
            pytest.skip("this machine does not honour the setuid bit here")
        assert stop_and_list_pids(owner_daemon) == [setuid_client.pid]
    assert stop_and_list_pids(shared_daemon) == [plain_client.pid]
