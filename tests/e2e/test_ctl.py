"""instr-ctl on live processes and on stores, and the control functions of instr.h."""

import subprocess
import time

import pytest
from harness import BIN, BUILD, CLANG, PROGRAMS, run_command, wait_until
from prometheus_client.parser import text_string_to_metric_families

pytest_plugins = ["daemon_fixture"]


def trigger_pause_poll(*services):
    """Makes `services` poll the pause flag: after a few idle milliseconds, or 256 paused events."""
    time.sleep(0.03)
    for service in services:
        service.run_commands("work 300")


def get_call_count(daemon, service, function):
    daemon.flush()
    return daemon.get_call_counts("--all-runs", "--process", service.pid).get(function, 0)


def test_status_shows_rates_loss_and_size(daemon):
    late_service = daemon.start_service("work 5000")
    daemon.start("--max-size", "64M", "--max-age", "1h")
    busy = daemon.start_service("load 5000")
    wait_until(lambda: daemon.get_status("--pid", busy.pid)["processes"][0]["events_per_second"])
    assert daemon.get_status()["events_per_second"]
    wait_until(
        lambda: late_service.run_commands("work 2048") and daemon.get_status()["process_count"] == 2
    )
    busy.run_commands("join")
    daemon.flush()

    status = daemon.get_status()
    assert (
        status["stored"]
        == status["events"]
        == busy.executed + late_service.executed - status["lost"]
    )
    assert status["lost"] == daemon.get_event_totals(late_service)[1] >= 10000
    assert (status["pid"], status["store"]) == (daemon.process.pid, str(daemon.db))
    assert (status["max_bytes"], status["max_age_ns"]) == (64 << 20, 3600 * 10**9)
    wait_until(lambda: daemon.get_status()["store_bytes"] == daemon.get_store_size())
    rows = {row["pid"]: (row["run"], row["events"], row["lost"]) for row in status["processes"]}
    assert rows == {
        busy.pid: (1, busy.executed, 0),
        late_service.pid: (2, *daemon.get_event_totals(late_service)),
    }
    table = daemon.run_ctl("status").stdout
    assert f"Lost             {status['lost']:,}\n" in table and str(busy.pid) in table


def test_prometheus_reads_the_status(daemon):
    daemon.start("--max-age", "90s")
    special_path = daemon.directory / 'a "b\\\nc'
    special_path.symlink_to(daemon.program)
    daemon.program = special_path
    service = daemon.start_service("work 7")
    daemon.flush()
    text = daemon.run_ctl("status", "--format", "prometheus").stdout
    families = list(text_string_to_metric_families(text))
    assert all(family.documentation and family.type != "unknown" for family in families)
    samples = {sample.name: sample for family in families for sample in family.samples}
    assert samples["instr_stored_events_total"].value == 14
    assert samples["instr_store_max_age_seconds"].value == 90
    own = samples["instr_process_events_total"]
    assert (own.value, own.labels["pid"], own.labels["program"]) == (
        14,
        str(service.pid),
        special_path.name,
    )


def test_pause_and_resume_one_process_or_all(daemon):
    daemon.start()
    first, second = daemon.start_service("other 1"), daemon.start_service("other 1")
    assert daemon.run_ctl("pause", "--pid", first.pid).stdout == "paused recording in 1 process\n"
    trigger_pause_poll(first, second)
    first.run_commands("other 10"), second.run_commands("other 10")
    assert [get_call_count(daemon, service, "do_other_work") for service in (first, second)] == [
        1,
        11,
    ]

    daemon.run_ctl("pause")
    third = daemon.start_service()
    services = first, second, third
    trigger_pause_poll(*services)
    for service in services:
        service.run_commands("other 100")
    assert [row["paused"] for row in daemon.get_status()["processes"]] == [True] * 3
    daemon.run_ctl("resume")
    trigger_pause_poll(*services)
    for service in services:
        service.run_commands("other 1000")
    assert [get_call_count(daemon, service, "do_other_work") for service in services] == [
        1001,
        1011,
        1000,
    ]
    gaps = daemon.query_rows("gaps", "--all-runs")
    assert [(gap["reason"], gap["lost"] or 0) for gap in gaps] == [("paused", 0)] * 3
    daemon.check_store()


