"""Programs that run with hooks: stubs, replacement, linked runtimes, the plugin, the examples."""

import json
import re

import pytest

from harness import BIN, CLANG, EXAMPLES, LLVM, ROOT, run_command, write_file
from pass_helpers import LOAD_IR, OPT, PLUGIN, instrument_ir, make_config, make_full_config
from pass_helpers import run_with_hooks

STDIO = "#include <stdint.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror")


def test_identity_hooks_preserve_program_output():
    result = run_command(ROOT / "tests/bench/identity", "--csmith", "3", "--programs", "coroutines")
    assert result.stdout.endswith("4 programs, 0 differences\n")


def test_coroutines_that_are_split_only_at_link_time():
    level = "--level=-O1 -flto=thin -fuse-ld=lld-22"
    run_command(ROOT / "tests/bench/identity", "--csmith", "0", level, "--programs", "coroutines")


def test_stubs_compile_without_warnings_as_c_and_cxx(tmp_path):
    settings = make_full_config(replace=True) | make_config({"runtime_stubs_file": "./rt"})
    instrument_ir(tmp_path, LOAD_IR, settings)
    for flags in ("-xc -std=c99", "-xc++ -std=c++11"):
        run_command(CLANG, *flags.split(), *WARNINGS, "-fsyntax-only", tmp_path / "rt")
    header_status = (tmp_path / "rt.h").stat()
    instrument_ir(tmp_path, LOAD_IR, settings)
    assert (tmp_path / "rt.h").stat().st_mtime_ns == header_status.st_mtime_ns


def test_stubs_print_each_event_even_when_compiled_with_the_program(tmp_path):
    settings = make_config(
        {"function_regex": "add|Pack|TypeID"},
        pre_function="name num_arguments arguments",
        post_numeric="type_id sub_type_id left right result! id",
        post_function="",
    )
    run_command(
        OPT,
        "--config",
        write_file(tmp_path / "c.json", settings),
        "--write-stubs",
        tmp_path / "rt.c",
    )
    program = "int add(int a, float b) { return a - 7; }\nint main() { return add(2, 0) + 5; }"
    output = run_with_hooks(tmp_path, {"app.c": program}, settings, "rt.c").stdout
    assert re.sub("0x[0-9a-f]+", "P", output).splitlines() == [
        "function pre -- name: add, num_arguments: 2, arguments: [value pack at P]",
        "  [0] type=integer size=4 data=P",
        "  [1] type=float size=4 data=P",
        "numeric post -- type_id: integer, sub_type_id: none, left: 2, right: 7, "
        "result: 4294967291, id: -1",
        "function post -- ",
    ]


@pytest.mark.parametrize(
    "configs, message",
    [
        ([make_config({"runtime_stubs_file": "no/rt.c"})], "for writing: no/rt.c: No such file"),
        ([make_config({"runtime_stubs_file": "rt.h"})], "rt.h: name a C file"),
        (
            [make_config({"runtime_stubs_file": "rt.c", "runtime_prefix": "a.b"})],
            "'a.b' is not a C identifier",
        ),
        (
            [
                make_config({"runtime_stubs_file": "rt.c"}, pre_load=item)
                for item in ("id", "pointer")
            ],
            "gives __instrumentor_pre_load other parameters",
        ),
    ],
)
def test_stubs_that_cannot_be_written(tmp_path, configs, message):
    result = instrument_ir(tmp_path, LOAD_IR, *configs, status=1)
    assert message in result.stderr and not result.stdout and not list(tmp_path.glob("rt*"))


def test_stubs_do_not_overwrite_a_user_header(tmp_path):
    header = write_file(tmp_path / "rt.h", "int mine;")
    result = run_command(OPT, "--write-stubs", tmp_path / "rt.c", status=1)
    assert "rt.h was edited or is not a generated file" in result.stderr
    assert header.read_text() == "int mine;" and not (tmp_path / "rt.c").exists()


