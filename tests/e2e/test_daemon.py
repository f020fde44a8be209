"""Starting instrd: its settings, startup errors, its log, and systemd."""

import json
import socket
import sqlite3
from contextlib import closing

import pytest
from harness import BIN, ROOT, run_command, wait_until

pytest_plugins = ["daemon_fixture"]

UNITS = ROOT / "deploy" / "systemd"


def read_directory_contents(directory):
    files = [file for file in directory.iterdir() if file.name != "t.db-shm"]  # readers write to it
    return {file.name: file.is_socket() or file.read_bytes() for file in files}


def assert_refused(directory, cause, *arguments):
    before = read_directory_contents(directory)
    path_options = "--db", "t.db", "--socket", "s"
    result = run_command(
        BIN / "instrd", *path_options, *arguments, status=1, cwd=directory, timeout=30
    )
    assert result.stderr.startswith(f"instrd: {cause}") and result.stderr.count("\n") == 1
    assert read_directory_contents(directory) == before


@pytest.mark.parametrize(
    "text, cause",
    [
        (None, "c.json: No such file or directory"),
        ("", "c.json:1:1: malformed JSON"),
        ('{"max_size": "2G",\n}', "c.json:2:1: malformed JSON"),
        ("[]", "c.json:1:1: malformed JSON: expected an object"),
        ('{\n "max_sise": "2G"}', "c.json:2:2: 'max_sise': no such setting"),
        ('{"max_size": "lots"}', "c.json:1:2: 'max_size': 'lots' is not a size"),
        ('{"max_size": 1000}', "c.json:1:2: 'max_size': a store needs at least 1M"),
        ('{"max_age": 7}', "c.json:1:2: 'max_age': '7' is not a duration"),
        ('{"paused": "yes"}', "c.json:1:2: 'paused': expected a boolean"),
        ('{"db": "a\\u0000b"}', "c.json:1:2: 'db': the value holds a NUL"),
        ('{"snapshot_when": ["f"]}', "c.json:1:2: 'snapshot_when': 'f' is not FUNCTION>TIME"),
        ('{"snapshot_when": "f>1s"}', "--snapshot-when needs --flight-recorder"),
        ('{"group": "no such"}', "--group: there is no group 'no such'"),
    ],
)
def test_an_invalid_config_is_rejected(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "c.json").write_text(text)
    assert_refused(tmp_path, cause, "--config", "c.json")


def test_a_file_that_is_not_a_store_or_socket_is_not_modified(tmp_path):
    for text in "x", "my notes\n" * 100:
        (tmp_path / "t.db").write_text(text)
        assert_refused(tmp_path, "t.db: not an instr store")
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE mine (x)")
    assert_refused(tmp_path, "other.db: not an instr store, but some other", "--db", "other.db")
    assert_refused(tmp_path, "no/t.db: No such file or directory", "--db", "no/t.db")
    assert_refused(tmp_path, "t.db: exists and is not a socket", "--socket", "t.db")
    assert_refused(tmp_path, "s" * 200 + ": a socket's path can have", "--socket", "s" * 200)


def test_a_newer_store_is_not_modified(daemon):
    daemon.start()
    daemon.stop()
    daemon.execute_sql("PRAGMA user_version = 99")
    assert_refused(daemon.directory, "t.db: store format 99 is from a newer instr")


def test_a_second_daemon_on_a_store_or_socket_exits_with_an_error(daemon):
    daemon.start("--paused")
    assert_refused(daemon.directory, "s: socket already in use", "--db", "other.db")
    assert_refused(daemon.directory, "t.db: store already in use", "--socket", "other")
    daemon.run_ctl("resume")
    service = daemon.start_service("work 3")
    daemon.flush()
    assert daemon.get_event_totals(service) == (6, 0)


def test_options_override_the_config(daemon):
    config = daemon.directory / "c.json"
    settings = {"db": str(daemon.db), "socket": str(daemon.socket), "paused": True}
    config.write_text(json.dumps({**settings, "max_size": "1G", "flight_recorder": "3s"}))
    daemon.launch(BIN / "instrd", "--config", config, "--max-size", "5M")
    status = daemon.get_status()
    assert (status["paused"], status["max_bytes"], status["flight_ns"]) == (True, 5 << 20, 3e9)


def test_all_tools_use_the_same_default_paths(daemon):
    env = {
        name: daemon.directory for name in ("XDG_RUNTIME_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME")
    }
    (daemon.directory / "instr").mkdir(0o700)
    (daemon.directory / "instr/instrd.json").write_bytes(
        (ROOT / "configs/instrd.json").read_bytes()
    )
    daemon.launch(BIN / "instrd", env=env)
    daemon.start_service("work 3", env=env)
    run_command(BIN / "instr-ctl", "snapshot", env=env)
    assert "2.0 GiB" in run_command(BIN / "instr-ctl", "status", env=env).stdout
    assert "do_work" in run_command(BIN / "instr-query", "top", env=env).stdout


def test_journal_lines_have_a_priority_prefix(daemon):
    log = daemon.log_path.stat()
    daemon.start(env={"JOURNAL_STREAM": f"{log.st_dev}:{log.st_ino}"})
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        client.connect(str(daemon.socket))
        client.send(b"\xff")
    daemon.stop()
    daemon.start(env={"JOURNAL_STREAM": "1:1"})
    starts = [line.split()[0] for line in daemon.log.splitlines()]
    assert starts == ["<6>listening", "<4>dropped", "<6>stopped", "instrd:"]


def test_socket_activation_loses_nothing(daemon):
    notify_socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    notify_socket.bind(str(daemon.directory / "notify"))
    notify_socket.settimeout(60)
    (daemon.directory / "instrd.json").write_text('{"max_age": "1d"}')
    env = {"INSTR_DB": daemon.db, "CONFIGURATION_DIRECTORY": daemon.directory}
    env["NOTIFY_SOCKET"] = daemon.directory / "notify"
    activate = "systemd-socket-activate", "--seqpacket", "--listen", daemon.socket
    setenv_options = [f"--setenv={name}={value}" for name, value in env.items()]
    with daemon.log_path.open("a") as log:
        daemon.process = daemon.spawn(*activate, *setenv_options, "env", BIN / "instrd", stderr=log)
    wait_until(lambda: "Listening on" in daemon.log)
    service = daemon.start_service("work 1000")
    service.finish()
    with notify_socket:
        assert notify_socket.recv(100) == b"READY=1"
        assert daemon.get_status()["max_age_ns"] == 86400e9
        daemon.stop()
        assert notify_socket.recv(100) == b"STOPPING=1"
    assert daemon.assert_events_accounted(service) == 0
    assert daemon.socket.is_socket()


@pytest.mark.parametrize("scope", ["system", "user"])
def test_systemd_accepts_the_units(scope):
    units = sorted((UNITS / scope).iterdir())
    result = run_command("systemd-analyze", f"--{scope}", "verify", "--recursive-errors=no", *units)
    assert [line for line in result.stderr.splitlines() if "instr" in line] == []


def test_the_system_unit_passes_the_systemd_security_threshold():
    unit = UNITS / "system" / "instrd.service"
    run_command("systemd-analyze", "security", "--offline=yes", "--threshold=15", unit)
