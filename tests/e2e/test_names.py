"""Function names: demangling, its limits, patterns, and different functions of one name."""

import json
import re
import resource
from pathlib import Path

import pytest
from harness import BIN, LLVM, get_call_counts, query_rows, run_command, run_query, trace_command

CC = BIN / "instr-cc"
CXX = BIN / "instr-c++"


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def get_rows(*arguments):
    """(function, path relative to the working directory, calls) of each row of `top`, sorted."""
    rows = query_rows("t.db", "top", "--limit", "0", *arguments)
    prefix = f"{Path.cwd()}/"
    return sorted((row["function"], row["file"].removeprefix(prefix), row["calls"]) for row in rows)


def test_names_equal_those_of_llvm_cxxfilt():
    types = ", ".join(f"Tag<{index}, struct LongTypeName{index}>" for index in range(80))
    source = f"""
        template <class T> concept Small = sizeof(T) < 16;
        template <bool> struct Enable {{ using type = int; }};
        template <int, class> struct Tag {{}};
        template <Small T> void constrained(T) {{}}
        template <class T> void required(T) requires Small<T> {{}}
        template <class T, typename Enable<Small<T>>::type = 0> void enabled(T) {{}}
        template <class... T> void variadic(T *...) {{}}
        template <class... T> void instantiate() {{ variadic((T *)nullptr...); }}
        struct Meter {{
            void reset(this Meter &) {{}}
            template <class T> operator T *() {{ return nullptr; }}
        }};
        int main() {{
            Meter meter;
            meter.reset(), constrained(1), required(2.0), enabled('3'), instantiate<{types}>();
            return (long *)meter != nullptr;
        }}"""
    write_files({"names.cpp": source})
    run_command(CXX, "-std=c++23", "names.cpp")
    trace_command("t.db", "./a.out")
    rows = query_rows("t.db", "top", "--limit", "0")
    expected = run_command(
        f"llvm-cxxfilt-{LLVM}", *(row["symbol"] for row in rows)
    ).stdout.splitlines()
    assert [row["function"] for row in rows] == [name.removeprefix("void ") for name in expected]
    assert len(rows) == 8 and not any(name.startswith("_Z") for name in expected)


def limit_cpu_time():
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def test_exponential_names_are_abbreviated_everywhere():
    """Written in full, each of these names would take more than 2**40 bytes."""
    levels = "".join(f"using T{n + 1} = Pair<T{n}, T{n}>;" for n in range(41))
    source = f"""template <class, class> struct Pair {{ static void visit() {{}} }};
        using T0 = int; {levels}
        int main() {{ T40::visit(); T41::visit(); T41::visit(); }}"""
    hook = {"function": {"enabled": True, "name": True, "filter": 'name.startswith("Pair<")'}}
    config = json.dumps({"function_pre": hook, "function_post": hook})
    write_files({"deep.cpp": source, "config.json": config})
    bounded = {"preexec_fn": limit_cpu_time}
    run_command(CXX, "--instr-config=config.json", "deep.cpp", **bounded)
    trace_command("t.db", "./a.out", **bounded)
    command = (BIN / "instr-query", "--db", "t.db")
    names = run_command(
        *command, "top", "--function", "Pair::visit", "--format", "csv", **bounded
    ).stdout
    assert len(set(re.findall(r"Pair<\.\.\.>::visit\(\) #[0-9a-f]{16}", names))) == 2
    counts = get_call_counts("t.db")
    assert sorted(counts.values()) == [1, 2]
    for name, count in counts.items():
        assert get_call_counts("t.db", "--function", name) == {name: count}
        assert name.encode() in Path("a.out").read_bytes()  # the pass's `name` argument


def test_exponential_function_template_compiles_with_line_tracking():
    """clang itself would print 2**40 template arguments into the function's line information."""
    levels = "".join(f"using T{n + 1} = Pair<T{n}, T{n} *>;" for n in range(40))
    source = f"""template <class, class> struct Pair {{}}; using T0 = int; {levels}
        template <class T> void visit() {{}}
        int main() {{ visit<T40>(); visit<T1>(); }}"""
    write_files({"deep.cpp": source})
    run_command(CXX, "deep.cpp", preexec_fn=limit_cpu_time)
    trace_command("t.db", "./a.out")
    rows = query_rows("t.db", "top", "--function", "visit")
    lines = {row["function"].split(" #")[0]: row["line"] for row in rows}
    assert lines == {"visit<...>()": None, "visit<Pair<int, int*>>()": 2}