def test_a_pack_is_read_with_the_header_and_replaced_in_place(tmp_path):
    run_command(OPT, "--write-stubs", tmp_path / "rt.c")
    runtime = """#include "rt.h"
    extern "C" void __instrumentor_pre_function(int32_t count, void *pack) {
        for (auto value : ValuePackRange(pack, count))
            printf("%s:%u@%td ", value.type_name(), value.size(), value.ptr<char>() - (char *)pack);
        for (auto value : ValuePackRange(pack, count, 16))
            printf("%d ", value.as<short>());
        ValuePackHeader header;
        getValuePackEntry(pack, count, 2, &header);
        printf("%d %d\\n", header.type_id == PointerTyID, !getValueAs<int>(pack, count, 3));
        *const_cast<float *>(getValueAs<float>(pack, count, 1)) *= 4;
    }
    void target(short a, float b, const char *c) { printf("%d %g %s\\n", a, b, c); }
    int main() { target(-2, 1.5f, "c"); }"""
    settings = make_config({"function_regex": "target"}, pre_function="num_arguments arguments!")
    output = run_with_hooks(tmp_path, {"app.cpp": runtime}, settings).stdout
    assert output == "integer:2@14 float:4@28 pointer:8@40 -2 1 1\n-2 6 c\n"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_each_replacement_changes_program_behaviour(tmp_path, level):
    functions = """
    #define TRY(name, type, ...) type name(int n, int *p) { __VA_ARGS__; }
    int other = 50;
    long twice(long n) { return 2 * n; }
    long (*volatile indirect)(long) = twice;
    TRY(loading, int, return *p)
    TRY(storing, int, *p = n; return 0)
    TRY(widening, __int128, return ((__int128)n << 64 | n) * *p)
    TRY(comparing, int, return n == 4)
    TRY(calling, long, return indirect(n))
    TRY(branching, int, if (n == 4) puts("taken"); return 0)
    TRY(adding, int, return __atomic_fetch_add(p, n, __ATOMIC_RELAXED))
    TRY(returning, int, return n)"""
    main = """
    extern int other;
    int loading(), storing(), comparing(), branching(), adding(), returning();
    __int128 widening();
    long calling();
    int main(int n, char **words) {
        int v = 7;
        printf("%d %d ", loading(n, &v), (int)widening(n, &v));
        printf("%d %ld %d ", comparing(n, &v), calling(n, &v), returning(n, &v));
        storing(n, &v), printf("%d ", v), adding(n, &v), printf("%d ", other), branching(n, &v);
    }"""
    runtime = """#define HOOK(name) __instrumentor_##name
    extern int other;
    static int64_t plus(int64_t a, int64_t b) { return a + b; }
    void *HOOK(pre_load)(void *pointer, int64_t size) { return &other; }
    int64_t HOOK(pre_store)(int64_t size, int64_t value) { return value == 1 ? 9 : value; }
    void HOOK(post_numeric_ind)(int32_t opcode, __int128 *result) { *result = -*result; }
    int64_t HOOK(post_compare)(int64_t result) { return !result; }
    void HOOK(pre_call)(int64_t *pack) { pack[1] = plus(pack[1], 10); }
    int64_t HOOK(pre_branch)(int64_t condition) { return !condition; }
    void HOOK(pre_atomicrmw_ind)(void **pointer, int32_t size, int64_t *operand)
    { *pointer = &other, *operand = 100; }
    int64_t HOOK(post_function)(int64_t value) { return plus(value, 1000); }"""
    settings = make_config(
        pre_load='pointer! value_size if function_name == "loading" && value_size == 4',
        pre_store='value_size stored_value! if function_name == "storing" && value_size == 4',
        post_numeric='opcode result! if function_name == "widening" && opcode == 18',
        post_compare='result! if function_name == "comparing"',
        pre_call='parameters! if function_name == "calling"',
        pre_branch='condition! if function_name == "branching"',
        pre_atomicrmw="pointer! operand!",
        post_function='return_value! if function_name == "returning"',
    )
    sources = {"functions.c": functions, "main.c": main, "runtime.c": runtime}
    sources = {name: STDIO + text for name, text in sources.items()}
    assert (
        run_with_hooks(tmp_path, sources, settings, level, "-w").stdout
        == "50 -7 1 22 1001 9 150 taken\n"
    )


def test_a_moved_global_is_found_by_every_unit_and_before_its_constructor(tmp_path):
    sources = {
        "owner.c": "int value = 1;\nvoid bump(void) { value += 10; }",
        "user.c": STDIO
        + """extern int value;
        void bump(void);
        __attribute__((constructor(101))) static void early(void) { printf("%d ", value); }
        int main() { bump(); printf("%d", value); }""",
        "runtime.c": "void *__instrumentor_pre_global(void *address, char *name)"
        " { static int moved = 500; return &moved; }",
    }
    settings = make_config(pre_global='address! name if name == "value"')
    assert run_with_hooks(tmp_path, sources, settings).stdout == "1 510"


