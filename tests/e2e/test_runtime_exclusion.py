"""A runtime that is compiled with the program is never instrumented."""

import pytest

from harness import CLANGXX, run_command, write_file
from pass_helpers import make_config, run_with_hooks

SHARED = """#include <cstdio>
#include <cstdlib>
template <class T> struct Box { virtual T get() { return 1; } };
template <class T> T identity(T value) { return value; }
inline int use_templates() {
    Box<int> box, *volatile pointer = &box;
    int (*volatile function)(int) = identity<int>;
    return function(pointer->get());
}
"""
RUNTIME = """struct Log {
    int count = atoi("0");
    ~Log() { printf("%d events\\n", count); }
};
Log event_log;
thread_local Log thread_log;
static const char *label = getenv("UNSET_LABEL");
__attribute__((constructor)) void start_runtime() { event_log.count += !!label; }
__attribute__((destructor)) static void stop_runtime() { fflush(stdout), label = nullptr; }
void record_event(const char *name) {
    thread_log.count++, event_log.count += INCREMENT;
    printf("%s%s\\n", label ? label : "", name);
}
static int read_count() { return event_log.count; }
int get_event_count() { return read_count(); }
extern "C" void __instrumentor_pre_function(char *name) { record_event(name); }
extern "C" void __instrumentor_pre_global(char *name) { printf("global %s\\n", name); }
extern "C" void __instrumentor_pre_module() { puts("module"); }
"""
PROGRAM = """int get_event_count();
int result;
int main() { result = use_templates(); return !get_event_count(); }
"""
SETTINGS = make_config(pre_function="name", pre_global="name", pre_module="")
LTO = " -fuse-ld=lld-22 -flto"


@pytest.mark.parametrize("flags", ["-O0", "-O2", f"-O0{LTO}", f"-O2{LTO}=thin"])
def test_a_runtime_unit_has_no_events(tmp_path, flags):
    """The oracle is the same runtime from plain clang, using no template of the program."""
    program = {"app.cpp": SHARED + PROGRAM}
    plain_source = write_file(tmp_path / "plain.cpp", SHARED + RUNTIME)
    run_command(CLANGXX, "-c", "-DINCREMENT=1", plain_source, cwd=tmp_path)
    expected = run_with_hooks(tmp_path, program, SETTINGS, "plain.o", *flags.split()).stdout
    assert "global result\n" in expected and "main\n" in expected
    sources = program | {"rt.cpp": SHARED + RUNTIME}
    increment = "-DINCREMENT=use_templates()"
    assert run_with_hooks(tmp_path, sources, SETTINGS, increment, *flags.split()).stdout == expected


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_runtime_in_the_unit_of_main(tmp_path, level):
    source = SHARED + RUNTIME + "int result;\nint main() { return result; }"
    settings = make_config(pre_function="name", pre_global='name if !name.startswith(".")')
    output = run_with_hooks(tmp_path, {"app.cpp": source}, settings, "-DINCREMENT=1", level).stdout
    declarations = ("global stdout", "global __dso_handle")
    lines = [line for line in output.splitlines() if line not in declarations]
    assert lines == ["global result", "main", "1 events", "1 events"]


def test_a_library_function_in_the_unit_of_the_hooks_is_instrumented(tmp_path):
    library = """int puts(const char *);
    void __instrumentor_pre_function(char *name) { puts(name); }
    int compute(void) { return 0; }"""
    sources = {"library.c": library, "app.c": "int compute(void); int main() { return compute(); }"}
    assert (
        run_with_hooks(tmp_path, sources, make_config(pre_function="name")).stdout
        == "main\ncompute\n"
    )


def test_startup_code_is_runtime_despite_an_unrelated_export(tmp_path):
    runtime = """#include <cstdio>
    struct Report { Report() { puts("open"); } ~Report() { puts("close"); } } report;
    __attribute__((destructor)) static void flush_output() { fflush(stdout); }
    int get_version() { return 1; }
    extern "C" void __instrumentor_pre_function(char *name) { puts(name); }"""
    sources = {"app.cpp": "int main() {}", "rt.cpp": runtime}
    assert (
        run_with_hooks(tmp_path, sources, make_config(pre_function="name")).stdout
        == "open\nmain\nclose\n"
    )


@pytest.mark.parametrize("flags", ["-O0", "-O2 -Werror", f"-O2{LTO}=thin"])
def test_a_runtime_of_several_files(tmp_path, flags):
    """Each file comes before its caller, so one pass over the files cannot find them all."""
    line_class = "struct Line { Line(const char *text); };\n"
    sources = {
        "output.cpp": """#include <cstdio>
            struct Footer { ~Footer() { puts("end"); } } footer;
            void write_line(const char *text) { puts(text); }""",
        "line.cpp": line_class
        + "void write_line(const char *); Line::Line(const char *text) { write_line(text); }",
        "library.cpp": "int compute() { return 0; }",
        "app.cpp": """int compute(), hook_count;
            void count_hook() { hook_count++; }
            [[gnu::noinline]] int get_hook_count() { return hook_count; }
            int main() { int result = compute(); return result + get_hook_count() - 3; }""",
        "hooks.cpp": line_class
        + """void count_hook();
            extern "C" void __instrumentor_pre_function(char *name)
            { count_hook(); Line{name}; }""",
    }
    output = run_with_hooks(
        tmp_path, sources, make_config(pre_function="name"), *flags.split()
    ).stdout
    assert output == "main\ncompute()\nget_hook_count()\nend\n"


def test_a_variable_of_the_runtime_is_not_moved(tmp_path):
    source = """int moved = 5, value = 1;
    static int move_count;
    void *__instrumentor_pre_global(void *address)
    { move_count++; return address == &value ? &moved : 0; }
    int main() { return 10 * move_count + value; }"""
    run_with_hooks(tmp_path, {"app.c": source}, make_config(pre_global="address!"), status=15)