def test_a_daemon_can_start_paused_and_a_program_can_resume_itself(daemon):
    daemon.start("--paused")
    service = daemon.start_service("work 5", "resume", "other 3", "pause", "work 5")
    service.finish()
    daemon.stop()
    assert daemon.get_call_counts() == {"do_other_work": 3}
    assert list(daemon.directory.glob("s*")) == []


def test_disable_and_enable_one_process_or_all(daemon):
    daemon.start()
    first, second = daemon.start_service("other 1"), daemon.start_service("other 1")
    result = daemon.run_ctl("disable", "do_oth*", "--pid", first.pid)
    assert result.stdout == "disabled 1 function in 1 process\n"
    first.run_commands("other 10", "work 10"), second.run_commands("other 10")
    assert [
        get_call_count(daemon, first, function) for function in ("do_other_work", "do_work")
    ] == [1, 10]
    assert get_call_count(daemon, second, "do_other_work") == 11

    daemon.run_ctl("disable", "do_other_work")
    third = daemon.start_service("work 1")
    assert daemon.get_status()["rules"] == "disable do_other_work"
    wait_until(lambda: daemon.get_status("--pid", third.pid)["processes"][0]["disabled_functions"])
    services = first, second, third
    for service in services:
        service.run_commands("other 100")
    daemon.run_ctl("enable", "*")
    for service in services:
        service.run_commands("other 1000")
    assert [get_call_count(daemon, service, "do_other_work") for service in services] == [
        1001,
        1011,
        1000,
    ]
    assert daemon.get_status()["rules"] is None
    assert "functions disabled" in daemon.get_query_stderr("top")
    assert len(daemon.query_rows("gaps", "--all-runs")) == 3
    assert (
        "no function loaded so far matches 'nothing'" in daemon.run_ctl("disable", "nothing").stderr
    )
    daemon.check_store()


@pytest.mark.parametrize("enabled_again", [False, True])
def test_a_call_that_is_open_when_disabled_has_no_latency(daemon, enabled_again):
    daemon.start()
    service = daemon.start_service("hold")
    daemon.run_ctl("disable", "hold_call_open")
    disabled_ns = time.time_ns()
    time.sleep(0.1)
    service.run_commands("join")
    if enabled_again:
        daemon.run_ctl("enable", "hold_call_open")
    service.finish()
    daemon.stop()
    rows = {row["function"]: row for row in daemon.query_rows("top")}
    entered_ns = daemon.query_rows("events", "--function", "hold_call_open")[0]["time_ns"]
    assert (rows["hold_call_open"]["calls"], rows["hold_call_open"]["max_ns"]) == (1, None)
    assert rows["hold_call_open"]["total_ns"] <= disabled_ns - entered_ns
    assert rows["wait_for_release"]["max_ns"] >= 10**8
    daemon.check_store()


def test_toggling_a_hot_function_leaves_no_call_unwound(daemon):
    daemon.start()
    service = daemon.start_service("load 100", "load 100")
    for _ in range(10):
        daemon.run_ctl("disable", "do_work")
        daemon.run_ctl("enable", "do_work")
    service.finish()
    daemon.stop()
    assert [row["unwound"] or 0 for row in daemon.query_rows("top", "--function", "do_work")] == [0]
    daemon.check_store()


def test_a_restarted_daemon_reports_disabled_functions(daemon):
    daemon.start()
    service = daemon.start_service("work 1")
    daemon.run_ctl("disable", "do_other_work")
    daemon.stop()
    daemon.start()
    wait_until(lambda: service.run_commands("work 2048") and daemon.get_status()["processes"])
    wait_until(lambda: daemon.get_status()["processes"][0]["disabled_functions"] == 1)
    daemon.run_ctl("enable", "do_other_work")
    service.run_commands("other 4")
    assert get_call_count(daemon, service, "do_other_work") == 4


