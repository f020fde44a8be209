"""No hook argument is poison or undef, so an inlined hook cannot change the program's result."""

import pytest

from harness import CLANG, run_command, write_file
from pass_helpers import instrument_ir, make_config

# The branches have side effects, so the optimizer treats an undefined condition as unreachable.
RUNTIME = """#include <stdint.h>
#include <stdio.h>
static volatile int match_count;
static inline __attribute__((always_inline)) void print_bytes(const unsigned char *bytes, int size)
{
#pragma unroll
    for (int i = 0; i < size; i++) {
        if (bytes[i] == 7)
            match_count++;
        printf("%02x", bytes[i]);
    }
}
void __instrumentor_post_numeric(int64_t right, int64_t result)
{
    if (right == 7)
        match_count++;
    if (result == 7)
        match_count++;
}
void __instrumentor_post_numeric_ind(void *right, void *result) { print_bytes(right, 16); }
void __instrumentor_pre_store_ind(void *value) { print_bytes(value, 16); }
void __instrumentor_pre_global_ind(char *name, void *value) { print_bytes(value, 16); }
void __instrumentor_pre_call(char *name, char *pack) { print_bytes((void *)(pack + 8), SIZE); }
"""


def run_main(directory, instructions, hooks, declarations="", pack_size=16):
    """Runs `instructions` in a main that returns 42, with inlined hooks. Returns its output."""
    flags = ("-O2", "-c", "-emit-llvm", f"-DSIZE={pack_size}")
    run_command(CLANG, *flags, write_file(directory / "rt.c", RUNTIME), cwd=directory)
    ir = f"{declarations}\ndefine i32 @main(i32 %count) {{\n{instructions}\nret i32 42\n}}"
    hooked = instrument_ir(
        directory, ir, make_config({"runtime_bitcodes": ["rt.bc"]}, **hooks)
    ).stdout
    run_command(CLANG, "-O2", "-w", write_file(directory / "hooked.ll", hooked), cwd=directory)
    return run_command(directory / "a.out", status=42).stdout


@pytest.mark.parametrize(
    "instructions, expected",
    [
        ("%r = fneg double 1.0", ""),
        ("%r = add i32 %count, undef", ""),
        ("%r = add nsw i32 2147483647, 1", ""),
        ("%r = shl i32 %count, 40", ""),
        ("%slot = alloca i32\n%v = load i32, ptr %slot\n%r = add i32 1, %v", ""),
        ("%r = fneg <2 x double> <double 1.0, double 2.0>", "00" * 16),
        ("%r = add <2 x i64> zeroinitializer, <i64 1, i64 poison>", "01" + "00" * 15),
    ],
)
def test_operands_and_results(tmp_path, instructions, expected):
    assert run_main(tmp_path, instructions, {"post_numeric": "right result"}) == expected


@pytest.mark.parametrize(
    "value, expected",
    [
        ("{i8, double} {i8 1, double 2.0}", "01" + "00" * 14 + "40"),
        ("[2 x {i1, i32}] [{i1, i32} {i1 1, i32 undef}, {i1, i32} poison]", "01" + "00" * 15),
        ("<3 x i32> <i32 1, i32 undef, i32 3>", "01" + "00" * 7 + "03" + "00" * 7),
        ("i100 1", "01" + "00" * 15),
    ],
)
def test_padding_is_zero_in_slots_and_packs(tmp_path, value, expected):
    declarations = f"@variable = global {value}\ndefine void @sink(...) {{\nret void\n}}"
    instructions = f"store {value}, ptr @variable\ncall void (...) @sink({value})"
    hooks = {"pre_store": "value", "pre_call": "callee_name parameters"}
    hooks["pre_global"] = "name initial_value"
    assert run_main(tmp_path, instructions, hooks, declarations) == expected * 3


@pytest.mark.parametrize("value, expected", [("i1 true", "01"), ("i8 poison", "00")])
def test_small_members_of_a_pack(tmp_path, value, expected):
    declarations = "define void @sink(...) {\nret void\n}"
    call, hooks = f"call void (...) @sink({value})", {"pre_call": "callee_name parameters"}
    assert run_main(tmp_path, call, hooks, declarations, pack_size=8) == "00" * 7 + expected
