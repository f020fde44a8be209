"""`instr-query heap` after the events are gone, and `heap growth`. The oracles are the answer from
the events of the same run, and the program's own counts."""

import json
import shutil
import time

import pytest
from daemon_fixture import DaemonFixture
from harness import MEMORY_PROGRAMS, ROOT, build_program, execute_sql, find_line, query_rows
from harness import record_preset, run_query, trace_command, wait_until
from test_store_faults import SmallDisk

SOURCE = MEMORY_PROGRAMS / "heap_service.c"
MIB = 1 << 20
SUMMARY_NOTE = "this answer is from summaries"


@pytest.fixture(scope="module")
def heap_program(tmp_path_factory):
    output = tmp_path_factory.mktemp("heap_service") / "heap_service"
    return build_program(SOURCE, output, "--instr-config=heap", "-O1", "-g", "-pthread")


@pytest.fixture
def heap_daemon(tmp_path_factory, heap_program):
    with DaemonFixture(tmp_path_factory.mktemp("s"), heap_program) as fixture:
        yield fixture


def copy_without_events(db):
    copy = shutil.copy(db, db.with_name("summaries.db"))
    execute_sql(copy, "DELETE FROM chunks")
    return copy


def query_heap(db, *arguments):
    """Returns the sorted rows, without the keys that only events can give."""
    event_keys = "time_ns", "pid", "thread", "tid", "address", "span"
    rows = query_rows(db, "heap", *arguments, "--limit", 0)
    rows = [{key: row[key] for key in row if key not in event_keys} for row in rows]
    return sorted(rows, key=repr)


def get_values(db, key, *arguments):
    """Returns the value of `key` by innermost function, without libc's blocks."""
    rows = query_heap(db, *arguments, "--depth", 1)
    return {row["function"]: row[key] for row in rows if row.get("kind") != "libc"}


def start_service(daemon, *lines):
    return daemon.start_service(
        *lines, env={"INSTR_SOCKET": daemon.socket, "INSTR_ON_FULL": "wait"}
    )


def finish_service(service):
    service.process.stdin.close()
    assert service.process.wait(60) == 0


@pytest.fixture(scope="module")
def service_stores(tmp_path_factory, heap_program):
    db = tmp_path_factory.mktemp("whole") / "t.db"
    commands = "leak 30 threads 20000 hold 9 leak 5 release 9 map 7 remap 5 threads 1000"
    output = trace_command(db, heap_program, input=commands).stdout
    return db, copy_without_events(db), list(map(int, output.split()))


@pytest.mark.parametrize(
    "arguments",
    [
        "leaks",
        "leaks --libc",
        "peak",
        "growth",
        "allocations",
        "allocations --exclude allocate_recursively --exclude main",
        "allocations --function allocate_recursively --depth 2",
    ],
)
def test_summaries_agree_with_events(service_stores, arguments):
    events_db, summaries_db, _ = service_stores
    expected = query_heap(events_db, *arguments.split())
    assert expected and query_heap(summaries_db, *arguments.split()) == expected


def test_summaries_agree_with_program_counts(service_stores):
    events_db, db, (leaked, _, held, leaked_later, _, mapped, remapped, _) = service_stores
    assert get_values(db, "bytes", "leaks") == {"leak_blocks": leaked + leaked_later}
    assert get_values(db, "bytes", "peak")["hold_blocks"] == held
    assert get_values(db, "bytes", "growth") == {
        "leak_blocks": leaked + leaked_later,
        "map_anonymous": mapped,
        "remap_pages": remapped,
    }
    assert get_values(db, "line", "growth")["map_anonymous"] == find_line(SOURCE, "MAP_ANONYMOUS")
    assert get_values(db, "kind", "growth")["remap_pages"] == "mmap"
    peak_bytes = sum(row["bytes"] for row in query_heap(events_db, "peak"))
    assert max(row["peak_bytes"] for row in query_heap(db, "timeline")) == peak_bytes
    assert SUMMARY_NOTE in run_query(db, "heap").stderr
    assert SUMMARY_NOTE not in run_query(events_db, "heap").stderr


@pytest.mark.parametrize(
    "source, flags, view",
    [("families.cpp", (), "allocations"), ("plain_heap.c", ("-static",), "temporary")],
)
def test_summaries_agree_for_other_allocator_calls(tmp_path, source, flags, view):
    db, _ = record_preset(tmp_path, MEMORY_PROGRAMS / source, "heap", *flags)
    summaries_db = copy_without_events(db)
    for compared_view in "leaks", view:
        expected = query_heap(db, compared_view)
        assert expected and query_heap(summaries_db, compared_view) == expected


