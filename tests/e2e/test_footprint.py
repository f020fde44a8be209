"""The address space and the files that tracing takes, and what happens when a limit denies them."""

import os
import re
import signal

import pytest
from daemon_fixture import MIB, SANITIZED
from harness import BIN, PROGRAMS, build_and_trace, build_program, get_call_counts, query_rows
from harness import run_command, trace_command, wait_until, write_file

pytest_plugins = ["daemon_fixture"]

CALL_COUNT, THREAD_COUNT = 1000, 12  # as in limited.c
PRESETS = "calls", "counts"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Builds limited.c with each of PRESETS, and natively."""
    directory = tmp_path_factory.mktemp("limited")
    source, flags = PROGRAMS / "limited.c", ("-O1", "-pthread")
    include_flag = f"-I{BIN.parent / 'include'}"
    return {
        "native": build_program(source, directory / "native", *flags, include_flag, native=True),
        "calls": build_program(source, directory / "calls", *flags),
        "counts": build_program(source, directory / "counts", *flags, "--instr-config=counts"),
    }


def get_gap_reasons(db):
    return {gap["reason"] for gap in query_rows(db, "gaps")}


def sum_mappings(smaps):
    """Returns the bytes of all mappings in `smaps`, and of those that a core dump may hold."""
    mappings = re.findall(r"^Size: +(\d+) kB.*?^VmFlags:([^\n]*)", smaps, re.M | re.S)
    sizes = [(int(size) * 1024, "dd" in flags.split()) for size, flags in mappings]
    return sum(size for size, _ in sizes), sum(size for size, skipped in sizes if not skipped)


@pytest.mark.parametrize("preset", PRESETS)
def test_mappings_grow_with_threads_and_stay_out_of_core_dumps(programs, preset, tmp_path):
    commands = "calls", "threads", "mappings"
    native_size, native_dumped = sum_mappings(run_command(programs["native"], *commands).stdout)
    size, dumped = sum_mappings(
        trace_command(tmp_path / "t.db", programs[preset], *commands).stdout
    )
    assert size - native_size < 2 * MIB + 1.4 * MIB * (THREAD_COUNT + 1)
    assert dumped - native_dumped < 2 * MIB


@pytest.mark.parametrize("preset", PRESETS)
def test_a_program_that_locks_its_memory_is_traced(programs, preset, tmp_path):
    db = tmp_path / "t.db"
    drop_capability = "setpriv", "--bounding-set", "-ipc_lock", "--inh-caps", "-ipc_lock"
    launcher = *(drop_capability if os.geteuid() == 0 else ()), "prlimit", f"--memlock={8 * MIB}"
    commands = "calls", "mlockall", "threads"
    probe = run_command(*launcher, programs["native"], *commands, status=None)
    if probe.returncode:
        pytest.skip(f"the untraced program cannot lock 8 MiB: {probe.stderr}")
    trace_command(db, *launcher, programs[preset], *commands)
    assert get_call_counts(db)["count_call"] == (1 + THREAD_COUNT) * CALL_COUNT
    assert get_gap_reasons(db) == set()


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer reserves terabytes")
@pytest.mark.parametrize("preset", PRESETS)
def test_instrd_and_its_command_run_under_low_limits(programs, preset, tmp_path):
    db = tmp_path / "t.db"
    limits = "prlimit", f"--as={256 * MIB}", f"--fsize={64 * MIB}"
    commands = "calls", "threads", "fork", "kill"
    instrd = BIN / "instrd", "run", "--db", db, "--"
    run_command(*limits, *instrd, programs[preset], *commands, status=None)
    assert get_call_counts(db)["count_call"] == (2 + THREAD_COUNT) * CALL_COUNT
    assert get_gap_reasons(db) == set()


def test_the_daemon_maps_little_for_each_process(daemon):
    def count_shared_bytes():
        with open(f"/proc/{daemon.process.pid}/maps") as maps:
            ranges = [line.split()[0].split("-") for line in maps if "memfd:instr" in line]
        return sum(int(end, 16) - int(start, 16) for start, end in ranges)

    daemon.start()
    services = [daemon.start_service("work 10") for _ in range(4)]
    daemon.flush()
    wait_until(lambda: 0 < count_shared_bytes() < len(services) * MIB / 2)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("command", ["thread", "fork"])
def test_events_with_no_address_space_are_lost_with_that_cause(programs, preset, command, tmp_path):
    db = tmp_path / "t.db"
    trace_command(db, programs[preset], "calls", "exhaust", command, status=None)
    assert get_call_counts(db)["count_call"] == CALL_COUNT
    assert get_gap_reasons(db) == {"address space limit"}
    assert query_rows(db, "runs")[0]["lost"] >= (2 if preset == "calls" else 1) * CALL_COUNT


@pytest.mark.parametrize("file_size", [0, 4 * MIB])
def test_events_are_sent_at_exit_if_the_shared_file_is_too_small(programs, file_size, tmp_path):
    db = tmp_path / "t.db"
    trace_command(db, "prlimit", f"--fsize={file_size}", programs["calls"], "calls", "threads")
    assert get_call_counts(db)["count_call"] == (1 + THREAD_COUNT) * CALL_COUNT
    assert get_gap_reasons(db) == set()


@pytest.mark.parametrize("file_size", [0, 4 * MIB])
@pytest.mark.parametrize(
    "preset, ending, status", [("calls", "kill", -signal.SIGKILL), ("counts", "calls", 0)]
)
def test_what_the_shared_file_cannot_hold_is_in_a_gap(
    programs, file_size, preset, ending, status, tmp_path
):
    db = tmp_path / "t.db"
    launcher = "prlimit", f"--fsize={file_size}"
    result = trace_command(db, *launcher, programs[preset], "threads", ending, status=None)
    assert result.returncode in (status, 128 - status)
    assert get_gap_reasons(db) == {"file size limit"}


def test_counts_stay_exact_when_a_library_outgrows_the_counters(programs, tmp_path):
    call_count = 9000  # more sites than the smallest counter array has
    source = "__attribute__((noinline)) static void run_step(void) {}\nvoid run_library(void) {\n"
    config = {
        "configuration": {"count_only": True},
        "function_pre": {"function": {"enabled": True}},
        "instruction_pre": {"call": {"enabled": True}},
    }
    library = build_program(
        write_file(tmp_path / "library.c", source + "run_step();\n" * call_count + "}\n"),
        tmp_path / "library.so",
        *("-shared", "-fPIC", f"--instr-config={write_file(tmp_path / 'config.json', config)}"),
    )
    db = tmp_path / "t.db"
    trace_command(db, programs["counts"], "calls", library, "calls", "threads", library, "fork")
    counts = get_call_counts(db)
    assert counts["count_call"] == (3 + THREAD_COUNT) * CALL_COUNT
    assert (counts["run_library"], counts["run_step"]) == (2, 2 * call_count)


@pytest.mark.parametrize(
    "flags", [("-static", "-O2"), ("-static-pie", "-O0"), ("-O2",)], ids=" ".join
)
def test_a_program_with_its_own_string_functions_is_traced(flags, tmp_path):
    # On AArch64, libc.a has other symbols in the same object as strlen.
    flags = "-fno-builtin", "-Wl,--allow-multiple-definition", *flags
    db, _ = build_and_trace(tmp_path, PROGRAMS / "own_string_functions.c", *flags)
    counts = get_call_counts(db)
    assert counts["copy_word"] == CALL_COUNT
    # A static libc adds a few calls of its own.
    assert CALL_COUNT <= counts["memcpy"] == counts["copy_forward"] < CALL_COUNT + 100
