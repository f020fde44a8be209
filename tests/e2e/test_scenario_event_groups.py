"""Accesses in an event group are reported individually and in order, despite interruptions.

The programs are random, and all their accesses are volatile, so a Python model predicts them.
"""

import collections
import functools
import random
import time

import pytest
from harness import BINARY_PIPES, build_program, query_rows, trace_command
from runtime_scenarios import EMULATED, EMULATOR, SOURCES, TARGET, ProgramCache, select_size

pytest_plugins = ["daemon_fixture"]

ARENA, PAGE, PHASES, PATHS = 0x20000000, 1 << 16, 12, 40
FAULTING, HANDLERS = (2, 3), ARENA + 4 * PAGE
MARK = (HANDLERS, 1, 1)
KILLED_BY_FAULT = -11  # SIGSEGV
TYPES = {1: "char", 2: "short", 4: "int", 8: "long"}
# A round and a tick each have a call, a return and a load of `arena`. A tick also stores a marker,
# and loads and stores `ticks`.
EVENTS_PER_ROUND, EVENTS_PER_TICK = PHASES + 3, 6
KINDS = {"access": 30, "if": 4, "switch": 1, "loop": 1, "call": 1, "return": 1}
ARMS = {"if": (1, 2), "switch": (3, 7), "loop": (1,)}
native_only = pytest.mark.skipif(EMULATED, reason="needs single-stepping, clone or a daemon")
SEEDS = range(select_size(3, 40))


def generate_statements(rng, depth):
    made = []
    for _ in range(rng.randint(1, 20 >> depth)):
        kind = rng.choices(list(KINDS), KINDS.values())[0]
        if kind == "access" or (depth == 3 and kind != "return"):
            page = rng.choices(range(4), (8, 8, 1, 1))[0]
            offset = 8 * rng.choice((rng.randint(-4, 4), rng.randint(-400, 400)))
            made.append(("access", page, offset, rng.choice(list(TYPES)), rng.randint(0, 1)))
        elif kind in ARMS:
            arms = [generate_statements(rng, depth + 1) for _ in range(rng.choice(ARMS[kind]))]
            made.append((kind, rng.randrange(14), arms))
        elif kind == "call" or depth > 1:
            made.append((kind,))
    return made


def format_statement(statement):
    match statement:
        case "access", page, offset, size, writes:
            location = f"*(volatile {TYPES[size]} *)({'abcd'[page]} + {offset})"
            return f"{location} = 1;" if writes else f"(void){location};"
        case "copy", target, source:
            return f"__builtin_memcpy({'abcd'[target]}, {'abcd'[source]} + 64, 24);"
        case "if", shift, arms:
            return f"if (!(path >> {shift} & 1))" + "else".join(map(format_block, arms))
        case "switch", shift, arms:
            cases = (f"case {i}: {format_block(arm)} break;" for i, arm in enumerate(arms))
            return f"switch (path >> {shift} & 7) {{{''.join(cases)}}}"
        case "loop", shift, (body,):
            return f"for (int i = path >> {shift} & 3; i; i--) {format_block(body)}"
        case ("call",):
            return "getppid();"
    return "return;"


def format_block(body):
    return "{\n" + "\n".join(map(format_statement, body)) + "\n}"


def interpret_statements(body, path):
    """Yields (address, size, is_write), and returns True if `path` reaches a return statement."""
    for statement in body:
        match statement:
            case "access", page, offset, size, writes:
                yield ARENA + page * PAGE + PAGE // 2 + offset, size, writes
            case "loop", shift, arms:
                for _ in range(path >> shift & 3):
                    if (yield from interpret_statements(arms[0], path)):
                        return True
            case kind, shift, arms:
                arm = path >> shift & (1 if kind == "if" else 7)
                if arm < len(arms) and (yield from interpret_statements(arms[arm], path)):
                    return True
            case ("return",):
                return True
    return False


def predict_accesses(body, scenario, faults_to_survive):
    """Yields the accesses of a run. An access is recorded before it happens."""
    for path in range(PATHS):
        protected_pages = set() if scenario == "plain" else set(FAULTING)
        for access in interpret_statements(body, path * 40503):
            yield access
            page = (access[0] - ARENA) // PAGE
            if page not in protected_pages:
                continue
            if not faults_to_survive:
                return
            faults_to_survive -= 1
            protected_pages.remove(page)
            if not scenario.endswith("untraced"):
                yield MARK
            if scenario.startswith("jump"):
                break


