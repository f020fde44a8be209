"""Processes, threads and signals."""

import os

import pytest
from runtime_scenarios import LEVELS, OVERFLOW_CALL_COUNT, SELF, Case, parametrize_cases
from runtime_scenarios import select_size

SPAWNED = (SELF, "run_spawned", 100)
FORKS = select_size(10, 100)


def format_spawned_paths(count):
    return f"main={count + 1} main/run_spawned={count} main/run_spawned/run_leaf={100 * count}"


RAW_FORK = f"""./run_leaf={OVERFLOW_CALL_COUNT} ./run_child=1
    ./run_child/run_leaf={OVERFLOW_CALL_COUNT}"""
FORK = f"""./fork_child=1 ./run_leaf={OVERFLOW_CALL_COUNT} ./run_child=1
    ./run_child/run_leaf={OVERFLOW_CALL_COUNT}"""
CLONE = {"run_clone_child": 1, "run_leaf": OVERFLOW_CALL_COUNT, "spin_once": OVERFLOW_CALL_COUNT}

PROCESSES = [
    Case("fork_once", OVERFLOW_CALL_COUNT, FORK, processes=2),
    Case("fork_without_handlers", OVERFLOW_CALL_COUNT, RAW_FORK, processes=2, is_emulable=False),
    Case("fork_by_system_call", OVERFLOW_CALL_COUNT, RAW_FORK, processes=2, is_emulable=False),
    Case(
        "fork_while_busy",
        FORKS,
        f"""run_spin_loop=1 run_spin_loop/spin_once=* fork_repeatedly=2
        fork_repeatedly/fork_child={2 * FORKS} fork_repeatedly/run_leaf={2 * FORKS**2}
        fork_repeatedly/run_child={2 * FORKS} fork_repeatedly/run_child/run_leaf={2 * FORKS**2}""",
        processes=1 + 2 * FORKS,
    ),
    Case(
        "vfork_and_exec",
        OVERFLOW_CALL_COUNT,
        f"""./run_child=3 ./run_child/run_leaf={3 * OVERFLOW_CALL_COUNT} ./exec_command=3
        ./run_leaf=3 {format_spawned_paths(3)}""",
        unwound={"exec_command": 3},
        arguments=SPAWNED,
        processes=4,
        is_emulable=False,
    ),
    Case(
        "vfork_and_close",
        8000,
        "./run_child=1 ./run_child/run_leaf=8000 ./run_leaf=8000",
        is_emulable=False,
    ),
    Case(
        "clone_process",
        OVERFLOW_CALL_COUNT,
        calls=CLONE,
        max_depth=3,
        processes=2,
        is_emulable=False,
    ),
    Case("clone_with_shared_vm", OVERFLOW_CALL_COUNT, calls=CLONE, max_depth=5, is_emulable=False),
    Case("clone_like_vfork", OVERFLOW_CALL_COUNT, calls=CLONE, max_depth=4, is_emulable=False),
    Case("spawn_processes", tree=format_spawned_paths(3), arguments=SPAWNED, processes=4),
    Case(
        "exec_from_thread",
        100,
        f"""./run_leaf=100 run_exec_thread=1 run_exec_thread/run_leaf=100
        run_exec_thread/exec_command=1 {format_spawned_paths(1)}""",
        arguments=SPAWNED,
        processes=2,
    ),
    Case(
        "daemonize_process",
        OVERFLOW_CALL_COUNT,
        f"./run_daemon=1 ./run_daemon/run_leaf={OVERFLOW_CALL_COUNT}",
        processes=3,
    ),
    Case(
        "close_descriptors_repeatedly",
        OVERFLOW_CALL_COUNT,
        f"./run_leaf={8 * OVERFLOW_CALL_COUNT} run_idle_thread=1 run_idle_thread/run_leaf=20",
    ),
    Case("close_and_kill", 100, "./run_leaf=200", status=137),
    Case(
        "close_and_kill",
        OVERFLOW_CALL_COUNT,
        f"./run_leaf={2 * OVERFLOW_CALL_COUNT}",
        status=137,
        name="close_and_kill_later",
    ),
    Case("exhaust_descriptors", OVERFLOW_CALL_COUNT, FORK, processes=2),
    Case(
        "fork_in_pid_namespaces",
        OVERFLOW_CALL_COUNT,
        f"""./run_child=2 ./run_child/run_leaf={2 * OVERFLOW_CALL_COUNT} ./exec_command=2
        {format_spawned_paths(2)}""",
        arguments=SPAWNED,
        processes=7,
        namespaces=("--pid", "--fork", *(["--user"] if os.geteuid() else [])),
        is_emulable=False,
    ),
]

SEQUENTIAL_THREADS = select_size(1000, 100_000)
CONCURRENT_THREADS = select_size(200, 5000)
EXITING_THREADS = select_size(400, 20_000)

