"""Time windows over chunks that exist only as summaries."""

import re

import pytest
from harness import execute_sql, get_call_counts, query_rows, run_query
from stores import EPOCH, Function, Module, Store, make_call_sites

MS, SECOND = 10**6, 10**9
HANDLE = Function("handle")
CALL_PERIOD_NS = 10 * MS
STORED_FOR_NOW = 2  # for Thread.flush: as under --max-size or in a snapshot


def add_process(path):
    store = Store(path)
    return store, store.add_run(Module(make_call_sites(HANDLE))).add_process()


def write_calls(store, thread, seconds, is_stored=lambda time_ns: False):
    """A call starts every CALL_PERIOD_NS, and each is 1 us longer than the one before."""
    for _ in range(2 * seconds):
        for _ in range(50):
            duration_ns = MS + (thread.now - EPOCH) // CALL_PERIOD_NS % 5000 * 1000
            thread.call(HANDLE, duration_ns).wait(CALL_PERIOD_NS - duration_ns)
        thread.flush(stored=STORED_FOR_NOW if is_stored(thread.now - EPOCH) else False)
        store.commit()


def query_window(db, start, end):
    """Returns the number of calls, and the stated resolution, start and end in seconds."""
    window = "--from", f"{start}s", "--to", f"{end}s"
    note = run_query(db, "top", *window).stderr
    stated = re.search(r"resolution of (\S+)s: .* at most (\S+)s to (\S+)s", note)
    return get_call_counts(db, *window)["handle"], *map(float, stated.groups())


@pytest.fixture(scope="module")
def summarized_db(tmp_path_factory):
    """100 s of calls, of which only those from 96 s to 98 s are stored."""
    store, process = add_process(tmp_path_factory.mktemp("windows") / "trace.db")
    write_calls(store, process.add_thread(), 100, lambda time_ns: 96 < time_ns / SECOND <= 98)
    return store.write()


@pytest.mark.parametrize("start, end", [(93.3, 95.3), (94.2, 94.3), (20.7, 50.7), (95.5, 96.755)])
def test_a_window_is_widened_to_the_range_that_its_note_states(summarized_db, start, end):
    call_count, resolution, covered_start, covered_end = query_window(summarized_db, start, end)
    assert resolution <= max(1, (100 - start) / 8)
    assert start - resolution <= covered_start <= start and end <= covered_end <= end + resolution
    assert call_count == len([i for i in range(10_000) if covered_start <= i / 100 < covered_end])


def test_a_window_over_stored_chunks_stays_exact(summarized_db):
    window = "--from", "96.255s", "--to", "97.255s"
    assert get_call_counts(summarized_db, *window) == {"handle": 100}
    assert "summarized" not in run_query(summarized_db, "top", *window).stderr


def test_slow_lists_only_calls_that_finish_in_the_window(summarized_db):
    rows = query_rows(summarized_db, "slow", "handle", "--from", "92s", "--to", "94.5s")
    ends = [row["start_ns"] + row["duration_ns"] - EPOCH for row in rows]
    assert len(ends) == 10 and all(92 * SECOND <= end < 94.5 * SECOND for end in ends)


def test_the_number_of_buckets_is_logarithmic_in_time(summarized_db):
    [(count,)] = execute_sql(summarized_db, "SELECT count(*) FROM summaries WHERE thread")
    assert count < 50
    run_query(summarized_db, "check")


def test_threads_that_were_merged_into_their_process_keep_their_times(tmp_path):
    store, process = add_process(tmp_path / "trace.db")
    process.add_thread()
    for start in 0, 0, 2000:
        thread = process.add_thread().wait(start * SECOND)
        write_calls(store, thread, 1)
        thread.finish()
    store.commit(EPOCH + 3000 * SECOND, 1)
    db = store.write()
    assert execute_sql(db, "SELECT count(*) FROM threads") == [(1,)]
    assert get_call_counts(db, "--to", "1000s") == {"handle": 200}
    assert get_call_counts(db, "--from", "1000s") == {"handle": 100}
    run_query(db, "check")


def test_a_run_with_no_end_lasts_until_its_latest_summary(tmp_path):
    store, process = add_process(tmp_path / "t.db")
    write_calls(store, process.add_thread(), 1)
    db = store.write()
    execute_sql(db, "UPDATE processes SET ended_ns = NULL")
    # A long run has several summaries with no process.
    execute_sql(
        db,
        "INSERT INTO summaries (run, first_chunk, chunks, start_ns, end_ns, events, data)"
        " SELECT run, first_chunk, 0, end_ns, ?, 0, data FROM summaries WHERE process IS NULL",
        EPOCH + 9 * SECOND,
    )
    assert query_rows(db, "runs")[0]["duration_ns"] == 9 * SECOND