def test_damaged_summary_is_reported(service_stores, tmp_path):
    db = shutil.copy(service_stores[1], tmp_path)
    execute_sql(db, "UPDATE interval_summaries SET data = x'28b52ffd00'")
    assert "heap summaries that are damaged" in run_query(db, "heap").stderr


@pytest.mark.parametrize("kind, name", enumerate(["heap", "lock", "global", "snapshots"]))
def test_check_reports_damaged_interval_summary(tmp_path, kind, name):
    db = shutil.copyfile(ROOT / "tests/fixtures/format-3.db", tmp_path / "t.db")
    [(row_id,)] = execute_sql(db, "SELECT max(id) FROM interval_summaries WHERE kind = ?", kind)
    execute_sql(db, "UPDATE interval_summaries SET data = x'28b52ffd00' WHERE id = ?", row_id)
    [fault] = json.loads(run_query(db, "check", "--format", "json", status=1).stdout)
    assert (fault["part"], fault["id"]) == ("interval summary", row_id) and name in fault["fault"]


def test_growth_excludes_memory_of_exited_children(tmp_path, heap_program):
    events_db = tmp_path / "t.db"
    trace_command(events_db, heap_program, input="leak 3 fork 3")
    for db in events_db, copy_without_events(events_db):
        assert get_values(db, "bytes", "growth") == {"leak_blocks": 3000}
        assert get_values(db, "bytes", "growth", "--process", 2)["hold_blocks"] == MIB


def test_holder_without_events_is_unknown(tmp_path):
    events_db, _ = record_preset(tmp_path, MEMORY_PROGRAMS / "shared_mutex.c", "locks", "-pthread")
    for db in events_db, copy_without_events(events_db):
        assert [row["holder"] for row in query_rows(db, "locks")] == [None]


def test_dropped_summaries_are_reported(service_stores, tmp_path):
    db = shutil.copy(service_stores[1], tmp_path)
    last_start = "SELECT max(start_ns) FROM interval_summaries"
    execute_sql(db, f"DELETE FROM interval_summaries WHERE start_ns < ({last_start})")
    assert "earliest heap summaries were dropped" in run_query(db, "heap", "peak").stderr
    assert query_heap(db, "peak") == query_heap(db, "leaks") == []


def mark_time(daemon):
    """Ends the current summary, and returns the time as a value of --from or --to."""
    daemon.flush()
    time.sleep(0.01)
    elapsed_ns = time.time_ns() - daemon.query_scalar("SELECT started_ns FROM runs")
    time.sleep(0.01)
    return f"{elapsed_ns}ns"


def test_growth_compares_two_times(heap_daemon):
    heap_daemon.start()
    service = start_service(heap_daemon, "leak 3", "hold 2")
    start = mark_time(heap_daemon)
    leaked = service.run_commands("leak 40")
    mapped = service.run_commands("threads 100", "release 1", "map 3")
    end = mark_time(heap_daemon)
    service.run_commands("leak 7", "hold 4")
    finish_service(service)
    heap_daemon.stop()
    for db in heap_daemon.db, copy_without_events(heap_daemon.db):
        arguments = "growth", "--from", start, "--to", end
        expected = {"leak_blocks": leaked, "map_anonymous": mapped}
        assert get_values(db, "bytes", *arguments) == expected
        assert get_values(db, "start_bytes", *arguments)["leak_blocks"] == 3000
        assert get_values(db, "bytes", "growth", "--from", end)["hold_blocks"] == 3 * MIB


def test_flight_recorder_keeps_heap(heap_daemon):
    heap_daemon.start("--flight-recorder", "10s")
    finish_service(start_service(heap_daemon, "leak 500", "hold 11", "release 11"))
    heap_daemon.stop()
    assert heap_daemon.query_scalar("SELECT count(*) FROM chunks") == 0
    assert get_values(heap_daemon.db, "bytes", "leaks") == {"leak_blocks": 500_000}
    assert get_values(heap_daemon.db, "bytes", "peak")["hold_blocks"] == 11 * MIB
    result = run_query(heap_daemon.db, "heap", "leaks", "--function", "hold_blocks")
    assert "nothing leaked" in result.stderr


