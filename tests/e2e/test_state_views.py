"""--state, the default view, and top --follow."""

import csv
import fcntl
import json
import os
import pty
import re
import signal
import struct
import subprocess
import termios
from xml.etree import ElementTree

import pytest
from harness import BIN, PROGRAMS, build_program, query_rows, run_command, run_query, wait_until
from query_helpers import MS, SECOND, get_query_error, query_tuples, select_columns
from state_stores import (
    FSYNC,
    HANDLE,
    JOIN,
    MAIN,
    POLL,
    SLEEP,
    add_process,
    block_in,
    create_server_store,
)
from stores import Function, Module, Store, make_call_sites

STATES = "cpu", "blocked", "runnable"


@pytest.fixture(scope="module")
def server_db(tmp_path_factory):
    return create_server_store(tmp_path_factory.mktemp("server") / "t.db")


def read_table(db, *arguments):
    """Returns the lines of a table without its bars, each a list of cells."""
    text = re.sub("[#█-▏]", "", run_query(db, *arguments).stdout)
    return [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]


def get_table_names(db, *arguments):
    heading, *lines = run_query(db, *arguments).stdout.splitlines()
    return [line[heading.index("Function") :].strip().split("  ")[0] for line in lines]


def get_flame_shares(db, *options):
    """Returns the percentage of the SVG's width by function."""
    image = ElementTree.fromstring(run_query(db, "flame", *options).stdout)
    titles = (title.text for title in image.findall(".//{*}title"))
    return {text.split("\n")[0]: float(re.search(r"\(([\d.]+)%", text)[1]) for text in titles}


def test_json_has_each_state_and_stays_in_wall_time(server_db):
    rows = query_rows(server_db, "top")
    keys = "function", "library", "self_ns", *(f"self_{state}_ns" for state in STATES)
    assert select_columns(rows, *keys) == [
        ("usleep", True, 2000 * MS, 0, 1990 * MS, 10 * MS),
        ("poll", True, 800 * MS, 0, 800 * MS, 0),
        ("handle", False, 120 * MS, 40 * MS, 0, 80 * MS),
        ("fsync", True, 60 * MS, 0, 60 * MS, 0),
        ("main", False, 20 * MS, 20 * MS, 0, 0),
        ("expire", False, 0, 0, 0, 0),
    ]
    keys = *(f"total_{state}_ns" for state in STATES), "self_page_faults", "total_page_faults"
    assert select_columns(rows, *keys, "total_major_faults")[2] == (
        *(40 * MS, 60 * MS, 80 * MS),
        *(14, 16, 2),
    )
    for state in STATES:
        ranked = query_rows(server_db, "top", "--state", state)
        assert ranked == sorted(rows, key=lambda row: -row[f"self_{state}_ns"])
    heading = run_query(server_db, "top", "--format", "csv").stdout.split(",")
    assert heading[:4] == ["calls", "total_ns", "self_ns", "mean_ns"]
    assert heading.index("self_cpu_ns") > heading.index("self_error_ns")


@pytest.mark.parametrize(
    "arguments, expected",
    [
        ("top --min-duration 900ms", "usleep main expire"),
        ("top --state cpu --min-duration 30ms", "handle main"),
        ("top --state cpu --sort total --limit 2", "main handle"),
        ("top --state cpu --sort self_ns --limit 2", "usleep poll"),
        ("top --sort faults --limit 1", "handle"),
        ("tree --limit 3", "expire usleep main"),
        ("tree --state cpu --limit 2", "main handle"),
        ("tree --state runnable --min-duration 20ms", "main handle"),
        ("tree main --state blocked", "main poll handle fsync"),
        ("callers fsync --state blocked --depth 2", "fsync handle main"),
    ],
)
def test_sorting_and_filters_apply_to_the_state(server_db, arguments, expected):
    rows = query_rows(server_db, *arguments.split())
    assert select_columns(rows, "function") == expected.split()


def test_trees_groups_and_sql_agree_with_top(server_db):
    top = query_rows(server_db, "top")
    for key in (key for key in top[0] if re.match("(self|total)_(?!error)", key)):
        expected = sorted(select_columns(top, key))
        assert sorted(select_columns(query_rows(server_db, "tree"), key)) == expected
        assert (
            sorted(row[0] for row in query_tuples(server_db, f"SELECT {key} FROM functions"))
            == expected
        )
    keys = [f"self_{state}_ns" for state in STATES]
    assert query_tuples(
        server_db,
        f"SELECT library, duration_ns, cpu_ns, blocked_ns, runnable_ns, tracer_ns, page_faults,"
        f" {', '.join(keys)} FROM calls WHERE function = 'handle'",
    ) == 2 * [(0, 90 * MS, 20 * MS, 30 * MS, 40 * MS, 0, 8, 20 * MS, 0, 40 * MS)]
    expected = [(60 * MS, 860 * MS, 80 * MS), *2 * [(0, 995 * MS, 5 * MS)]]
    assert select_columns(query_rows(server_db, "top", "--by", "thread"), *keys) == expected
    threads = query_rows(server_db, "threads")
    assert select_columns(threads, "cpu_ns", "blocked_ns", "runnable_ns") == expected
    pruned = query_rows(server_db, "flame", "--state", "cpu", "--limit", 1)
    assert select_columns(pruned, "stack", "self_ns", *keys) == [("main", SECOND, *expected[0])]


