"""Tracing preserves registers, errno and signal state; and the runtime's clocks and settings."""

import pytest
from harness import get_call_counts, query_rows, run_command, trace_command
from runtime_scenarios import ACCURATE_CLOCK_ENV, LEVELS, OVERFLOW_CALL_COUNT, Case
from runtime_scenarios import make_scenario_command, parametrize_cases, select_size

CLOCKS = ("auto", "monotonic")
STATES = [
    *(
        Case(
            "check_registers",
            OVERFLOW_CALL_COUNT,
            f"check_thread_state=1 check_thread_state/sum_arguments={OVERFLOW_CALL_COUNT}",
            env={"INSTR_CLOCK": clock},
            name=f"registers_{clock}",
        )
        for clock in CLOCKS
    ),
    Case("check_process_state", OVERFLOW_CALL_COUNT, f"./run_leaf={OVERFLOW_CALL_COUNT}"),
]
STALLED_CALLS = 10 * OVERFLOW_CALL_COUNT
STALL_LIBRARY_CALLS = ("fork", "usleep", "waitpid", "printf")


@pytest.fixture
def make_command(program_cache):
    return lambda scenario, size: make_scenario_command(
        Case(scenario, size), program_cache.get_program("state.c", "-O2")
    )


@pytest.mark.parametrize("level", LEVELS)
@parametrize_cases(STATES)
def test_state_is_kept(program_cache, tmp_path, case, level):
    program_cache.check_case(case, tmp_path / "t.db", "state.c", level)


@parametrize_cases(STATES)
def test_state_is_kept_with_no_collector(make_command, case):
    result = run_command(*make_command(case.scenario, case.size), env=case.env)
    assert result.stdout.endswith("is done\n") and result.stderr == ""


@pytest.mark.parametrize("clock", CLOCKS)
def test_traced_sleep_durations_match_the_program_clock(make_command, tmp_path, clock):
    db = tmp_path / "t.db"
    result = trace_command(
        db,
        *make_command("measure_sleeps", select_size(100_000, 10_000_000)),
        env={"INSTR_CLOCK": clock, **ACCURATE_CLOCK_ENV},
    )
    inside, outside = map(int, result.stdout.split()[:2])
    (nap,) = query_rows(db, "top", "--function", "measure_sleep")
    slack_ns = 50_000
    assert inside - slack_ns <= nap["total_ns"] <= outside + slack_ns


def test_a_short_stall_loses_no_event(make_command, tmp_path):
    db = tmp_path / "t.db"
    trace_command(db, *make_command("stall_collector", 100_000))
    assert query_rows(db, "runs")[0]["lost"] == 0
    assert get_call_counts(db)["run_leaf"] == STALLED_CALLS


@pytest.mark.parametrize("on_full", ("drop", "wait"))
def test_a_long_stall_loses_events_and_counts_them(make_command, tmp_path, on_full):
    db = tmp_path / "t.db"
    trace_command(db, *make_command("stall_collector", 200_000_000), env={"INSTR_ON_FULL": on_full})
    (stored,) = query_rows(db, "runs")
    assert stored["lost"] > 0
    assert stored["events"] + stored["lost"] == 2 * (STALLED_CALLS + 2 + len(STALL_LIBRARY_CALLS))
    assert on_full == "drop" or stored["duration_ns"] >= 1_000_000_000


@pytest.mark.parametrize("name", ("INSTR_CLOCK", "INSTR_ON_FULL"))
def test_an_invalid_setting_is_reported_once_and_tracing_continues(make_command, tmp_path, name):
    db = tmp_path / "t.db"
    result = trace_command(db, *make_command("check_process_state", 5), env={name: "other"})
    assert result.stderr.count(f"instr: {name} is neither") == 1
    assert get_call_counts(db)["run_leaf"] == 5
