"""instr-cc handles each kind of command line as clang does, and the output is instrumented."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from harness import BIN, BUILD, CLANG, LLVM, query_rows, run_command, run_query
from sum_project import LIBRARY_CALLS, MAIN_CALLS, PRESETS, THROWER_CALLS, copy_project
from sum_project import trace_call_counts, trace_into_new_store

CC, CXX = BIN / "instr-cc", BIN / "instr-c++"
SOURCES = ("main.c", "sum.c")
LLD = f"-fuse-ld=lld-{LLVM}"


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_project(tmp_path))


def run_without_stderr(*command, **options):
    result = run_command(*command, **options)
    assert result.stderr == ""
    return result.stdout


def trace_program_calls(program="a.out", **options):
    return trace_call_counts(Path(program).resolve(), **options)


def list_needed_libraries(program):
    return re.findall(r"NEEDED.*\[(.*)\]", run_command("readelf", "-d", program).stdout)


@pytest.mark.parametrize(
    "flags",
    [
        "-O0",
        "-O2 -Werror -Weverything",
        "-O2 -static",
        "-O2 -static-pie",
        "-O2 -no-pie -fno-pic",
        "-O2 -s",
        "-O2 -ffunction-sections -fdata-sections -Wl,--gc-sections,--as-needed",
        f"-O2 -ffunction-sections -fdata-sections -Wl,--gc-sections,--icf=all {LLD}",
        f"-O2 -static -Wl,--gc-sections {LLD}",
        "-O2 -fuse-ld=gold",
        "-O2 -save-temps",
        "-O2 -g -fno-integrated-as -gdwarf-4",
        "-O2 -masm=intel -Qunused-arguments",
        "-O1 -fsanitize=address,undefined",
        "-O1 -fsanitize=thread",
        "-O1 -fsanitize=memory",
        "-O2 -fprofile-instr-generate -fcoverage-mapping",
        "-O2 -fsave-optimization-record=bitstream -w",
        "-O2 --",
    ],
)
def test_flags(flags):
    run_without_stderr(CC, *flags.split(), *SOURCES)
    assert trace_program_calls() == MAIN_CALLS


def test_stripped_program():
    run_without_stderr(CC, "-g", *SOURCES)
    run_command("strip", "--strip-all", "a.out")
    assert trace_program_calls() == MAIN_CALLS


@pytest.mark.parametrize("flags", [["-stdlib=libc++"], ["-static"]])
def test_cxx_libraries(flags):
    run_without_stderr(CXX, "-O2", *flags, "thrower.cpp", "-x", "c", "sum.c")
    assert ("libc++.so.1" in list_needed_libraries("a.out")) == ("-static" not in flags)
    assert trace_program_calls() == THROWER_CALLS


@pytest.mark.parametrize(
    "compiling, linking",
    [
        ("-flto=thin", f"-flto=thin {LLD}"),
        ("-flto=full", f"-flto=full {LLD}"),
        ("-flto=full", "-flto=full"),
        ("-flto=thin", f"-flto=thin -static {LLD}"),
        ("-flto=full -ffat-lto-objects", f"-flto=full -ffat-lto-objects {LLD}"),
        ("-flto=thin -ffat-lto-objects", f"-flto=thin -ffat-lto-objects {LLD}"),
        ("-flto=full -ffat-lto-objects", "-fno-lto"),
    ],
)
def test_lto_instruments_once(compiling, linking):
    run_without_stderr(CC, "-O2", "-c", *compiling.split(), *SOURCES)
    run_without_stderr(CC, "-O2", *linking.split(), "main.o", "sum.o")
    db = trace_into_new_store(Path("a.out").resolve())
    assert query_rows(db, "runs")[0]["events"] == 2 * sum(MAIN_CALLS.values())
    folded = run_query(db, "flame", "--format", "folded").stdout
    assert "main;sum_of_squares;compute_square " in folded


@pytest.mark.parametrize("step, output", [("-E", "sum.i"), ("-S", "sum.s"), ("-S", "sum.S")])
def test_intermediate_files(step, output):
    run_without_stderr(CC, "-Werror", step, "sum.c", "-o", output)
    run_without_stderr(CC, "-Werror", "-c", output)
    run_without_stderr(CC, "-Werror", "main.c", "sum.o")
    assert trace_program_calls() == MAIN_CALLS


def test_source_with_rewritten_includes():
    """Distributed compilers, such as distcc, receive sources in this form."""
    run_without_stderr(CC, "-E", "-frewrite-includes", "sum.c", "-o", "whole.c")
    run_without_stderr(CC, "-Werror", "main.c", "whole.c")
    assert trace_program_calls() == MAIN_CALLS


def test_ir_that_is_compiled_again_is_instrumented_once():
    run_without_stderr(CC, "-c", "-emit-llvm", "sum.c")
    run_without_stderr(CC, "main.c", "sum.bc")
    assert trace_program_calls() == MAIN_CALLS


def test_language_and_stdin():
    run_without_stderr(CC, "main.c", "-x", "c", "-", input=Path("sum.c").read_text())
    assert trace_program_calls() == MAIN_CALLS


@pytest.mark.parametrize("flags", ["-r", "-nostdlib -no-pie -Wl,-r"])
def test_partial_link(flags):
    for source in SOURCES:
        run_without_stderr(CC, *flags.split(), source, "-o", source + ".o")
    run_without_stderr(CC, "main.c.o", "sum.c.o")
    assert trace_program_calls() == MAIN_CALLS


@pytest.mark.parametrize("flags", [[], [LLD], ["-nostdlib"], ["-flto=thin", LLD]])
def test_shared_library(flags):
    run_without_stderr(
        CC, "-shared", "-fPIC", "-Wl,--no-undefined", *flags, "sum.c", "-o", "libsum.so"
    )
    exported = run_command(
        "nm", "-D", "--defined-only", "--format=just-symbols", "libsum.so"
    ).stdout
    assert exported.split() == ["sum_of_squares"]
    for compiler, expected in ((CC, MAIN_CALLS), (CLANG, LIBRARY_CALLS)):
        run_without_stderr(compiler, "main.c", "-L.", "-lsum", "-Wl,-rpath,$ORIGIN")
        assert trace_program_calls() == expected


def test_only_input_is_a_linker_argument():
    run_without_stderr(CC, "-c", *SOURCES)
    run_without_stderr(CC, "-Wl,main.o,sum.o")
    assert trace_program_calls() == MAIN_CALLS


def test_nostdlib_with_libc_named():
    def find_toolchain_files(*names):
        return [run_command(CLANG, f"-print-file-name={name}").stdout.strip() for name in names]

    libraries = ["-Wl,--start-group", "-lc", "-lgcc", "-lgcc_eh", "-Wl,--end-group"]
    first, last = find_toolchain_files("crt1.o", "crti.o", "crtbeginT.o"), find_toolchain_files(
        "crtend.o", "crtn.o"
    )
    run_without_stderr(CC, "-static", "-nostdlib", *first, *SOURCES, *libraries, *last)
    assert trace_program_calls() == MAIN_CALLS


FREESTANDING = r"""
#include "sum.h"
#include <asm/unistd.h>
void _start(void)
{
    long status = sum_of_squares(5) != 55;
#ifdef __x86_64__
    __asm__ volatile("syscall" : : "a"(__NR_exit_group), "D"(status));
#else
    __asm__ volatile("mov x0, %0; mov x8, %1; svc 0" : : "r"(status), "i"(__NR_exit_group));
#endif
}
"""


def test_program_without_libc():
    Path("start.c").write_text(FREESTANDING)
    run_without_stderr(CC, "-nostdlib", "start.c", "sum.c")
    assert trace_program_calls() == {"_start": 1, **LIBRARY_CALLS}
    assert "cannot be traced" in run_command(CC, "-nostdlib", "-static", "start.c", "sum.c").stderr
    run_command("./a.out")


def test_response_files():
    shutil.move("sum.c", "sum file.c")
    Path("inner").write_text("'sum file.c' --instr-config=args")
    Path("outer").write_text("-c @inner\n-o sum.o")
    Path("link").write_text("main.c sum.o -static")
    run_without_stderr(CC, "-Werror", "@outer")
    run_without_stderr(CC, "--instr-config=args", "-c", "sum file.c", "-o", "direct.o")
    assert Path("sum.o").read_bytes() == Path("direct.o").read_bytes()
    run_without_stderr(CC, "@link")
    assert trace_program_calls() == MAIN_CALLS


def test_precompiled_header():
    run_without_stderr(CC, "-Werror", "sum.h", "-o", "sum.h.gch")
    run_without_stderr(CC, "-Werror", "-include", "sum.h", *SOURCES)
    assert trace_program_calls() == MAIN_CALLS


@pytest.mark.parametrize(
    "flags",
    [
        "-E -P sum.c",
        "-fsyntax-only -Werror sum.c",
        "-dumpmachine",
        "-dumpversion",
        "-print-search-dirs",
        "-v",
        "",
        "-c missing.c",
        "-c sum.c -o",
        "-O2 -c loop.c",
        "-O2 -c loop.c -Rpass-analysis=loop-vectorize",
    ],
)
def test_output_and_status_equal_those_of_clang(flags):
    Path("loop.c").write_text(
        "void g(int);\nvoid f(int n) {\n#pragma clang loop vectorize(enable)\n"
        "for (int i = 0; i < n; i++) g(i); }\n"
    )
    # Without line tracking, clang would place its warning less exactly.
    actual = run_command(CC, *flags.split(), status=None)
    expected = run_command(CLANG, "-g", "-Qunused-arguments", *flags.split(), status=None)
    assert actual.returncode == expected.returncode
    assert (actual.stdout, actual.stderr) == (expected.stdout, expected.stderr)


@pytest.mark.parametrize("flags", ["-M", "-MM", "-MD -c -MF -", "-MMD -MP -c -MF -"])
def test_dependencies(flags):
    actual = run_without_stderr(CC, "-Werror", *flags.split(), "sum.c").split()
    expected = run_without_stderr(CLANG, *flags.split(), "sum.c").split()
    added = {Path(word.rstrip(":")).name for word in set(actual) - set(expected) - {"\\"}}
    assert added == {"libinstr_pass.so", "calls.json"} and set(expected) <= set(actual)


def test_an_empty_config_gives_an_identical_object():
    Path("nothing.json").write_text("{}")
    run_without_stderr(
        CC, "--instr-hooks", "--instr-config=nothing.json", "-O2", "-c", "sum.c", "-o", "a.o"
    )
    run_without_stderr(CLANG, "-O2", "-c", "sum.c", "-o", "b.o")
    assert Path("a.o").read_bytes() == Path("b.o").read_bytes()


def test_lines_are_known_without_debug_information():
    run_without_stderr(CC, "-O2", *SOURCES)
    assert ".debug_info" not in run_command("readelf", "-S", compile_object("sum.c")).stdout
    db = trace_into_new_store(Path("a.out").resolve())
    (row,) = query_rows(
        db, "sql", "SELECT file, line FROM events WHERE function = 'compute_square' LIMIT 1"
    )
    assert row == {"file": str(Path("sum.c").resolve()), "line": 4}


def compile_object(source, *flags, **options):
    output = Path(source).with_suffix(".o")
    run_without_stderr(CC, "-c", *flags, source, "-o", output, **options)
    return output


@pytest.mark.parametrize("preset", PRESETS)
def test_same_input_gives_same_object(preset):
    objects = set()
    for directory in (Path("one").resolve(), Path("another").resolve()):
        copy_project(directory)
        flags = (f"--instr-config={preset}", "-O1", f"-ffile-prefix-map={directory}=.")
        # Different heap layouts expose output that depends on pointer order.
        env = {"MALLOC_TOP_PAD_": len(objects) << 20, "MALLOC_PERTURB_": len(objects)}
        objects.add(
            compile_object(directory / "thrower.cpp", *flags, cwd=directory, env=env).read_bytes()
        )
    assert len(objects) == 1


def test_presets_link_together():
    run_without_stderr(
        CC, compile_object("main.c"), compile_object("sum.c", env={"INSTR_CONFIG": "memory"})
    )
    db = trace_into_new_store(Path("a.out").resolve())
    rows = query_rows(db, "sql", "SELECT DISTINCT function FROM events WHERE event = 'store'")
    assert {row["function"] for row in rows} == set(LIBRARY_CALLS)
    assert trace_program_calls() == MAIN_CALLS


@pytest.mark.parametrize(
    "compiling, packing, linking",
    [
        ("", "", "sum.o"),
        ("-flto=thin", "", f"sum.o -flto=thin {LLD}"),
        ("", "ar rcs libsum.a sum.o", "-L . -l sum"),
        ("", "ar rcsT libsum.a sum.o", "-Wl,--whole-archive,libsum.a,--no-whole-archive"),
        ("-shared -fPIC", "mv sum.o libsum.so", "-L. -l:libsum.so -Wl,-rpath,$ORIGIN"),
    ],
)
def test_wrappers_are_linked_for_objects_that_need_them(compiling, packing, linking):
    step = [] if "-shared" in compiling else ["-c"]
    run_without_stderr(CC, "--instr-config=heap", *step, *compiling.split(), "sum.c", "-o", "sum.o")
    run_command(*packing.split() or ["true"])
    run_without_stderr(CC, "-lc", "main.c", *linking.split())
    assert list_needed_libraries("a.out")[0] == "libinstr_heap.so"
    run_command("./a.out")


@pytest.mark.parametrize("linking", ["-Wl,@objects", "-Wl,-O1,@objects"])
def test_wrappers_are_linked_for_objects_in_a_linker_response_file(linking):
    Path("objects").write_text(f"{compile_object('sum.c', '--instr-config=heap')}\n")
    run_without_stderr(CC, "main.c", linking)
    assert list_needed_libraries("a.out")[0] == "libinstr_heap.so"


def test_an_existing_output_file_does_not_select_wrappers():
    link = ("-shared", "-fPIC", "sum.c", "-Wl,-soname,libsum.so", "-Wl,-Map", "-Xlinker", "map")
    run_without_stderr(CC, "--instr-config=heap", *link, "-o", "libsum.so")
    run_without_stderr(CC, *link, "-o", "libsum.so")
    assert "libinstr_heap.so" not in list_needed_libraries("libsum.so")


def test_static_link_warns_of_missing_wrappers():
    result = run_command(CC, "-static", "main.c", compile_object("sum.c", "--instr-config=heap"))
    assert "libinstr_heap needs the dynamic loader" in result.stderr


def test_rust_names_are_demangled():
    Path("rust.ll").write_text(
        """define void @_ZN6shapes5total17h0123456789abcdefE() { ret void }
        define void @_RNvCs15kBYyAo9fc_6shapes7squares() { ret void }
        define i32 @main() {
          call void @_ZN6shapes5total17h0123456789abcdefE()
          call void @_RNvCs15kBYyAo9fc_6shapes7squares()
          ret i32 0
        }"""
    )
    run_without_stderr(BIN / "instr-opt", "--trace", "rust.ll", "-o", "rust.bc")
    run_without_stderr(CC, "-Wno-override-module", "rust.bc")
    assert trace_program_calls() == {"main": 1, "shapes::total": 1, "shapes::squares": 1}


def test_printed_flags():
    def get_printed_flags(*arguments):
        return shlex.split(run_without_stderr(CC, *arguments))

    run_without_stderr(
        CLANG, "-Werror", *get_printed_flags("--instr-print-flags=compile"), "-c", *SOURCES
    )
    link = get_printed_flags("--instr-print-flags=link", "-static")
    run_without_stderr(CLANG, "-static", *link, "main.o", "sum.o", *link)
    assert trace_program_calls() == MAIN_CALLS
    run_command("sh", "-c", f'{CLANG} -Werror $("$0" --instr-print-flags) main.c sum.c', CC)
    assert trace_program_calls() == MAIN_CALLS


def test_printed_flags_quote_special_characters_and_use_absolute_paths():
    shutil.copy(BUILD / "share/instr/configs/calls.json", "it's $a, b.json")
    Path("flags").write_text(
        run_without_stderr(CC, "--instr-print-flags", "--instr-config=it's $a, b.json")
    )
    run_without_stderr(CLANG, "@../flags", *SOURCES, cwd=copy_project("elsewhere"))
    assert trace_program_calls("elsewhere/a.out") == MAIN_CALLS


def test_a_clang_version_mismatch_reports_both_versions():
    plugin = BUILD / "lib/instr/libinstr_pass.so"
    for command in ((CC, "--instr-clang=clang-14"), ("clang-14", f"-fpass-plugin={plugin}")):
        message = run_command(*command, "-c", "sum.c", status=1).stderr
        assert f"is of LLVM 14, but the plugin is for LLVM {LLVM}" in message


@pytest.mark.parametrize(
    "command",
    [
        'gcc $("$0" --instr-print-flags) main.c sum.c',
        'g++ $("$0" --instr-print-flags=compile --instr-hooks) -c sum.c',
        'gcc -c main.c sum.c && gcc main.o sum.o $("$0" --instr-print-flags=link)',
        '"$0" --instr-print-flags >flags && gcc @flags -E sum.c',
        '"$0" --instr-clang=gcc -c sum.c',
    ],
)
def test_gcc_reports_that_tracing_needs_clang(command):
    first_line = run_command("sh", "-c", command, CC, status=1).stderr.splitlines()[0]
    assert "tracing needs clang" in first_line and CLANG in first_line


def test_help_and_version_include_clangs():
    version = run_without_stderr(CC, "--version")
    assert version.startswith(run_without_stderr(CLANG, "--version"))
    assert re.fullmatch(r"instr-cc [\d.]+", version.splitlines()[-1])
    assert run_without_stderr(CC, "--help") == run_without_stderr(
        CC, "--instr-help"
    ) + run_without_stderr(CLANG, "--help")


@pytest.mark.parametrize(
    "option, message",
    [
        ("--instr-config=nonesuch", "the presets are: "),
        ("--instr-config=", "'': no such config"),
        ("--instr-config=sum.c", "sum.c:1:"),
        ("--instr-config=-", "must be a regular file"),
        ("--instr-config=/dev/null", "must be a regular file"),
        ("--instr-nonesuch", "--instr-nonesuch"),
        ("--instr-print-flags=all", "'all' is not compile or link"),
        ("--instr-clang=./nonesuch", "cannot run ./nonesuch"),
    ],
)
def test_invalid_options(option, message):
    (line,) = run_command(CC, option, *SOURCES, status=1).stderr.splitlines()
    assert message in line and not Path("a.out").exists()
