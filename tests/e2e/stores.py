"""Writes stores with exactly known content, and retains that content as the expected result."""

import base64
import itertools
import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from harness import BUILD, run_command

WRITE_STORE = BUILD / "tests" / "write_store"
EPOCH = 1_780_000_000 * 10**9
EVENT, CLOCK, CALL, RESUME, INFERRED_ENTRY, RETURN, THROW, UNWOUND, END, SUSPEND, TRUNCATED = range(
    11
)
TRACER = 13
SIGNED, UNSIGNED, POINTER, FLOAT, BFLOAT, BYTES, STRING = range(7)
RUNNING, EXITED, ABRUPT = range(3)
ROLES = {CALL: 1, RETURN: 2, THROW: 3}
key_counter = itertools.count(1)


def encode_varint(number):
    return (
        bytes([number & 0x7F | 0x80]) + encode_varint(number >> 7)
        if number > 0x7F
        else bytes([number])
    )


def encode_zigzag(number):
    return number << 1 ^ number >> 63


def encode_message(*fields):
    """Encodes (field number, value) pairs as a protobuf message."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += encode_varint(number << 3) + encode_varint(value)
        else:
            data = value.encode(errors="surrogateescape") if isinstance(value, str) else value
            encoded += encode_varint(number << 3 | 2) + encode_varint(len(data)) + data
    return encoded


@dataclass(frozen=True)
class Function:
    symbol: str
    file: str = "/src/app.c"
    line: int = 1
    local: bool = False
    skipped: str = ""
    library: bool = False  # its `file` must be ""


@dataclass(frozen=True)
class Field:
    name: str
    type: int = SIGNED
    size: int = 8
    lanes: int = 0
    constant: object = None

    def encode_words(self, value):
        count = (self.size * max(self.lanes, 1) + 7) // 8
        if isinstance(value, str):
            value = value.encode(errors="surrogateescape")
        elif isinstance(value, float):
            value = struct.pack({2: "<e", 4: "<f", 8: "<d"}[self.size], value)
        elif isinstance(value, int):
            value = (value % 256**self.size).to_bytes(self.size, "little")
        return struct.unpack(f"<{count}Q", value.ljust(8 * count, b"\0"))


@dataclass(frozen=True)
class Site:
    function: Function
    opportunity: str = "function"
    kind: int = EVENT
    fields: tuple = ()
    timed: bool = True
    locations: tuple = ()  # (function, line), outermost first


CALLS_CONFIG = encode_message(
    (1, "calls"),
    *((6, encode_message((1, f"function_{side}"), (2, "function"))) for side in ("pre", "post")),
)


class Module:
    def __init__(self, sites, functions=(), configs=()):
        self.sites, self.configs = list(sites), configs
        referenced = [f for site in self.sites for f in (site.function, *dict(site.locations))]
        self.functions = list(dict.fromkeys([*referenced, *functions]))

    def encode_table(self):
        files = list(dict.fromkeys(function.file for function in self.functions))
        parts, strings, locations = [(2, file) for file in files], [], 0
        for f in self.functions:
            entry = (1, f.symbol), (2, files.index(f.file)), (3, f.line), (4, f.local)
            parts.append((3, encode_message(*entry, (5, f.skipped), (6, f.library))))
        for number, site in enumerate(self.sites):
            location, shape, constants = 0, [], []
            for f, line in site.locations:
                where = (1, self.functions.index(f)), (2, files.index(f.file)), (3, line)
                parts.append((4, encode_message(*where, (5, location))))
                location = locations = locations + 1
            for f in site.fields:
                constant = f.constant
                if isinstance(constant, str):
                    strings.append(constant)
                    constant = len(strings) - 1
                if constant is not None:
                    constants.append((4, encode_zigzag(constant)))
                entry = (1, f.name), (2, f.type), (3, f.size), (4, f.lanes)
                shape.append((5, encode_message(*entry, (5, constant is not None))))
            role = (2, site.kind in (RETURN, THROW)), (3, ROLES.get(site.kind, 0))
            parts.append((5, encode_message((1, site.opportunity), *role, (4, site.timed), *shape)))
            owner = (1, self.functions.index(site.function)), (2, number), (3, location)
            parts.append((6, encode_message(*owner, *constants)))
        parts = [(12, config) for config in self.configs] + sorted(parts, key=lambda part: part[0])
        return encode_message(*parts, *((7, s) for s in strings))


def make_call_sites(*functions):
    return [Site(function, kind=kind) for function in functions for kind in ROLES]


class States(NamedTuple):
    blocked_ns: int = 0
    runnable_ns: int = 0
    tracer_ns: int = 0
    page_faults: int = 0
    major_faults: int = 0
    estimated_ns: int = 0


@dataclass
class Op:
    kind: int
    time: int
    function: Function = None
    start: int = 0  # pushes: when the call began, or 0
    site: Site = None


@dataclass
class Thread:
    """Records ops with the timestamp `now`, which wait() advances."""

    process: "Process"
    serial: int
    tid: int
    name: str
    now: int
    ops: list = field(default_factory=list)
    stack: list = field(default_factory=list)
    lines: list = field(default_factory=list)
    chunks: int = 0
    record_cost_ps: int = 0  # the modelled cost of each record
    state_intervals: list = field(default_factory=list)  # (start, end, States)

    def begin_chunk(self):
        trace = self.process.run
        start = self.ops[-1].time if self.stack else self.now
        self.lines = [("begin", start, int(trace.store.has_states))]
        for op in self.stack:
            states = self.get_states(op.start, start) if trace.store.has_states else ()
            self.lines.append(("carry", *trace.number_of[op.function], op.start, *states))

    def get_states(self, start, end):
        """Sums the state intervals from `start` to `end`, which must both be times of ops."""
        inside = [states for first, last, states in self.state_intervals if start <= first < end]
        return States(*map(sum, zip(*inside)))

    def add_state_interval(self, start, end, states):
        if not self.lines:
            self.begin_chunk()
        self.state_intervals.append((start, end, states))
        self.lines.append(("states", start, end, *states))

    def wait_in_states(self, ns, **states):
        """Like wait(), between two timed ops of a Store(has_states=True). `states` are fields of
        States, and the rest of `ns` is on the CPU."""
        self.add_state_interval(self.now, self.now + ns, States(**states))
        return self.wait(ns)

    def add_op(self, kind, function=None, start=0, site=None, values=(), timed=True):
        trace = self.process.run
        if not self.lines:
            self.begin_chunk()
        if kind == TRACER and trace.store.has_states:
            previous = self.ops[-1].time
            self.add_state_interval(previous, self.now, States(tracer_ns=self.now - previous))
        words = [start] if kind == RESUME else []
        if RETURN <= kind <= TRUNCATED:
            function = self.stack.pop().function
        if kind in ROLES:
            site = site or trace.call_site[function, kind]
        if site:
            recorded = [f for f in site.fields if f.constant is None]
            words = [word for f, value in zip(recorded, values) for word in f.encode_words(value)]
        op = Op(kind, self.now, function, self.now if kind == CALL else start, site)
        self.ops.append(op)
        if kind in (CALL, RESUME, INFERRED_ENTRY):
            self.stack.append(op)
        location = trace.number_of.get(site or function, (0, 0))
        self.lines.append(("op" if timed else "untimed", kind, self.now, *location, *words))
        return self

    def wait(self, ns):
        self.now += ns
        return self

    def enter(self, function, timed=True):
        return self.add_op(CALL, function, timed=timed)

    def leave(self, timed=True):
        return self.add_op(RETURN, timed=timed)

    def call(self, function, ns, timed=True):
        return self.enter(function, timed).wait(ns).leave(timed)

    def wait_with_samples(self, ns, period_ns=200_000):
        """Like wait(), while the collector samples the thread's position."""
        times = range(self.now + period_ns // 2, self.now + ns, period_ns)
        self.lines += [("sample", time) for time in times]
        return self.wait(ns)

    def add_counted_calls(self, function, count):
        run = self.process.run
        self.add_op(CLOCK).lines.append(
            ("count", *run.number_of[run.call_site[function, CALL]], count)
        )
        return self

    def add_event(self, site, *values):
        if not site.timed:
            self.add_op(CLOCK)
        return self.add_op(site.kind, site.function, site=site, values=values)

    def flush(self, stored=True):
        """Ends the chunk."""
        if self.lines:
            end = ("end", self.process.key, self.serial, self.chunks, int(stored))
            self.process.run.store.lines += [*self.lines, (*end, self.record_cost_ps)]
            self.lines, self.chunks = [], self.chunks + 1
        return self

    def add_gap(self, ns, events, reason=0):
        while self.stack:
            self.add_op(TRUNCATED)
        self.flush()
        gap = self.process.key, self.serial, self.now, self.now + ns, events, reason
        self.process.run.store.lines.append(("gap", *gap))
        return self.wait(ns)

    def add_row(self, ended=0):
        row = self.process.key, self.serial, self.tid, self.process.run.start, ended, self.name
        self.process.run.store.lines.append(("thread", *row))

    def finish(self):
        self.flush().add_row(self.now)


class Process:
    def __init__(self, trace, pid, command, state):
        self.run, self.pid, self.key, self.threads = trace, pid, f"p{next(key_counter)}", []
        row = trace.key, self.key, pid, trace.start, trace.start * (state != RUNNING), state
        trace.store.lines.append(("process", *row, command))

    def add_thread(self, name="main"):
        serial = len(self.threads) + 1
        self.threads.append(Thread(self, serial, self.pid + serial - 1, name, self.run.start))
        self.threads[-1].add_row()
        return self.threads[-1]


class Run:
    def __init__(self, store, modules, start, label, command):
        self.store, self.start, self.key, self.processes = store, start, f"r{next(key_counter)}", []
        self.number_of, self.call_site = {}, {}
        store.lines.append(("run", self.key, start, 0, label, command))
        for module in modules:
            store.lines.append(
                ("module", self.key, base64.b64encode(module.encode_table()).decode())
            )
            for entities in module.functions, module.sites:
                self.number_of |= {entity: (store.modules, i) for i, entity in enumerate(entities)}
            self.call_site |= {(site.function, site.kind): site for site in module.sites}
            store.modules += 1

    def add_process(self, pid=1000, command="./app", state=EXITED):
        self.processes.append(Process(self, pid, command, state))
        return self.processes[-1]

    @property
    def threads(self):
        return [thread for process in self.processes for thread in process.threads]


class Store:
    def __init__(self, path, has_states=False):
        self.has_states = has_states
        self.path, self.lines, self.runs, self.modules = path, [], [], 0

    def add_run(self, *modules, start=None, label="", command="./app"):
        start = start or EPOCH + len(self.runs) * 10**9
        self.runs.append(Run(self, modules, start, label, command))
        return self.runs[-1]

    def commit(self, *retention):
        """Ends the transaction, so a summary bucket can end. `retention`: now_ns, max_age_ns."""
        self.lines.append(("commit", *retention))

    def write(self):
        for thread in (thread for trace in self.runs for thread in trace.threads):
            thread.flush()
        script = "".join("\t".join(map(str, line)) + "\n" for line in self.lines)
        run_command(WRITE_STORE, self.path, input=script)
        return self.path
