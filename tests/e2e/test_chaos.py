"""Mixes every fault of a staging host, as an ordinary user and with the default settings.

INSTR_CHAOS_ROUNDS and INSTR_SEED select the length and the order; tests/bench/chaos sets them.
"""

import math
import os
import random
import shutil
import threading
import time
from collections import defaultdict, namedtuple
from contextlib import contextmanager, nullcontext

import pytest
from daemon_fixture import MIB, DaemonFixture
from harness import BIN, BINARY_PIPES, CLANG, NO_LIBRARY_CALLS, PROGRAMS, build_program
from harness import make_setpriv_prefix, run_command, wait_until
from install_helpers import create_public_directory

ROUND_COUNT = int(os.environ.get("INSTR_CHAOS_ROUNDS", 4))
AS_USER = make_setpriv_prefix(61011) if os.geteuid() == 0 else ()
# Calls per batch, and microseconds between batches.
LOADS = [(20_000, 10_000), (500, 2_000), (3, 50_000)]
LIMITS = ["--nofile=5", "--nofile=32", f"--fsize={MIB}", "--fsize=0", f"--as={48 * MIB}"]
# The returns from main, run_worker and both serve_requests follow the last report.
FINAL_EVENTS = 4
CLOCK_TOLERANCE_NS = 20_000_000
COMMIT_DELAY_NS = 1_000_000_000  # until the daemon has read of a process that ended
STACKS = [
    "main/serve_requests/run_batch/run_leaf/",
    "main/serve_requests/run_fork_storm/run_batch/run_leaf/",
    "run_worker/serve_requests/run_batch/run_leaf/",
]
# Each process whose end is unknown, with the time up to which all its threads are stored. Queries
# report the rest of its life as missing.
UNKNOWN_ENDS = """
    SELECT pid, coalesce(min(max(t.started_ns,
        coalesce((SELECT max(end_ns) FROM summaries s WHERE s.run = p.run AND s.process = p.id
                  AND thread = t.id), 0),
        coalesce((SELECT max(end_ns) FROM gaps g WHERE g.process = p.id AND thread = t.id), 0))),
        p.started_ns)
    FROM processes p LEFT JOIN threads t ON t.process = p.id AND t.ended_ns IS NULL
    WHERE p.ended_ns IS NULL GROUP BY p.id"""

Report = namedtuple("Report", "parent_pid pid tid start_ns end_ns events")
Interval = namedtuple("Interval", "start_ns end_ns")
Gap = namedtuple("Gap", "start_ns end_ns events")


class Worker:
    """A running tests/programs/chaos.c, and the reports of it and its children."""

    def __init__(self, daemon, load, limit):
        launcher = ("prlimit", limit) if limit else ()
        env = {"INSTR_SOCKET": daemon.socket, "INSTR_ON_FULL": ""}
        command = *AS_USER, *launcher, daemon.program, *load
        self.process = daemon.spawn(*command, env=env, **BINARY_PIPES)
        self.name, self.batch_events = f"{load} {limit}", 2 * load[0] + 2
        self.is_killed, self.reports = False, []
        self.reader = threading.Thread(target=self.read_reports)
        self.reader.start()
        wait_until(lambda: self.reports)

    def read_reports(self):
        for line in self.process.stdout:
            self.reports.append(Report(*map(int, line.split())))

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(60) == (-9 if self.is_killed else 0), self.name
        self.reader.join()


