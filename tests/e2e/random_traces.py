"""Seeded random traces, and a naive reference model to compare query results with."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import stores
from stores import CALL, END, EVENT, INFERRED_ENTRY, RESUME, RETURN, SUSPEND, THROW, TRUNCATED
from stores import UNWOUND

FUNCTIONS = [stores.Function(name, f"/src/{i % 3}.c", i + 1) for i, name in enumerate("abcdefg")]
LOADS = {f: stores.Site(f, "load", timed=False, locations=((f, 100),)) for f in FUNCTIONS}
UNBOUNDED_WINDOW = (0, 2**63)
PLACEHOLDER = stores.Function("(excluded)", file=None)


def fill_thread(thread, random, steps):
    suspended = []
    for _ in range(steps):
        thread.wait(random.choice([0, 1, 7, 300, int(10 ** random.uniform(0, 7))]))
        depth, sample = len(thread.stack), random.random()
        if sample < 0.44 and depth < 9:
            thread.enter(random.choice(FUNCTIONS[: random.choice([2, 7])]))
        elif sample < 0.78 and depth:
            thread.leave()
        elif sample < 0.82 and depth:
            thread.add_op(random.choice([THROW, UNWOUND]))
        elif sample < 0.84 and depth:
            suspended.append(thread.stack[-1])
            thread.add_op(SUSPEND)
        elif sample < 0.86 and suspended:
            call = suspended.pop()
            thread.add_op(RESUME if call.start else INFERRED_ENTRY, call.function, call.start)
        elif sample < 0.87:
            thread.add_op(INFERRED_ENTRY, random.choice(FUNCTIONS))
        elif sample < 0.875:
            thread.add_gap(random.randrange(10**6), random.randrange(1, 99))
        elif sample < 0.95 and depth:
            thread.add_event(LOADS[thread.stack[-1].function])
        elif sample < 0.99:
            thread.flush()
        else:
            # A bucket holds at most a minute.
            thread.add_op(stores.CLOCK).flush().process.run.store.commit()
            thread.wait(random.choice([0, 61 * 10**9]))
    while thread.stack and random.random() < 0.8:
        thread.add_op(END)


def write_random_run(path, random, steps=500):
    """Writes a store of one run: two processes, three threads."""
    store = stores.Store(path)
    run = store.add_run(stores.Module([*stores.make_call_sites(*FUNCTIONS), *LOADS.values()]))
    for pid, threads in (100, 2), (200, 1):
        process = run.add_process(pid)
        for _ in range(threads):
            fill_thread(process.add_thread(), random, steps)
    store.write()
    return run


def fold_thread(thread, excluded):
    """Returns a copy of `thread` as --exclude shows it. `excluded` is a set of names."""
    ops, stack = [], []  # the function that each open call shows as, or None if it is folded
    for op in thread.ops:
        function = op.function
        if op.kind in (CALL, RESUME, INFERRED_ENTRY):
            if function.symbol in excluded:
                function = None if stack else PLACEHOLDER
            stack.append(function)
        elif op.kind in (RETURN, THROW, UNWOUND, END, SUSPEND, TRUNCATED):
            function = stack.pop()
        elif op.kind == EVENT and function.symbol in excluded:
            function = [shown for shown in stack if shown][-1]
        ops.append(replace(op, function=function) if function else stores.Op(stores.CLOCK, op.time))
    return replace(thread, ops=ops)


@dataclass
class Slice:
    """A call from its push to its pop."""

    thread: stores.Thread
    path: tuple  # of names, outermost first
    push: stores.Op
    end: int = 0
    end_kind: int = None  # the kind of the op that popped the call; None while it is open
    children: list = field(default_factory=list)

    @property
    def name(self):
        return self.path[-1]

    def get_total_ns(self, window):
        return max(0, min(self.end, window[1]) - max(self.push.time, window[0]))

    def get_self_ns(self, window, depth=None):
        hidden = len(self.path) == depth
        return self.get_total_ns(window) - sum(
            c.get_total_ns(window) for c in self.children if not hidden
        )

    def has_start_in(self, window):
        return self.push.kind == CALL and window[0] <= self.push.time < window[1]

    def get_latency(self, window=UNBOUNDED_WINDOW):
        finished = (
            self.end_kind in (RETURN, THROW, UNWOUND, END) and window[0] <= self.end < window[1]
        )
        return self.end - self.push.start if finished and self.push.start else None


def list_slices(threads):
    """Returns the slices of each thread in turn, in push order."""
    slices = []
    for thread in threads:
        stack = []
        for op in thread.ops:
            if op.kind in (CALL, RESUME, INFERRED_ENTRY):
                path = (*(stack[-1].path if stack else ()), op.function.symbol)
                slices.append(Slice(thread, path, op, thread.ops[-1].time))
                if stack:
                    stack[-1].children.append(slices[-1])
                stack.append(slices[-1])
            elif op.kind in (RETURN, THROW, UNWOUND, END, SUSPEND, TRUNCATED):
                stack[-1].end, stack[-1].end_kind = op.time, op.kind
                stack.pop()
    return slices


def list_events(threads, window=UNBOUNDED_WINDOW):
    """Returns (time, tid, function) of each event in `window`, thread by thread."""
    return [
        (op.time, thread.tid, op.function.symbol)
        for thread in threads
        for op in thread.ops
        if op.kind in (EVENT, CALL, RETURN, THROW) and window[0] <= op.time < window[1]
    ]


def compute_totals(slices, window, subject, depth=None):
    """Maps each subject(slice) with activity in `window` to its sums and sorted latencies."""
    sums, latencies = defaultdict(Counter), defaultdict(list)
    for call in slices:
        if depth and len(call.path) > depth:
            continue
        entry = sums[subject(call)]
        entry["calls"] += call.has_start_in(window)
        entry["self_ns"] += call.get_self_ns(window, depth)
        entry["total_ns"] += call.get_total_ns(window) * (call.name not in call.path[:-1])
        entry["unwound"] += call.end_kind in (THROW, UNWOUND) and window[0] <= call.end < window[1]
        if call.get_latency(window) is not None:
            latencies[subject(call)].append(call.get_latency(window))
    return {
        key: (entry, sorted(latencies[key]))
        for key, entry in sums.items()
        if any(entry.values()) or latencies[key]
    }


def get_quantile(ordered, fraction):
    return ordered[max(math.ceil(fraction * len(ordered)), 1) - 1]
