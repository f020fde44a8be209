"""instr-opt --verify, and the public headers in C++."""

import pytest

from harness import CLANGXX, ROOT, run_command, write_file
from pass_helpers import OPT, get_llvm_include_directory

HEADERS = ROOT / "pass/include"
PLUGIN_SOURCE = """#include <instr/verifier.h>
static void reject_call(const instr_check *check, LLVMValueRef call)
{
    INSTR_CHECK_FAIL(check, (call, check->function), "%d arguments", LLVMGetNumArgOperands(call));
}
INSTR_VERIFIER_PLUGIN = {INSTR_VERIFIER_ABI, "cxx", nullptr, reject_call, nullptr};
"""


def compile_cxx(compiler, *arguments):
    llvm_headers = get_llvm_include_directory()
    warnings = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")
    run_command(compiler, *warnings, f"-I{HEADERS}", "-isystem", llvm_headers, *arguments)


@pytest.mark.parametrize("compiler", [CLANGXX, "g++"])
def test_each_public_header_compiles_as_cxx(compiler):
    compile_cxx(compiler, "-fsyntax-only", "-xc++", *HEADERS.glob("instr/*.h"))


@pytest.mark.parametrize("compiler", [CLANGXX, "g++"])
def test_a_cxx_plugin_sees_an_unknown_intrinsic(tmp_path, compiler):
    source, plugin = write_file(tmp_path / "plugin.cpp", PLUGIN_SOURCE), tmp_path / "plugin.so"
    compile_cxx(compiler, "-O2", "-shared", "-fPIC", "-fvisibility=hidden", source, "-o", plugin)
    ir = (
        "declare void @llvm.future(i8)\ndefine void @f() {\ncall void @llvm.future(i8 1)\nret void}"
    )
    result = run_command(OPT, "--verify", f"--verifier-plugin={plugin}", "-", input=ir, status=1)
    assert "cxx: 1 arguments\n  call void @llvm.future(i8 1)\n  @f: void ()" in result.stderr


@pytest.mark.parametrize(
    "metadata", ["", '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}']
)
def test_verify_reports_each_invalid_function(metadata):
    ir = "define void @valid() {\nret void\n}\n"
    for name in ("first", "second"):
        ir += f"define i8 @{name}() {{\n%a = add i8 %b, 1\n%b = add i8 1, 1\nret i8 %a\n}}\n"
    errors = run_command(OPT, "--verify", "-", input=ir + metadata, status=1).stderr
    for name in ("first", "second"):
        assert f"in '{name}': Instruction does not dominate all uses" in errors
    assert "'valid'" not in errors


@pytest.mark.parametrize(
    "flags",
    [
        "--list-sites in.ll -o ./in.ll",
        "--config c.json in.ll -o c.json",
        "--write-config in.ll in.ll",
        "--config c.json --write-schema c.json",
    ],
)
def test_an_output_does_not_overwrite_an_input_of_another_kind(tmp_path, flags):
    inputs = {"in.ll": "; empty", "c.json": "{}"}
    for name, text in inputs.items():
        write_file(tmp_path / name, text)
    assert (
        "would overwrite the input"
        in run_command(OPT, *flags.split(), cwd=tmp_path, status=2).stderr
    )
    assert {name: (tmp_path / name).read_text() for name in inputs} == inputs
