"""Commands change only the intended store, delete thoroughly, and are safe on others' stores."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from daemon_fixture import SANITIZED
from harness import BIN, BUILD, ROOT, TEXT_PIPES, query_rows, run_command, run_query, trace_command

pytest_plugins = ["daemon_fixture"]

CTL = BIN / "instr-ctl"
# Root ignores file modes unless it drops CAP_DAC_OVERRIDE.
WITHOUT_DAC_OVERRIDE = (
    ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override")
    if os.geteuid() == 0
    else ()
)


def get_labels(db):
    return [row["label"] for row in query_rows(db, "runs")]


def record_run(db, label, *command):
    return run_command(
        BIN / "instrd", "run", "--db", db, "--label", label, "--", *(command or ["true"])
    )


def execute_script(db, script):
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript(script)


def read_store_files(db):
    return b"".join(path.read_bytes() for path in db.parent.glob(db.name + "*"))


@pytest.fixture
def default_store(daemon):
    """Returns the default store's path and environment. The daemon writes to a different store."""
    path = daemon.directory / "instr/instr.db"
    path.parent.mkdir()
    record_run(path, "default")
    record_run(daemon.db, "daemon")
    daemon.socket = daemon.directory / "instr/instrd.sock"
    daemon.start()
    return path, {"XDG_DATA_HOME": daemon.directory, "XDG_RUNTIME_DIR": daemon.directory}


@pytest.mark.parametrize("variable", ["INSTR_SOCKET", "INSTR_DB"])
def test_one_variable_chooses_the_store_and_the_output_names_it(daemon, default_store, variable):
    path, environment = default_store
    value, expected, other = {
        "INSTR_SOCKET": (daemon.socket, daemon.db, path),
        "INSTR_DB": (path, path, daemon.db),
    }[variable]
    for command in ["label", "1", "new"], ["keep", "1"], ["gc"], ["delete", "1"]:
        output = run_command(CTL, *command, env={**environment, variable: value}).stdout
        assert output.endswith(f", in {expected}\n")
    assert get_labels(expected) == []
    assert get_labels(other) in (["default"], ["daemon"])


@pytest.mark.parametrize("sets_both", [False, True])
def test_two_candidate_stores_are_both_left_unchanged(daemon, default_store, sets_both):
    path, environment = default_store
    if sets_both:
        environment |= {"INSTR_SOCKET": daemon.socket, "INSTR_DB": path}
    message = run_command(CTL, "delete", "1", env=environment, status=1).stderr
    assert str(path) in message and str(daemon.db) in message and "--db" in message
    assert (get_labels(path), get_labels(daemon.db)) == (["default"], ["daemon"])
    daemon.stop()
    assert (
        run_command(CTL, "delete", "1", env=environment).stdout == f"run 1 is deleted, in {path}\n"
    )


def test_a_stopped_daemon_is_not_replaced_by_the_default_store(daemon, default_store):
    path, environment = default_store
    daemon.stop()
    environment["INSTR_SOCKET"] = daemon.socket
    assert "--db" in run_command(CTL, "delete", "1", env=environment, status=1).stderr
    assert get_labels(path) == ["default"]


def test_a_parent_directory_is_resolved_as_the_kernel_does(daemon):
    for name in "real/build", "other":
        (daemon.directory / name).mkdir(parents=True)
    link = daemon.directory / "other/build"
    link.symlink_to("../real/build")
    real, other = daemon.directory / "real/t.db", daemon.directory / "other/t.db"
    record_run(other, "other")
    inside = {"cwd": link, "env": {"PWD": link}}
    daemon.launch(BIN / "instrd", "--db", "../t.db", "--socket", daemon.socket, **inside)
    assert daemon.get_status()["store"] == str(real)
    record_run(link / "../t.db", "real")
    assert (get_labels(real), get_labels(link / "../t.db")) == (["real"], ["real"])
    assert str(real) in run_command(CTL, "--db", "../t.db", "delete", "1", **inside).stdout
    assert (get_labels(real), get_labels(other)) == ([], ["other"])


@pytest.mark.parametrize("has_daemon", [False, True])
def test_a_deleted_run_is_erased_from_the_files(daemon, has_daemon):
    if has_daemon:
        daemon.start()
    secrets = [f"secret{index:02}." for index in range(12)]
    for index, secret in enumerate(secrets):
        argument = secret * (1 + index**3)  # from part of a page to several overflow pages
        run_command(
            BIN / "instrd", "run", "--db", daemon.db, daemon.program, argument, input="work 9\n"
        )
    # Leaves stale copies in free pages, as a release without secure_delete did.
    execute_script(
        daemon.db,
        "PRAGMA secure_delete = OFF; UPDATE runs SET label = hex(zeroblob(id * 40));"
        "UPDATE processes SET command = command || hex(zeroblob(99))",
    )
    for index in 1, 11, 4, 0, 7:
        assert secrets[index].encode() in read_store_files(daemon.db)
        run_command(CTL, "--db", daemon.db, "delete", index + 1)
        assert secrets[index].encode() not in read_store_files(daemon.db)
    assert daemon.get_call_counts("--all-runs") == {"do_work": 9 * 7}
    daemon.check_store()


