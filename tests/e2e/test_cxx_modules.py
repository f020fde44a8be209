"""CMake's scan for C++20 modules sees the command that instr-c++ gives to clang."""

from harness import BIN, get_call_counts, query_rows, run_command, trace_command

FILES = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 4.4)
project(scanned CXX)
set(CMAKE_CXX_STANDARD 20)
add_executable(program main.cpp)
target_sources(program PRIVATE FILE_SET CXX_MODULES FILES answer.cppm)
target_compile_options(program PRIVATE --instr-config=calls)
""",
    "answer.cppm": """module;
#include <instr.h>
export module answer;
export extern "C++" int get_answer() { instr_mark("in module"); return 42; }
""",
    "main.cpp": """#include <instr.h>
#ifdef __INSTR_TRACE__
import answer;
#endif
int main() { return get_answer() - 42; }
""",
}


def test_cmake_builds_a_module_that_includes_the_annotation_header(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    run_command("cmake", "-G", "Ninja", "-B", "out", cwd=tmp_path, env={"CXX": BIN / "instr-c++"})
    run_command("ninja", "-C", "out", cwd=tmp_path)
    assert "no work to do" in run_command("ninja", "-C", "out", cwd=tmp_path).stdout
    trace_command(tmp_path / "t.db", tmp_path / "out/program")
    assert get_call_counts(tmp_path / "t.db")["get_answer()"] == 1
    assert len(query_rows(tmp_path / "t.db", "markers")) == 1
