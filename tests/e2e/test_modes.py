"""Which calls the collector times, records or counts: by default, with --time and --overhead."""

import re
from collections import Counter
from pathlib import Path

import pytest
from daemon_fixture import DaemonFixture
from harness import BIN, PROGRAMS, build_program, query_traced_rows, run_command
from harness import wait_until
from runtime_scenarios import get_call_tree

TOKENS_PER_REQUEST = 1000  # as in hot_calls.c
SOURCE = PROGRAMS / "hot_calls.c"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_program(SOURCE, tmp_path_factory.mktemp("hot") / "hot_calls", "-O1")


@pytest.fixture
def daemon(tmp_path_factory, program):
    with DaemonFixture(tmp_path_factory.mktemp("s"), program) as daemon:
        yield daemon


# The calls that each command of hot_calls.c makes, per unit of its argument.
CALLS_BY_COMMAND = {
    "serve": {
        "handle_request": 1,
        "count_request": 1,
        "parse_token": TOKENS_PER_REQUEST,
        "read_byte": TOKENS_PER_REQUEST,
    },
    "compact": {"compact_entry": 1},
    "jump": {"catch_jump": 1},
    "plugin": {"run_plugin_step": 1},
}
# Arguments that make a command exceed the rate of timed calls, even on a busy machine.
HOT_ARGUMENTS = {"serve": 400, "compact": 600_000, "jump": 200_000, "plugin": 600_000}


class Workload:
    """Drives hot_calls.c under `daemon`, and counts the calls that it must have made."""

    def __init__(self, daemon, **environment):
        self.daemon = daemon
        self.service = daemon.start_service(env={"INSTR_SOCKET": daemon.socket, **environment})
        self.calls = Counter(main=1)

    def run_command(self, command, count):
        self.calls.update({name: count * n for name, n in CALLS_BY_COMMAND[command].items()})
        self.service.run_commands(f"{command} {count}")

    def run_slow_call(self, command, milliseconds):
        """Returns the duration in ns that the program measured for one call of read_byte."""
        self.calls.update(parse_token=TOKENS_PER_REQUEST, read_byte=TOKENS_PER_REQUEST)
        duration_ns = self.service.run_commands(f"{command} {milliseconds}")
        self.daemon.flush()
        return duration_ns

    def get_status(self):
        return next(iter(self.daemon.get_status()["processes"]), {})

    def repeat_until(self, *commands, **expected_status):
        """Repeats `commands` until the process's status has the given values."""

        def run_and_check():
            for command in commands:
                self.run_command(command, HOT_ARGUMENTS[command])
            return expected_status.items() <= self.get_status().items()

        wait_until(run_and_check)

    def get_rows(self):
        self.daemon.flush()
        return get_top_rows(self.daemon.db)

    def assert_exact_calls(self):
        rows = self.get_rows()
        assert {name: row["calls"] for name, row in rows.items()} == +self.calls
        assert not any(row["unwound"] for row in rows.values())
        return rows


def get_top_rows(db):
    return {row["function"]: row for row in query_traced_rows(db, "top", "--limit", "0")}


def list_fully_timed(rows):
    return sorted(name for name, row in rows.items() if row["timed_calls"] == row["calls"])


def trace_commands(db, program, commands, *options):
    return run_command(BIN / "instrd", "run", "--db", db, *options, "--", program, input=commands)


@pytest.mark.parametrize(
    "request_count, options",
    [(49, ()), (49, ("--overhead", "1%")), (600, ("--time", "*"))],
    ids=["small", "small with a budget", "all pinned"],
)
def test_every_call_is_timed(tmp_path, program, request_count, options):
    trace_commands(tmp_path / "t.db", program, f"serve {request_count}\n", *options)
    rows = get_top_rows(tmp_path / "t.db")
    assert rows["read_byte"]["calls"] == request_count * TOKENS_PER_REQUEST
    assert list_fully_timed(rows) == sorted(rows)
    assert not any(row["times_estimated"] for row in rows.values())


