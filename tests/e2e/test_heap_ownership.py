"""Leaks of blocks that pass through libc, another allocator, or a library with its own bindings."""

import re
import sys

import pytest
from harness import CLANG, MEMORY_PROGRAMS, build_program, query_rows, run_command, run_query
from harness import trace_command
from query_helpers import get_leaked_sizes, sum_columns
from stores import POINTER, Field, Function, Module, Site, Store

HEAP_FLAGS = ("--instr-config=heap", "-O1")
SHARED_FLAGS = ("-shared", "-fPIC")


def get_valgrind_leaks(*command):
    """Returns (bytes, blocks) in use at exit, after Valgrind has made libc free its caches."""
    report = run_command("valgrind", "--undef-value-errors=no", *command).stderr.replace(",", "")
    return tuple(map(int, re.search(r"in use at exit: (\d+) bytes in (\d+)", report).groups()))


@pytest.mark.parametrize("is_instrumented", [True, False], ids=["instrumented", "uninstrumented"])
def test_results_of_libc_agree_with_valgrind(tmp_path, is_instrumented):
    source = MEMORY_PROGRAMS / "libc_results.c"
    native = build_program(source, tmp_path / "native", "-w", native=True)
    code = build_program(
        source,
        tmp_path / "a.o",
        "-w",
        "-c",
        *HEAP_FLAGS[:is_instrumented],
        native=not is_instrumented,
    )
    program = build_program(code, tmp_path / "traced", *HEAP_FLAGS)
    assert trace_command(tmp_path / "leaking.db", program).stdout == "1 two 3.0 4 5 6 7\n"
    leaks = query_rows(tmp_path / "leaking.db", "heap", "leaks", "--limit", 0)
    assert sum_columns(leaks, "bytes", "blocks") == get_valgrind_leaks(native)
    trace_command(tmp_path / "releasing.db", program, "release")
    assert get_valgrind_leaks(native, "release") == (0, 0)
    assert get_leaked_sizes(tmp_path / "releasing.db") == []


def test_the_caches_of_libc_are_not_leaks(tmp_path):
    source, flags = MEMORY_PROGRAMS / "libc_caches.c", ("-std=gnu23", "-D_GNU_SOURCE")
    native = build_program(source, tmp_path / "native", *flags, native=True)
    program = build_program(source, tmp_path / "traced", *flags, *HEAP_FLAGS)
    for index, arguments in enumerate([(), ("release",)]):
        trace_command(tmp_path / f"{index}.db", program, *arguments)
        sizes = get_leaked_sizes(tmp_path / f"{index}.db")
        assert (sum(sizes), len(sizes)) == get_valgrind_leaks(native, *arguments)


@pytest.fixture(scope="module")
def valgrind_allocator_leaks(tmp_path_factory):
    native = tmp_path_factory.mktemp("allocators") / "native"
    return get_valgrind_leaks(
        build_program(MEMORY_PROGRAMS / "allocators.cpp", native, native=True)
    )


@pytest.mark.parametrize(
    "macro, library, linkage",
    [
        (macro, library, linkage)
        for macro, library in [
            ("JEMALLOC", "jemalloc"),
            ("TCMALLOC", "tcmalloc_minimal"),
            ("MIMALLOC", "mimalloc"),
        ]
        for linkage in ("shared", "preloaded", "static")
        if (library, linkage) != ("mimalloc", "static")  # Debian has no archive of it
    ],
)
def test_allocators_agree_with_valgrind(
    tmp_path, valgrind_allocator_leaks, macro, library, linkage
):
    file_name = f"lib{library}.{'a' if linkage == 'static' else 'so'}"
    path = run_command(CLANG, f"-print-file-name={file_name}").stdout.strip()
    flags = () if linkage == "preloaded" else (f"-D{macro}", path)
    program = build_program(MEMORY_PROGRAMS / "allocators.cpp", tmp_path / "a", *HEAP_FLAGS, *flags)
    db = tmp_path / "t.db"
    trace_command(db, "env", f"LD_PRELOAD={path if linkage == 'preloaded' else ''}", program)
    statement = "SELECT size, freed_ns FROM blocks WHERE stack LIKE '%main%' AND size > 7000"
    blocks = query_rows(db, "sql", statement)
    leaked = [block["size"] for block in blocks if not block["freed_ns"]]
    assert (sum(leaked), len(leaked)) == valgrind_allocator_leaks
    assert [size for size in get_leaked_sizes(db) if size > 7000] == sorted(leaked)
    expected = [*range(7001, 7013), 7002, 7014, 7168, 100001]
    assert sorted(block["size"] for block in blocks) == sorted(expected)


