"""The disk fills, a chunk is damaged, or a reader stalls."""

import json
import resource
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from daemon_fixture import MIB
from harness import BIN, BINARY_PIPES, execute_sql, run_command, run_query, trace_command
from harness import wait_until

pytest_plugins = ["daemon_fixture"]

UNLIMITED = resource.RLIM_INFINITY


class SizeLimit:
    """Simulates a full disk with the daemon's RLIMIT_FSIZE."""

    def __init__(self, daemon):
        self.daemon = daemon
        daemon.start()

    def get_launcher(self):
        return ()

    def set_limit(self, size):
        resource.prlimit(self.daemon.process.pid, resource.RLIMIT_FSIZE, (size, UNLIMITED))

    def fill_disk(self):
        self.set_limit(MIB // 4)

    def free_space(self):
        self.set_limit(UNLIMITED)


class SmallDisk:
    """A 32 MiB tmpfs in a private mount namespace."""

    def __init__(self, daemon):
        disk = daemon.directory / "disk"
        disk.mkdir()
        self.db = daemon.db = disk / "t.db"
        mount = f"mount -t tmpfs -o size=32m none {disk} && echo && exec cat"
        self.namespace_process = daemon.spawn(
            "unshare", "--map-root-user", "--mount", "sh", "-c", mount, **BINARY_PIPES
        )
        if not self.namespace_process.stdout.readline():
            pytest.skip("cannot mount a tmpfs in a new user and mount namespace")
        self.filler_path = Path(f"/proc/{self.namespace_process.pid}/root{disk}/filler")
        daemon.start(launcher=self.get_launcher())

    def get_launcher(self):
        return (
            "nsenter",
            "--user",
            "--mount",
            "--preserve-credentials",
            "-t",
            self.namespace_process.pid,
        )

    def get_free_bytes(self):
        return shutil.disk_usage(self.filler_path.parent).free

    def fill_disk(self, free_bytes=0):
        with self.filler_path.open("ab", buffering=0) as filler, suppress(OSError):
            filler.write(bytes(self.get_free_bytes() - free_bytes))

    def run_tool(self, name, *arguments):
        return run_command(*self.get_launcher(), BIN / name, "--db", self.db, *arguments)

    def query_rows(self, *arguments):
        return json.loads(self.run_tool("instr-query", *arguments, "--format", "json").stdout)

    def free_space(self):
        self.filler_path.unlink()


@pytest.mark.parametrize("kind", [SizeLimit, SmallDisk])
def test_a_full_disk_leaves_a_gap_and_recording_resumes(daemon, kind):
    disk = kind(daemon)
    query_command = *disk.get_launcher(), BIN / "instr-query", "--db", daemon.db
    service = daemon.start_service("other 10", "stamp 1")
    daemon.flush()
    disk.fill_disk()
    error = wait_until(
        lambda: service.run_commands("work 500000")
        and daemon.run_ctl("snapshot", status=None).stderr
    )
    assert "the snapshot was not stored" in error and daemon.get_status()["lost"]
    second_service = daemon.start_service("work 500000")
    second_service.finish()
    daemon.run_ctl("snapshot", status=None)
    assert "do_other_work" in run_command(*query_command, "top", "--run", "1").stdout
    run_command(*query_command, "check")

    disk.free_space()
    service.run_commands("other 5", "stamp 1")
    service.finish()
    daemon.flush()
    status = daemon.get_status()
    assert daemon.log.count("events count as lost") == daemon.log.count("writing again") == 1
    copy = daemon.directory / "copy.db"
    backup = f"import sqlite3; sqlite3.connect('{daemon.db}').backup(sqlite3.connect('{copy}'))"
    wait_until(lambda: "running" not in run_command(*query_command, "runs").stdout)
    run_command(*disk.get_launcher(), "/usr/bin/python3", "-c", backup)
    daemon.db = copy
    assert daemon.assert_events_accounted(service, second_service) == status["lost"] > 0
    assert daemon.get_call_counts("--run", "1")["do_other_work"] == 15
    assert daemon.get_serials("--run", "1") == [1, 2]
    assert "store not writable" in daemon.get_query_stderr("top", "--run", "1")


def test_events_stay_out_of_the_reserve_and_summaries_go_on(daemon):
    disk = SmallDisk(daemon)
    reserve_bytes = 32 * MIB // 10
    service = daemon.start_service("stamp 1")
    daemon.flush()
    disk.fill_disk(free_bytes=reserve_bytes + MIB // 2)
    call_count = 0
    while not daemon.run_ctl("snapshot", status=None).returncode:
        service.run_commands("work 200000")
        call_count += 200000
    service.run_commands("work 200000", "stamp 1")
    daemon.start_service("other 7").finish()
    assert "only summarized" in daemon.run_ctl("snapshot", status=1).stderr
    status = daemon.get_status()
    assert status["store_failing"] and status["lost"] == 0
    assert disk.get_free_bytes() >= reserve_bytes
    assert disk.query_rows("top", "--run", "1")[0]["calls"] == call_count + 200000
    assert disk.query_rows("top", "--run", "2")[0]["calls"] == 7
    assert {gap["reason"] for gap in disk.query_rows("gaps", "--run", "2")} == {"disk nearly full"}

    disk.free_space()
    service.run_commands("stamp 1")
    daemon.flush()
    assert not daemon.get_status()["store_failing"]
    assert [int(row["value"]) for row in disk.query_rows("counters", "--run", "1")] == [1, 3]
    assert disk.query_rows("check") == []


def test_a_process_leaves_a_gap_even_if_the_disk_stays_full(daemon):
    disk = SmallDisk(daemon)
    disk.fill_disk()
    executed = daemon.start_service("work 1000").finish()
    daemon.stop()
    gaps = disk.query_rows("gaps")
    assert [(gap["reason"], gap["lost"]) for gap in gaps] == [("store not writable", executed)]


@pytest.fixture(scope="module")
def large_store(tmp_path_factory, service_program):
    """Two runs of 8 MiB each, one in small chunks and one in large ones."""
    db = tmp_path_factory.mktemp("large") / "t.db"
    for run, chunk_count in (1, 4096), (2, 16):
        trace_command(db, service_program, input="work 20\n")
        execute_sql(
            db,
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)"
            " INSERT INTO chunks (run, thread, sequence, start_ns, end_ns, events, functions, data)"
            " SELECT run, thread, 100 + i, start_ns, end_ns, 0, functions, zeroblob(7500000 / ?1)"
            " FROM n, (SELECT * FROM chunks WHERE run = ?2 LIMIT 1)",
            chunk_count,
            run,
        )
    return db


@pytest.mark.parametrize("has_daemon", [False, True])
@pytest.mark.parametrize("command", [["gc", "--max-size", "9M"], ["delete", "1"]])
def test_gc_and_delete_work_with_no_free_block(daemon, large_store, command, has_daemon):
    disk = SmallDisk(daemon)
    daemon.stop()
    run_command(*disk.get_launcher(), "cp", large_store, daemon.db)
    if has_daemon:
        daemon.start(launcher=disk.get_launcher())
    disk.fill_disk()
    assert disk.get_free_bytes() == 0
    assert disk.query_rows("top")[0]["calls"] == 20

    disk.run_tool("instr-ctl", *command)
    assert disk.get_free_bytes() > 5 * MIB
    script = "PRAGMA integrity_check; PRAGMA journal_mode; PRAGMA auto_vacuum;"
    script += "SELECT count(*) FROM chunks WHERE run = 2 AND sequence > 100"
    output = run_command(*disk.get_launcher(), "sqlite3", daemon.db, script).stdout
    assert output.split() == ["ok", "wal", "2", "16"]
    assert len(disk.query_rows("runs")) == (1 if "delete" in command else 2)


def test_a_corrupt_chunk_loses_only_its_own_events(daemon):
    daemon.start()
    service = daemon.start_service()
    for _ in range(3):
        service.run_commands("work 1000", "stamp 2")
        daemon.flush()
    service.finish()
    daemon.stop()
    chunks = daemon.execute_sql("SELECT id, events, data FROM chunks WHERE events ORDER BY id")
    row, events, data = chunks[len(chunks) // 2]
    flipped = data[:-8] + bytes([data[-8] ^ 1]) + data[-7:]
    daemon.execute_sql("UPDATE chunks SET data = ? WHERE id = ?", flipped, row)

    result = run_query(daemon.db, "events", "--limit", "0", "--format", "csv")
    assert result.stdout.count("\n") - 1 == service.executed - events
    assert "damaged" in result.stderr
    assert daemon.get_call_counts()["do_work"] == 3000
    check = run_query(daemon.db, "check", "--format", "csv", status=1)
    assert check.stdout.count("\n") == 2 and f",chunk,{row}," in check.stdout


@pytest.mark.parametrize("arguments", [["events"], ["sql", "SELECT * FROM calls"]])
def test_a_stalled_query_neither_blocks_the_daemon_nor_grows_the_wal(daemon, arguments):
    daemon.start("--max-size", "16M")  # a size limit makes WAL checkpoints more frequent
    service = daemon.start_service("work 200000")
    daemon.flush()
    command = BIN / "instr-query", "--db", daemon.db, *arguments, "--limit", "0", "--format", "csv"
    reader = daemon.spawn(*command, stdout=subprocess.PIPE)
    assert reader.stdout.readline()
    log = Path(f"{daemon.db}-wal")
    while daemon.db.stat().st_size < 4 * MIB:
        service.run_commands("work 1000000")
        daemon.flush()
        assert log.stat().st_size < 2 * MIB
    assert reader.poll() is None
    assert daemon.get_event_totals(service) == (service.executed, 0)
