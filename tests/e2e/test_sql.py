"""instr-query sql, and the same tables as an extension."""

import csv
import io
import json
import random
import shutil
import sqlite3
import sys

import pytest
from harness import PROGRAMS, SQLITE_EXTENSION, build_program, execute_sql, get_call_counts
from harness import query_rows, run_command, run_query, trace_command
from query_helpers import query_tuples
from random_stacks import create_random_store, list_expected_calls
from stores import CALL, EPOCH, RETURN, STRING, THROW, Field, Function, Module, Site, Store
from stores import make_call_sites

CALL_COLUMNS = "thread, function, depth, start_ns, end_ns, duration_ns, self_ns, outcome"
EVENT_NAMES = {CALL: "call", RETURN: "return", THROW: "throw"}


def run_sql(db, *arguments, status=None):
    return run_query(db, "sql", *arguments, status=status)


@pytest.fixture(scope="module")
def random_store(tmp_path_factory):
    return create_random_store(tmp_path_factory.mktemp("sql") / "t.db", seed=1, runs=2)


@pytest.fixture(scope="module")
def oracle(random_store):
    """The same rows in ordinary tables, where SQLite alone applies the constraints."""
    db = sqlite3.connect(":memory:")
    where = "run INTEGER, process INTEGER, thread INTEGER, function TEXT"
    times = "start_ns INTEGER, end_ns INTEGER, duration_ns INTEGER, self_ns INTEGER"
    db.execute(f"CREATE TABLE calls ({where}, depth INTEGER, {times}, outcome TEXT)")
    db.execute(f"CREATE TABLE events ({where}, time_ns INTEGER, event TEXT)")
    for i, thread in enumerate(thread for trace in random_store.runs for thread in trace.threads):
        ids = i // 4 + 1, i // 2 + 1, i + 1
        calls = [(*ids, *call.values()) for call in list_expected_calls(thread)]
        db.executemany("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", calls)
        ops = [op for op in thread.ops if op.kind in EVENT_NAMES]
        events = [(*ids, op.function.symbol, op.time, EVENT_NAMES[op.kind]) for op in ops]
        db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", events)
    return db


def assert_matches_oracle(random_store, oracle, statement):
    expected = oracle.execute(statement).fetchall()
    assert sorted(query_tuples(random_store.path, statement, "--all-runs"), key=repr) == sorted(
        expected, key=repr
    ), statement
    return expected


def test_every_call_and_event_is_a_row(random_store, oracle):
    calls = assert_matches_oracle(
        random_store, oracle, f"SELECT run, process, {CALL_COLUMNS} FROM calls"
    )
    assert len({call[-1] for call in calls}) == 7
    assert_matches_oracle(
        random_store, oracle, "SELECT thread, time_ns, event, function FROM events"
    )
    times = query_tuples(
        random_store.path, "SELECT time_ns FROM events ORDER BY time_ns", "--all-runs"
    )
    assert times == sorted(times)


def test_constraints_change_only_the_cost(random_store, oracle):
    rng, non_empty_count = random.Random(2), 0
    timestamps = [row[0] for row in oracle.execute("SELECT time_ns FROM events")]
    for _ in range(60):
        table, time = rng.choice([("calls", "start_ns"), ("events", "time_ns")])
        timestamp = rng.choice(timestamps)
        terms = [
            f"{time} {rng.choice(['<', '<=', '=', '>', '>='])} {timestamp}",
            f"{time} BETWEEN {timestamp} AND {timestamp + 40000}",
            f"{time} {rng.choice('<>')} {rng.choice([f'{timestamp}.5', repr(str(timestamp)), -1])}",
            f"{time} < 'text'",
            f"thread = {rng.choice([3, '3.0', repr('3'), 99])}",
            "thread IN (1, 6, NULL)",
            "run = 2",
            "process IN (2, 3)",
            "function = 'rare'",
            "function IN ('f', 'main', 'absent')",
            "function = 'RARE' COLLATE NOCASE",
            "function LIKE 'RA%'",
            "function GLOB '[fg]'",
        ] + [f"end_ns <= {timestamp}", "duration_ns >= 300"] * 2 * (table == "calls")
        a, b, c = rng.sample(terms, 3)
        where = rng.choice([a, f"{a} AND {b}", f"{a} OR {b}", f"{a} AND ({b} OR {c})"])
        columns = CALL_COLUMNS if table == "calls" else "thread, time_ns, event, function"
        non_empty_count += bool(
            assert_matches_oracle(
                random_store, oracle, f"SELECT {columns} FROM {table} WHERE {where}"
            )
        )
    assert non_empty_count > 40