class Chaos:
    """Each method named *_daemon or *_disk, and pause_recording, is a fault with a duration."""

    def __init__(self, daemon, rng):
        self.daemon, self.rng, self.workers, self.pauses = daemon, rng, [], []
        # The intervals whose rows a daemon may have held in memory when it ended.
        self.uncommitted_intervals, self.committed_ns = [], 0
        self.is_disk_full = False
        self.slow_flag = daemon.directory / "slow"
        self.start_daemon()
        for load in LOADS:
            self.workers.append(Worker(daemon, load, None))

    def start_daemon(self):
        daemon = self.daemon
        env = {
            "LD_PRELOAD": daemon.directory / "slow_disk.so",
            "SLOW_DISK_FLAG": self.slow_flag,
            "XDG_CONFIG_HOME": daemon.directory,
        }
        options = "--db", daemon.db, "--socket", daemon.socket
        daemon.launch(*AS_USER, daemon.directory / "instrd", *options, env=env)

    def note_uncommitted_interval(self):
        self.uncommitted_intervals.append(Interval(self.committed_ns, time.time_ns()))

    @contextmanager
    def kill_daemon(self):
        self.daemon.kill()
        self.note_uncommitted_interval()
        yield
        self.start_daemon()

    @contextmanager
    def restart_daemon(self):
        self.daemon.process.terminate()
        self.daemon.process.wait(60)
        if self.is_disk_full:
            self.note_uncommitted_interval()
        yield
        self.start_daemon()

    def suspend_daemon(self):
        return self.daemon.suspend()

    @contextmanager
    def slow_disk(self):
        self.slow_flag.touch()
        yield
        self.slow_flag.unlink()

    @contextmanager
    def fill_disk(self):
        def limit_file_size(limit):
            run_command(*AS_USER, "prlimit", "--pid", self.daemon.process.pid, f"--fsize={limit}:")

        limit_file_size(MIB // 16)
        self.is_disk_full = True
        yield
        self.is_disk_full = False
        limit_file_size("unlimited")

    @contextmanager
    def pause_recording(self):
        start_ns = time.time_ns()
        self.daemon.run_ctl("pause", "--timeout", "60s")
        yield
        self.daemon.run_ctl("resume", "--timeout", "60s")
        self.pauses.append(Interval(start_ns, time.time_ns()))

    def choose_worker(self):
        return self.rng.choice([worker for worker in self.workers if not worker.is_killed])

    def start_fork_storm(self):
        worker = self.choose_worker()
        worker.process.stdin.write(b"f")
        worker.process.stdin.flush()

    def replace_worker(self):
        """Kills a worker, and starts one with a low resource limit."""
        worker = self.choose_worker()
        worker.is_killed = True
        worker.process.kill()
        self.workers.append(Worker(self.daemon, self.rng.choice(LOADS), self.rng.choice(LIMITS)))

    def iterate_shuffled(self, *faults):
        while True:
            yield from self.rng.sample(faults, len(faults))

    def sleep_randomly(self):
        time.sleep(self.rng.uniform(0.05, 0.5))

    def run_rounds(self):
        outer_faults = self.iterate_shuffled(
            self.slow_disk, self.fill_disk, self.pause_recording, nullcontext
        )
        inner_faults = self.iterate_shuffled(
            self.kill_daemon, self.restart_daemon, self.suspend_daemon, nullcontext
        )
        for _ in range(ROUND_COUNT):
            with next(outer_faults)():
                self.sleep_randomly()
                with next(inner_faults)():
                    for act in self.rng.sample([self.start_fork_storm, self.replace_worker], 2):
                        act()
                        self.sleep_randomly()
                self.sleep_randomly()
            self.await_workers()

    def await_workers(self):
        """Waits until the daemon knows of each live worker, so that none lives unobserved."""
        live_pids = {worker.process.pid for worker in self.workers if not worker.is_killed}

        def list_stored_pids():
            return {pid for (pid,) in self.daemon.execute_sql("SELECT pid FROM processes")}

        wait_until(lambda: live_pids <= list_stored_pids())
        self.committed_ns = time.time_ns() - COMMIT_DELAY_NS
        wait_until(lambda: not self.daemon.run_ctl("snapshot", status=None).returncode)


@pytest.fixture
def daemon():
    with create_public_directory() as directory:
        directory.chmod(0o777)
        shutil.copy(BIN / "instrd", directory)
        shim = PROGRAMS / "slow_disk.c"
        run_command(CLANG, "-shared", "-fPIC", shim, "-o", directory / "slow_disk.so")
        flags = "-O1", "-pthread", "-static", NO_LIBRARY_CALLS
        program = build_program(PROGRAMS / "chaos.c", directory / "chaos", *flags)
        with DaemonFixture(directory, program) as daemon:
            yield daemon


def overlaps_any(interval, others):
    return any(
        other.start_ns - CLOCK_TOLERANCE_NS <= interval.end_ns
        and interval.start_ns <= other.end_ns + CLOCK_TOLERANCE_NS
        for other in others
    )


def list_accounting_errors(daemon, chaos):
    """Compares each process's reports with its stored and lost events, and with its gaps."""
    sql = "SELECT pid, sum(events + lost), count(ended_ns) FROM processes GROUP BY pid"
    stored = {pid: (events, has_ended) for pid, events, has_ended in daemon.execute_sql(sql)}
    gaps = defaultdict(list)
    for row in daemon.query_rows("gaps", "--all-runs", "--limit", 0):
        gaps[row["pid"]].append(Gap(row["start_ns"], row["end_ns"], row["lost"]))
    for pid, last_ns in daemon.execute_sql(UNKNOWN_ENDS):
        gaps[pid].append(Gap(last_ns, math.inf, 0))
    for worker in chaos.workers:
        reports_by_pid = defaultdict(list)
        for report in worker.reports:
            reports_by_pid[report.pid].append(report)
        for pid, reports in reports_by_pid.items():
            accounted, has_ended = stored.get(pid, (0, False))
            # A gap that counts its events excuses others only if a pause is inside it. A child that
            # no collector saw to its end must lie in a gap of its parent.
            excuses = [
                gap for gap in gaps[pid] if not gap.events or overlaps_any(gap, chaos.pauses)
            ]
            excuses += [] if has_ended else gaps[reports[0].parent_pid]
            # The manual excepts a process that ended just before a daemon that had not stored it.
            excuses += [] if pid in stored else chaos.uncommitted_intervals
            minimum = sum(report.events for report in reports if not overlaps_any(report, excuses))
            maximum = sum(report.events for report in reports)
            if pid == worker.process.pid:
                maximum += FINAL_EVENTS + 2 * worker.is_killed * worker.batch_events
            if not minimum <= accounted <= maximum:
                yield f"{worker.name}: pid {pid} has {accounted} events, not {minimum} to {maximum}"


def list_stacks(daemon):
    frames = []
    for row in daemon.query_rows("tree", "--all-runs", "--limit", 0):
        frames[row["depth"] - 1 :] = [row["function"]]
        yield "".join(f"{frame}/" for frame in frames)


def test_every_event_is_accounted_for_and_every_stack_is_whole(daemon):
    chaos = Chaos(daemon, random.Random(int(os.environ.get("INSTR_SEED", 1))))
    chaos.run_rounds()
    for worker in chaos.workers:
        worker.finish()
    daemon.stop()
    daemon.check_store()
    assert list(list_accounting_errors(daemon, chaos)) == []
    stacks = set(list_stacks(daemon))
    assert {stack for stack in stacks if not any(s.startswith(stack) for s in STACKS)} == set()
    assert {STACKS[0], STACKS[2]} <= stacks