def test_delete_warns_if_a_reader_keeps_the_data_in_the_file(tmp_path):
    db = tmp_path / "t.db"
    record_run(db, "hunter2")
    with closing(sqlite3.connect(db, isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT * FROM runs")
        assert (
            "stays in the file"
            in run_command(CTL, "--db", db, "delete", 1, "--timeout=20ms").stderr
        )
        reader.execute("COMMIT")
        assert "stays in the file" not in run_command(CTL, "--db", db, "gc").stderr
        assert b"hunter2" not in read_store_files(db)


def test_an_ambiguous_run_number_is_rejected(tmp_path):
    db = tmp_path / "t.db"
    assert "label:2" in record_run(db, "2").stderr
    record_run(db, "1000")
    record_run(db, "3")

    def find_run(name):
        (row,) = query_rows(db, "runs", "--run", name)
        return row["run"]

    assert [find_run(name) for name in ("label:2", "id:2", "1000", "3", "1")] == [1, 2, 2, 3, 1]
    assert "id:2 or label:2" in run_query(db, "top", "--run", 2, status=1).stderr
    run_command(CTL, "--db", db, "delete", "id:2")
    assert "id:2 or label:2" in run_command(CTL, "--db", db, "delete", 2, status=1).stderr
    assert get_labels(db) == ["2", "3"]


@pytest.mark.parametrize("suffixes", [[""], ["", "-wal"], ["", "-wal", "-shm"]])
def test_reading_a_read_only_store_creates_no_file(daemon, tmp_path, suffixes):
    daemon.start()
    daemon.start_service("work 7").finish()
    daemon.flush()
    if "-wal" in suffixes:
        daemon.kill()
    else:
        daemon.stop()
    copies = {Path(shutil.copy(f"{daemon.db}{suffix}", tmp_path)) for suffix in suffixes}
    db = tmp_path / daemon.db.name
    db.chmod(0o400)
    output = run_command(
        *WITHOUT_DAC_OVERRIDE, BIN / "instr-query", "--db", db, "top", "--format=csv"
    ).stdout
    assert output.splitlines()[1].startswith("7,")
    assert set(tmp_path.iterdir()) == copies
    db.chmod(0o600)
    run_command(*WITHOUT_DAC_OVERRIDE, BIN / "instrd", "run", "--db", db, "true")
    assert len(get_labels(db)) == 2


@pytest.mark.skipif(SANITIZED, reason="sqlite3 has no sanitizer runtime")
def test_a_reader_without_write_access_sees_a_later_writer(daemon):
    trace_command(daemon.db, daemon.program, input="work 1\n")
    daemon.db.chmod(0o400)
    # The extension keeps its connection to the store from one statement to the next.
    reader = daemon.spawn(
        *WITHOUT_DAC_OVERRIDE, "sqlite3", f"file:{daemon.db}?immutable=1", **TEXT_PIPES
    )
    print(f".load {BUILD}/lib/instr_sqlite", file=reader.stdin)

    def count_events():
        print("SELECT count(*) FROM events;", file=reader.stdin, flush=True)
        return int(reader.stdout.readline())

    assert count_events() == 2
    daemon.db.chmod(0o600)
    run_command(CTL, "--db", daemon.db, "gc", "--max-age", "1ms")
    daemon.db.chmod(0o400)
    assert count_events() == 0


@pytest.mark.parametrize(
    "script, cause",
    [
        (
            "ALTER TABLE runs RENAME TO old; CREATE VIEW runs AS WITH RECURSIVE n(i) AS"
            " (SELECT 1 UNION ALL SELECT i FROM n) SELECT old.* FROM old, n WHERE i = 0",
            "'runs' is a view",
        ),
        (
            "CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n)"
            " SELECT i FROM n WHERE i = 0; DROP TABLE gaps;"
            " CREATE VIRTUAL TABLE gaps USING fts5(process, content=endless)",
            "'gaps' is a view or a virtual table",
        ),
        ("ALTER TABLE runs ADD COLUMN wide AS (hex(zeroblob(1 << 28)))", "generated column"),
    ],
)
def test_a_view_or_generated_column_in_a_store_table_is_rejected(tmp_path, script, cause):
    db = shutil.copyfile(ROOT / "tests/fixtures/format-1.db", tmp_path / "t.db")
    execute_script(db, script)
    assert cause in run_query(db, "top", status=1, timeout=60).stderr


def test_added_views_and_triggers_are_ignored(tmp_path):
    db = shutil.copyfile(ROOT / "tests/fixtures/format-1.db", tmp_path / "t.db")
    script = "CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n)"
    script += " SELECT count(*) FROM n; CREATE TABLE notes (text, size AS (length(text)));"
    for action in "INSERT", "UPDATE", "DELETE":
        script += f"CREATE TRIGGER on_{action} AFTER {action} ON runs"
        script += " BEGIN SELECT * FROM endless; END;"
    execute_script(db, script)
    trace_command(db, "true", timeout=60)
    run_command(CTL, "--db", db, "delete", "calls", timeout=60)
    assert len(get_labels(db)) == 5
    assert query_rows(db, "check") == []


def test_a_run_prefix_selects_only_ids_or_only_labels(tmp_path):
    db = tmp_path / "t.db"
    for label in ("x", "id:1", "label:x"):
        record_run(db, label)
    expected = {"id:1": 1, "label:id:1": 2, "label:x": 1, "label:label:x": 3}
    assert {name: query_rows(db, "runs", "--run", name)[0]["run"] for name in expected} == expected
