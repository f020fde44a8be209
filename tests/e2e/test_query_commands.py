"""Each command's own behaviour, on stores with known content."""

import json

import pytest

from harness import execute_sql, query_rows, run_query
from query_helpers import APP, IDLE, MAIN, MS, PARSE, SECOND, US, WORK, create_single_thread_store
from query_helpers import select_columns, write_sample_calls
from stores import END, EPOCH, FLOAT, STRING, THROW, Field, Function, Module, Site, Store
from stores import make_call_sites


def test_explain_finds_the_differing_callee(tmp_path):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    thread.enter(MAIN)
    for number in range(300):
        thread.enter(WORK).wait(US).call(PARSE, 2 * US)
        if number in (100, 200):
            thread.enter(PARSE).flush().call(IDLE, number * MS).leave()
        thread.leave()
        if number % 7 == 0:
            thread.flush()
    db = store.write()
    keys = "function", "slow_ns", "typical_ns", "self_difference_ns", "slow_calls", "typical_calls"
    assert select_columns(query_rows(db, "explain", "work"), *keys) == [
        ("work", 200 * MS + 3 * US, 3 * US, 0, 1, 1),
        ("parse", 200 * MS + 2 * US, 2 * US, 0, 2, 1),
        ("idle", 200 * MS, 0, 200 * MS, 1, 0),
    ]
    assert "100 ms, is in idle" in run_query(db, "explain", "work", "--rank", 2).stderr
    assert select_columns(
        query_rows(db, "explain", "work", "--depth", 2), "self_difference_ns"
    ) == [0, 200 * MS]


def test_explain_shows_callees_absent_from_the_slow_call(tmp_path):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    for _ in range(5):
        thread.enter(WORK).call(PARSE, MS).leave()
    thread.enter(WORK).call(IDLE, 5 * MS).leave()
    assert select_columns(
        query_rows(store.write(), "explain", "work"), "function", "difference_ns"
    ) == [
        ("work", 4 * MS),
        ("idle", 5 * MS),
        ("parse", -MS),
    ]


def test_replay_folds_only_identical_subtrees(tmp_path):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    thread.enter(MAIN)
    for parses in 2, 2, 2, 3:
        thread.enter(WORK).flush()
        for _ in range(parses):
            thread.call(PARSE, 10)
        thread.leave()
    thread.call(IDLE, 500).enter(IDLE).wait(1).add_op(THROW)
    db = store.write()
    assert select_columns(
        query_rows(db, "replay"), "function", "calls", "duration_ns", "outcome"
    ) == [
        ("main", 1, 591, "open"),
        ("work", 3, 60, "returned"),
        ("parse", 6, 60, "returned"),
        ("work", 1, 30, "returned"),
        ("parse", 3, 30, "returned"),
        ("idle", 1, 500, "returned"),
        ("idle", 1, 1, "threw"),
    ]
    assert select_columns(query_rows(db, "replay", "--min-duration", "25ns"), "duration_ns") == [
        591,
        30,
        500,
    ]
    assert select_columns(query_rows(db, "replay", "work", "--depth", 1), "depth", "calls") == [
        (1, 4)
    ]


def test_replay_reports_durations_beyond_its_buffer(tmp_path):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    thread.enter(MAIN)
    for _ in range(2):
        thread.enter(WORK)
        for number in range(12000):
            thread.call(PARSE if number % 2 else IDLE, 1)
            if number % 500 == 0:
                thread.flush()
        thread.leave()
    thread.wait(5).leave()
    rows = query_rows(store.write(), "replay", "--limit", 0)
    assert len(rows) == 24003
    assert [row["duration_ns"] for row in rows if row["depth"] < 3] == [24005, 12000, 12000]


def test_last_shows_the_innermost_calls_of_a_deep_stack(tmp_path):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    thread.enter(MAIN)
    for _ in range(150):
        thread.enter(WORK)
    thread.flush()
    while thread.stack:
        thread.add_op(END)
    db = store.write()
    rows = query_rows(db, "last", "--limit", 2)
    assert select_columns(rows, "event", "depth")[:3] == [
        ("call", 150),
        ("call", 151),
        ("stack", 151),
    ]
    assert len(rows) == 102 and "--depth shows more" in run_query(db, "last").stderr
    assert query_rows(db, "last", "--depth", 200)[-1]["function"] == "main"