@pytest.fixture(scope="module")
def get_program(tmp_path_factory):
    untraced = ProgramCache(tmp_path_factory.mktemp("untraced")).untraced

    @functools.cache
    def build_cached(body, level="-O2"):
        """`body` is a tuple of statements, or a seed from which to generate them."""
        if isinstance(body, int):
            rng = random.Random(body)
            body = [statement for _ in range(6) for statement in generate_statements(rng, 0)]
        directory = tmp_path_factory.mktemp("event_groups")
        head = "int getppid(void);\n"
        head += "void access_pages(char *a, char *b, char *c, char *d, unsigned path)"
        (directory / "walk.c").write_text(head + format_block(body))
        flags = (
            *TARGET,
            "--instr-config=memory",
            level,
            "-D_GNU_SOURCE",
            directory / "walk.c",
            untraced,
        )
        return body, [*EMULATOR, build_program(SOURCES / "event_groups.c", directory / "a", *flags)]

    return build_cached


def query_accesses(db, arguments=""):
    condition = f"address BETWEEN {ARENA} AND {HANDLERS + PAGE} {arguments}"
    sql = f"SELECT address + 0 AS a, size, is_write FROM accesses WHERE {condition}"
    return [tuple(row.values()) for row in query_rows(db, "sql", sql)]


def check_accesses(db, program, scenario, faults_to_survive=-1, status=0, arguments=()):
    body, command = program
    trace_command(db, *command, scenario, PATHS, faults_to_survive, *arguments, status=status)
    assert query_accesses(db) == list(predict_accesses(body, scenario, faults_to_survive))
    assert query_rows(db, "runs")[0]["lost"] == 0
    assert query_rows(db, "check") == []


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "scenario",
    [
        "plain",
        "unprotect_page",
        "unprotect_untraced",
        "jump_to_target",
        "jump_untraced",
        "probe_and_unprotect",
    ],
)
def test_every_access_is_recorded_in_order(get_program, tmp_path, scenario, seed):
    check_accesses(tmp_path / "t.db", get_program(seed), scenario)


@pytest.mark.parametrize("level", ["-O0", "-Os"])
def test_other_optimization_levels(get_program, tmp_path, level):
    check_accesses(tmp_path / "t.db", get_program(0, level), "unprotect_page")


@pytest.mark.parametrize("seed", SEEDS)
def test_the_trace_ends_with_the_fatal_access(get_program, tmp_path, seed):
    for survived in range(6):
        scenario = (
            ("unprotect_page", "probe_and_unprotect", "unprotect_untraced")[survived % 3]
            if survived
            else "no_handler"
        )
        check_accesses(
            tmp_path / f"{survived}.db", get_program(seed), scenario, survived, KILLED_BY_FAULT
        )


# One group, of which the second and the fourth access fault.
TWO_FAULTS = tuple(("access", page, 8 * i, 8, 1) for i, page in enumerate((0, 2, 0, 3, 2, 0)))
TWO_FAULTS_ACCESSES = list(interpret_statements(TWO_FAULTS, 0))


def test_a_second_fault_is_ordered_after_a_long_handler(get_program, tmp_path):
    trace_command(tmp_path / "t.db", *get_program(TWO_FAULTS)[1], "fill_and_unprotect", 1, -1)
    handler = [(HANDLERS + PAGE - 1, 1, 1)] * 10000 + [MARK]
    first, second, third = (TWO_FAULTS_ACCESSES[i : i + 2] for i in (0, 2, 4))
    assert query_accesses(tmp_path / "t.db") == first + handler + second + handler + third


