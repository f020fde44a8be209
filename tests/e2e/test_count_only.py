"""Counts that are kept in the shared mapping, with no event stream."""

import os
import subprocess

import pytest
from daemon_fixture import DaemonFixture
from harness import PROGRAMS, build_program, get_call_counts, query_rows, trace_command, wait_until

COUNTS = "--instr-config=counts"


@pytest.fixture(scope="module")
def counted_program(tmp_path_factory):
    output = tmp_path_factory.mktemp("counted") / "counted"
    return build_program(PROGRAMS / "counted.c", output, "-O2", "-pthread", COUNTS)


@pytest.fixture(scope="module")
def counting_service(tmp_path_factory):
    output = tmp_path_factory.mktemp("service") / "service"
    return build_program(PROGRAMS / "service.c", output, "-O1", "-pthread", COUNTS)


@pytest.fixture
def counting_daemon(counting_service, tmp_path_factory):
    with DaemonFixture(tmp_path_factory.mktemp("s"), counting_service) as daemon:
        daemon.start()
        yield daemon


@pytest.mark.parametrize("failure", ["closefrom", "nofiles"])
def test_a_thread_started_after_a_resource_failure_is_counted_until_a_crash(
    counting_daemon, failure
):
    service = counting_daemon.start_service("work 10", failure, "idle 200", "work 3000")
    service.process.kill()
    service.process.wait()
    counting_daemon.stop()
    assert counting_daemon.get_call_counts()["do_work"] == 3210


def test_a_child_that_cannot_share_its_counters_warns(counting_daemon):
    service = counting_daemon.start_service("work 1", "nofiles", "fork 1", stderr=subprocess.PIPE)
    service.finish()
    assert "counts are lost" in service.process.stderr.read()


def test_a_warning_that_cannot_be_written_raises_no_signal(counting_daemon):
    reader, writer = os.pipe()
    os.close(reader)
    env = {"INSTR_SOCKET": counting_daemon.socket, "INSTR_CLOCK": "sundial"}
    service = counting_daemon.start_service("work 1", env=env, stderr=writer)
    os.close(writer)
    assert service.finish() == 2


def test_counts_are_exact_over_threads_signals_and_fork(counted_program, tmp_path):
    db = tmp_path / "t.db"
    ticks = int(trace_command(db, counted_program).stdout)
    assert get_call_counts(db)["count_tick"] == ticks
    assert [(run["events"], run["lost"]) for run in query_rows(db, "runs")] == [(0, 0)]
    assert query_rows(db, "check") == []


def test_counts_survive_a_late_collector_a_killed_one_and_a_crash(
    counted_program, tmp_path_factory
):
    with DaemonFixture(tmp_path_factory.mktemp("s"), counted_program) as daemon:
        service = daemon.start_service("", launcher=("sh", "-c", 'exec "$0" wait'))

        def is_up_to_date():
            ticks = service.run_commands("")
            daemon.flush()
            return daemon.get_call_counts().get("count_tick") == ticks

        for _ in range(2):
            daemon.start()
            wait_until(is_up_to_date)
            service.run_commands("")
            daemon.kill()
        daemon.start()
        wait_until(is_up_to_date)
        ticks = service.run_commands("")
        service.process.stdin.close()
        assert service.process.wait() < 0
        daemon.stop()
        assert daemon.get_call_counts()["count_tick"] == ticks
        daemon.check_store()


def test_each_source_file_keeps_its_own_counts(tmp_path):
    names = "a", "b", "c", "d"
    objects = []
    for name in names:
        (source := tmp_path / f"{name}.c").write_text(f"void {name}(void) {{}}\n")
        config = "--instr-config=calls" if name == "c" else COUNTS
        objects.append(build_program(source, tmp_path / f"{name}.o", "-c", config))
    (source := tmp_path / "main.c").write_text(
        "void a(void), b(void), c(void), d(void);\n"
        "int main(void) { a(); a(); b(); b(); b(); c(); d(); d(); d(); d(); }\n"
    )
    trace_command(tmp_path / "t.db", build_program(source, tmp_path / "p", *objects, COUNTS))
    assert get_call_counts(tmp_path / "t.db") == {"main": 1, "a": 2, "b": 3, "c": 1, "d": 4}


def test_a_site_that_is_also_recorded_is_counted_once(tmp_path):
    configs = "--instr-config=coverage", "--instr-config=calls"
    db, program = tmp_path / "t.db", build_program(
        PROGRAMS / "steady.c", tmp_path / "p", "-O1", *configs
    )
    trace_command(db, program, 1000)
    assert get_call_counts(db) == {"main": 1, "store_cells": 1000, "store_cell": 3000}
    counts = {
        (row["function"], row["opportunity"]): row["count"] for row in query_rows(db, "counts")
    }
    assert counts["store_cell", "function"] == counts["store_cell", "basic_block"] == 3000
    assert query_rows(db, "runs")[0]["events"] == 2 * 4001
