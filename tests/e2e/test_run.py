"""`instrd run`: the command behaves as it does without tracing."""

import os
import resource
import signal
import subprocess

import pytest
from harness import BIN, TEXT_PIPES, run_command, trace_command, wait_until

pytest_plugins = ["daemon_fixture"]


def test_the_command_inherits_the_streams_and_the_summary_is_one_line(daemon):
    result = trace_command(daemon.db, daemon.program, input="work 4\nfork 2\n")
    assert result.stdout == "8\n48\n"
    assert result.stderr == f"instrd: run 1: 48 events, 0 lost, in {daemon.db}\n"
    assert [(run["processes"], run["exit_status"]) for run in daemon.query_rows("runs")] == [(3, 0)]


@pytest.mark.parametrize(
    "script, status, stored_status",
    [
        ("exit 3", 3, 3),
        ("exit 130", 130, 130),
        ("kill -KILL $$", -9, 137),
        ("kill -INT $$", -2, 130),
    ],
)
def test_the_exit_status_is_propagated(daemon, script, status, stored_status):
    result = trace_command(daemon.db, "sh", "-c", script, status=status)
    assert "was the program built with instr-cc?" in result.stderr
    assert daemon.query_rows("runs")[0]["exit_status"] == stored_status


def test_instrd_dumps_no_core_when_the_command_crashes(daemon):
    hard_limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if not hard_limit:
        pytest.skip("the hard RLIMIT_CORE is 0, so no process can dump core")

    def allow_core_dumps():
        resource.setrlimit(resource.RLIMIT_CORE, (hard_limit, hard_limit))

    arguments = BIN / "instrd", "run", "--db", daemon.db, "sh", "-c", "ulimit -c 0; kill -SEGV $$"
    command = daemon.spawn(*arguments, cwd=daemon.directory, preexec_fn=allow_core_dumps)
    result = os.waitid(os.P_PID, command.pid, os.WEXITED | os.WNOWAIT)
    assert (result.si_code, result.si_status) == (os.CLD_KILLED, signal.SIGSEGV)


@pytest.mark.parametrize("command_status, expected_status", [(0, 1), (5, 5)])
def test_run_fails_if_nothing_could_be_stored(daemon, command_status, expected_status):
    trace_command(daemon.db, "true")
    script = f"prlimit --fsize=0 --pid $PPID; echo work 9 | {daemon.program}; exit {command_status}"
    assert (
        "be stored" in trace_command(daemon.db, "sh", "-c", script, status=expected_status).stderr
    )


def test_the_command_inherits_signals_descriptors_and_limits(daemon):
    ignoring = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)}
    signals = "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"
    for command in signals, ("ls", "/proc/self/fd"), ("sh", "-c", "ulimit -n"):
        assert (
            trace_command(daemon.db, *command, **ignoring).stdout
            == run_command(*command, **ignoring).stdout
        )


def test_a_signal_is_forwarded_and_the_trace_is_complete(daemon):
    command = daemon.spawn(BIN / "instrd", "run", "--db", daemon.db, daemon.program, **TEXT_PIPES)
    print("work 1000", file=command.stdin, flush=True)
    assert command.stdout.readline() == "2000\n"
    command.terminate()
    assert command.wait(60) == -signal.SIGTERM
    assert daemon.get_call_counts() == {"do_work": 1000}


def test_an_orphaned_child_is_reported_and_not_waited_for(daemon):
    script = f"exec 3<&0; {{ {daemon.program} <&3 & }} | head -1"
    arguments = BIN / "instrd", "run", "--db", daemon.db, "sh", "-c", script
    command = daemon.spawn(*arguments, stderr=subprocess.PIPE, **TEXT_PIPES)
    print("work 5", file=command.stdin, flush=True)
    assert command.wait(60) == 0
    assert command.stderr.readline().endswith("; 1 process is still running\n")
    assert [(run["state"], run["events"]) for run in daemon.query_rows("runs")] == [
        ("still running", 10)
    ]
    command.stdin.close()


def test_several_runs_and_a_daemon_share_a_store(daemon):
    daemon.start()
    service = daemon.start_service("load 5000")
    arguments = BIN / "instrd", "run", "--db", daemon.db
    commands = [
        daemon.spawn(*arguments, "--label", f"r{n}", daemon.program, **TEXT_PIPES) for n in range(4)
    ]
    for number, command in enumerate(commands):
        print(f"other {1000 + number}", file=command.stdin, flush=True)
        command.stdin.close()
    assert [command.wait(60) for command in commands] == [0] * 4
    for number in range(4):
        assert daemon.get_call_counts("--run", f"r{number}") == {"do_other_work": 1000 + number}
    service.finish()
    wait_until(lambda: sum(daemon.get_event_totals(service)) == service.executed)
    assert daemon.assert_events_accounted(service) == 0


def test_a_startup_error_runs_no_command_and_creates_no_store(tmp_path):
    db = tmp_path / "t.db"
    assert "absent: command not found" in trace_command(db, "absent", status=127).stderr
    assert "not an executable file" in trace_command(db, __file__, status=126).stderr
    assert "no command" in trace_command(db, status=1).stderr
    assert not db.exists()
    db.write_text("my notes")
    result = trace_command(db, "echo", "ran", status=1)
    assert (result.stdout, result.stderr) == ("", f"instrd: {db}: not an instr store\n")
    assert db.read_text() == "my notes"