def test_a_preset_without_arguments_has_no_false_leak_with_a_static_allocator(tmp_path):
    source = tmp_path / "a.c"
    source.write_text(
        """#include <stdlib.h>
        #include <string.h>
        int main(void) { free(strdup("text")); }"""
    )
    allocator = MEMORY_PROGRAMS / "own_malloc.c"
    trace_command(
        tmp_path / "t.db", build_program(source, tmp_path / "a", "--instr-config=memory", allocator)
    )
    assert get_leaked_sizes(tmp_path / "t.db") == []
    assert "has its own malloc" in run_query(tmp_path / "t.db", "heap").stderr


def test_python_frees_a_block_of_an_instrumented_library(tmp_path):
    plugin = build_program(
        MEMORY_PROGRAMS / "plugin.c", tmp_path / "a.so", *HEAP_FLAGS, *SHARED_FLAGS
    )
    script = f"""if True:
        import ctypes
        exchange_blocks = ctypes.CDLL({str(plugin)!r}).exchange_blocks
        exchange_blocks.restype = ctypes.c_void_p
        ctypes.CDLL("libc.so.6").free(ctypes.c_void_p(exchange_blocks(None, None)))"""
    trace_command(tmp_path / "t.db", sys.executable, "-c", script)
    assert get_leaked_sizes(tmp_path / "t.db") == [7, 501]


def test_an_unrecorded_free_does_not_hide_the_next_free_of_the_address(tmp_path):
    pointer, size = Field("pointer", POINTER), Field("value_size", POINTER)
    allocate = Site(Function("malloc"), "allocate", fields=(pointer, size))
    reallocate = Site(
        Function("realloc"), "allocate", fields=(pointer, size, Field("replaced", POINTER))
    )
    free = Site(Function("free"), "free", fields=(pointer,))
    store = Store(tmp_path / "t.db")
    process = store.add_run(Module([allocate, reallocate, free])).add_process()
    producer, consumer = process.add_thread("producer"), process.add_thread("consumer")
    for address in (16, 32, 48):
        producer.add_event(allocate, address, 10).wait(100).add_event(allocate, address, address)
    consumer.wait(1000).add_event(free, 48)  # within the clock skew: the 10-byte block's
    consumer.wait(10**6).add_event(free, 16).wait(100).add_event(reallocate, 64, 64, 32)
    assert get_leaked_sizes(store.write()) == [48, 64]


def test_a_gap_after_the_window_is_reported(tmp_path):
    source = tmp_path / "a.c"
    source.write_text(
        """#include <instr.h>
        #include <stdlib.h>
        void *volatile block;
        int main(void) {
            block = malloc(11);
            instr_pause(); free(block); instr_resume();
            block = malloc(2222);
        }"""
    )
    db = tmp_path / "t.db"
    trace_command(db, build_program(source, tmp_path / "a", *HEAP_FLAGS))
    (run_row,) = query_rows(db, "runs")
    first, second = query_rows(db, "heap", "leaks", "--blocks")

    def get_notes(option, time_ns):
        return run_query(db, "heap", option, f"{time_ns - run_row['started_ns']}ns").stderr

    assert "1 of the listed blocks may have been freed" in get_notes("--to", first["time_ns"] + 1)
    assert "may have been freed" not in get_notes("--from", second["time_ns"])