def test_joins(random_store, oracle):
    assert_matches_oracle(
        random_store,
        oracle,
        "SELECT c.thread, c.start_ns, count(*) FROM calls c JOIN events e ON e.thread = c.thread"
        " AND e.time_ns BETWEEN c.start_ns AND c.end_ns WHERE c.function = 'rare' GROUP BY 1, 2",
    )
    by_thread = "SELECT thread, count(*) FROM events JOIN threads USING (thread) GROUP BY 1"
    assert query_tuples(random_store.path, by_thread) == query_tuples(
        random_store.path, "SELECT thread, events FROM threads"
    )
    lines = "SELECT DISTINCT e.function, s.line FROM events e JOIN sites s USING (site) ORDER BY 2"
    assert query_tuples(random_store.path, lines) == [
        ("main", 1),
        ("f", 11),
        ("g", 21),
        ("rare", 31),
    ]
    lost = query_tuples(random_store.path, "SELECT sum(events) FROM gaps")
    assert lost == query_tuples(random_store.path, "SELECT lost FROM runs") != [(0,)]


def test_shared_options_apply(random_store):
    options = "--thread", "worker", "--from", "50us", "--to", "200us"
    top = {row["function"]: row["calls"] for row in query_rows(random_store.path, "top", *options)}
    counts = query_tuples(
        random_store.path, "SELECT function, count(*) FROM calls GROUP BY 1", *options
    )
    assert dict(counts) == {name: calls for name, calls in top.items() if calls}
    filter_options = "--function", "f", "--depth", "2", "--min-duration", "1us"
    where = "WHERE function = 'f' AND depth <= 2 AND duration_ns >= 1000"
    assert query_tuples(random_store.path, "SELECT * FROM calls", *filter_options) == query_tuples(
        random_store.path, f"SELECT * FROM calls {where}"
    )
    assert "--all-runs" in run_sql(random_store.path, "SELECT * FROM calls WHERE run = 1").stderr


@pytest.fixture(scope="module")
def corrupt_db(tmp_path_factory):
    """Of five chunks, only that of `good` can be read: the second of thread 1 in run 1."""
    good, bad = Function("good"), Function("bad")
    store = Store(tmp_path_factory.mktemp("sql") / "damaged.db")
    module = Module(make_call_sites(good, bad))
    process = store.add_run(module).add_process()
    process.add_thread().call(bad, 10).flush().wait(990).call(good, 10).flush().wait(990).call(
        bad, 10
    )
    process.add_thread().wait(1000).call(bad, 10)
    store.add_run(module).add_process().add_thread().call(bad, 10)
    statement = "UPDATE chunks SET data = x'00' WHERE NOT (thread = 1 AND sequence = 1)"
    execute_sql(store.write(), statement)
    return store.path


@pytest.mark.parametrize("table, time", [("calls", "start_ns"), ("events", "time_ns")])
def test_constraints_skip_chunks(corrupt_db, table, time):
    def count_corrupt_chunks_read(where):
        statement = f"SELECT count(*) FROM {table} WHERE {where}"
        return run_sql(corrupt_db, statement, "--all-runs").stderr.count("is damaged")

    window = f"{time} BETWEEN {EPOCH + 500} AND {EPOCH + 1500}"
    assert count_corrupt_chunks_read("1") == 4
    assert count_corrupt_chunks_read("run = 1") == 3
    assert count_corrupt_chunks_read("thread = 1") == 2
    assert count_corrupt_chunks_read(window) == 1
    assert count_corrupt_chunks_read(f"thread IN (1, 3) AND {window}") == 0
    assert count_corrupt_chunks_read("function = 'good'") == 0
    assert count_corrupt_chunks_read("function LIKE 'g%'") == 0


@pytest.mark.parametrize(
    "statement, message",
    [
        ("DELETE FROM runs", "read-only"),
        ("CREATE TABLE t (a)", "read-only"),
        ("ATTACH 'made.db' AS other", "read-only"),
        ("VACUUM INTO 'made.db'", "read-only"),
        ("PRAGMA temp_store_directory = '.'", "read-only"),
        ("SELECT 1; SELECT 2", "exactly one"),
        ("", "exactly one"),
        ("SELECT absent FROM calls", "no such column: absent"),
        ("SELECT load_extension('made')", "not authorized"),
    ],
)
def test_rejected_statements(random_store, tmp_path, monkeypatch, statement, message):
    monkeypatch.chdir(tmp_path)
    assert message in run_sql(random_store.path, statement, status=1).stderr
    assert not list(tmp_path.iterdir())