def test_patterns_omit_modules_anonymous_namespaces_and_abi_tags():
    write_files(
        {
            "solid.cppm": """export module solid.core;
                export struct Cube { int scale(Cube) { return 0; } };""",
            "main.cpp": """import solid.core;
                namespace io { namespace { int flush() { return 0; } } }
                [[gnu::abi_tag("v2")]] int title(int) { return 0; }
                int main() { return Cube{}.scale({}) + io::flush() + title(1); }""",
        }
    )
    run_command(CXX, "-std=c++20", "-c", "solid.cppm", "-fmodule-output=solid.core.pcm")
    run_command(CXX, "-std=c++20", "-fprebuilt-module-path=.", "main.cpp", "solid.o")
    trace_command("t.db", "./a.out")
    for patterns, expected in (
        (("Cube::scale", "scale(Cube)", "Cube::*"), "Cube@solid.core::scale(Cube@solid.core)"),
        (("io::flush", "main.cpp:io::flush()"), "io::(anonymous namespace)::flush()"),
        (("title", "title(int)"), "title[abi:v2](int)"),
    ):
        for pattern in patterns:
            assert get_call_counts("t.db", "--function", pattern) == {expected: 1}


def test_weak_default_and_override_are_distinct():
    write_files(
        {
            "main.c": "__attribute__((weak)) void hook(void) {}\nint main(void) { hook(); }",
            "override.c": "void hook(void) {}",
        }
    )
    run_command(CC, "main.c", "-o", "plain")
    run_command(CC, "main.c", "override.c", "-o", "custom")
    trace_command("t.db", "sh", "-c", "./plain; ./custom; ./custom")
    assert get_rows() == [("hook", "main.c", 1), ("hook", "override.c", 2), ("main", "main.c", 3)]
    assert get_rows("--function", "override.c:hook") == [("hook", "override.c", 2)]


@pytest.mark.parametrize("flags", [[], ["-g"]])
def test_programs_have_distinct_mains_and_share_inline_functions(flags):
    main = '#include "util.h"\nint main() { return shared() + copied() + instance<int>(); }'
    header = """inline int shared() { return 0; }
        static inline int copied() { return 0; }
        template <class T> T instance() { return 0; }"""
    write_files({"include/util.h": header, "a/main.cpp": main, "b/main.cpp": main})
    Path("link").symlink_to("include")
    run_command(CXX, *flags, "-I../include", "main.cpp", cwd="a")
    run_command(CXX, *flags, "-I../link", "main.cpp", cwd="b")
    trace_command("t.db", "sh", "-c", "a/a.out; b/a.out; b/a.out")
    assert get_rows("--function", "main") == [("main", "a/main.cpp", 1), ("main", "b/main.cpp", 2)]
    others = [(name, calls) for name, _, calls in get_rows() if name != "main"]
    assert others == [("copied()", 3), ("instance<int>()", 3), ("shared()", 3)]


def test_static_functions_of_files_with_only_a_base_name_are_distinct():
    write_files({"main.c": "void a(void), b(void);\nint main(void) { a(); b(); b(); }"})
    for name in "ab":
        write_files({f"{name}/util.c": f"static void step(void) {{}} void {name}() {{ step(); }}"})
        run_command(CC, f"-ffile-prefix-map={Path.cwd() / name}=.", "-c", "util.c", cwd=name)
    run_command(CC, "main.c", "a/util.o", "b/util.o")
    trace_command("t.db", "./a.out")
    assert [calls for *_, calls in get_rows("--function", "step")] == [1, 2]


def test_inlined_copies_count_for_their_definition():
    write_files(
        {
            "util.h": "extern volatile int sink;\ninline void in_header(void) { sink++; }",
            "util.c": '#include "util.h"\nextern void in_header(void);\nvolatile int sink;',
            "main.c": """#include "util.h"
                void in_main(void) { sink++; }
                int main(void) { in_header(); in_main(); }""",
        }
    )
    run_command(CC, "--instr-config=coverage", "-g", "-O2", "main.c", "util.c")
    trace_command("t.db", "./a.out")
    lcov = run_query("t.db", "coverage", "--format", "lcov").stdout
    assert sorted(re.findall(r"^FNDA:(.*)", lcov, re.M)) == ["1,in_header", "1,in_main", "1,main"]


def test_diff_pairs_functions_across_directories():
    shape = """struct Shape { virtual ~Shape(); }; Shape::~Shape() {}
        int main() { for (int i = 0; i < COUNT; i++) { delete new Shape; Shape local; } }"""
    for directory, count in ("old", 1), ("new", 3):
        write_files({f"{directory}/a/main.cpp": shape, f"{directory}/b/main.cpp": "int main() {}"})
        for program in "ab":
            run_command(CXX, f"-DCOUNT={count}", "main.cpp", cwd=f"{directory}/{program}")
        trace_command("t.db", "sh", "-c", f"cd {directory}; a/a.out; b/a.out; b/a.out")
    rows = query_rows("t.db", "diff", "1", "2", "--by", "calls", "--limit", "0")
    assert sorted((row["function"], row["before"], row["after"]) for row in rows) == [
        ("Shape::Shape()", 2, 6),
        ("Shape::~Shape()", 1, 3),
        ("Shape::~Shape()", 2, 6),
        ("main", 1, 1),
        ("main", 2, 2),
    ]