@pytest.fixture(scope="module")
def two_builds_db(tmp_path_factory):
    """Two builds in different directories, each with two static functions of one name."""
    store = Store(tmp_path_factory.mktemp("builds") / "t.db")
    for label, times in ("old", (100, 50, 10, 0.1, 0)), ("new", (100, 60, 5, 0.3, 0.2)):
        functions = [Function("step", f"/{label}/{file}", local=True) for file in ("a.c", "b.c")]
        functions += [WORK, IDLE, PARSE]
        thread = (
            store.add_run(Module(make_call_sites(*functions)), label=label)
            .add_process()
            .add_thread()
        )
        for function, ms in zip(functions, times):
            if ms:
                thread.call(function, int(ms * MS))
    store.add_run(APP, label="idle").add_process()
    return store.write()


def test_diff_pairs_functions_across_builds(two_builds_db):
    rows = query_rows(two_builds_db, "diff", "old", "new")
    assert select_columns(rows, "function", "before", "change", "change_percent") == [
        ("step", 50 * MS, 10 * MS, 20),
        ("work", 10 * MS, -5 * MS, -50),
        ("idle", 100 * US, 200 * US, 200),
        ("parse", 0, 200 * US, None),
        ("step", 100 * MS, 0, 0),
    ]
    assert rows[0]["file"] == "/new/b.c"


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("old new --fail-over 10%", 1, "1 function grew by over 10% in self, step"),
        ("old new --fail-over 25%", 0, "passes over growth"),
        ("old new --fail-over 25% --min-duration 250us", 1, "idle the most"),
        ("old new --fail-over 10% --by p99", 1, "in p99"),
        ("old new --fail-over 10% --by calls", 1, "parse the most"),
        ("old old --fail-over 0%", 0, ""),
        ("old idle --fail-over 10%", 1, "run idle has no calls to compare"),
        ("old idle --fail-over 10% --function work", 1, "run idle has no calls to compare"),
    ],
)
def test_diff_fail_over_threshold(two_builds_db, arguments, status, message):
    assert message in run_query(two_builds_db, "diff", *arguments.split(), status=status).stderr


def test_diff_fails_on_many_small_regressions(tmp_path):
    store, functions = Store(tmp_path / "t.db"), [Function(f"f{n}") for n in range(200)]
    for ns in 100, 150:
        thread = store.add_run(Module(make_call_sites(*functions))).add_process().add_thread()
        for function in functions:
            thread.call(function, ns)
    assert (
        "as a whole"
        in run_query(store.write(), "diff", 1, 2, "--fail-over", "10%", status=1).stderr
    )


def test_suggest_qualifies_a_duplicate_name_with_its_file(tmp_path):
    tiny, duplicate = (Function("step", file, local=True) for file in ("/s/a.c", "/s/b.c"))
    store, thread = create_single_thread_store(
        tmp_path / "t.db", Module(make_call_sites(tiny, duplicate, WORK))
    )
    for _ in range(1000):
        thread.call(tiny, 20).call(duplicate, MS)
    thread.call(tiny, SECOND)  # an interruption does not make it big
    thread.call(WORK, 1)
    config = json.loads(run_query(store.write(), "suggest").stdout)
    expected = '!(function_name == "step" && source_file.endswith("/a.c"))'
    assert config["function_pre"]["function"]["filter"] == expected


def make_annotation_site(kind, *fields):
    return Site(Function(f"instr_{kind}"), kind, fields=(Field("name", STRING, 16), *fields))