def test_tables_and_graphs_leave_out_idle_time(server_db):
    table = read_table(server_db, "top")
    assert table[0][:6] == ["Calls", "Total wall", "Self active", "CPU", "Blocked", "Runnable"]
    assert [row[2] for row in table[1:4]] == ["60.0 ms", "40.0 ms", "20.0 ms"]
    assert get_table_names(server_db, "top")[:3] == ["fsync [library]", "handle", "main"]
    assert "2.79 s of waiting in usleep, poll" in run_query(server_db, "top").stderr
    assert get_table_names(server_db, "tree")[:3] == ["main", "handle", "fsync [library]"]
    assert get_flame_shares(server_db) == {"main": 100, "handle": 83.33, "fsync": 50}
    assert get_flame_shares(server_db, "--state", "cpu") == {"main": 100, "handle": 66.67}
    assert get_flame_shares(server_db, "--state", "wall")["usleep"] == 66.67
    assert read_table(server_db, "top", "--by", "thread")[1][2] == "60.0 ms"
    # A function that the user names keeps its waits.
    assert read_table(server_db, "tree", "expire")[1][0] == "2.00 s"
    folded = run_query(server_db, "flame", "--format", "folded")
    assert f"expire;usleep {2 * SECOND}\n" in folded.stdout and not folded.stderr
    folded = run_query(server_db, "flame", "--format", "folded", "--state", "cpu").stdout
    assert folded == f"main {20 * MS}\nmain;handle {40 * MS}\n"


def test_pprof_adds_the_state_as_its_default_type(server_db, tmp_path):
    run_query(server_db, "export", "--state", "runnable", "-o", tmp_path / "p.pb.gz")

    def read_self_times(*options):
        arguments = "-top", "-unit=ms", *options, tmp_path / "p.pb.gz"
        text = run_command("go", "tool", "pprof", *arguments, env={"HOME": tmp_path}).stdout
        return {name: int(ms) for ms, name in re.findall(r"^ *(\d+)ms .* (\w+)$", text, re.M)}

    assert read_self_times() == {"handle": 80, "usleep": 10}
    assert read_self_times("-sample_index=1")["usleep"] == 2000


@pytest.mark.parametrize(
    "wait, other_threads, cpu_ns, first_name",
    [
        (SLEEP, [], 50 * MS, "usleep [library]"),
        (SLEEP, [JOIN], 50 * MS, "usleep [library]"),
        (SLEEP, [SLEEP], 50 * MS, "handle"),
        (SLEEP, [SLEEP], MS, "usleep [library]"),
        (POLL, [], 50 * MS, "handle"),
        (FSYNC, [SLEEP, SLEEP], MS, "fsync [library]"),
    ],
)
def test_which_waits_are_idle(tmp_path, wait, other_threads, cpu_ns, first_name):
    store = Store(tmp_path / "t.db", has_states=True)
    process = add_process(store)
    thread = process.add_thread().enter(MAIN).call(HANDLE, cpu_ns)
    block_in(thread, wait, SECOND).leave().finish()
    for function in other_threads:
        block_in(process.add_thread(), function, SECOND - MS).finish()
    db = store.write()
    assert get_table_names(db, "top")[0] == first_name
    shares = get_flame_shares(db)
    assert (shares["handle"] > 90) == (first_name == "handle")
    assert "--state" in run_query(db, "top").stderr