def test_values_keep_their_types_and_text_is_escaped(tmp_path):
    special = Function('=a"\x1b[31m\udcff')
    site = Site(special, "load", fields=(Field("size"), Field("name", STRING, 8)))
    store = Store(tmp_path / "t.db")
    thread = store.add_run(Module([*make_call_sites(special), site])).add_process().add_thread()
    thread.enter(special).add_event(site, -4, 'x"y').leave()
    db, displayed = store.write(), '=a"\x1b[31m\ufffd'
    fields = "SELECT fields ->> 'size', fields ->> 'name' FROM events WHERE event = 'load'"
    assert query_tuples(db, fields) == [(-4, 'x"y')]
    mixed = 'SELECT -3 a, 0.1 + 0.2 a, 2.0 """", NULL n, x\'01ff\' b, function FROM calls'
    assert query_rows(db, "sql", f"{mixed} WHERE function = '{displayed}'") == [
        {"a": -3, "a:2": 0.1 + 0.2, '"': 2.0, "n": None, "b": "01ff", "function": displayed}
    ]
    _, row = csv.reader(io.StringIO(run_sql(db, mixed, "--format", "csv").stdout))
    assert row[0] == "-3" and row[-1].startswith("'=a")
    assert "\x1b" not in run_sql(db, mixed).stdout
    assert {"calls", "events", "sites"} < {row["table"] for row in query_rows(db, "sql")}


def run_sqlite_shell(extension_environment, db, *commands, status=0):
    return run_command(
        "sqlite3",
        "-json",
        db,
        f".load {SQLITE_EXTENSION}",
        *commands,
        env=extension_environment,
        status=status,
    )


def test_extension_in_sqlite3_and_python(random_store, extension_environment):
    statement = (
        "SELECT name, function, count(*) n, max(duration_ns) slowest FROM calls"
        " JOIN threads USING (thread) WHERE function IN ('f', 'g') GROUP BY 1, 2"
    )
    expected = query_rows(random_store.path, "sql", statement, "--all-runs")
    before = random_store.path.read_bytes()
    assert len(expected) == 4
    assert (
        json.loads(
            run_sqlite_shell(
                extension_environment, random_store.path, f".load {SQLITE_EXTENSION}", statement
            ).stdout
        )
        == expected
    )
    script = f"""
import json, sqlite3
db = sqlite3.connect("file:{random_store.path}?mode=ro", uri=True)
db.enable_load_extension(True)
db.load_extension("{SQLITE_EXTENSION}")
db.row_factory = sqlite3.Row
print(json.dumps([dict(row) for row in db.execute("{statement}")]))
db.close()
"""
    assert (
        json.loads(run_command(sys.executable, "-c", script, env=extension_environment).stdout)
        == expected
    )
    assert random_store.path.read_bytes() == before


def test_columns_mark_estimates(extension_environment, tmp_path):
    db, program = tmp_path / "t.db", build_program(
        PROGRAMS / "steady.c", tmp_path / "steady", "-O1"
    )
    trace_command(db, program, 100)
    trace_command(db, program, 200_000, env={"INSTR_SAMPLE": "5%"})

    def select_rows(statement):
        return [
            tuple(row.values())
            for row in json.loads(run_sqlite_shell(extension_environment, db, statement).stdout)
        ]

    for table in "runs", "processes", "threads":
        assert select_rows(f"SELECT run, estimated FROM {table}") == [(1, 0), (2, 1)]
    for run_id in 1, 2:
        sums = f"SELECT function, sum(weight) FROM {{}} run = {run_id} GROUP BY 1"
        expected = get_call_counts(db, "--run", run_id)
        assert dict(select_rows(sums.format("calls WHERE"))) == expected
        assert dict(select_rows(sums.format("events WHERE event = 'call' AND"))) == expected
    assert select_rows("SELECT max(weight) FROM calls GROUP BY run") == [(1,), (20,)]


def test_extension_reports_corrupt_and_foreign_stores(corrupt_db, extension_environment, tmp_path):
    assert (
        "is damaged"
        in run_sqlite_shell(
            extension_environment, corrupt_db, "SELECT count(*) FROM calls", status=None
        ).stderr
    )
    assert (
        "open an instr store"
        in run_sqlite_shell(extension_environment, ":memory:", status=1).stderr
    )
    other = shutil.copy(corrupt_db, tmp_path / "other.db")
    execute_sql(other, "PRAGMA application_id = 7")
    assert "not an instr store" in run_sqlite_shell(extension_environment, other, status=1).stderr


def test_extension_preserves_the_locks_of_other_connections(extension_environment, tmp_path):
    store = Store(tmp_path / "live.db")
    store.add_run().add_process(state=0)
    script = f"""
import os, sqlite3
def locks():
    return [line.split()[1:] for line in open("/proc/locks") if f" {{os.getpid()}} " in line]
other_connection = sqlite3.connect("{store.write()}")
other_connection.execute("SELECT * FROM runs").fetchall()
before = locks()
db = sqlite3.connect("{store.path}")
db.enable_load_extension(True)
db.load_extension("{SQLITE_EXTENSION}")
db.close()
assert before and sorted(locks()) == sorted(before)
"""
    run_command(sys.executable, "-c", script, env=extension_environment)