THREADS = [
    Case(
        "run_short_threads",
        SEQUENTIAL_THREADS,
        f"run_worker={SEQUENTIAL_THREADS} run_worker/run_leaf={3 * SEQUENTIAL_THREADS}",
    ),
    Case("trace_only_key_destructor", EXITING_THREADS, f"run_leaf={EXITING_THREADS}"),
    Case(
        "run_sys_exit_threads",
        EXITING_THREADS,
        f"exit_by_system_call={EXITING_THREADS} exit_by_system_call/run_leaf={EXITING_THREADS}",
    ),
    Case(
        "run_concurrent_threads",
        CONCURRENT_THREADS,
        f"wait_at_barrier={CONCURRENT_THREADS} wait_at_barrier/run_leaf={2 * CONCURRENT_THREADS}",
    ),
    Case(
        "keep_cancellation_pending",
        OVERFLOW_CALL_COUNT,
        f"cancel_self=1 cancel_self/run_leaf={OVERFLOW_CALL_COUNT}",
    ),
    Case(
        "cancel_asynchronously",
        20,
        "run_spin_loop=20 run_spin_loop/run_leaf=200 run_spin_loop/spin_once=*",
    ),
    Case(
        "exit_with_running_threads",
        3,
        "run_spin_loop=3 run_spin_loop/run_leaf=30 run_spin_loop/spin_once=*",
    ),
    Case(
        "exit_main_thread",
        OVERFLOW_CALL_COUNT,
        f"join_main_thread=1 join_main_thread/run_leaf={OVERFLOW_CALL_COUNT}",
    ),
]

TIMER_SIGNALS = select_size(300, 20_000)
CALLS_PER_BUFFER = select_size(5000, OVERFLOW_CALL_COUNT)
STEPS = 150  # LONGEST_PATH in signals.c


def format_handler_paths(handler, *suffixes, root_path="."):
    """Returns the call paths of `handler`, whether or not it interrupts spin_once."""
    callers = (root_path, f"{root_path}/spin_once")
    return f"{root_path}/spin_once=* " + " ".join(
        f"{caller}/{handler}{suffix}=*" for caller in callers for suffix in ("", *suffixes)
    )


def format_interrupted_paths(root_path):
    suffixes = ("", "/run_leaf", "/on_signal", "/on_signal/run_leaf")
    return " ".join(f"{root_path}/raise_signal{suffix}=100" for suffix in suffixes)


def make_single_step_case(handler, size, calls, **options):
    return Case(
        "interrupt_every_instruction",
        size,
        f"./run_leaf={STEPS} {format_handler_paths(handler, '/run_leaf')}",
        {handler: STEPS, **calls},
        arguments=(["call_and_return", "jump_out", "fork_child"].index(handler),),
        name=f"{handler}_{size}_at_every_instruction",
        is_emulable=False,
        **options,
    )


SIGNALS = [
    Case(
        "run_timer",
        TIMER_SIGNALS,
        format_handler_paths("on_timer", "/run_leaf"),
        {"on_timer": TIMER_SIGNALS, "run_leaf": 3 * TIMER_SIGNALS},
    ),
    Case(
        "run_timer_on_alternate_stack",
        TIMER_SIGNALS,
        "./run_timer=1 " + format_handler_paths("on_timer", "/run_leaf", root_path="./run_timer"),
        {"on_timer": TIMER_SIGNALS, "run_leaf": 3 * TIMER_SIGNALS},
    ),
    Case(
        "jump_from_timer",
        TIMER_SIGNALS,
        f"./run_leaf={TIMER_SIGNALS} {format_handler_paths('on_signal_jump')}",
        {"on_signal_jump": TIMER_SIGNALS},
        None,
    ),
    Case(
        "use_higher_alternate_stack",
        100,
        "run_below_stack=1 " + format_interrupted_paths("run_below_stack"),
    ),
    Case("use_local_alternate_stack", 100, format_interrupted_paths(".")),
    Case(
        "jump_from_local_alternate_stack",
        100,
        "./raise_signal=100 ./raise_signal/on_signal_jump=100 ./run_leaf=100",
        unwound={"raise_signal": 100, "on_signal_jump": 100},
    ),
    Case(
        "recover_from_overflow",
        5,
        None,
        {"on_signal_jump": 5, "run_leaf": 5},
        None,
        sleeping_function="overflow_stack",
    ),
    make_single_step_case("call_and_return", 1, {"spin_once": 2 * STEPS, "run_leaf": 2 * STEPS}),
    make_single_step_case(
        "call_and_return",
        CALLS_PER_BUFFER,
        {"spin_once": 2 * STEPS, "run_leaf": STEPS * (CALLS_PER_BUFFER + 1)},
    ),
    make_single_step_case("jump_out", 1, {}, unwound=None),
    make_single_step_case("fork_child", 1, {}, processes=1 + STEPS),
]

pytestmark = pytest.mark.parametrize("level", LEVELS)


@parametrize_cases(PROCESSES)
def test_processes(program_cache, tmp_path, case, level):
    program_cache.check_case(case, tmp_path / "t.db", "processes.c", level)


@parametrize_cases(THREADS)
def test_threads(program_cache, tmp_path, case, level):
    program_cache.check_case(case, tmp_path / "t.db", "threads.c", level)


@parametrize_cases(SIGNALS)
def test_signals(program_cache, tmp_path, case, level):
    program_cache.check_case(case, tmp_path / "t.db", "signals.c", level)
