"""Entries and exits that do not balance: jumps, exceptions, tail calls, fibers and coroutines."""

import pytest
from runtime_scenarios import ACCURATE_CLOCK_ENV, LEVELS, Case, parametrize_cases, select_size

N = 5000
DEPTH = select_size(20_000, 100_000)

JUMPS = [
    Case(
        "jump_in_recursion",
        N,
        f"""./recurse_down={N} ./recurse_down/recurse_down={N}
        ./recurse_down/recurse_down/run_leaf={N} ./recurse_down/recurse_down/recurse_down={N}
        ./recurse_down/recurse_down/recurse_down/recurse_down={N}""",
        unwound={"recurse_down": 2 * N},
    ),
    Case(
        "jump_and_sleep",
        tree="./jump_from_big_frame=1 ./jump_from_big_frame/jump_to_target=1",
        unwound={"jump_from_big_frame": 1, "jump_to_target": 1},
        sleeping_function="jump_and_sleep",
    ),
    Case(
        "jump_to_untraced_code",
        N,
        f"./run_callback={N} ./run_callback/leave_by_jump={N} ./run_leaf={N}",
        unwound={"run_callback": N, "leave_by_jump": N},
    ),
    Case(
        "make_tail_calls",
        200_000,
        "./tail_call_first=200000 ./tail_call_first/run_leaf=200000 ./tail_call_second=200000",
    ),
    Case(
        "jump_from_deep_stack",
        DEPTH,
        calls={"recurse_and_jump": DEPTH},
        unwound={"recurse_and_jump": DEPTH, "jump_to_target": 1},
    ),
    Case("grow_frames", tree="./grow_frame=22 ./grow_frame/run_leaf=44"),
]


def format_catch_paths(path, n):
    suffixes = (
        "",
        "/run_leaf",
        "/call_with_cleanup",
        "/call_with_cleanup/run_leaf",
        "/call_with_cleanup/call_thrower",
        "/call_with_cleanup/call_thrower/throw_exception",
    )
    return " ".join(f"{path}/catch_exception{suffix}={n}" for suffix in suffixes)


EXCEPTIONS = [
    Case(
        "throw_through_cleanups",
        N,
        format_catch_paths(".", N),
        unwound={"throw_exception": N, "call_thrower": N, "call_with_cleanup": N},
    ),
    Case(
        "catch_and_sleep",
        tree="./call_thrower=1 ./call_thrower/throw_exception=1",
        unwound={"call_thrower": 1, "throw_exception": 1},
        sleeping_function="catch_and_sleep",
    ),
    Case(
        "rethrow_in_recursion",
        100,
        """./recurse_down=100 ./recurse_down/run_leaf=100 ./recurse_down/recurse_down=100
        ./recurse_down/recurse_down/run_leaf=100 ./recurse_down/recurse_down/recurse_down=100
        ./recurse_down/recurse_down/recurse_down/recurse_down=100
        ./recurse_down/recurse_down/recurse_down/recurse_down/throw_exception=100""",
        unwound={"recurse_down": 300, "throw_exception": 100},
    ),
    Case(
        "nest_exceptions",
        100,
        "./catch_while_unwinding=100 ./catch_while_unwinding/throw_exception=100 "
        + format_catch_paths("./catch_while_unwinding", 100),
        unwound={
            "throw_exception": 200,
            "call_thrower": 100,
            "call_with_cleanup": 100,
            "catch_while_unwinding": 100,
        },
    ),
    Case(
        "throw_through_libc",
        100,
        "./compare_and_throw=100 ./compare_and_throw/throw_exception=100 ./run_leaf=100",
        unwound={"compare_and_throw": 100, "throw_exception": 100},
    ),
    Case("throw_uncaught", tree="./call_thrower=1 ./call_thrower/throw_exception=1", status=134),
    Case(
        "cancel_threads",
        20,
        "run_blocked_thread=20 run_blocked_thread/block_forever=20 run_blocked_thread/run_leaf=20",
        unwound={"run_blocked_thread": 20, "block_forever": 20},
    ),
]

SWITCH_METHODS = ("ucontext", "naked_function", "assembly", "library")
ROUNDS = select_size(1000, 50_000)


def make_round_robin_case(method, threads):
    n = 4 * ROUNDS
    tree = f"""./init_fiber=4 run_scheduler={threads} run_scheduler/resume_fiber={2 * n + 4}
        run_fiber=4 run_fiber/read_step={n} run_fiber/read_step/yield_fiber={n}
        run_fiber/read_step/run_leaf={n} run_fiber/write_step={n}
        run_fiber/write_step/yield_fiber={n} run_fiber/write_step/finish_write={n}"""
    # The compiler cannot see that a library's function switches, so fibers nest in their scheduler.
    is_switch_visible = method != "library"
    return Case(
        "run_round_robin",
        ROUNDS,
        tree if is_switch_visible else None,
        calls={
            "run_fiber": 4,
            "resume_fiber": 2 * n + 4,
            "yield_fiber": 2 * n,
            "run_leaf": n,
            "finish_write": n,
        },
        max_depth=5,
        arguments=(SWITCH_METHODS.index(method), threads),
        env=ACCURATE_CLOCK_ENV,
        name=f"{method}_on_{threads}",
    )


FIBERS = [
    *(make_round_robin_case(method, threads) for method in SWITCH_METHODS for threads in (1, 3)),
    Case(
        "run_fiber_on_local_stack",
        100,
        """./init_fiber=100 ./resume_fiber=200 ./run_leaf=100 run_short_fiber=100
        run_short_fiber/read_step=100 run_short_fiber/read_step/yield_fiber=100
        run_short_fiber/read_step/run_leaf=100""",
        sleeping_function="run_fiber_on_local_stack",
    ),
    Case(
        "jump_with_setcontext",
        100,
        "./restore_context=100 ./run_leaf=100",
        unwound={"restore_context": 100},
    ),
]

COROUTINES = [
    Case(
        "change_threads",
        200,
        calls={"resume_coroutine": 201, "throw_exception": 200, "run_leaf": 200},
        unwound={"throw_exception": 200},
        max_depth=8,
    ),
    Case("transfer_between_coroutines", N, calls={"run_leaf": 2 * N}, max_depth=8),
]

pytestmark = pytest.mark.parametrize("level", LEVELS)


@parametrize_cases(JUMPS)
def test_jumps(program_cache, tmp_path, case, level):
    program_cache.check_case(case, tmp_path / "t.db", "jumps.c", level)


@parametrize_cases(EXCEPTIONS)
def test_exceptions(program_cache, tmp_path, case, level):
    program_cache.check_case(case, tmp_path / "t.db", "exceptions.cpp", level)


@parametrize_cases(FIBERS)
def test_fibers(program_cache, tmp_path, case, level):
    program_cache.check_case(case, tmp_path / "t.db", "fibers.c", level)


@parametrize_cases(COROUTINES)
def test_coroutines(program_cache, tmp_path, case, level):
    program_cache.check_case(case, tmp_path / "t.db", "coroutines.cpp", level)
