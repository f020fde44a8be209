"""Helpers that read the results and errors of instr-query, and a small sample store."""


from harness import query_rows, run_query
from stores import CLOCK, Function, Module, Store, make_call_sites

MAIN, WORK, PARSE, IDLE = (Function(name) for name in ("main", "work", "parse", "idle"))
APP = Module(make_call_sites(MAIN, WORK, PARSE, IDLE))
US, MS, SECOND = 10**3, 10**6, 10**9


def get_query_error(db, *arguments, status=1):
    """Returns the stderr of a query that must fail with `status`, one error line and no stdout."""
    result = run_query(db, *arguments, status=status)
    assert not result.stdout and result.stderr.count("\n") == 1
    return result.stderr


def query_tuples(db, statement, *options):
    """Runs `statement` with `instr-query sql`."""
    return [tuple(row.values()) for row in query_rows(db, "sql", statement, *options)]


def get_leaked_sizes(db):
    return sorted(row["bytes"] for row in query_rows(db, "heap", "leaks", "--blocks", "--limit", 0))


def sum_columns(rows, *keys):
    return tuple(sum(row[key] or 0 for row in rows) for key in keys)


def select_columns(rows, *keys):
    """Returns a tuple per row, or a single value per row if there is one key."""
    return [row[keys[0]] if len(keys) == 1 else tuple(row[key] for key in keys) for row in rows]


def create_single_thread_store(path, *modules, **options):
    store = Store(path)
    return store, store.add_run(*modules or [APP], **options).add_process().add_thread()


def write_work_calls(thread, count, parse_ns=20, timed=False):
    """Records `count` calls of work, which calls parse, with a checkpoint every 50 calls."""
    for index in range(count):
        thread.enter(WORK, timed).wait(10).call(PARSE, parse_ns, timed).leave(timed)
        if index % 50 == 49:
            thread.add_op(CLOCK)


def create_untimed_store(path):
    """One call of parse takes 8 ms, the other 1,010 take 20 ns, and only 10 of them are timed."""
    store, thread = create_single_thread_store(path)
    thread.enter(MAIN).call(IDLE, MS)
    write_work_calls(thread, 10, timed=True)
    write_work_calls(thread, 520)
    thread.enter(WORK, False).enter(PARSE, False).wait_with_samples(8 * MS)
    thread.leave(False).leave(False)
    write_work_calls(thread, 480)
    thread.leave().finish()
    return store.write()


def write_sample_calls(thread, work_ns=3 * MS, parse_ns=MS):
    """Records main, with 1 ms of self time, calling work twice; each work calls parse once."""
    thread.enter(MAIN).wait(MS)
    for _ in range(2):
        thread.enter(WORK).wait(work_ns).call(PARSE, parse_ns).leave()
    thread.leave().finish()