@pytest.mark.parametrize("scenario", ["plain", "unprotect_page"])
def test_a_copy_keeps_both_addresses_before_and_after_a_fault(get_program, tmp_path, scenario):
    """The copies are the first, a middle and the last step, with one or two new addresses."""
    fault = ("access", 2, 0, 8, 1)
    body = (("copy", 0, 0), fault, ("copy", 1, 0), ("access", 0, 128, 8, 0), ("copy", 0, 1))
    trace_command(tmp_path / "t.db", *get_program(body)[1], scenario, PATHS, -1)
    a, b, c = (ARENA + page * PAGE + PAGE // 2 for page in range(3))
    before = [(a + 64, 24, 0), (a, 24, 1), (c, 8, 1)]
    after = [(a + 64, 24, 0), (b, 24, 1), (a + 128, 8, 0), (b + 64, 24, 0), (a, 24, 1)]
    handler = [] if scenario == "plain" else [MARK]
    assert query_accesses(tmp_path / "t.db") == PATHS * (before + handler + after)


def test_a_child_that_a_handler_forks_finishes_the_group(get_program, tmp_path):
    trace_command(tmp_path / "t.db", *get_program(TWO_FAULTS)[1], "unprotect_and_fork", 1, -1)
    parent = list(predict_accesses(TWO_FAULTS, "unprotect_page", -1))[:8]
    assert query_accesses(tmp_path / "t.db", "AND process = 1") == parent
    assert query_accesses(tmp_path / "t.db", "AND process = 2") == parent[3:]
    assert query_rows(tmp_path / "t.db", "runs")[0]["lost"] == 0


def test_many_fibers_can_wait_in_groups(get_program, tmp_path):
    trace_command(tmp_path / "t.db", *get_program(TWO_FAULTS)[1], "yield_fiber", 1000, -1)
    first = [*TWO_FAULTS_ACCESSES[2:4], MARK, *TWO_FAULTS_ACCESSES[4:]]
    assert (
        query_accesses(tmp_path / "t.db")
        == 1000 * TWO_FAULTS_ACCESSES[:2] + first + 999 * TWO_FAULTS_ACCESSES[2:]
    )
    assert query_rows(tmp_path / "t.db", "runs")[0]["lost"] == 0


def test_the_trace_ends_in_the_fiber_that_crashed(get_program, tmp_path):
    trace_command(
        tmp_path / "t.db", *get_program(TWO_FAULTS)[1], "yield_fiber", 3, 0, status=KILLED_BY_FAULT
    )
    assert (
        query_accesses(tmp_path / "t.db") == 3 * TWO_FAULTS_ACCESSES[:2] + TWO_FAULTS_ACCESSES[2:4]
    )


def test_a_handler_can_abandon_a_group_of_its_own(get_program, tmp_path):
    trace_command(tmp_path / "t.db", *get_program(TWO_FAULTS)[1], "probe_and_unprotect", 1000, -1)
    assert (
        query_accesses(tmp_path / "t.db")
        == 1000 * list(predict_accesses(TWO_FAULTS, "unprotect_page", -1))[:8]
    )


@native_only
def test_a_forked_child_continues_from_any_instruction(get_program, tmp_path):
    db, rounds = tmp_path / "t.db", 1200
    assert trace_command(db, *get_program(0)[1], "step_and_fork", rounds, 0).stdout == "0\n"
    sql = f"""SELECT process, address - {ARENA} AS phase FROM accesses
        WHERE address BETWEEN {ARENA} AND {HANDLERS - 1}"""
    phases = collections.defaultdict(list)
    for row in query_rows(db, "sql", sql):
        phases[row["process"]].append(row["phase"])
    assert phases.pop(1) == rounds * list(range(PHASES))
    suffixes = {tuple(range(first, PHASES)) for first in range(PHASES)}
    child_phases = set(map(tuple, phases.values()))
    assert child_phases <= suffixes and len(child_phases) > 1


def test_any_number_of_groups_can_be_abandoned(get_program, tmp_path):
    trace_command(tmp_path / "t.db", *get_program(TWO_FAULTS)[1], "jump_to_target", 2000, -1)
    assert query_accesses(tmp_path / "t.db") == 2000 * [*TWO_FAULTS_ACCESSES[:2], MARK]


@native_only
@pytest.mark.parametrize(
    "scenario, survived, status", [("unprotect_page", -1, 0), ("no_handler", 0, KILLED_BY_FAULT)]
)
def test_a_thread_after_a_clone_vm_child(get_program, tmp_path, scenario, survived, status):
    check_accesses(
        tmp_path / "t.db", get_program(0), scenario, survived, status, arguments=["shared"]
    )


@native_only
def test_the_faulting_access_of_a_hung_process_is_stored_once(get_program, daemon):
    daemon.start()
    command = [*get_program(TWO_FAULTS)[1], "wait_for_input", 1, -1]
    hung_process = daemon.spawn(*command, env={"INSTR_SOCKET": daemon.socket}, **BINARY_PIPES)
    hung_process.stdout.readline()
    for _ in range(2):
        daemon.flush()
        assert query_accesses(daemon.db) == TWO_FAULTS_ACCESSES[:2]
    hung_process.communicate(b"", timeout=60)
    daemon.stop()
    assert query_accesses(daemon.db) == TWO_FAULTS_ACCESSES
    assert daemon.query_rows("runs")[0]["lost"] == 0


def test_a_watch_finds_addresses_that_were_never_recorded(get_program, tmp_path):
    body = tuple(("access", 0, offset, 1, 1) for offset in (0, 2048, -2048))
    trace_command(tmp_path / "t.db", *get_program(body)[1], "plain", PATHS, 0)
    for address, _, _ in interpret_statements(body, 0):
        rows = query_rows(tmp_path / "t.db", "watch", hex(address), "--size", 1, "--limit", 0)
        assert len(rows) == PATHS


@pytest.mark.parametrize(
    "scenario, rounds",
    [
        ("run_timer_rounds", select_size(30_000, 300_000)),
        pytest.param("step_rounds", 1000, marks=native_only),
    ],
)
def test_a_handler_is_ordered_between_the_adjacent_accesses(
    get_program, tmp_path, scenario, rounds
):
    result = trace_command(tmp_path / "t.db", *get_program(0)[1], scenario, rounds, 0, input="")
    stores = marks = 0
    for address, _, _ in query_accesses(tmp_path / "t.db", "AND is_write"):
        if address < HANDLERS:
            assert address == ARENA + stores % PHASES
            stores += 1
        else:
            # The latest store that was recorded may not have happened yet.
            assert (stores - 1 - (address - HANDLERS)) % PHASES in (0, 1)
            marks += 1
    assert (stores, marks) == (rounds * PHASES, int(result.stdout.split()[-1]))
    assert marks > 0


@native_only
def test_a_process_killed_after_any_instruction_loses_no_access(get_program, tmp_path):
    result = trace_command(tmp_path / "t.db", *get_program(0)[1], "step_and_kill", 10_000, 0)
    executed_counts = [int(word) for word in result.stdout.split()]
    assert set(executed_counts) == set(range(PHASES + 1))
    sql = f"""SELECT total(address < {HANDLERS}) AS stores FROM accesses
        WHERE address BETWEEN {ARENA} AND {HANDLERS} GROUP BY process ORDER BY process"""
    recorded = [row["stores"] for row in query_rows(tmp_path / "t.db", "sql", sql)]
    assert {a - b for a, b in zip(recorded, executed_counts, strict=True)} == {0, 1}
    assert query_rows(tmp_path / "t.db", "runs")[0]["lost"] == 0


@native_only
def test_interrupted_groups_are_counted_as_lost_without_a_collector(get_program, daemon, tmp_path):
    def count_fixed_events(run, rounds, output):
        ticks = int(output.split()[-1])
        return run["events"] + run["lost"] - rounds * EVENTS_PER_ROUND - ticks * EVENTS_PER_TICK

    command, rounds = [*get_program(0)[1], "run_timer_rounds"], 4_000_000
    short_result = trace_command(tmp_path / "short.db", *command, 2, 0, input="")
    late_client = daemon.spawn(
        *command, rounds, 0, env={"INSTR_SOCKET": daemon.socket}, **BINARY_PIPES
    )
    late_client.stdout.readline()
    daemon.start()
    time.sleep(0.3)
    output, _ = late_client.communicate(b"", timeout=60)
    daemon.stop()
    (complete,), (partial,) = query_rows(tmp_path / "short.db", "runs"), daemon.query_rows("runs")
    assert partial["events"] > rounds < partial["lost"]
    assert count_fixed_events(partial, rounds, output) == count_fixed_events(
        complete, 2, short_result.stdout
    )
