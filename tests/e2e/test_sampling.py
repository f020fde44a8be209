"""INSTR_SAMPLE: events are recorded in bursts, and results are scaled and marked as estimates."""

import pytest
from harness import PROGRAMS, ROOT, build_program, get_call_counts, query_rows, run_query
from harness import trace_command, wait_until

pytest_plugins = ["daemon_fixture"]

ROUNDS = 5_000_000
EVENTS = 8 * ROUNDS


@pytest.fixture(scope="module")
def steady_program(tmp_path_factory):
    return build_program(PROGRAMS / "steady.c", tmp_path_factory.mktemp("steady") / "steady", "-O1")


def test_a_sample_is_small_scaled_and_labelled(steady_program, tmp_path):
    db = tmp_path / "t.db"
    trace_command(db, steady_program, ROUNDS, env={"INSTR_SAMPLE": "5%"})
    (recorded,) = query_rows(db, "runs")
    assert recorded["lost"] == 0
    assert recorded["events"] == pytest.approx(EVENTS / 20, rel=0.15)
    top = get_call_counts(db)
    assert top == pytest.approx(
        {"main": 1, "store_cells": ROUNDS, "store_cell": 3 * ROUNDS}, rel=0.15
    )
    tree = query_rows(db, "tree", "--limit", "0")
    assert sum(row["calls"] for row in tree if row["function"] == "store_cell") == top["store_cell"]
    assert "sample of one event in 20" in run_query(db, "top").stderr
    assert query_rows(db, "check") == []


@pytest.mark.parametrize(
    "kind, pieces, steps", [("threads", 1000, 20_000), ("pauses", 10_000, 500)], ids=str
)
def test_intervals_shorter_than_a_skip_are_estimated_correctly(tmp_path, kind, pieces, steps):
    db, program = tmp_path / "t.db", build_program(PROGRAMS / "pieces.c", tmp_path / "a", "-O1")
    trace_command(db, program, kind, pieces, steps, env={"INSTR_SAMPLE": "5%"})
    calls = get_call_counts(db)
    assert calls["run_step"] == pytest.approx(pieces * steps, rel=0.3)
    assert calls["begin_interval"] == pytest.approx(pieces, rel=0.5)


def test_a_restart_does_not_scale_a_first_burst(daemon):
    daemon.start()
    service = daemon.start_service(
        "work 10", env={"INSTR_SOCKET": daemon.socket, "INSTR_SAMPLE": "1%"}
    )
    daemon.stop()
    daemon.start()
    wait_until(lambda: service.run_commands("work 1") and daemon.get_status()["processes"])
    service.run_commands("other 50")
    service.finish()
    daemon.stop()
    assert daemon.get_call_counts()["do_other_work"] == 50


def test_a_run_shorter_than_a_burst_is_exact(steady_program, tmp_path):
    trace_command(tmp_path / "t.db", steady_program, 100, env={"INSTR_SAMPLE": "0.5%"})
    assert get_call_counts(tmp_path / "t.db") == {"main": 1, "store_cells": 100, "store_cell": 300}


@pytest.mark.parametrize(
    "command, example", [("locks", "contention.c"), ("heap", "leak.c")], ids=["locks", "heap"]
)
def test_queries_that_pair_events_exclude_sampled_processes(tmp_path, command, example):
    source, db = ROOT / "docs/examples" / example, tmp_path / "t.db"
    trace_command(
        db,
        build_program(source, tmp_path / "a", f"--instr-config={command}"),
        env={"INSTR_SAMPLE": "1%"},
    )
    assert query_rows(db, command) == []
    assert "sampled processes are left out" in run_query(db, command).stderr


@pytest.mark.parametrize("value", ["1", "0%", "101%", "0.001%", "1,5%", "%", "1%%"])
def test_an_invalid_rate_is_reported_and_loses_nothing(steady_program, tmp_path, value):
    result = trace_command(tmp_path / "t.db", steady_program, 10_000, env={"INSTR_SAMPLE": value})
    assert "INSTR_SAMPLE is not a percentage" in result.stderr
    assert get_call_counts(tmp_path / "t.db")["store_cells"] == 10_000