def test_spans_nest_and_overlap_windows(tmp_path):
    begin, end = make_annotation_site("span_begin"), make_annotation_site("span_end")
    store, first = create_single_thread_store(tmp_path / "t.db", Module([begin, end]))
    second = first.process.add_thread()
    first.add_event(begin, "a").wait(SECOND).add_event(begin, "a").add_event(
        begin, "b"
    ).flush().wait(SECOND)
    first.add_event(end, "a").wait(SECOND).flush().add_event(end, "a")
    second.wait(SECOND // 2).add_event(end, "a")
    db = store.write()
    spans = [("a", SECOND), ("a", 3 * SECOND), ("b", None)]
    assert select_columns(query_rows(db, "spans"), "name", "duration_ns") == spans
    assert select_columns(query_rows(db, "spans", "--from", "2.5s", "--to", "2.6s"), "name") == [
        "a",
        "b",
    ]
    totals = query_rows(db, "spans", "--totals")
    assert select_columns(totals, "name", "spans", "total_ns") == [("a", 2, 4 * SECOND)]
    assert "1 ends of spans" in run_query(db, "spans").stderr


def test_counter_totals(tmp_path):
    counter = make_annotation_site("counter", Field("value", FLOAT))
    store, thread = create_single_thread_store(tmp_path / "t.db", Module([counter]))
    for name, value in ("queue", 4.0), ("load", -0.5), ("queue", 10.0), ("queue", 1.0):
        thread.wait(1).add_event(counter, name, value)
    rows = query_rows(store.write(), "counters", "q*", "--totals")
    assert rows == [{"samples": 3, "min": 1, "mean": 5, "max": 10, "last": 1, "name": "queue"}]


@pytest.fixture
def chunked_db(tmp_path):
    """Two threads with different work; the first has three chunks."""
    store, thread = create_single_thread_store(tmp_path / "t.db")
    thread.call(IDLE, MS).flush().call(IDLE, 2 * MS).flush()
    write_sample_calls(thread)
    store.commit()
    thread.process.add_thread().call(PARSE, MS)
    return store.write()


FLIP = "data = CAST(substr(data, 1, 20) || 'xx' || substr(data, 23) AS BLOB)"
OTHER = "(SELECT data FROM summaries WHERE thread = 2)"


@pytest.mark.parametrize(
    "damage, parts",
    [
        (f"UPDATE chunks SET {FLIP} WHERE id = 2", ["chunk"]),
        ("UPDATE chunks SET events = 9 WHERE id = 2", ["chunk"]),
        ("UPDATE chunks SET functions = zeroblob(8) WHERE id = 2", ["chunk"]),
        ("UPDATE chunks SET sequence = 9 WHERE id = 2", ["chunk"]),
        (f"UPDATE summaries SET {FLIP} WHERE thread = 1", ["summary"]),
        (f"UPDATE summaries SET data = {OTHER} WHERE thread = 1", ["run", "summary"]),
        (f"UPDATE summaries SET data = {OTHER} WHERE process IS NULL", ["run"]),
        ("UPDATE processes SET events = 1", ["process"]),
        ("UPDATE processes SET lost = 1", ["process"]),
        ("UPDATE modules SET sites = x'00'", ["site table"]),
        ("DELETE FROM threads WHERE id = 2", ["file"]),
    ],
)
def test_check_detects_corruption(chunked_db, damage, parts):
    assert "no faults: read 4 chunks" in run_query(chunked_db, "check").stderr
    execute_sql(chunked_db, damage)
    rows = json.loads(run_query(chunked_db, "check", "--format", "json", status=1).stdout)
    assert select_columns(rows, "part") == parts


def test_check_detects_a_corrupt_page(chunked_db):
    ((page,),) = execute_sql(
        chunked_db, "SELECT rootpage FROM sqlite_master WHERE name = 'gaps_of_process'"
    )
    ((size,),) = execute_sql(chunked_db, "PRAGMA page_size")
    with chunked_db.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * 16)
    assert "file" in run_query(chunked_db, "check", status=1).stdout


def test_a_corrupt_chunk_does_not_affect_other_chunks(chunked_db):
    execute_sql(chunked_db, f"UPDATE chunks SET {FLIP} WHERE id = 2")
    for command in "tree", "replay", "events":
        assert "chunk 2 is damaged" in run_query(chunked_db, command).stderr
    assert select_columns(query_rows(chunked_db, "replay", "idle"), "start_ns", "calls") == [
        (EPOCH, 1)
    ]
    assert len(query_rows(chunked_db, "events")) == 14