def test_label_keep_and_delete(daemon):
    def list_runs():
        return [(run["run"], run["label"], run["keep"]) for run in daemon.query_rows("runs")]

    daemon.start()
    for _ in range(2):
        daemon.start_service("work 1").finish()
    live = daemon.start_service("work 1")
    wait_until(
        lambda: [run["state"] for run in daemon.query_rows("runs")] == ["exited"] * 2 + ["running"]
    )
    text = 'it\'s "x"; DROP TABLE runs --é'
    daemon.run_ctl("label", "1", text)
    daemon.run_ctl("label", "latest")
    daemon.run_ctl("keep", text, "2")
    daemon.run_ctl("keep", "--pid", live.pid)
    run_command(BIN / "instr-ctl", "keep", "--off", "2", "--db", daemon.db)
    assert list_runs() == [(1, text, True), (2, None, False), (3, "latest", True)]

    assert (
        "run 3 is still being recorded" in daemon.run_ctl("delete", "2", "latest", status=1).stderr
    )
    assert (
        "no run has the number or label '9'" in daemon.run_ctl("delete", "2", "9", status=1).stderr
    )
    assert len(list_runs()) == 3
    output = daemon.run_ctl("delete", "1", "2").stdout
    assert output == f"run 1 is deleted, in {daemon.db}\nrun 2 is deleted, in {daemon.db}\n"
    daemon.run_ctl("label", "--pid", live.pid, "")
    assert list_runs() == [(3, None, True)]
    daemon.check_store()
    daemon.kill()
    run_command(BIN / "instr-ctl", "delete", "3", env={"INSTR_DB": daemon.db})
    for table in "runs", "processes", "threads", "chunks", "summaries", "modules":
        assert daemon.query_scalar(f"SELECT count(*) FROM {table}") == 0


def test_the_run_of_a_command_cannot_be_deleted_between_its_processes(daemon):
    daemon.start()
    command = daemon.spawn(BIN / "instrd", "run", "--db", daemon.db, "cat", stdin=subprocess.PIPE)
    wait_until(lambda: daemon.query_rows("runs"))
    assert "run 1 is still being recorded" in daemon.run_ctl("delete", "1", status=1).stderr
    command.communicate()
    daemon.run_ctl("delete", "1")


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ([], 2, "no command given"),
        (["halt"], 2, "there is no command 'halt'"),
        (["disable"], 2, "usage: instr-ctl [OPTION...] disable PATTERN"),
        (["pause", "--pid", "0"], 2, "--pid: '0' is not a process id"),
        (["pause", "--db", "x"], 2, "pause takes no --db"),
        (["gc", "--max-size", "1K"], 2, "--max-size: a store needs at least 1M"),
        (["status", "--format", "xml"], 1, "'xml' is not table, json or prometheus"),
        (["status"], 1, "no instrd is listening here"),
        (["delete"], 1, "name the runs to delete"),
        (["label", "7"], 1, "would be taken for a run's number"),
        (["gc", "--db", "absent.db"], 1, "absent.db: No such file"),
    ],
)
def test_usage_errors_print_one_line(tmp_path, arguments, status, cause):
    result = run_command(BIN / "instr-ctl", *arguments, status=status, cwd=tmp_path)
    assert cause in result.stderr and result.stderr.count("\n") == 1 and not result.stdout
    assert not list(tmp_path.iterdir())


def test_a_request_that_timed_out_is_not_executed_later(daemon):
    daemon.start()
    assert "no traced process has pid 1" in daemon.run_ctl("pause", "--pid", "1", status=1).stderr
    with daemon.suspend():
        assert "did not answer" in daemon.run_ctl("pause", "--timeout", "50ms", status=1).stderr
    assert not daemon.get_status()["paused"]


def test_annotations_and_thread_names_are_recorded(daemon):
    daemon.start()
    service = daemon.start_service("annotate 42", "hold")
    service.run_commands("work 1", "rename")
    service.finish()
    daemon.stop()
    assert [row["text"] for row in daemon.query_rows("markers")] == ['half "way"', "holding"]
    assert [row["name"] for row in daemon.query_rows("spans")] == ["request"]
    assert [(row["name"], row["value"]) for row in daemon.query_rows("counters")] == [("queue", 42)]
    assert daemon.execute_sql("SELECT name FROM threads ORDER BY serial") == [
        ("renamed",),
        ("holder",),
    ]


def test_the_header_compiles_to_nothing_without_instr_cc(tmp_path):
    flags = "-Wall", "-Wextra", "-Werror", f"-I{BUILD}/include", "-S", "-o", "-"
    assert "instr_" not in run_command(CLANG, PROGRAMS / "service.c", *flags).stdout
