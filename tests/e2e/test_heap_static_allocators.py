"""Heap tracing of an executable whose allocator is linked from an archive."""

import pytest
from harness import CLANG, MEMORY_PROGRAMS, build_program, query_rows, run_command, run_query
from harness import trace_command
from query_helpers import get_leaked_sizes

SOURCE = MEMORY_PROGRAMS / "indirect_allocations.c"
HEAP_FLAGS = ("--instr-config=heap", "-O1")


def find_archive(library):
    return run_command(CLANG, f"-print-file-name=lib{library}.a").stdout.strip()


def get_block_sizes(db):
    statement = "SELECT size FROM blocks WHERE size BETWEEN 7001 AND 7999 ORDER BY size"
    return [row["size"] for row in query_rows(db, "sql", statement)]


@pytest.fixture(scope="module")
def uninstrumented_object(tmp_path_factory):
    output = tmp_path_factory.mktemp("uninstrumented") / "a.o"
    return build_program(SOURCE, output, "-c", "-O1", "-fPIC", "-DUNINSTRUMENTED", native=True)


@pytest.mark.parametrize(
    "library, flags",
    [
        ("jemalloc", "{archive} -lm"),
        ("jemalloc", "-l:libjemalloc.a -lm -fuse-ld=lld"),
        ("jemalloc", "-Wl,-Bstatic -ljemalloc -Wl,-Bdynamic -lm -fuse-ld=gold"),
        ("jemalloc", "{archive} -lm -flto -fuse-ld=lld"),
        ("jemalloc", "{archive} -lm -no-pie -Wl,--gc-sections,--as-needed"),
        ("jemalloc", "-Wl,-Bstatic -Wl,-Bdynamic -ljemalloc"),  # selects the shared library
        ("tcmalloc_minimal", "{archive} -lstdc++ -lm"),
    ],
)
def test_records_indirect_and_uninstrumented_calls(tmp_path, uninstrumented_object, library, flags):
    flags = flags.format(archive=find_archive(library)).split()
    program = build_program(SOURCE, tmp_path / "a", *HEAP_FLAGS, uninstrumented_object, *flags)
    db = tmp_path / "t.db"
    assert trace_command(db, program).stdout == f"{library}\n"
    assert get_leaked_sizes(db) == [7001, 7003]
    assert get_block_sizes(db) == [7001, 7002, 7003, 7004, 7006, 7008, 7010, 7012]
    assert "own malloc" not in run_query(db, "heap").stderr


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("library", ["jemalloc", "tcmalloc_minimal"])
def test_records_operators_once_after_an_exception(tmp_path, library, linker):
    source = tmp_path / "a.cpp"
    source.write_text(
        """#include <new>
        void *(*volatile new_pointer)(std::size_t) = operator new;
        void (*volatile delete_pointer)(void *) noexcept = operator delete;
        void *volatile startup_block = operator new(7003);
        int main() {
            try { new_pointer(-1ul / 2); return 1; } catch (const std::bad_alloc &) {}
            for (int i = 0; i < 3; i++)
                delete_pointer(new_pointer(7002));
            new_pointer(7001);
        }"""
    )
    db = tmp_path / "t.db"
    trace_command(
        db,
        build_program(
            source, tmp_path / "a", *HEAP_FLAGS, f"-fuse-ld={linker}", find_archive(library)
        ),
    )
    assert get_leaked_sizes(db) == [7001, 7003]
    assert get_block_sizes(db) == [7001, 7002, 7002, 7002, 7003]


def test_keeps_the_programs_own_wrapper(tmp_path, uninstrumented_object):
    wrapper = tmp_path / "wrapper.c"
    wrapper.write_text(
        """#include <stdio.h>
        void *__real_realloc(void *block, size_t size);
        void *__wrap_realloc(void *block, size_t size) {
            printf("%zu ", size);
            return __real_realloc(block, size);
        }"""
    )
    inputs = (wrapper, uninstrumented_object, find_archive("jemalloc"), "-lm")
    program = build_program(SOURCE, tmp_path / "a", *HEAP_FLAGS, "-Wl,--wrap=realloc", *inputs)
    assert trace_command(tmp_path / "t.db", program).stdout == "7010 jemalloc\n"


def test_keeps_the_programs_own_operator_new(tmp_path):
    source = tmp_path / "a.cpp"
    source.write_text(
        """#include <cstdio>
        #include <cstdlib>
        #include <string>
        int call_count;
        void *operator new(size_t size) { call_count++; return malloc(size); }
        void operator delete(void *block) noexcept { free(block); }
        void operator delete(void *block, size_t) noexcept { free(block); }
        int main() { std::string().reserve(7001); printf("%d", call_count); }"""
    )
    db = tmp_path / "t.db"
    program = build_program(source, tmp_path / "a", *HEAP_FLAGS, find_archive("jemalloc"))
    assert trace_command(db, program).stdout == "1"
    assert get_leaked_sizes(db) == []
    assert get_block_sizes(db) == [7002]