def test_balanced_exits_cover_exceptions_and_calls_that_never_return(tmp_path):
    program = """
    extern "C" void __instrumentor_pre_function(char *name) { printf("<%s", name); }
    extern "C" void __instrumentor_post_function() { printf(">"); }
    extern "C" {
    void thrower() { throw 1; }
    void passer() { thrower(); }
    void picky() { try { passer(); } catch (float) {} }
    void leaver() { exit(0); }
    }
    int main() { try { picky(); } catch (int) { printf("!"); } leaver(); }"""
    for balanced, expected in (
        (True, "<main<picky<passer<thrower>>>!<leaver>"),
        (False, "<main<picky<passer<thrower!<leaver"),
    ):
        settings = make_config({"balanced_exits": balanced}, pre_function="name", post_function="")
        assert run_with_hooks(tmp_path, {"app.cpp": STDIO + program}, settings).stdout == expected


def test_a_runtime_may_be_compiled_with_the_program(tmp_path):
    program = """#include <instr.h>
    static void show(const char *name) { puts(name); }
    void __instrumentor_pre_function(char *name) { show(name); }
    INSTR_SKIP void hidden(void) {}
    int main() { hidden(); }"""
    result = run_with_hooks(tmp_path, {"app.c": STDIO + program}, make_config(pre_function="name"))
    assert result.stdout == "main\n"


@pytest.mark.parametrize("linked", [False, True])
def test_hooks_keep_their_own_copy_of_an_inline_function(tmp_path, linked):
    shared = STDIO + "inline int next() { static int count; return ++count; }\n"
    runtime = """__attribute__((disable_sanitizer_instrumentation)) void show(char *name)
    { printf("%d %s\\n", next(), name); }
    extern "C" void __instrumentor_pre_function(char *name) { show(name); }"""
    sources = {"app.cpp": shared + "int main() { return next() - 3; }", "rt.cpp": shared + runtime}
    if linked:
        path = write_file(tmp_path / "rt.cpp", sources.pop("rt.cpp"))
        run_command(CLANG, "-c", "-emit-llvm", path, cwd=tmp_path)
    settings = make_config({"runtime_bitcodes": ["rt.bc"] * linked}, pre_function="name")
    assert run_with_hooks(tmp_path, sources, settings).stdout == "1 main\n2 next()\n"


COUNTING = """static long count;
__attribute__((constructor)) static void start(void) { count = 100; }
__attribute__((destructor)) static void report(void) { printf("%ld ", count); }
void __instrumentor_pre_function(void) { count++; }"""
UNITS = {
    "a.c": "static int count; int a(void) { return count++; }",
    "b.c": "int a(); int main() { return a(); }",
}


@pytest.mark.parametrize(
    "suffix, settings, output",
    [
        ("ll", {"runtime_bitcodes": ["rt.ll"]}, "102 "),
        ("bc", {"runtime_bitcodes": ["rt.bc"], "inline_runtime": False}, "102 "),
        ("bc", {"runtime_bitcode": "rt.bc"}, "101 101 "),
    ],
)
def test_a_linked_runtime_has_one_state_in_the_program(tmp_path, suffix, settings, output):
    flags = ("-O1", "-emit-llvm", "-fno-discard-value-names", "-S" if suffix == "ll" else "-c")
    run_command(CLANG, *flags, write_file(tmp_path / "rt.c", STDIO + COUNTING), cwd=tmp_path)
    assert (
        run_with_hooks(tmp_path, UNITS, make_config(settings, pre_function=""), "-O1").stdout
        == output
    )


def test_inlining_leaves_no_call_and_no_slot(tmp_path):
    runtime = """define void @__instrumentor_post_load_ind(ptr %slot) {
      %old = load i128, ptr %slot
      %new = add i128 %old, 5
      store i128 %new, ptr %slot
      ret void
    }"""
    settings = {"runtime_bitcodes": [str(write_file(tmp_path / "rt.ll", runtime))]}
    ir = LOAD_IR.replace("i32", "i128")
    inlined = instrument_ir(tmp_path, ir, make_config(settings, post_load="value!")).stdout
    assert re.search(
        r"@f\(.*\n *%v = load .*\n *(%\S+) = freeze i128 %v\n"
        r" *(%\S+) = add i128 \1, 5\n *ret i128 \2",
        inlined,
    )
    settings["inline_runtime"] = False
    assert (
        "call void" in instrument_ir(tmp_path, ir, make_config(settings, post_load="value!")).stdout
    )


@pytest.mark.parametrize(
    "runtime, message",
    [
        ("nonsense", "Failed to parse runtime bitcode file 'rt.ll'"),
        ('!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"x", i32 2}', "Failed to link in runtime"),
    ],
)
def test_a_runtime_that_cannot_be_linked(tmp_path, runtime, message):
    write_file(tmp_path / "rt.ll", runtime)
    ir = LOAD_IR + '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"x", i32 1}'
    result = instrument_ir(tmp_path, ir, make_config({"runtime_bitcodes": ["rt.ll"]}), status=1)
    assert message in result.stderr and not result.stdout


