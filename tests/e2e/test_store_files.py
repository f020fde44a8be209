"""The daemon's store or socket is deleted or replaced; writers share a store; it is on NFS."""

import fcntl
import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from harness import BIN, PROGRAMS, build_program, execute_sql, get_call_counts, query_rows
from harness import run_command, trace_command, wait_until

pytest_plugins = ["daemon_fixture"]

WRITE_LOCK_OFFSET = (1 << 48) - 1


def wait_for_log(daemon, text):
    wait_until(lambda: text in daemon.log)


def assert_alarm(daemon, text):
    status = daemon.get_status()
    assert status["store_failing"] and text in status["alarm"]


@pytest.mark.parametrize("is_moved", [False, True])
def test_recording_continues_in_a_new_store(daemon, is_moved):
    daemon.db = daemon.directory / "data/t.db"
    daemon.db.parent.mkdir()
    daemon.start()
    service = daemon.start_service(
        "work 3", env={"INSTR_SOCKET": daemon.socket, "INSTR_LABEL": "x"}
    )
    earlier_events = service.executed
    daemon.flush()
    if is_moved:
        moved = daemon.db.rename(daemon.directory / "moved.db")
    else:
        # The process is then known only from the store, and the directory goes too.
        daemon.stop()
        daemon.start()
        wait_until(lambda: service.run_commands("work 1000") and daemon.get_status()["processes"])
        daemon.flush()
        shutil.rmtree(daemon.db.parent.rename(daemon.directory / "deleted"))
    wait_for_log(daemon, "continuing in a new store")
    assert_alarm(daemon, "deleted or moved")
    service.run_commands("other 5")
    service.finish()
    second_daemon = BIN / "instrd", "--db", daemon.db, "--socket", daemon.directory / "s2"
    assert "already in use" in run_command(*second_daemon, status=1, timeout=60).stderr
    daemon.stop()

    assert daemon.get_call_counts() == {"do_other_work": 5}
    assert [run["label"] for run in daemon.query_rows("runs")] == ["x"]
    assert "store deleted or replaced" in daemon.get_query_stderr("top")
    daemon.check_store()
    if is_moved:
        assert daemon.assert_events_accounted(service) == earlier_events
        assert get_call_counts(moved) == {"do_work": 3}


@pytest.mark.parametrize("replace", [os.replace, shutil.copyfile])
def test_a_file_in_the_place_of_the_store_stays_untouched(daemon, replace):
    other = daemon.directory / "other.db"
    trace_command(other, daemon.program, input="other 7\n")
    content = other.read_bytes()
    daemon.start()
    service = daemon.start_service("work 3")
    daemon.flush()
    with daemon.suspend():
        replace(other, daemon.db)
    if replace is os.replace:  # a query need not wait until the daemon has noticed
        assert daemon.get_call_counts() == {"do_other_work": 7}
    wait_for_log(daemon, "left untouched")
    service.run_commands("work 4")
    assert "another file" in daemon.run_ctl("snapshot", status=1).stderr
    assert_alarm(daemon, "was replaced" if replace is os.replace else "was overwritten")
    assert daemon.get_status()["lost"] == 8
    assert daemon.db.read_bytes() == content
    assert list(daemon.directory.glob("t.db*")) == [daemon.db]

    daemon.db.unlink()
    wait_for_log(daemon, "continuing in a new store")
    service.run_commands("work 5")
    service.finish()
    daemon.stop()
    assert daemon.get_call_counts() == {"do_work": 5}
    daemon.assert_events_accounted(service)


def test_a_deleted_wal_loses_nothing(daemon):
    daemon.start()
    service = daemon.start_service("work 3")
    daemon.flush()
    daemon.execute_sql("PRAGMA wal_checkpoint")  # is not mistaken for an overwritten file
    service.run_commands("work 4")
    daemon.flush()
    assert not daemon.get_status()["store_failing"]
    Path(f"{daemon.db}-wal").unlink()
    wait_for_log(daemon, "continuing in the same store")
    service.run_commands("work 5")
    service.finish()
    daemon.stop()
    assert daemon.assert_events_accounted(service) == 0


def test_a_replaced_socket_is_left_alone_and_a_deleted_one_is_restored(daemon):
    daemon.start()
    other = daemon.directory / "other"
    other.write_text("text")
    other.replace(daemon.socket)
    wait_for_log(daemon, "the socket was replaced")
    assert daemon.socket.read_text() == "text"
    daemon.socket.unlink()
    wait_for_log(daemon, "created the socket again")
    assert_alarm(daemon, "the socket was")
    daemon.start_service("work 3").finish()
    daemon.stop()
    assert daemon.get_call_counts() == {"do_work": 3}
    assert not daemon.socket.exists()


def test_writers_wait_for_the_write_lock_and_queries_do_not(daemon):
    trace_command(daemon.db, daemon.program, input="work 1\n")
    commands = [
        (BIN / "instr-ctl", "--db", daemon.db, "label", "1", "first"),
        (BIN / "instr-ctl", "--db", daemon.db, "gc"),
        (BIN / "instrd", "run", "--db", daemon.db, "--label", "second", "true"),
    ]
    with daemon.db.open("r+b") as file:
        request = struct.pack("hhqqq", fcntl.F_WRLCK, os.SEEK_SET, WRITE_LOCK_OFFSET, 1, 0)
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, request)
        writers = [daemon.spawn(*command) for command in commands]
        with pytest.raises(subprocess.TimeoutExpired):
            writers[0].wait(0.3)
        assert [run["label"] for run in daemon.query_rows("runs")] == [None]
        assert [writer.poll() for writer in writers] == [None] * 3
    assert [writer.wait(60) for writer in writers] == [0] * 3
    assert execute_sql(daemon.db, "SELECT label FROM runs") == [("first",), ("second",)]


def test_a_store_on_a_network_file_system_is_read_but_not_written(tmp_path):
    source = PROGRAMS / "network_statfs.c"
    library = build_program(source, tmp_path / "nfs.so", "-shared", "-fPIC", native=True)
    asan_options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    environment = {"LD_PRELOAD": library, "ASAN_OPTIONS": asan_options}
    db = tmp_path / "t.db"
    trace_command(db, "true")
    content, modified_ns = db.read_bytes(), tmp_path.stat().st_mtime_ns
    for command in (
        ("instrd", "run", "--db", tmp_path / "new.db", "true"),
        ("instrd", "run", "--db", db, "true"),
        ("instr-ctl", "--db", db, "delete", "1"),
    ):
        result = run_command(BIN / command[0], *command[1:], env=environment, status=None)
        assert result.returncode and "(NFS)" in result.stderr and "--db" in result.stderr
    assert "true" in run_command(BIN / "instr-query", "--db", db, "runs", env=environment).stdout
    assert (db.read_bytes(), tmp_path.stat().st_mtime_ns) == (content, modified_ns)
    assert len(query_rows(db, "runs")) == 1
