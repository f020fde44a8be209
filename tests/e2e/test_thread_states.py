"""The thread states of real programs, against the programs' own clocks."""

import subprocess
from collections import defaultdict

import pytest
from daemon_fixture import DaemonFixture
from harness import PROGRAMS, build_program, query_rows, run_query, trace_command, wait_until
from query_helpers import MS


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("states") / "states"
    return build_program(PROGRAMS / "states.c", output, "-O1", "-std=gnu23", "-pthread")


def get_functions(db):
    return {row["function"]: row for row in query_rows(db, "top", "--limit", 0)}


@pytest.mark.parametrize("busy_threads", [0, 2])
def test_each_state_of_a_call_matches_the_programs_clocks(program, tmp_path, busy_threads):
    db, measured = tmp_path / "t.db", defaultdict(list)
    for line in trace_command(db, program, "measure", busy_threads).stdout.splitlines():
        name, *numbers = line.split()
        measured[name].append(list(map(int, numbers)))
    assert len(measured) == 5
    compared = 0
    for name, calls in measured.items():
        rows = sorted(query_rows(db, "slow", name), key=lambda row: row["start_ns"])
        for row, (wall, cpu, run_delay, faults) in zip(rows, calls, strict=True):
            states = [row[f"{state}_ns"] for state in ("cpu", "blocked", "runnable", "tracer")]
            assert sum(states) == row["duration_ns"]
            # The call was preempted outside the program's own measurement.
            if row["duration_ns"] > 1.03 * wall:
                continue
            sleeps = name in ("sleep_once", "alternate")
            runnable = run_delay if sleeps else wall - cpu
            expected = [cpu, wall - cpu - runnable, runnable]
            # The program's clocks count the tracer's time as one of the other states.
            tolerance = wall / 10 + row["tracer_ns"]
            assert states[:3] == pytest.approx(expected, abs=tolerance), (name, row)
            if name != "call_untimed":
                assert row["tracer_ns"] < wall / 10
                assert row["page_faults"] == pytest.approx(faults, abs=20)
            compared += 1
    assert compared >= 8
    functions = get_functions(db)
    assert functions["step"]["timed_calls"] < functions["step"]["calls"]
    if busy_threads:
        assert functions["compute"]["self_runnable_ns"] > functions["compute"]["self_cpu_ns"]
    run_query(db, "check")


def check_idle_and_busy_threads(functions):
    idle, busy = functions["block_forever"], functions["spin_forever"]
    assert idle["self_cpu_ns"] < 5 * MS and idle["self_blocked_ns"] > 0.7 * idle["self_ns"]
    assert busy["self_cpu_ns"] > MS and busy["self_blocked_ns"] < 0.1 * busy["self_ns"]


def test_threads_that_exit_ends_have_states_up_to_their_end(program, tmp_path):
    trace_command(tmp_path / "t.db", program, "exit")
    check_idle_and_busy_threads(get_functions(tmp_path / "t.db"))


def test_the_unobserved_end_of_a_killed_process_is_an_estimate(program, tmp_path):
    trace_command(tmp_path / "t.db", program, "die", status=-9)
    idle = get_functions(tmp_path / "t.db")["block_forever"]
    assert idle["self_blocked_ns"] > 0.7 * idle["self_ns"] > 0
    # The collector observes a thread that has been idle for longer.
    assert idle["states_estimated"] or idle["self_ns"] > 300 * MS


def test_a_hung_process_shows_its_states_while_it_hangs_and_after_a_kill(program, tmp_path):
    with DaemonFixture(tmp_path, program) as daemon:
        daemon.start()
        env = {"INSTR_SOCKET": daemon.socket}
        process = daemon.spawn(program, "hang", env=env, stdin=subprocess.PIPE)

        def are_threads_observed():
            result = run_query(daemon.db, "top", status=None)
            functions = get_functions(daemon.db) if not result.returncode else {}
            names = "block_forever", "spin_forever"
            return all(functions.get(name, {}).get("self_ns", 0) > 300 * MS for name in names)

        wait_until(are_threads_observed)
        check_idle_and_busy_threads(get_functions(daemon.db))
        process.kill()
        process.wait()
        daemon.stop()
    check_idle_and_busy_threads(get_functions(daemon.db))
    run_query(daemon.db, "check")


def test_a_suspended_call_is_blocked_and_gets_no_cpu_time_of_other_fibers(program, tmp_path):
    cpu_ns = int(trace_command(tmp_path / "t.db", program, "fiber").stdout)
    (row,) = query_rows(tmp_path / "t.db", "slow", "run_fiber")
    assert row["cpu_ns"] == pytest.approx(cpu_ns, abs=cpu_ns / 10 + MS)
    assert row["blocked_ns"] > 20 * MS + cpu_ns


def test_states_are_unknown_if_the_cpu_clock_is_refused(program, tmp_path):
    trace_command(tmp_path / "t.db", program, "refuse_clock")
    main = get_functions(tmp_path / "t.db")["main"]
    assert main["self_ns"] >= MS and main["self_cpu_ns"] is None


def test_without_states_the_runtime_makes_none_of_their_system_calls(program, tmp_path):
    trace_command(tmp_path / "t.db", program, "forbid_readings", env={"INSTR_STATES": "off"})
    main = get_functions(tmp_path / "t.db")["main"]
    assert main["self_ns"] >= MS and main["self_cpu_ns"] is None
