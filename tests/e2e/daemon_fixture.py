"""A pytest plugin whose fixture starts, controls and inspects instrd and traced services."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import BIN, PROGRAMS, TEXT_PIPES, build_program, execute_sql, extend_environment
from harness import (
    NO_LIBRARY_CALLS,
    get_call_counts,
    query_rows,
    run_command,
    run_query,
    wait_until,
)

MIB = 1 << 20
SANITIZED = b"__asan_init" in (BIN / "instrd").read_bytes()


def get_memory_bytes(process, field="VmRSS"):
    """Returns `field` of /proc/PID/status, in bytes."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024


class Service:
    """A running tests/programs/service.c."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid
        self.executed = 0

    def send_command(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def run_commands(self, *lines):
        """Sends each line and awaits its reply. Returns the number of events executed so far."""
        for line in lines:
            self.send_command(line)
            self.executed = int(self.process.stdout.readline())
        return self.executed

    def finish(self):
        self.run_commands("join")
        self.process.stdin.close()
        assert self.process.wait(60) == 0
        return self.executed


class DaemonFixture:
    """Owns one socket, one store, an instrd, and the processes that a test spawns."""

    def __init__(self, directory, program):
        self.directory, self.program = directory, program
        self.db, self.socket, self.log_path = (directory / name for name in ("t.db", "s", "log"))
        self.log_path.touch()
        self.process = None
        self.children = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.children:
            if process is not self.process:
                process.kill()
                process.wait()
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
            self.stop()
        assert "Sanitizer" not in self.log and "runtime error" not in self.log, self.log

    def spawn(self, *command, env=None, **options):
        environment = extend_environment(env)
        self.children.append(subprocess.Popen(list(map(str, command)), env=environment, **options))
        return self.children[-1]

    def launch(self, *command, **options):
        """Spawns `command` as the daemon, and waits until it logs that it is listening."""
        before = self.log.count("listening on")
        with self.log_path.open("a") as log:
            self.process = self.spawn(*command, stderr=log, **options)
        wait_until(
            lambda: self.log.count("listening on") > before or self.process.poll() is not None
        )
        assert self.process.poll() is None, self.log

    def start(self, *arguments, launcher=(), **options):
        path_options = "--db", self.db, "--socket", self.socket
        self.launch(*launcher, BIN / "instrd", *path_options, *arguments, **options)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log

    def kill(self):
        assert self.process.poll() is None, self.log
        self.process.kill()
        self.process.wait()

    @contextmanager
    def suspend(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        yield
        self.process.send_signal(signal.SIGCONT)

    def start_service(self, *lines, launcher=(), env=None, **options):
        env = {"INSTR_SOCKET": self.socket} if env is None else env
        service = Service(self.spawn(*launcher, self.program, env=env, **TEXT_PIPES, **options))
        service.run_commands(*lines)
        return service

    @property
    def log(self):
        return self.log_path.read_text()

    def run_ctl(self, *arguments, launcher=(), **options):
        return run_command(
            *launcher, BIN / "instr-ctl", "--socket", self.socket, *arguments, **options
        )

    def get_status(self, *arguments):
        return json.loads(self.run_ctl("status", "--format", "json", *arguments).stdout)

    def flush(self):
        """Makes the daemon commit all events recorded so far, by requesting a snapshot."""
        self.run_ctl("snapshot")

    def query_rows(self, *arguments):
        return query_rows(self.db, *arguments)

    def get_query_stderr(self, *arguments):
        return run_query(self.db, *arguments, status=None).stderr

    def get_call_counts(self, *arguments, **options):
        return get_call_counts(self.db, *arguments, **options)

    def execute_sql(self, statement, *values):
        return execute_sql(self.db, statement, *values)

    def query_scalar(self, statement, *values):
        return self.execute_sql(statement, *values)[0][0]

    def get_store_size(self):
        files = self.db, Path(f"{self.db}-wal")
        return sum(file.stat().st_size for file in files if file.exists())

    def get_event_totals(self, service):
        """Returns the counts of stored and of lost events in the run of `service`."""
        sums = "SELECT total(events), total(lost) FROM processes WHERE run IN"
        rows = self.execute_sql(f"{sums} (SELECT run FROM processes WHERE pid = ?)", service.pid)
        return tuple(map(int, rows[0]))

    def get_serials(self, *arguments):
        """Returns the stored values of the counter that the service command `stamp` records."""
        rows = self.query_rows("counters", "--limit", "0", *arguments)
        return [int(row["value"]) for row in rows if row["name"] == "serial"]

    def check_store(self):
        assert self.query_rows("check") == []

    def assert_peak_memory_below(self, limit):
        """Call this last: it skips the test if a sanitizer's quarantine inflates the peak."""
        if SANITIZED:
            pytest.skip("the peak memory of a sanitized instrd cannot be checked")
        assert get_memory_bytes(self.process, "VmHWM") < limit

    def assert_events_accounted(self, *services):
        """Asserts stored + lost = executed, with matching gaps. Returns the lost event count."""
        self.check_store()
        for service in services:
            assert sum(self.get_event_totals(service)) == service.executed
            run_option = "--run", self.query_scalar(
                "SELECT run FROM processes WHERE pid = ?", service.pid
            )
            serials = self.get_serials(*run_option)
            assert len(serials) == len(set(serials))
        lost = self.query_scalar("SELECT total(lost) FROM processes")
        assert self.query_scalar("SELECT total(events) FROM gaps") == lost
        assert self.execute_sql("SELECT total(events) FROM chunks") == self.execute_sql(
            "SELECT total(events) FROM processes"
        )
        return lost


@pytest.fixture(scope="session")
def service_program(tmp_path_factory):
    output = tmp_path_factory.mktemp("service") / "service"
    return build_program(PROGRAMS / "service.c", output, "-O1", "-g", "-pthread", NO_LIBRARY_CALLS)


@pytest.fixture
def daemon(tmp_path_factory, service_program):
    # The directory name is short, as the length of a socket path is limited.
    with DaemonFixture(tmp_path_factory.mktemp("s"), service_program) as daemon:
        yield daemon
