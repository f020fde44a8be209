"""Seeded random traces with irregular stacks, and a reference model of the `calls` table."""

import random

from stores import CALL, END, INFERRED_ENTRY, RESUME, RETURN, SUSPEND, THROW, TRUNCATED, UNWOUND
from stores import Function, Module, Store, make_call_sites

FUNCTIONS = [Function(name, line=10 * i + 1) for i, name in enumerate(["main", "f", "g", "rare"])]
OUTCOMES = {RETURN: "returned", THROW: "threw", UNWOUND: "unwound", END: "exited"}
OUTCOMES |= {TRUNCATED: "cut", SUSPEND: "suspended"}


def switch_stack(thread, suspended, rng):
    frames = list(thread.stack)
    for _ in frames:
        thread.add_op(SUSPEND)
    suspended.append(frames)
    for frame in suspended.pop(rng.randrange(len(suspended))):
        thread.add_op(RESUME if frame.start else INFERRED_ENTRY, frame.function, frame.start)
    thread.wait(1)


def generate_ops(thread, rng, steps, shortest_ns):
    """Adds `steps` random ops to `thread`: recursion, exceptions, fibers, gaps and open calls."""
    suspended = [[], []]
    for _ in range(steps):
        thread.wait(shortest_ns + rng.choice([0, 0, 1, 7, 300, 5000]))
        sample = rng.random()
        if sample < 0.01:
            thread.add_gap(1000, 5).add_op(INFERRED_ENTRY, FUNCTIONS[0])
        elif sample < 0.04:
            switch_stack(thread, suspended, rng)
        elif sample < 0.14:
            thread.flush()
        elif sample < 0.6 or not thread.stack:
            thread.enter(rng.choices(FUNCTIONS, [2, 10, 10, 1])[0])
        else:
            thread.add_op(rng.choices([RETURN, THROW, UNWOUND], [10, 1, 1])[0])
    while thread.serial % 2 == 0 and thread.stack:
        thread.add_op(END)


def create_random_store(path, seed, runs=1, steps=300, shortest_ns=0):
    store, rng = Store(path), random.Random(seed)
    for _ in range(runs):
        trace = store.add_run(Module(make_call_sites(*FUNCTIONS)))
        for pid in 1000, 2000:
            process = trace.add_process(pid)
            for name in "main", "worker":
                generate_ops(process.add_thread(name), rng, steps, shortest_ns)
    store.write()
    return store


def list_expected_calls(thread):
    """Returns the expected row for each call that began on `thread`."""
    calls, stack, suspended, previous_time = [], [], [], 0
    for op in thread.ops:
        if stack and stack[-1]:
            stack[-1][1]["self_ns"] += op.time - previous_time
        previous_time = op.time
        if op.kind == CALL:
            call = dict(function=op.function.symbol, depth=len(stack) + 1, start_ns=op.time)
            calls.append(call | dict(end_ns=None, duration_ns=None, self_ns=0, outcome="open"))
            stack.append((op.function, calls[-1]))
        elif op.kind == RESUME:
            matching_frames = [
                f for f in suspended if (f[0], f[1]["start_ns"]) == (op.function, op.start)
            ]
            suspended = [frame for frame in suspended if frame is not matching_frames[-1]]
            stack.append(matching_frames[-1])
            matching_frames[-1][1]["outcome"] = "open"
        elif op.kind == INFERRED_ENTRY:
            stack.append(None)
        elif op.kind >= RETURN and (frame := stack.pop()):
            call = frame[1]
            call["outcome"] = OUTCOMES[op.kind]
            if op.kind == SUSPEND:
                suspended.append(frame)
            elif op.kind != TRUNCATED:
                call |= dict(end_ns=op.time, duration_ns=op.time - call["start_ns"])
    return calls
