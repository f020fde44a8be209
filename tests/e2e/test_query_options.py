"""Options of all commands: selection by run, thread, function and time, and error messages."""

import re
import time

import pytest

from harness import BIN, get_call_counts, query_rows, run_command, run_query
from query_helpers import APP, IDLE, MAIN, MS, SECOND, WORK, create_single_thread_store
from query_helpers import get_query_error, select_columns, write_sample_calls
from stores import EPOCH, Function, Module, Store, make_call_sites

COMMANDS_WITH_FUNCTION = {"callers", "explain", "hist"}
CALL_COMMANDS = "top tree callers flame slow explain hist replay tail last events counts".split()


def make_arguments(command):
    return [command, "work"] if command in COMMANDS_WITH_FUNCTION else [command]


@pytest.fixture(scope="module")
def two_runs_db(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("runs") / "t.db")
    write_sample_calls(store.add_run(APP, label="old").add_process().add_thread())
    new = store.add_run(APP, label="new", command="./app -v")
    server, client = new.add_process(50, "/bin/server -x"), new.add_process(60, "client")
    server.add_thread("acceptor").call(MAIN, 10 * SECOND).finish()
    server.add_thread("worker").wait(SECOND).call(WORK, SECOND).wait(7 * SECOND).call(
        WORK, MS
    ).finish()
    client.add_thread().call(IDLE, MS).finish()
    return store.write()


@pytest.mark.parametrize(
    "options, expected",
    [
        ("", {"main": 1, "work": 2, "idle": 1}),
        ("--run old", {"main": 1, "work": 2, "parse": 2}),
        ("--run 1 --depth 2", {"main": 1, "work": 2}),
        ("--all-runs", {"main": 2, "work": 4, "parse": 2, "idle": 1}),
        ("--process server", {"main": 1, "work": 2}),
        ("--process 60", {"idle": 1}),
        ("--thread work*", {"work": 2}),
        ("--thread tid:50 --thread tid:60", {"main": 1, "idle": 1}),
        ("--function w* --function idle", {"work": 2, "idle": 1}),
        ("--min-duration 1s", {"main": 1, "work": 2}),
        ("--from 0.5s --to 3s", {"main": 0, "work": 1}),
        ("--from -1500ms", {"main": 0, "work": 1}),
        ("--from 2026-05-28T20:26:50Z", {"main": 0, "work": 1}),
    ],
)
def test_selection_options(two_runs_db, options, expected):
    assert get_call_counts(two_runs_db, *options.split()) == expected


def test_a_clock_time_is_local(two_runs_db):
    clock = time.strftime("%H:%M:%S", time.gmtime(EPOCH // SECOND + 1 + 9 + 2 * 3600))
    result = run_query(
        two_runs_db, "events", "--from", clock, "--format", "csv", env={"TZ": "XXX-2"}
    )
    assert [line.split(",")[5:7] for line in result.stdout.splitlines()[1:]] == [
        ["call", "work"],
        ["return", "work"],
        ["return", "main"],
    ]


def test_sort_and_limit(two_runs_db):
    assert select_columns(query_rows(two_runs_db, "top"), "function") == ["main", "work", "idle"]
    assert select_columns(
        query_rows(two_runs_db, "top", "--sort", "calls", "--limit", 1), "function"
    ) == ["work"]
    assert (
        select_columns(query_rows(two_runs_db, "top", "--sort", "self:asc"), "function")[0]
        == "idle"
    )


def test_listings(two_runs_db):
    assert select_columns(query_rows(two_runs_db, "runs"), "run", "label", "events", "command") == [
        (1, "old", 10, "./app"),
        (2, "new", 8, "./app -v"),
    ]
    assert select_columns(query_rows(two_runs_db, "processes"), "pid", "events") == [
        (50, 6),
        (60, 2),
    ]
    threads = query_rows(two_runs_db, "threads", "--from", "1s")
    assert select_columns(threads, "name", "duration_ns") == [
        ("acceptor", 10**10),
        ("worker", 9001 * MS),
    ]


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("tpo", 2, "the nearest is 'top'"),
        ("explain", 2, "usage: "),
        ("top --format xml", 2, "not one of table, json, csv"),
        ("top --limit -1", 2, "--limit"),
        ("top --min-duration soon", 2, "not a duration"),
        ("top --run 9", 1, "no run has the number or label '9'"),
        ("top --thread nobody", 1, "no thread matches 'nobody'"),
        ("top --from noon", 1, "--from: 'noon' is not a time"),
        ("top --from 2s --to 1s", 1, "is not before"),
        ("top --sort height", 1, "no column 'height'"),
        ("top --by colour", 1, "--by: 'colour'"),
        ("slow wrok", 1, "no function matches 'wrok'; the nearest are work"),
        ("explain inlined", 1, "If it was inlined, build with instr-cc --instr-keep"),
        ("explain work --rank 3", 1, "only 2 finished calls"),
        ("hist work --bins 0", 1, "--bins"),
        ("diff old new --fail-over 10", 1, "not a percentage"),
        ("tail -f --sort time", 1, "does not go with"),
    ],
)
def test_errors_name_their_cause(two_runs_db, arguments, status, message):
    assert message in get_query_error(two_runs_db, *arguments.split(), status=status)


def test_a_file_is_replaced_only_by_a_complete_result(two_runs_db, tmp_path):
    (tmp_path / "out").write_text("original")
    get_query_error(two_runs_db, "top", "--sort", "height", "-o", tmp_path / "out")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["original"]
    assert "overwrite the store" in get_query_error(two_runs_db, "top", "-o", two_runs_db)
    assert "not an instr store" in get_query_error(tmp_path / "out", "top")


