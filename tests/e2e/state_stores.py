"""Hand-made stores with thread states and library calls."""

from query_helpers import MS
from stores import Function, Module, Store, make_call_sites

MAIN, HANDLE, EXPIRE = map(Function, ["main", "handle", "expire"])
POLL, FSYNC, SLEEP, JOIN = (
    Function(name, file="", library=True) for name in ("poll", "fsync", "usleep", "pthread_join")
)


def add_process(store):
    sites = make_call_sites(MAIN, HANDLE, EXPIRE, POLL, FSYNC, SLEEP, JOIN)
    return store.add_run(Module(sites)).add_process()


def block_in(thread, function, blocked_ns, runnable_ns=0, **counts):
    """Records a call of `function` that takes no CPU time."""
    thread.enter(function).wait_in_states(
        blocked_ns + runnable_ns, blocked_ns=blocked_ns, runnable_ns=runnable_ns, **counts
    )
    return thread.leave()


def create_server_store(path):
    """One second, in which one thread handles two requests and two others sleep."""
    store = Store(path, has_states=True)
    process = add_process(store)
    thread = process.add_thread().enter(MAIN).wait(20 * MS)
    for _ in range(2):
        block_in(thread, POLL, 400 * MS).enter(HANDLE)
        thread.wait_in_states(60 * MS, runnable_ns=40 * MS, page_faults=7)
        block_in(thread, FSYNC, 30 * MS, page_faults=1, major_faults=1).leave()
    thread.leave().finish()
    for _ in range(2):
        block_in(process.add_thread().enter(EXPIRE), SLEEP, 995 * MS, 5 * MS).leave().finish()
    return store.write()
