"""Runs a workload natively, under instr, and under each peer tracer."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from builds import Toolchain, build_programs
from commands import BIN, INSTR_CC, STORE, TimedResult, make_environment, run_timed
from workloads import Workload

PEERS = Path(__file__).resolve().parent / "peers"


@contextmanager
def open_lttng_session(directory: Path) -> Iterator[None]:
    """Runs a private session daemon, with a channel that blocks instead of losing events."""
    env = {**os.environ, "LTTNG_HOME": str(directory)}

    def run_lttng(*arguments: str) -> int:
        devnull = subprocess.DEVNULL
        return subprocess.call(["lttng", "-n", *arguments], env=env, stdout=devnull, stderr=devnull)

    if not run_lttng("list"):
        raise RuntimeError("an LTTng session daemon is running; stop it, or use --without lttng")
    daemon = subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"], env=env)
    try:
        while run_lttng("create", "bench", f"--output={directory}/lttng"):
            if daemon.poll() is not None:
                raise RuntimeError("lttng-sessiond did not start")
            time.sleep(0.05)
        buffers = ("--blocking-timeout=inf", "--subbuf-size=4M", "--num-subbuf=8")
        if (
            run_lttng("enable-channel", "-u", *buffers, "calls")
            or run_lttng("enable-event", "-u", "-c", "calls", "lttng_ust_cyg_profile_fast:*")
            or run_lttng("start")
        ):
            raise RuntimeError("cannot set up an LTTng session")
        yield
        run_lttng("destroy")
    finally:
        daemon.terminate()
        daemon.wait()


@dataclass(frozen=True)
class Tracer:
    toolchain: Toolchain = Toolchain()
    wrapper: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    session: Callable[[Path], AbstractContextManager[None]] = lambda _: nullcontext()

    def build_workload(self, workload: Workload) -> Path:
        return build_programs([(workload, self.toolchain)])[0]

    def open_session(self, directory: Path) -> AbstractContextManager[None]:
        """Empties `directory` first, so that it holds only the new trace."""
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        os.sync()  # keeps writeback of the previous trace out of this measurement
        return self.session(directory)

    def run_program(self, program: Path, arguments: list[str], directory: Path) -> TimedResult:
        with self.open_session(directory):
            return run_timed([*self.wrapper, program, *arguments], directory, self.env)


def make_instr_toolchain(config: str) -> Toolchain:
    return Toolchain(INSTR_CC, (f"--instr-config={config}",))


def make_instr_tracer(config: str, *options: str, **env: str) -> Tracer:
    wrapper = (str(BIN / "instrd"), "run", "--db", STORE, *options, "--")
    return Tracer(make_instr_toolchain(config), wrapper, env)


def make_daemon_tracer(config: str, *options: str) -> Tracer:
    """Traces under a running instrd, whose startup and shutdown run_program does not time."""

    @contextmanager
    def run_daemon(directory: Path) -> Iterator[None]:
        command = [str(BIN / "instrd"), "--db", STORE, "--socket", "socket", *options]
        env = make_environment(directory)
        with subprocess.Popen(command, cwd=directory, env=env, stderr=subprocess.PIPE) as process:
            assert process.stderr
            if b"listening" not in (line := process.stderr.readline()):
                process.terminate()
                raise RuntimeError(f"{command} did not start: {line.decode()}")
            try:
                yield
            finally:
                process.terminate()
                process.communicate()

    return Tracer(make_instr_toolchain(config), env={"INSTR_SOCKET": "socket"}, session=run_daemon)


EVERY_CALL = Toolchain(flags=("-finstrument-functions-after-inlining",))
XRAY = Toolchain(flags=("-fxray-instrument", "-fxray-instruction-threshold=1"))
INSTR = make_instr_tracer("calls")
ALL_TIMED = "instr --time '*'"

TRACERS = {
    "native": Tracer(),
    "native, no tail calls": Tracer(Toolchain(disables_tail_calls=True)),
    "instr": INSTR,
    ALL_TIMED: make_instr_tracer("calls", "--time", "*"),
    "instr 208 KiB socket": replace(
        INSTR, toolchain=replace(INSTR.toolchain, helper=PEERS / "capped.c")
    ),
    "instrd": make_daemon_tracer("calls"),
    "instrd --overhead 10%": make_daemon_tracer("calls", "--overhead", "10%"),
    "instr paused": make_daemon_tracer("calls", "--paused"),
    "instr no collector": Tracer(INSTR.toolchain),
    "instr counts": make_daemon_tracer("counts"),
    "instr memory": make_instr_tracer("memory"),
    "instr memory 1%": make_instr_tracer("memory", INSTR_SAMPLE="1%"),
    "instr heap": make_instr_tracer("heap"),
    "heaptrack": Tracer(wrapper=("heaptrack", "-o", "profile")),
    "uftrace": Tracer(EVERY_CALL, ("uftrace", "record", "--no-libcall", "--no-event")),
    "xray-fdr": Tracer(
        replace(XRAY, helper=PEERS / "xray_fdr.cpp"), env={"XRAY_OPTIONS": "xray_logfile_base=./"}
    ),
    "xray-basic": Tracer(
        XRAY,
        env={
            "XRAY_OPTIONS": "patch_premain=true xray_mode=xray-basic xray_logfile_base=./",
            "XRAY_BASIC_OPTIONS": "func_duration_threshold_us=0 max_stack_depth=1024",
        },
    ),
    "lttng": Tracer(
        EVERY_CALL,
        env={
            "LD_PRELOAD": "liblttng-ust-cyg-profile-fast.so",
            "LTTNG_UST_ALLOW_BLOCKING": "1",
            "LTTNG_HOME": ".",
        },
        session=open_lttng_session,
    ),
    "cachegrind": Tracer(wrapper=("valgrind", "-q", "--tool=cachegrind", "--cache-sim=yes")),
}
