"""When recording begins inside calls, the stack has those calls, and they are not counted."""

import functools
import signal

import pytest
from daemon_fixture import DaemonFixture
from harness import PROGRAMS, TEXT_PIPES, build_program, query_rows, trace_command, wait_until
from runtime_scenarios import EMULATOR, TARGET, get_call_tree, native_only

BUILDS = {
    "optimized": ("-O2",),
    "static": ("-O0", "-static", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"),
    "lto": ("-Os", "-flto", "-ffunction-sections", "-Wl,--gc-sections"),
}
SIGNAL_CALLER = "main/run_signal/raise_signal"
SERVER_CALLER = "main/run_server/serve_lines/repeat_work"
# By the program's arguments: the number of calls of do_work from each stack.
CHAINS = {
    "recursion 4": {"main/run_recursion" + "/descend_even/descend_odd" * 2 + "/descend_even": 1},
    "callback": {"main/run_callback/compare_values": 1},
    "sibling": {"main/run_sibling/call_last": 1},
    "signal 0": {f"{SIGNAL_CALLER}/handle_signal": 1, SIGNAL_CALLER: 1},
    "signal 1": {f"{SIGNAL_CALLER}/handle_signal": 1, SIGNAL_CALLER: 1},
    "thread": {"start_thread": 1},
    "fibers": {"main/run_fibers": 1, "start_fiber/yield_fiber": 2},
}


@pytest.fixture(scope="module")
def get_program(tmp_path_factory):
    @functools.cache
    def build(name):
        output = tmp_path_factory.mktemp("open_calls") / name
        flags = (*TARGET, "-D_GNU_SOURCE", *BUILDS[name])
        return build_program(PROGRAMS / "open_calls.c", output, *flags)

    return build


def get_work_stacks(db):
    """Returns the number of calls of do_work, by the stack of their callers."""
    return {
        path.removesuffix("do_work").rstrip("/"): row["calls"]
        for path, row in get_call_tree(db).items()
        if row["function"] == "do_work"
    }


def get_function_rows(db):
    return {row["function"]: row for row in query_rows(db, "top", "--limit", "0")}


@pytest.mark.parametrize(
    "build, chain",
    [("optimized", chain) for chain in CHAINS]
    + [("static", "signal 0"), ("static", "fibers"), ("lto", "sibling")],
)
def test_callers_are_recovered_after_a_pause(get_program, tmp_path, build, chain):
    db = tmp_path / "t.db"
    trace_command(db, *EMULATOR, get_program(build), *chain.split())
    assert get_work_stacks(db) == CHAINS[chain]
    for name, row in get_function_rows(db).items():
        if name != "do_work" and not row["library"]:
            assert (row["calls"], row["unwound"]) == (int(name == "main"), 0), row
            assert not row["max_ns"], row


def test_a_stack_trace_spans_buffers(get_program, tmp_path):
    db, depth = tmp_path / "t.db", 20_000
    trace_command(db, *EMULATOR, get_program("optimized"), "recursion", depth)
    callers = query_rows(db, "callers", "do_work", "--depth", 2 * depth, "--limit", "0")
    assert [row["function"] for row in callers if row["depth"] > depth] == [
        "descend_even",
        "run_recursion",
        "main",
        "(no traced caller)",
    ]


def test_an_invalid_return_address_ends_the_stack(get_program, tmp_path):
    db = tmp_path / "t.db"
    trace_command(db, *EMULATOR, get_program("optimized"), "bad_fiber")
    (stack,) = get_work_stacks(db)
    assert stack.endswith("start_bad_fiber") and "main" not in stack


@native_only
def test_a_child_without_fork_handlers_starts_in_its_parents_calls(get_program, tmp_path):
    db = tmp_path / "t.db"
    trace_command(db, get_program("optimized"), "fork")
    assert get_work_stacks(db) == {"main/run_fork": 1}


def test_a_library_at_a_reused_address_has_its_own_unwind_rules(tmp_path):
    source, db = PROGRAMS / "replaced_plugin.c", tmp_path / "t.db"
    plugins = [
        build_program(
            source, tmp_path / f"{size}.so", *TARGET, "-O2", "-shared", "-fPIC", f"-DSIZE={size}"
        )
        for size in (200, 600)
    ]
    trace_command(db, *EMULATOR, build_program(source, tmp_path / "host", *TARGET, "-O2"), *plugins)
    assert set(get_work_stacks(db)) == {"main/call_plugin/run_plugin/resume_recording"}


def test_every_sampling_burst_has_the_callers(get_program, tmp_path):
    db, call_count = tmp_path / "t.db", 1_000_000
    command = *EMULATOR, get_program("optimized"), "loop", call_count
    trace_command(db, *command, env={"INSTR_SAMPLE": "20%"})
    expected = {"main/run_loop/repeat_work": call_count}
    assert get_work_stacks(db) == pytest.approx(expected, rel=0.5)
    rows = get_function_rows(db)
    assert rows["main"]["calls"] == 1
    assert rows["main"]["total_ns"] >= rows["do_work"]["total_ns"]


class Server:
    """tests/programs/open_calls.c without arguments."""

    def __init__(self, daemon, program, **environment):
        self.daemon = daemon
        environment["INSTR_SOCKET"] = daemon.socket
        self.process = daemon.spawn(program, env=environment, **TEXT_PIPES)
        self.make_calls(1)

    def make_calls(self, count):
        self.process.stdin.write(f"{count}\n")
        self.process.stdin.flush()
        assert self.process.stdout.readline() == "\n"

    def count_stored_calls(self):
        self.daemon.flush()
        is_stored = self.daemon.query_scalar("SELECT count(*) FROM chunks")
        return sum(get_work_stacks(self.daemon.db).values()) if is_stored else 0

    def wait_for_recording(self):
        initial_count = self.count_stored_calls()
        wait_until(lambda: self.make_calls(2000) or self.count_stored_calls() > initial_count)


@pytest.fixture
def daemon(tmp_path_factory):
    with DaemonFixture(tmp_path_factory.mktemp("s"), None) as daemon:
        yield daemon


@native_only
@pytest.mark.parametrize("interruption", ["late", "stop", "kill", "drop"])
def test_stacks_are_whole_after_an_absent_collector(get_program, daemon, interruption):
    if interruption != "late":
        daemon.start()
    server = Server(daemon, get_program("optimized"), INSTR_ON_FULL="drop")
    if interruption == "drop":
        with daemon.suspend():
            server.make_calls(1_000_000)
    elif interruption != "late":
        server.wait_for_recording()
        getattr(daemon, interruption)()
    if interruption != "drop":
        daemon.start()
    server.wait_for_recording()
    server.process.communicate("-1\n")
    assert server.process.returncode == -signal.SIGABRT
    daemon.stop()

    assert list(get_work_stacks(daemon.db)) == [SERVER_CALLER]
    stack = [row["function"] for row in daemon.query_rows("last") if row["event"] == "stack"]
    assert sorted(stack) == ["main", "run_server", "serve_lines"]
    rows = get_function_rows(daemon.db)
    assert rows["main"]["calls"] == int(interruption != "late")
    assert rows["main"]["total_ns"] >= rows["serve_lines"]["total_ns"] > 0
    daemon.check_store()


@native_only
def test_an_enabled_function_returns_to_the_stack(get_program, daemon):
    daemon.start()
    server = Server(daemon, get_program("optimized"))
    daemon.run_ctl("disable", "run_server")
    server.make_calls(10)
    daemon.run_ctl("enable", "run_server")
    server.make_calls(100)
    daemon.flush()
    assert get_work_stacks(daemon.db) == {SERVER_CALLER: 101, "main/serve_lines/repeat_work": 10}
    assert get_function_rows(daemon.db)["run_server"]["calls"] == 1