def test_extract_of_flight_recorder_keeps_heap(heap_daemon, tmp_path):
    heap_daemon.start("--flight-recorder", "10s")
    service = start_service(heap_daemon, "leak 3")
    start = mark_time(heap_daemon)
    service.run_commands("leak 40")
    end = mark_time(heap_daemon)
    service.run_commands("leak 7")
    finish_service(service)
    heap_daemon.stop()
    run_query(heap_daemon.db, "extract", "--to", end, "-o", tmp_path / "head.db")
    assert get_values(tmp_path / "head.db", "bytes", "leaks") == {"leak_blocks": 43_000}
    run_query(heap_daemon.db, "extract", "--from", start, "-o", tmp_path / "tail.db")
    growth = get_values(tmp_path / "tail.db", "bytes", "growth", "--from", start)
    assert growth == {"leak_blocks": 47_000}


def test_summaries_wait_in_memory_while_disk_is_full(heap_daemon):
    def get_leaked_bytes():
        rows = disk.query_rows("heap", "leaks", "--function", "leak_blocks")
        return sum(row["bytes"] for row in rows)

    disk = SmallDisk(heap_daemon)
    service = start_service(heap_daemon, "leak 3")
    heap_daemon.flush()
    disk.fill_disk(free_bytes=300 << 10)  # under an eighth of the reserve
    service.run_commands("leak 40")
    heap_daemon.run_ctl("snapshot", status=None)
    assert {gap["reason"] for gap in disk.query_rows("gaps")} == {"store not writable"}
    assert get_leaked_bytes() == 3000
    disk.free_space()
    service.run_commands("leak 7")
    heap_daemon.flush()
    assert get_leaked_bytes() == 50_000


def test_rows_of_ended_processes_do_not_coarsen_live_process(heap_daemon):
    heap_daemon.start()
    service = start_service(heap_daemon, "fork 1")
    wait_until(lambda: heap_daemon.query_scalar("SELECT count(ended_ns) FROM processes") == 1)
    for _ in range(3):
        service.run_commands("leak 1")
        heap_daemon.flush()
    heap_daemon.execute_sql(
        "UPDATE interval_summaries SET data = zeroblob(1100000) WHERE process = 2"
    )
    heap_daemon.run_ctl("gc", "--db", heap_daemon.db, "--max-size", "1M")
    assert heap_daemon.query_scalar("SELECT count(*) FROM interval_summaries WHERE process = 1") > 1
    finish_service(service)


def test_blocks_of_earlier_collector_are_uncertain(heap_daemon):
    heap_daemon.start()
    service = start_service(heap_daemon, "hold 2")
    heap_daemon.flush()
    heap_daemon.kill()
    heap_daemon.start()

    def is_recording():
        service.run_commands(*["remap 2"] * 100)
        heap_daemon.flush()
        return "remap_pages" in get_values(heap_daemon.db, "bytes", "growth")

    wait_until(is_recording)
    heap_daemon.flush()
    service.run_commands("release 2", "leak 4")
    finish_service(service)
    heap_daemon.stop()
    db = copy_without_events(heap_daemon.db)
    assert get_values(db, "uncertain_bytes", "leaks")["hold_blocks"] == 2 * MIB
    assert get_values(db, "uncertain_bytes", "leaks")["leak_blocks"] is None
    assert "may have been freed" in run_query(db, "heap", "leaks").stderr
    peak_notes = run_query(
        db, "heap", "peak", "--function", "hold_blocks", "--function", "leak_blocks"
    ).stderr
    assert "up to 2.0 MiB of the peak" in peak_notes and "the peak is at most" in peak_notes


def test_block_freed_while_paused_is_uncertain(heap_daemon):
    heap_daemon.start()
    service = start_service(heap_daemon, "hold 2")
    heap_daemon.run_ctl("pause")
    service.run_commands("leak 3000", "release 2")
    heap_daemon.run_ctl("resume")
    service.run_commands("leak 3000", "remap 2")
    finish_service(service)
    heap_daemon.stop()
    for db in heap_daemon.db, copy_without_events(heap_daemon.db):
        for view in "leaks", "growth":
            assert get_values(db, "uncertain_bytes", view)["hold_blocks"] == 2 * MIB
        assert get_values(db, "uncertain_bytes", "growth")["remap_pages"] is None
