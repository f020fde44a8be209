"""Generated statements give the same rows as over the same tables copied into plain SQLite."""

import json
import os
import sqlite3
import sys
from collections import Counter

import pytest
from harness import BIN, MEMORY_PROGRAMS, SQLITE_EXTENSION, build_program, execute_sql, query_rows
from harness import run_command, trace_command
from query_helpers import query_tuples
from random_stacks import create_random_store
from random_statements import StatementGenerator

SEED = int(os.environ.get("INSTR_TEST_SEED", 1))
EXTENSION_SCRIPT = """
import json, sqlite3, sys
db = sqlite3.connect(f"file:{sys.argv[1]}?mode=ro", uri=True)
db.enable_load_extension(True)
db.load_extension(sys.argv[2])
if sys.argv[3:]:
    db.create_collation("initial", lambda a, b: (a[:1] > b[:1]) - (a[:1] < b[:1]))
print(json.dumps([db.execute(statement).fetchall() for statement in json.load(sys.stdin)]))
db.close()
"""


@pytest.fixture(scope="module")
def call_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("calls") / "t.db"
    return create_random_store(path, seed=3, runs=3, steps=60).path


@pytest.fixture(scope="module")
def memory_store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("memory")
    source, flags = MEMORY_PROGRAMS / "small_mix.c", ("--instr-config=memory", "-O1", "-g")
    program = build_program(source, directory / "program", *flags)
    for _ in range(2):
        trace_command(directory / "t.db", program)
    return directory / "t.db"


def copy_tables(store, *options):
    """Returns a connection with an unconstrained scan of each table, and the table names."""
    db = sqlite3.connect(":memory:")
    tables = [row["table"] for row in query_rows(store, "sql")]
    for table in tables:
        columns = query_tuples(store, f"PRAGMA table_info({table})")
        definitions = ", ".join(f'"{column[1]}" {column[2]}' for column in columns)
        db.execute(f"CREATE TABLE {table} ({definitions})")
        rows = query_tuples(store, f"SELECT * FROM {table}", *options)
        db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
    return db, tables


def run_in_extension(environment, store, statements, *flags):
    command = sys.executable, "-c", EXTENSION_SCRIPT, store, SQLITE_EXTENSION, *flags
    return json.loads(run_command(*command, env=environment, input=json.dumps(statements)).stdout)


def assert_same_rows(db, statements, results):
    mismatches, non_empty_count = [], 0
    for statement, rows in zip(statements, results, strict=True):
        expected = db.execute(statement).fetchall()
        is_ordered = statement.rfind("ORDER BY") > statement.rfind(")")
        collect = list if is_ordered else Counter
        if collect(map(tuple, rows)) != collect(expected):
            mismatches.append(statement)
        non_empty_count += any(map(any, expected))
    assert not mismatches, "\n".join(sorted(mismatches, key=len))
    assert non_empty_count > len(statements) / 3


def generate_statements(db, tables, count):
    generator = StatementGenerator(db, tables, SEED)
    return [generator.generate_statement() for _ in range(count)]


@pytest.mark.parametrize("store_name", ["call_store", "memory_store"])
def test_the_extension_agrees_with_plain_tables(request, extension_environment, store_name):
    store = request.getfixturevalue(store_name)
    db, tables = copy_tables(store, "--all-runs")
    statements = generate_statements(db, tables, 400)
    assert_same_rows(db, statements, run_in_extension(extension_environment, store, statements))


@pytest.mark.parametrize(
    "store_name, options",
    [
        ("call_store", ["--all-runs"]),
        ("call_store", ["--thread", "worker", "--from", "5us", "--depth", "4"]),
        ("memory_store", ["--all-runs"]),
        ("memory_store", ["--function", "write_blocks"]),
    ],
)
def test_the_command_agrees_with_plain_tables(request, store_name, options):
    store = request.getfixturevalue(store_name)
    db, tables = copy_tables(store, *options)
    statements = generate_statements(db, tables, 50)
    assert_same_rows(
        db, statements, [query_tuples(store, statement, *options) for statement in statements]
    )


def test_cases_that_the_generator_seldom_reaches(call_store, memory_store, extension_environment):
    for store, options, statements in [
        (
            call_store,
            ["--all-runs"],
            [
                "SELECT count(*) FROM calls JOIN processes USING (run)",
                "SELECT count(*) FROM threads NATURAL JOIN (SELECT thread FROM calls)",
                "SELECT count(*) FROM calls WHERE function IN (SELECT 'F' COLLATE NOCASE)",
                "SELECT count(*) FROM events WHERE function = 'F' COLLATE NOCASE"
                " OR function = 'G' COLLATE NOCASE",
                "SELECT count(*) FROM calls"
                " WHERE (function, run) IN (SELECT 'F' COLLATE NOCASE, 1)",
                "SELECT count(*) FROM calls WHERE (run, function) IN (SELECT '1', 'f')",
            ],
        ),
        (
            memory_store,
            ["--all-runs"],
            [f"SELECT sum(last_misses) FROM accesses WHERE process = {id}" for id in (2, 3)],
        ),
        (
            memory_store,
            ["--function", "main"],
            [
                f"SELECT count(*) FROM blocks WHERE function = '{name}'"
                for name in ("replace_block", "write_block")
            ],
        ),
    ]:
        db, _ = copy_tables(store, *options)
        assert_same_rows(
            db, statements, [query_tuples(store, item, *options) for item in statements]
        )
        if options == ["--all-runs"]:
            assert_same_rows(
                db, statements, run_in_extension(extension_environment, store, statements)
            )
    custom = "SELECT count(*) FROM calls WHERE function IN (SELECT 'rx' COLLATE initial)"
    plain = "SELECT count(*) FROM calls WHERE function = 'rare'"
    actual, expected = run_in_extension(
        extension_environment, call_store, [custom, plain], "with collation"
    )
    assert actual == expected != [[0]]


def test_placeholder_names_match_patterns(tmp_path):
    store = create_random_store(tmp_path / "t.db", seed=1, steps=20).path
    execute_sql(store, "UPDATE modules SET sites = x'00'")
    count = "SELECT count(*) FROM calls"
    assert (
        query_tuples(store, f"{count} WHERE function LIKE '%known%'")
        == query_tuples(store, count)
        != [(0,)]
    )


def test_a_join_scans_only_the_runs_that_match(call_store):
    """SQLite's plan: one run is found by its label, and only then are its calls scanned."""
    statement = "SELECT count(*) FROM calls JOIN runs USING (run) WHERE label = 'x'"
    command = BIN / "instr-query", "--db", call_store, "sql", "--all-runs"
    assert "INDEX 0:r=" in run_command(*command, f"EXPLAIN QUERY PLAN {statement}").stdout
