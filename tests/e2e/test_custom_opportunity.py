"""The example tool that adds an argument and an opportunity through instr/pass.h."""

import pytest

from harness import BIN, CLANG, EXAMPLES, LLVM, ROOT, query_rows, run_command, trace_command
from harness import write_file
from pass_helpers import PLUGIN, get_llvm_include_directory, make_config

EXAMPLE = EXAMPLES / "custom_opportunity"
PROGRAM = """
int printf(const char *, ...);
int limit = 7;
int main(int argc, char **argv)
{
    volatile int count = argc;
    int choice = count > limit ? 100 : 200;
    printf("%d\\n", choice);
}
"""


@pytest.fixture(scope="module")
def tool(tmp_path_factory):
    executable = tmp_path_factory.mktemp("tool") / "tool"
    llvm_config = f"llvm-config-{LLVM}"
    includes = [f"-I{ROOT}/pass/include", "-I" + get_llvm_include_directory()]
    llvm_library = run_command(llvm_config, "--link-shared", "--libfiles").stdout.strip()
    libraries = [PLUGIN, llvm_library, f"-Wl,-rpath,{PLUGIN.parent}"]
    run_command(
        CLANG, "-std=c23", "-Werror", *includes, EXAMPLE / "tool.c", *libraries, "-o", executable
    )
    return executable


def instrument_program(tool, directory, sink, config_path):
    """Writes instrumented.bc."""
    run_command(
        CLANG, "-O1", "-c", "-emit-llvm", write_file(directory / "app.c", PROGRAM), cwd=directory
    )
    run_command(
        "sh", "-c", '"$@" <app.bc >instrumented.bc', "sh", tool, sink, config_path, cwd=directory
    )


def test_stubs_print_the_custom_arguments(tool, tmp_path):
    instrument_program(tool, tmp_path, "hooks", EXAMPLE / "config.json")
    run_command(CLANG, "instrumented.bc", "select_stubs.c", cwd=tmp_path)
    assert run_command(tmp_path / "a.out").stdout.splitlines() == [
        "load post -- value: 7, is_stack: 0",
        "select post -- condition: 0, result: 200",
        "200",
    ]


def test_a_trace_records_the_custom_arguments(tool, tmp_path):
    instrument_program(tool, tmp_path, "trace", EXAMPLE / "config.json")
    run_command(BIN / "instr-cc", "instrumented.bc", cwd=tmp_path)
    trace_command(tmp_path / "t.db", tmp_path / "a.out")
    assert [(row["event"], row["fields"]) for row in query_rows(tmp_path / "t.db", "events")] == [
        ("load", {"value": 7, "is_stack": 0}),
        ("select", {"condition": 0, "result": 200}),
    ]


def test_hooks_replace_the_condition_and_the_result(tool, tmp_path):
    settings = make_config(pre_select="condition!", post_select="result!")
    instrument_program(tool, tmp_path, "hooks", write_file(tmp_path / "config.json", settings))
    runtime = """#include <stdint.h>
    int8_t __instrumentor_pre_select(int8_t condition) { return !condition; }
    int64_t __instrumentor_post_select(int64_t result) { return result + 1; }"""
    run_command(CLANG, "instrumented.bc", write_file(tmp_path / "runtime.c", runtime), cwd=tmp_path)
    assert run_command(tmp_path / "a.out").stdout == "101\n"