def test_modes_follow_the_load(daemon):
    daemon.start()
    workload = Workload(daemon)
    workload.repeat_until("serve", untimed_functions=2)
    stalls_ns = [workload.run_slow_call(command, 30) for command in ("sleep", "spin")]
    workload.repeat_until("serve", "compact", untimed_functions=3, counted_functions=0)
    workload.run_command("compact", 1000)

    rows = workload.assert_exact_calls()
    assert list_fully_timed(rows) == ["count_request", "handle_request", "main"]
    slow_calls = daemon.query_rows("slow", "read_byte", "--limit", "10")
    for stall_ns in stalls_ns:
        assert any(row["duration_ns"] == pytest.approx(stall_ns, rel=0.1) for row in slow_calls)

    wait_until(lambda: workload.get_status()["untimed_functions"] == 0)
    status = workload.get_status()
    assert status["timed_functions"] == len(daemon.get_call_counts(has_library_calls=True))
    assert status["overhead_percent"] == pytest.approx(
        status["collector_percent"] + status["estimated_recording_percent"], abs=0.1
    )
    (sampler,) = (
        task
        for task in Path(f"/proc/{daemon.process.pid}/task").iterdir()
        if (task / "comm").read_text() == "sampler\n"
    )
    wait_until(lambda: is_asleep(sampler, daemon.flush))


def is_asleep(task, delay):
    """Returns whether the thread at /proc path `task` is not scheduled while `delay` runs."""

    def read_switch_counts():
        return re.findall(r"ctxt_switches:\s*(\d+)", (task / "status").read_text())

    before = read_switch_counts()
    delay()
    return read_switch_counts() == before


def test_options_and_instr_ctl_pin_functions(daemon):
    options = "--flight-recorder", "1s", "--snapshot-when", "compact_*>1h"
    daemon.start("--time", "parse_*", "--time", "no_such_*", *options)
    workload = Workload(daemon)
    workload.run_command("compact", 300_000)
    workload.repeat_until("serve", untimed_functions=1)
    workload.run_command("serve", 10)
    assert {"compact_entry", "parse_token"} <= set(list_fully_timed(workload.get_rows()))
    assert re.findall(r"--time '(.*)' matches no traced function", daemon.log) == ["no_such_*"]

    assert daemon.run_ctl("time", "read_byte").stdout.startswith(
        "timing every call of 1 function in 1 process"
    )
    workload.run_command("serve", 1)  # reaches a checkpoint
    timed_before = workload.get_rows()["read_byte"]["timed_calls"]
    workload.run_command("serve", 200)
    rows = workload.assert_exact_calls()
    assert rows["read_byte"]["timed_calls"] == timed_before + 200 * TOKENS_PER_REQUEST

    daemon.run_ctl("time", "--off", "*")
    workload.repeat_until("serve", untimed_functions=2)
    assert "no function loaded so far matches" in daemon.run_ctl("time", "absent").stderr
    assert "the pattern is empty" in daemon.run_ctl("time", "", status=1).stderr
    assert daemon.get_status()["rules"] == "time absent"


def test_run_warns_of_a_pattern_without_a_match(tmp_path, program):
    options = ["--time", "read_*", "--time", "reed_*", "--flight-recorder", "1s"]
    options += ["--snapshot-when", "parse_*>1h", "--snapshot-when", "absent>5ms"]
    result = trace_commands(tmp_path / "t.db", program, "", *options)
    assert re.findall(r"(--\S+) '(.*)' matches no traced function", result.stderr) == [
        ("--time", "reed_*"),
        ("--snapshot-when", "absent"),
    ]


def test_an_untimed_function_can_be_disabled(daemon):
    daemon.start()
    workload = Workload(daemon)
    workload.repeat_until("serve", untimed_functions=2)
    daemon.run_ctl("disable", "read_byte")
    workload.run_command("serve", 1)
    rows_before = workload.get_rows()
    workload.run_command("serve", 100)
    rows = workload.get_rows()
    assert rows["read_byte"]["calls"] == rows_before["read_byte"]["calls"]
    assert rows["parse_token"]["calls"] == workload.calls["parse_token"]


