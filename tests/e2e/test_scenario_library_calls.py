"""Calls of blocking and I/O functions are frames, however control enters and leaves them."""

import pytest
from harness import query_rows
from runtime_scenarios import LEVELS, SLEEP_NS, SOURCES, Case, check_scenario, native_only
from runtime_scenarios import parametrize_cases

NAMESAKES = SOURCES / "library_namesakes.c"
IO_CASE = Case(
    "do_io",
    10,
    """./open=1 ./read=10 ./pread=10 ./sync_by_sibling_call=10 ./sync_by_sibling_call/fdatasync=10
    ./futex=1 ./usleep=1 ./run_leaf=1 main/printf=1""",
    has_library_calls=True,
)
NAMESAKE_CASE = Case(
    "call_namesakes", 3, "./sleep=3 ./sleep/usleep=3 main/printf=1", has_library_calls=True
)
CASES = [
    IO_CASE,
    NAMESAKE_CASE,
    Case(
        "interrupt_calls",
        5,
        """./await_signal=10 ./await_signal/run_leaf=10 ./await_signal/sigsuspend=10
        ./await_signal/sigsuspend/on_signal=10 ./await_signal/sigsuspend/on_signal/run_leaf=10
        main/printf=1""",
        unwound={"sigsuspend": 5, "on_signal": 5},
        has_library_calls=True,
    ),
    Case(
        "return_from_fork",
        tree="./fork=1 ./run_leaf=2 ./waitpid=1 main/printf=1",
        processes=2,
        has_library_calls=True,
    ),
    Case(
        "return_from_vfork",
        tree="./vfork=1 ./vfork/close=1 ./vfork/run_leaf=1 ./run_leaf=1 ./waitpid=1 main/printf=1",
        is_emulable=False,
        has_library_calls=True,
    ),
]
CXX_CASES = [
    Case(
        "cancel_blocked_thread",
        tree="""./pthread_join=1 block_until_cancelled=1 block_until_cancelled/pause=1
        block_until_cancelled/run_leaf=1 main/printf=1""",
        unwound={"pause": 1, "block_until_cancelled": 1},
        has_library_calls=True,
    ),
    Case(
        "join_invalid_thread",
        tree="./std::thread::join()=1 ./run_leaf=1 main/printf=1",
        unwound={"std::thread::join()": 1},
        has_library_calls=True,
    ),
    Case(
        "wait_in_standard_library",
        calls={
            "nanosleep": 1,
            "pthread_mutex_lock": 2,
            "std::condition_variable::wait(std::unique_lock<std::mutex>&)": 1,
        },
        has_library_calls=True,
    ),
]


def check_c_case(program_cache, case, db, *flags):
    program = program_cache.get_program("library_calls.c", NAMESAKES, *flags)
    native = program_cache.get_program("library_calls.c", NAMESAKES, native=True)
    check_scenario(case, db, program, native)


@pytest.mark.parametrize("level", LEVELS)
@parametrize_cases(CASES)
def test_c_library_calls(program_cache, tmp_path, case, level):
    check_c_case(program_cache, case, tmp_path / "t.db", level)


@parametrize_cases(CXX_CASES)
def test_cxx_library_calls(program_cache, tmp_path, case):
    program = program_cache.get_program("library_calls.cpp", "-O2")
    # Without a collector, the traced program stands in for a second, slow build.
    check_scenario(case, tmp_path / "t.db", program, program)


@native_only
def test_renamed_symbols_and_link_time_optimization(program_cache, tmp_path):
    flags = ("-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64", "-flto", "-fuse-ld=lld")
    check_c_case(program_cache, NAMESAKE_CASE, tmp_path / "namesakes.db", *flags)
    check_c_case(program_cache, IO_CASE, tmp_path / "t.db", *flags)
    rows = {row["function"]: row for row in query_rows(tmp_path / "t.db", "top", "--limit", "0")}
    own_functions = {"main", "do_io", "sync_by_sibling_call", "run_leaf"}
    assert {name for name, row in rows.items() if not row["library"]} == own_functions
    assert rows["usleep"]["file"] is None and rows["usleep"]["self_ns"] >= SLEEP_NS
    assert rows["do_io"]["total_ns"] - rows["do_io"]["self_ns"] >= SLEEP_NS
