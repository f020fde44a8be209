"""Behaviour of LLVM 23's Instrumentor that tests/bench/upstream found, checked without clang 23."""

import re

from harness import CLANG, run_command, write_file
from pass_helpers import OPT, get_function_body, instrument_ir, list_hook_calls, make_config
from pass_helpers import run_with_hooks

TWO_ACCESSES = """define void @f(ptr %p) {
  store i32 1, ptr %p
  %v = load i32, ptr %p
  %sum = add i32 %v, 1
  ret void
}"""


def test_an_access_that_reuses_a_base_pointer_consumes_no_id(tmp_path):
    settings = make_config(
        pre_store="base_pointer_info id",
        pre_load="base_pointer_info",
        pre_numeric="id",
        post_base_pointer_info="id",
    )
    assert list_hook_calls(instrument_ir(tmp_path, TWO_ACCESSES, settings).stdout) == [
        "post_base_pointer_info(-1)",
        "pre_store(null, 1)",
        "pre_load(null)",
        "pre_numeric(2)",
    ]


def test_a_base_pointer_has_the_id_of_a_first_access_that_is_filtered_out(tmp_path):
    settings = make_config(
        pre_store="base_pointer_info value_size if value_size == 8",
        pre_load="base_pointer_info id",
        post_base_pointer_info="id",
    )
    calls = list_hook_calls(instrument_ir(tmp_path, TWO_ACCESSES, settings).stdout)
    assert calls == ["post_base_pointer_info(-1)", "pre_load(null, 2)"]


def test_base_pointer_hooks_of_replaced_globals_run_in_reverse_module_order(tmp_path):
    variables = "".join(f"@{name} = global [2 x i8] zeroinitializer\n" for name in "abc")
    ir = f"""{variables}define void @f() {{
      store i8 1, ptr @b
      store i8 1, ptr getelementptr (i8, ptr @c, i64 1)
      store i8 1, ptr @a
      ret void
    }}"""
    settings = make_config(
        pre_global="address!", pre_store="base_pointer_info", post_base_pointer_info="id"
    )
    output = instrument_ir(tmp_path, ir, settings).stdout
    assert re.findall(r"shadow\.(\w)", get_function_body(output, "f")) == ["c", "b", "a"]
    assert list_hook_calls(output)[:3] == [f"post_base_pointer_info({id})" for id in (-2, -1, -3)]


def test_a_global_base_pointer_hook_follows_the_leading_allocas(tmp_path):
    ir = """@a = global i8 0\n@b = global i8 0\ndefine void @f() {
      %first = alloca i8
      %second = alloca i8
      store i8 1, ptr @a
      store i8 1, ptr %first
      store i8 1, ptr @b
      ret void
    }"""
    settings = make_config(pre_store="base_pointer_info", post_base_pointer_info="base_pointer")
    calls = list_hook_calls(instrument_ir(tmp_path, ir, settings).stdout)
    assert calls[:3] == [f"post_base_pointer_info({name})" for name in ("@b", "%first", "@a")]


def test_the_header_declares_string_functions_and_a_constructible_iterator(tmp_path):
    run_command(OPT, "--write-stubs", tmp_path / "rt.c")
    source = """#include "rt.h"
    int main() {
        alignas(8) uint32_t pack[] = {4, IntegerTyID, 0, 5, 4, IntegerTyID, 0, 6};
        for (ValuePackRange::iterator it(pack, 2, 0), end(nullptr, 0, 0); it != end; ++it) {
            int value;
            memcpy(&value, (*it).data, sizeof value);
            printf("%d ", value);
        }
    }"""
    run_command(CLANG, write_file(tmp_path / "app.cpp", source), cwd=tmp_path)
    assert run_command(tmp_path / "a.out").stdout == "5 6 "


def test_opcode_names_match_the_instructions(tmp_path):
    """The oracle is LLVM's parser: each instruction is written with the expected name."""
    integer_opcodes = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor"
    instructions = [
        *(f"{name} i32 1, 1" for name in integer_opcodes.split()),
        *(f"{name} float 1.0, 1.0" for name in "fadd fsub fmul fdiv frem".split()),
        *(f"{name} i32 1 to i64" for name in ("zext", "sext")),
        *(f"{name} float 1.0 to i32" for name in ("fptoui", "fptosi", "bitcast")),
        *(f"{name} i32 1 to float" for name in ("uitofp", "sitofp")),
        *("fneg float 1.0", "trunc i32 1 to i8", "icmp eq i32 1, 1", "fcmp oeq float 1.0, 1.0"),
        *("fptrunc double 1.0 to float", "fpext float 1.0 to double"),
        *("ptrtoint ptr null to i64", "inttoptr i64 1 to ptr"),
        "addrspacecast ptr null to ptr addrspace(1)",
        "br i1 true, label %a, label %a\na:",
        "switch i32 1, label %b []\nb:",
        "indirectbr ptr blockaddress(@main, %c), [label %c]\nc:",
    ]
    opportunities = ("numeric", "cast", "compare", "branch")
    runtime = '#include "rt.h"\n_Static_assert(INSTRUMENTOR_OPCODE_FADD == 15, "");\n' + "".join(
        f"void __instrumentor_pre_{name}(int32_t opcode) {{ puts(getLLVMOpcodeName(opcode)); }}\n"
        for name in opportunities
    )
    run_command(OPT, "--write-stubs", tmp_path / "rt.c")
    ir = "\n".join(["define i32 @main() {", *instructions, "ret i32 0", "}"])
    settings = make_config(**{f"pre_{name}": "opcode" for name in opportunities})
    output = run_with_hooks(tmp_path, {"app.ll": ir, "runtime.c": runtime}, settings).stdout
    assert output.split() == [instruction.split()[0] for instruction in instructions]