def test_several_stores_read_as_one(two_runs_db, tmp_path):
    store, thread = create_single_thread_store(tmp_path / "other.db", start=EPOCH + 100 * SECOND)
    write_sample_calls(thread, work_ns=20 * SECOND)
    both = "--db", store.write(), "--db", two_runs_db
    assert select_columns(query_rows(two_runs_db, *both, "runs"), "run") == [1, 2, 3]
    assert get_call_counts(two_runs_db, *both, "--all-runs")["work"] == 6
    slowest = query_rows(two_runs_db, *both, "slow", "work", "--all-runs")
    assert select_columns(slowest, "thread")[:3] == [5, 5, 3]
    assert select_columns(query_rows(two_runs_db, *both, "diff", 1, 3), "function")[0] == "work"


@pytest.mark.parametrize(
    "arguments, reason",
    [
        ("top --from 1h", "lie outside the recording"),
        ("slow parse", "no call of that function was recorded"),
        ("slow work --min-duration 1h", "passes the filters, such as --min-duration"),
        ("coverage", "built without the 'coverage' preset"),
        ("markers", "no call of instr_mark"),
        ("spans", "no call of instr_span"),
        ("gaps", "there are no gaps"),
        ("skipped", "no function was skipped"),
    ],
)
def test_an_empty_result_states_the_reason(two_runs_db, arguments, reason):
    result = run_query(two_runs_db, *arguments.split(), "--format", "json")
    assert result.stdout == "[]\n" and reason in result.stderr


def test_an_empty_store_is_reported(tmp_path):
    db = Store(tmp_path / "t.db").write()
    for command in [*CALL_COMMANDS, "runs", "coverage", "suggest", "spans", "threads", "skipped"]:
        assert "the store holds no run" in run_query(db, *make_arguments(command)).stderr


def test_results_that_overlap_a_gap_report_it(tmp_path):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    write_sample_calls(thread.call(WORK, SECOND).add_gap(SECOND, 1234).wait(SECOND))
    db = store.write()
    for command in CALL_COMMANDS:
        assert re.search(
            "overlaps 1 gap.*1,234 events lost", run_query(db, *make_arguments(command)).stderr
        )
    assert "gap" not in run_query(db, "top", "--from", "2.5s").stderr
    assert select_columns(query_rows(db, "gaps"), "start_ns", "duration_ns", "lost") == [
        (EPOCH + SECOND, SECOND, 1234)
    ]


def test_summaries_remain_without_chunks(tmp_path):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    thread.call(WORK, SECOND).flush(stored=False)
    write_sample_calls(thread)
    db = store.write()
    assert get_call_counts(db)["work"] == 3
    assert select_columns(query_rows(db, "slow", "work", "--limit", 0), "duration_ns")[0] == SECOND
    assert select_columns(query_rows(db, "counts", "--function", "work"), "count") == [3]
    for command in "tree", "replay", "events":
        assert "lacks up to 2 events" in run_query(db, command).stderr
    assert "only the summary of that call is left" in get_query_error(db, "explain", "work")
    assert query_rows(db, "check") == []


NAMES = [
    Function("parse", "/src/a/json.c", local=True),
    Function("parse", "/src/b/xml.c", local=True),
    Function("_ZN4json5Lexer4nextEv"),
    Function("_ZN4json5Lexer4nextEi"),
    Function("_ZNSt6vectorIiSaIiEE9push_backEOi", "/include/vector"),
    Function("next"),
]


@pytest.fixture(scope="module")
def names_db(tmp_path_factory):
    """Two modules share the inline function."""
    skipped_function = Function("naked", skipped="it is naked")
    modules = Module(make_call_sites(*NAMES[:5]), [skipped_function]), Module(
        make_call_sites(*NAMES[4:])
    )
    store, thread = create_single_thread_store(tmp_path_factory.mktemp("names") / "t.db", *modules)
    for calls, function in enumerate(NAMES, 1):
        for _ in range(calls):
            thread.call(function, 10)
    thread.process.run.number_of[modules[0].sites[12]] = (0, 12)
    thread.call(NAMES[4], 10)
    return store.write()


@pytest.mark.parametrize(
    "pattern, calls",
    [
        ("parse", [1, 2]),
        ("xml.c:parse", [2]),
        ("parse (json.c)", [1]),
        ("next", [6]),
        ("Lexer::next", [3, 4]),
        ("json::Lexer::next(int)", [4]),
        ("_ZN4json5Lexer4nextEv", [3]),
        ("_ZN4json*", [3, 4]),
        ("std::vector::push_back", [6]),
        ("*next*", [3, 4, 6]),
    ],
)
def test_function_patterns(names_db, pattern, calls):
    assert (
        sorted(select_columns(query_rows(names_db, "top", "--function", pattern), "calls")) == calls
    )


def test_functions_with_the_same_name_are_distinct(names_db):
    folded = run_query(names_db, "flame", "parse", "--format", "folded").stdout
    assert folded == "parse (json.c) 10\nparse (xml.c) 20\n"


def test_skipped_functions_are_listed_and_noted(names_db):
    assert select_columns(query_rows(names_db, "skipped"), "function", "reason") == [
        ("naked", "it is naked")
    ]
    assert "1 function is not instrumented" in run_query(names_db, "top").stderr
    assert "naked is not instrumented: it is naked" in run_query(names_db, "slow", "naked").stderr


def test_every_command_has_an_example():
    usage = run_command(BIN / "instr-query", "--help").stdout.split("Commands:")[1].split("\n\n")[0]
    for command in re.findall(r"^  ([a-z]+) ", usage, re.M):
        assert (
            f" {command}"
            in run_command(BIN / "instr-query", command, "--help").stdout.split("Example")[1]
        )
