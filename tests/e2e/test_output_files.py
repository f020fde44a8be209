"""Files that instr-query writes with -o: their permissions, and what a failure leaves behind."""

import os
import resource
import signal
import sqlite3
import stat
import struct
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from harness import BIN, PROGRAMS, build_program, needs_root, query_rows, run_query
from query_helpers import create_single_thread_store, write_sample_calls
from random_stacks import create_random_store

INFINITE_QUERY = (
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
)
OTHER_GROUP = 54321


def create_store(path, mode, group=-1):
    store, thread = create_single_thread_store(path)
    write_sample_calls(thread)
    os.chown(store.write(), -1, group)
    path.chmod(mode)
    return path


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def output_directory(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture(scope="module")
def no_tmpfile_environment(tmp_path_factory):
    """The environment in which O_TMPFILE fails as it does on NFS."""
    library = tmp_path_factory.mktemp("preload") / "no_tmpfile.so"
    build_program(PROGRAMS / "no_tmpfile.c", library, "-shared", "-fPIC", native=True)
    options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": options}


@pytest.mark.parametrize("command", ["export", "report", "flame", "events", "runs"])
def test_output_of_a_private_store_is_private(tmp_path, command):
    run_query(create_store(tmp_path / "t.db", 0o600), command, "-o", tmp_path / "out", umask=0)
    assert get_mode(tmp_path / "out") == 0o600


@pytest.mark.parametrize(
    "store_modes, replaced_mode, umask, expected",
    [
        ([0o644], None, 0o022, 0o644),
        ([0o640], None, 0o022, 0o640),
        ([0o666], None, 0o027, 0o640),
        ([0o555], None, 0o022, 0o644),
        ([0o664, 0o640], None, 0, 0o640),
        ([0o600], 0o666, 0, 0o600),
        ([0o644], 0o600, 0, 0o600),
    ],
)
def test_mode_is_the_intersection(tmp_path, store_modes, replaced_mode, umask, expected):
    first, *others = (create_store(tmp_path / f"{i}.db", m) for i, m in enumerate(store_modes))
    path = tmp_path / "events.txt"
    if replaced_mode:
        path.write_text("old")
        path.chmod(replaced_mode)
    run_query(first, *(f"--db={db}" for db in others), "events", "-o", path, umask=umask)
    assert get_mode(path) == expected and "parse" in path.read_text()


@needs_root
def test_group_access_goes_only_to_the_group_of_every_store(tmp_path):
    db = create_store(tmp_path / "a.db", 0o640, OTHER_GROUP)
    run_query(db, "events", "-o", tmp_path / "one", umask=0)
    assert (get_mode(tmp_path / "one"), (tmp_path / "one").stat().st_gid) == (0o640, OTHER_GROUP)
    second_db = create_store(tmp_path / "b.db", 0o640, OTHER_GROUP + 1)
    run_query(db, "--db", second_db, "events", "-o", tmp_path / "two", umask=0)
    assert get_mode(tmp_path / "two") == 0o600


def grant_read_by_acl(path, kind, owner_bits):
    """Lets user 12345 read, but not the file's group. Entries are (tag, permissions, id)."""
    entries = [(1, owner_bits, -1), (2, 4, 12345), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", value)
    except OSError as error:
        pytest.skip(f"no ACLs here: {error}")


def test_acls_give_no_extra_access(tmp_path, output_directory):
    db = create_store(tmp_path / "t.db", 0o640)
    grant_read_by_acl(output_directory, "default", 7)
    run_query(db, "events", "-o", output_directory / "a", umask=0)
    assert "system.posix_acl_access" not in os.listxattr(output_directory / "a")
    grant_read_by_acl(db, "access", 6)
    run_query(db, "events", "-o", tmp_path / "b", umask=0)
    assert (get_mode(db), get_mode(tmp_path / "b")) == (0o640, 0o600)


def test_generated_config_follows_the_umask(tmp_path):
    run_query(
        create_store(tmp_path / "t.db", 0o600), "suggest", "-o", tmp_path / "c.json", umask=0o022
    )
    assert get_mode(tmp_path / "c.json") == 0o644


def wait_for_open_file(process, directory):
    """Returns the status of the first file in `directory` that `process` has open."""
    while process.poll() is None:
        with suppress(FileNotFoundError):
            for link in Path(f"/proc/{process.pid}/fd").iterdir():
                if link.readlink().parent == directory:
                    return link.stat()
        time.sleep(0.001)
    pytest.fail(f"exit status {process.returncode} before a file in {directory} was open")


@pytest.mark.parametrize(
    "signal_name, has_tmpfile",
    [
        ("SIGKILL", True),
        ("SIGTERM", True),
        ("SIGTERM", False),
        ("SIGINT", False),
        ("SIGHUP", False),
    ],
)
def test_signal_leaves_the_old_file(
    tmp_path, output_directory, no_tmpfile_environment, signal_name, has_tmpfile
):
    number, path = signal.Signals[signal_name], output_directory / "answer"
    path.write_text("old")
    db = create_store(tmp_path / "t.db", 0o600)
    command = ["env", "--default-signal", BIN / "instr-query", "--db", db, "sql", INFINITE_QUERY]
    environment = os.environ | ({} if has_tmpfile else no_tmpfile_environment)
    with subprocess.Popen([*command, "-o", path], env=environment, umask=0) as process:
        status = wait_for_open_file(process, output_directory)
        process.send_signal(number)
    assert (status.st_nlink, stat.S_IMODE(status.st_mode)) == (0 if has_tmpfile else 1, 0o600)
    assert process.returncode == -number
    assert [file.read_text() for file in output_directory.iterdir()] == ["old"]


@pytest.fixture(scope="module")
def large_db(tmp_path_factory):
    return create_random_store(tmp_path_factory.mktemp("large") / "t.db", seed=2, runs=2).path


@pytest.mark.parametrize("has_tmpfile", [True, False])
@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN], ids=["signal", "error"])
@pytest.mark.parametrize("command", ["extract", "report"])
def test_failed_write_leaves_no_file(
    large_db, output_directory, no_tmpfile_environment, command, handler, has_tmpfile
):
    """RLIMIT_FSIZE stops the query at its last write: by SIGXFSZ, or else as a full disk does."""
    path, environment = output_directory / "result", {} if has_tmpfile else no_tmpfile_environment
    run_query(large_db, command, "--all-runs", "-o", path, env=environment)
    assert list(output_directory.iterdir()) == [path]
    size_limit = path.stat().st_size - 100
    path.unlink()

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, handler)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))

    status = 1 if handler == signal.SIG_IGN else -signal.SIGXFSZ
    options = dict(env=environment, preexec_fn=limit_file_size, status=status)
    result = run_query(large_db, command, "--all-runs", "-o", path, **options)
    assert status < 0 or f"{path}: " in result.stderr
    assert not list(output_directory.iterdir())


def test_extract_is_an_ordinary_store(large_db, output_directory):
    path = output_directory / ("x" * 240)
    run_query(large_db, "extract", "-o", path)
    with closing(sqlite3.connect(path)) as connection:
        names = "integrity_check", "journal_mode", "auto_vacuum"
        values = [connection.execute(f"PRAGMA {name}").fetchone()[0] for name in names]
    assert values == ["ok", "wal", 2]
    assert query_rows(path, "top") == query_rows(large_db, "top")
