"""Synthetic stores with the events of libinstr_locks."""

from stores import POINTER, Field, Function, Module, Site, Store, encode_message, make_call_sites


class LocksModule(Module):
    def encode_table(self):
        return encode_message((1, "libinstr_locks")) + super().encode_table()


# In the order of enum lock_site.
SITE_KINDS = 4 * ["lock_wait"] + 3 * ["lock_acquire"]
SITE_KINDS += ["lock_release", "lock_give_up", "condition_wake", "condition_signal"]
SITES = [
    Site(Function("pthread", line=line), kind, fields=(Field("lock", POINTER),))
    for line, kind in enumerate(SITE_KINDS)
]
WAIT, _, WAIT_WRITE, WAIT_CONDITION, ACQUIRE, READ, WRITE, RELEASE, GIVE_UP, WAKE, SIGNAL = SITES
ROOT_FUNCTIONS = [Function(name) for name in "abw"]
HANDLE, SAVE = Function("handle"), Function("save")
LOCK, SYNC = (
    Function(name, file="", line=0, library=True) for name in ("pthread_mutex_lock", "fdatasync")
)


def create_three_thread_store(path, has_states=False):
    """Threads 1, 2 and 3 are named a, b and w, and are in the functions of those names."""
    store = Store(path, has_states=has_states)
    calls = Module(make_call_sites(*ROOT_FUNCTIONS, HANDLE, SAVE, LOCK, SYNC))
    process = store.add_run(LocksModule(SITES), calls).add_process()
    return store, [process.add_thread(f.symbol).enter(f) for f in ROOT_FUNCTIONS]


def acquire_lock(thread, lock, wait_ns=0, timed=True):
    """Calls pthread_mutex_lock, which blocks for `wait_ns`."""
    thread.enter(LOCK, timed)
    if wait_ns:
        thread.add_event(WAIT, lock).wait_in_states(wait_ns, blocked_ns=wait_ns)
    return thread.add_event(ACQUIRE, lock).leave(timed)


def hold_lock(thread, lock, ns):
    """Calls `save`, which holds `lock` for `ns`."""
    return acquire_lock(thread.enter(SAVE), lock).wait(ns).add_event(RELEASE, lock).leave()