@pytest.mark.parametrize("name", ["getc", "fgetc", "getchar", "__uflow", "fscanf", "futex"])
def test_waits_for_stream_input_and_futexes_are_idle_beside_work(tmp_path, name):
    wait = Function(name, file="", library=True)
    store = Store(tmp_path / "t.db", has_states=True)
    process = store.add_run(Module(make_call_sites(HANDLE, wait))).add_process()
    process.add_thread().call(HANDLE, SECOND // 2).finish()
    block_in(process.add_thread(), wait, SECOND).finish()
    assert get_table_names(store.write(), "top")[0] == "handle"


@pytest.mark.parametrize(("major_faults", "first_name"), [(1, "handle"), (200, "main")])
def test_a_wait_for_major_faults_is_not_idle(tmp_path, major_faults, first_name):
    store = Store(tmp_path / "t.db", has_states=True)
    process = add_process(store)
    process.add_thread().call(HANDLE, SECOND // 2).finish()
    faults = {"page_faults": major_faults, "major_faults": major_faults}
    thread = process.add_thread().enter(MAIN)
    thread.wait_in_states(SECOND, blocked_ns=SECOND, **faults).leave().finish()
    assert get_table_names(store.write(), "top")[0] == first_name


def test_a_store_without_states_answers_in_wall_time(tmp_path):
    store = Store(tmp_path / "t.db")
    add_process(store).add_thread().enter(MAIN).call(POLL, SECOND).leave().finish()
    db = store.write()
    for command in ["top"], ["top", "--by", "thread"], ["tree"], ["callers", "poll"], ["flame"]:
        row = query_rows(db, *command)[0]
        assert row["total_ns"] == SECOND and row["total_cpu_ns"] is None
        assert "without thread states" in get_query_error(db, *command, "--state", "cpu")
    for command in ["report"], ["export", "--format", "pprof"]:
        assert "without thread states" in get_query_error(db, *command, "--state", "blocked")
    assert read_table(db, "top") == read_table(db, "top", "--state", "wall")
    assert read_table(db, "top")[0][:4] == ["Calls", "Total", "Self", "Mean"]
    assert query_tuples(db, "SELECT DISTINCT cpu_ns, self_cpu_ns FROM calls") == [(None, None)]
    assert query_tuples(db, "SELECT DISTINCT self_cpu_ns FROM functions") == [(None,)]
    assert query_rows(db, "threads")[0]["cpu_ns"] is None


def test_invalid_options_are_reported(server_db):
    assert "not one of" in get_query_error(server_db, "top", "--state", "idle", status=2)
    assert "--state has no effect" in run_query(server_db, "runs", "--state", "cpu").stderr
    assert "such as -10s" in get_query_error(server_db, "top", "--follow", "--from", "1s")
    assert "does not go with" in get_query_error(server_db, "top", "--follow", "--to", "1s")


def test_follow_shows_a_finished_run_once(server_db):
    rows = query_rows(server_db, "top", "--follow", "--from", "-100ms")
    assert len({row.pop("refresh_ns") for row in rows}) == 1
    assert rows == query_rows(server_db, "top", "--from", "-100ms") != query_rows(server_db, "top")


def open_terminal(height, width):
    """Returns the reading and the writing descriptor of a new pseudo-terminal."""
    reader, writer = pty.openpty()
    fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", height, width, 0, 0))
    return reader, writer


def test_follow_refreshes_a_live_run(tmp_path):
    db, program = tmp_path / "t.db", build_program(PROGRAMS / "idle_threads.c", tmp_path / "p")
    top = [BIN / "instr-query", "--db", db, "top", "--follow", "--from", "-1h"]
    command = [BIN / "instrd", "run", "--db", db, "--", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE):
        wait_until(lambda: "compute" in run_query(db, "top", status=None).stdout)
        piped = [
            subprocess.Popen([*top, "--format", name], stdout=subprocess.PIPE, text=True)
            for name in ("json", "csv")
        ]
        reader, writer = open_terminal(height=6, width=60)
        env = {"TERM": "xterm", "NO_COLOR": "1"}
        with subprocess.Popen(top, stdout=writer, stderr=writer, env=env) as on_terminal:
            screen = b""
            while b"\x1b[J" not in screen:
                screen += os.read(reader, 4096)
            on_terminal.send_signal(signal.SIGINT)
        os.close(reader)
        os.close(writer)
        first_lines = [process.stdout.readline() for process in piped]
    json_text, csv_text = (a + b.communicate()[0] for a, b in zip(first_lines, piped))
    assert [process.returncode for process in (on_terminal, *piped)] == [0, 0, 0]

    frame, rewind = re.match(r"(.*?)\r\x1b\[(\d+)A", screen.decode(), re.S).groups()
    assert frame.count("\x1b[?7l") == frame.count("\x1b[?7h")
    lines = re.sub(r"\x1b\[\?7[lh]", "", frame).splitlines()
    assert len(lines) == int(rewind) < 6 and max(map(len, lines)) <= 60
    assert lines[0].startswith("The last 1h")

    arrays = [json.loads(text + "]") for text in json_text.split("]\n")[:-1]]
    assert len(arrays) > 1 and all(row.pop("refresh_ns") for row in arrays[-1])
    assert arrays[-1] == query_rows(db, "top")
    csv_rows = [
        row for row in csv.DictReader(csv_text.splitlines()) if row["function"] == "compute"
    ]
    assert len(csv_rows) > 1 and csv_text.count("refresh_ns") == 1

    assert arrays[-1][0]["function"] != "compute"
    assert get_table_names(db, "top")[0] == "compute"