def test_a_budget_counts_the_hottest_functions_exactly(daemon):
    daemon.start("--overhead", "1%")
    workload = Workload(daemon)
    workload.repeat_until("serve", "compact", counting_exceeds_budget=True)
    wait_until(
        lambda: workload.repeat_until("serve", "compact")
        or workload.get_status()["counted_functions"] >= 3
    )
    if workload.get_status()["counted_functions"] > 3:
        pytest.skip("the workload got so little CPU time that its budget covers no request")
    assert re.search(r"counting alone .* the budget of 1%", daemon.run_ctl("status").stdout)
    assert daemon.get_status()["overhead_budget_percent"] == 1
    rows = workload.assert_exact_calls()
    assert sorted(name for name, row in rows.items() if row["counted_calls"]) == [
        "compact_entry",
        "parse_token",
        "read_byte",
    ]
    tree = get_call_tree(daemon.db)
    assert tree["main/handle_request/count_request"]["calls"] == workload.calls["count_request"]
    assert not daemon.query_rows("gaps")
    assert workload.get_status()["threads"] == 1

    daemon.run_ctl("time", "parse_token")
    workload.run_command("serve", 50)
    assert workload.get_status()["counted_functions"] == 2
    assert workload.assert_exact_calls()["parse_token"]["timed_calls"] > (
        rows["parse_token"]["timed_calls"]
    )


def test_a_counted_function_leaves_the_stack_and_obeys_a_pause(daemon):
    daemon.start("--overhead", "1%")
    workload = Workload(daemon)
    workload.repeat_until("compact", counted_functions=1)
    workload.run_command("compact", 1000)
    workload.assert_exact_calls()
    workload.run_command("serve", 1)
    workload.assert_exact_calls()
    assert get_call_tree(daemon.db)["main/handle_request"]["calls"] == 1

    for action, min_calls, max_calls in ("pause", 0, 256), ("resume", 99_000, 100_000):
        calls_before = workload.get_rows()["compact_entry"]["calls"]
        daemon.run_ctl(action)
        workload.run_command("compact", 100_000)
        assert (
            min_calls <= workload.get_rows()["compact_entry"]["calls"] - calls_before <= max_calls
        )
    assert [gap["reason"] for gap in daemon.query_rows("gaps")] == ["paused"]


def test_a_jump_into_a_counted_function_pushes_no_frame(daemon):
    daemon.start("--overhead", "1%")
    workload = Workload(daemon)
    workload.repeat_until("jump", counted_functions=1)
    workload.run_command("jump", 1000)
    total_before_ns = workload.get_rows()["catch_jump"]["total_ns"]
    workload.run_command("jump", 1)
    workload.run_slow_call("sleep", 30)
    assert workload.assert_exact_calls()["catch_jump"]["total_ns"] == total_before_ns


def test_modes_survive_unloading_and_a_new_shared_file(daemon, tmp_path):
    plugin = build_program(SOURCE, tmp_path / "plugin.so", "-O1", "-DPLUGIN", "-shared", "-fPIC")
    daemon.start()
    workload = Workload(daemon, PLUGIN=plugin)
    workload.repeat_until("plugin", untimed_functions=1)
    workload.repeat_until("plugin", "serve", untimed_functions=3)
    rows_before = workload.assert_exact_calls()

    workload.service.run_commands("closefrom")
    workload.run_command("serve", 200)
    workload.run_command("plugin", 1000)
    rows = workload.assert_exact_calls()
    timed_calls = rows["read_byte"]["timed_calls"] - rows_before["read_byte"]["timed_calls"]
    assert timed_calls < 10 * TOKENS_PER_REQUEST


def test_a_restarted_collector_continues_from_the_modes(daemon):
    daemon.start("--overhead", "1%")
    workload = Workload(daemon)
    workload.repeat_until("serve", counted_functions=2)
    workload.run_command("serve", 10)
    daemon.stop()
    daemon.start()
    workload.repeat_until("serve", untimed_functions=2, counted_functions=0)
    rows_before, calls_before = workload.get_rows(), workload.calls["read_byte"]
    workload.run_command("serve", 100)
    row = workload.get_rows()["read_byte"]
    assert row["calls"] - rows_before["read_byte"]["calls"] == (
        workload.calls["read_byte"] - calls_before
    )
    assert row["counted_calls"] == rows_before["read_byte"]["counted_calls"]
    daemon.check_store()


@pytest.mark.parametrize(
    "option, value, cause",
    [
        ("--overhead", "10", "'10' is not a positive percentage"),
        ("--overhead", "0%", "'0%' is not a positive percentage"),
        ("--overhead", "nan%", "'nan%' is not a positive percentage"),
        ("--time", "", "the pattern is empty"),
    ],
)
def test_an_invalid_value_is_rejected(option, value, cause):
    result = run_command(BIN / "instrd", "run", option, value, "--", "true", status=None)
    assert result.returncode and f"{option}: {cause}" in result.stderr