def test_opt_takes_the_instrumentors_options(tmp_path):
    (tmp_path / "sub").mkdir()
    for path in ("a", "b", "sub/c"):
        write_file(
            tmp_path / f"{path}.json", make_config({"runtime_prefix": f"{path[-1]}_"}, pre_load="")
        )
    write_file(tmp_path / "sub/list", "\ufeff c.json \r\n\r\n")

    def run_opt(*flags, status=0):
        command = (f"opt-{LLVM}", f"-load-pass-plugin={PLUGIN}", "-S", *flags)
        return run_command(*command, input=LOAD_IR, cwd=tmp_path, status=status)

    text = run_opt(
        "-passes=instrumentor",
        "-instrumentor-read-config-files=a.json,b.json",
        "-instrumentor-read-config-paths-file=sub/list",
        "-instrumentor-write-config-file=out",
    ).stdout
    assert re.findall(r"call void @(\w)_pre_load", text) == ["a", "b", "c"]
    assert json.loads((tmp_path / "out.2").read_text())["configuration"]["runtime_prefix"] == "c_"
    assert "pre_load" in run_opt("-passes=default<O1>", "-enable-instrumentor").stdout
    assert "pre_load" not in run_opt("-passes=default<O1>").stdout
    missing = run_opt("-passes=instrumentor", "-instrumentor-read-config-paths-file=none", status=1)
    assert "cannot read the list of configs" in missing.stderr


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_clang_takes_the_instrumentors_options(tmp_path, level):
    path = write_file(tmp_path / "c.json", make_config(pre_load="source_line", pre_function="name"))
    flags = [f"-fpass-plugin={PLUGIN}", *([f"-fplugin={PLUGIN}"] if LLVM == "19" else [])]
    flags += ["-mllvm", "-enable-instrumentor", "-mllvm", f"-instrumentor-read-config-files={path}"]
    source = "int f(int *p)\n{\n    return *p;\n}"
    text = run_command(
        CLANG, level, "-g", *flags, "-S", "-emit-llvm", "-o-", "-xc", "-", input=source
    ).stdout
    assert re.search(r"pre_load\(i32 3\), !dbg", text) and "call void @__instrumentor_pre_f" in text


def build_example(directory, name, program, *flags):
    hooks = ("--instr-hooks", f"--instr-config={EXAMPLES / name}.json", EXAMPLES / f"{name}.c")
    run_command(
        BIN / "instr-cc",
        write_file(directory / "app.c", STDIO + program).name,
        *hooks,
        *flags,
        cwd=directory,
    )
    return directory / "a.out"


def test_the_fault_injector(tmp_path):
    program = build_example(
        tmp_path,
        "fault_injector",
        """int main() {
            for (int i = 0; i < 2; i++) printf("%d", !malloc(8));
            printf("%d", !calloc(1, 8));
        }""",
    )
    results = [run_command(program, env={"FAIL_AT": n}) for n in range(1, 5)]
    assert [result.stdout for result in results] == ["100", "010", "001", "000"]
    assert results[2].stderr.endswith("app.c:6: failing this calloc\n")


def test_the_bounds_checker(tmp_path):
    program = build_example(
        tmp_path,
        "bounds_checker",
        """int table[5], next[5];
        static void put(int *array, int index) { array[index] = 1; }
        int main(int count, char **words) {
            int local[3], *block = malloc(16), index = atoi(words[2]);
            if (*words[1] == 'g') return table[index];
            put(*words[1] == 'l' ? local : block, index);
        }""",
    )
    for kind, length, line in (("g", 5, "8: load"), ("l", 3, "5: store"), ("h", 4, "5: store")):
        assert (
            run_command(program, kind, 0).stderr
            == run_command(program, kind, length - 1).stderr
            == ""
        )
        for index in (-1, length):
            expected = f"app.c:{line} of 4 bytes at offset {4 * index} of an object of {4 * length}"
            assert expected in run_command(program, kind, index, status=1).stderr


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_flop_counter(tmp_path, level):
    program = build_example(
        tmp_path,
        "flop_counter",
        """float x[1003], y[1003];
        volatile double d = 2;
        int main(int count, char **words) {
            for (int i = 0; i < 1002 + count; i++) y[i] = x[i] * y[i] + 3;
            d = d / 3;
        }""",
        level,
    )
    assert run_command(program).stderr == "flops: 2006 single, 1 double\n"
