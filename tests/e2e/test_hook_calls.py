"""The calls that the hooks sink emits: their arguments, forms, insertion points and ids."""

import re

import pytest

from pass_helpers import LOAD_IR, get_function_body, instrument_ir, list_hook_calls, make_config
from pass_helpers import make_full_config

X86 = 'target datalayout = "e-i64:64-i128:128-f80:128"\ntarget triple = "x86_64-pc-linux-gnu"\n'
ACCESS = "value_size alignment value_type_id value_sub_type_id atomicity_ordering sync_scope_id"


def make_function_ir(lines, parameters="ptr %p, i32 %n, double %d", declarations=""):
    return f"{X86}{declarations}\ndefine void @f({parameters}) {{\n{lines}\nret void\n}}\n"


def instrument_and_list_calls(directory, ir, *configs):
    """Returns the hook calls in @f, with each unnamed value replaced by "_"."""
    text = instrument_ir(directory, ir, *configs).stdout
    return [re.sub(r"%\d+", "_", call) for call in list_hook_calls(text)]


CASES = {
    "load": (
        'load atomic volatile i16, ptr %p syncscope("singlethread") acquire, align 2\n'
        "load <2 x float>, ptr %p, align 4\nload x86_fp80, ptr %p\nload i1, ptr %p",
        make_config(pre_load=f"pointer pointer_as {ACCESS} is_volatile"),
        [
            "pre_load(%p, 0, 2, 2, 12, -1, 4, 0, 1)",
            "pre_load(%p, 0, 8, 4, 18, 2, 0, 1, 0)",
            "pre_load(%p, 0, 10, 16, 4, -1, 0, 1, 0)",
            "pre_load(%p, 0, 1, 1, 12, -1, 0, 1, 0)",
        ],
    ),
    "values are bits, zero-extended": (
        "store i32 -1, ptr %p\nstore float 1.0, ptr %p\nstore half -2.0, ptr %p\n"
        "store ptr null, ptr %p",
        make_config(post_store="value value_type_id"),
        [
            "post_store(4294967295, 12)",
            f"post_store({0x3F800000}, 2)",
            f"post_store({0xC000}, 0)",
            "post_store(0, 15)",
        ],
    ),
    "the indirect form is chosen per site and position": (
        "store <1 x i8> zeroinitializer, ptr %p\nstore {i8} zeroinitializer, ptr %p\n"
        "store i65 0, ptr %p\nstore i64 7, ptr %p",
        make_config(pre_store="value", post_store="value_size"),
        [
            *("pre_store_ind(_)", "post_store(1)") * 2,
            *("pre_store_ind(_)", "post_store(9)", "pre_store(7)", "post_store(8)"),
        ],
    ),
    "alloca": (
        "alloca x86_fp80, i32 3, align 32\nalloca i16, i32 %n",
        make_config(pre_alloca="size alignment"),
        ["pre_alloca(48, 32)", "pre_alloca(_, 2)"],
    ),
    "cast": (
        "sext i32 %n to i64\nfptrunc double %d to float\nptrtoint ptr %p to i8",
        make_config(pre_cast="input_type_id input_size result_type_id result_size opcode"),
        ["pre_cast(12, 4, 12, 8, 41)", "pre_cast(3, 8, 2, 4, 46)", "pre_cast(15, 8, 12, 1, 48)"],
    ),
    "numeric": (
        "add nuw nsw i32 %n, 1\nfmul fast double %d, 0.0\nfrem fast double %d, 0.0\n"
        "fneg nnan double %d\nor disjoint i32 %n, 2\nashr exact i32 %n, 3",
        make_config(pre_numeric="opcode right flags"),
        [
            *("pre_numeric(14, 1, 3)", "pre_numeric(19, 0, 28)", "pre_numeric(25, 0, 0)"),
            *("pre_numeric(13, 0, 4)", "pre_numeric(30, 2, 32)", "pre_numeric(28, 3, 64)"),
        ],
    ),
    "compare": (
        "icmp sle i32 %n, 1\nfcmp ninf une double %d, 0.0",
        make_config(post_compare="operand_type_id operand_size opcode predicate result_size flags"),
        ["post_compare(12, 4, 55, 41, 1, 0)", "post_compare(3, 8, 56, 14, 1, 4)"],
    ),
    "call": (
        "call void %p(i32 1, i8 2)\ncall void @f(ptr null, i32 0, double 0.0)\n"
        'call void @llvm.assume(i1 true)\ncall void asm "nop", ""()',
        make_config(pre_call="callee callee_name num_parameters is_definition"),
        ["pre_call(%p, null, 2, 0)", "pre_call(@f, f, 3, 1)"],
    ),
    "atomicrmw": (
        "atomicrmw umax ptr %p, i32 5 seq_cst\natomicrmw uinc_wrap ptr %p, i32 6 monotonic",
        make_config(post_atomicrmw="operand previous atomicity_ordering operation"),
        ["post_atomicrmw(5, _, 7, 9)", "post_atomicrmw(6, _, 2, 19)"],
    ),
    "two replaced arguments go by slot": (
        "atomicrmw add ptr %p, i32 5 seq_cst",
        make_config(pre_atomicrmw="pointer! pointer_as operand!"),
        ["pre_atomicrmw_ind(_, 8, 0, _)"],
    ),
    "cmpxchg": (
        "cmpxchg weak ptr %p, i32 1, i32 2 acq_rel monotonic",
        make_config(pre_cmpxchg="expected desired atomicity_ordering failure_ordering is_weak"),
        ["pre_cmpxchg(1, 2, 6, 2, 1)"],
    ),
    "memory_intrinsic": (
        "call void @llvm.memmove.p0.p0.i64(ptr %p, ptr @f, i64 9, i1 true)\n"
        "call void @llvm.memset.p0.i32(ptr %p, i8 0, i32 %n, i1 false)\n"
        "call <2 x i16> @llvm.masked.load.v2i16.p0(ptr %p, i32 2, <2 x i1> zeroinitializer,"
        " <2 x i16> poison)\n"
        "call void @llvm.masked.scatter.v2i32.v2p0(<2 x i32> poison, <2 x ptr> poison, i32 4,"
        " <2 x i1> zeroinitializer)",
        make_config(
            pre_memory_intrinsic="operation pointer source value_size element_size is_volatile"
        ),
        [
            "pre_memory_intrinsic(1, %p, @f, 9, 1, 1)",
            "pre_memory_intrinsic(2, %p, null, _, 1, 0)",
            "pre_memory_intrinsic(3, %p, null, 4, 2, 0)",
            "pre_memory_intrinsic(6, null, null, 8, 4, 0)",
        ],
    ),
    "blocks and branches": (
        "switch i32 %n, label %a [i32 1, label %b  i32 2, label %a]\n"
        "dead:\nbr i1 true, label %a, label %b\nb:\nret void\na:\nbr label %c\nc:",
        make_config(pre_basic_block="index num_successors", pre_branch="num_successors opcode"),
        [
            *("pre_basic_block(0, 3)", "pre_branch(3, 4)", "pre_basic_block(1, 0)"),
            *("pre_basic_block(2, 1)", "pre_basic_block(3, 0)"),
        ],
    ),
    "function post follows pre unreachable": (
        "unreachable\ndead:",
        make_config(
            pre_unreachable="id", pre_function="name num_arguments is_main", post_function=""
        ),
        ["pre_function(f, 3, 0)", "pre_unreachable(1)", "post_function()"],
    ),
    "a rejected site leaves a gap in the ids, and no code": (
        "load i8, ptr %p\nload i16, ptr @f\nload i8, ptr %p",
        make_config(
            pre_load="base_pointer_info value_size id if value_size == 1",
            post_base_pointer_info="base_pointer! base_pointer_kind id",
        ),
        ["post_base_pointer_info(%p, 0, -1)", "pre_load(_, 1, 1)", "pre_load(_, 1, 3)"],
    ),
    "a base is found through phis and selects of one object": (
        "%a = getelementptr i8, ptr %p, i32 %n\n%s = select i1 poison, ptr %a, ptr %p\n"
        "load i8, ptr %s\n%t = select i1 poison, ptr %a, ptr @f\nload i8, ptr %t",
        make_config(
            pre_load="base_pointer_info", post_base_pointer_info="base_pointer base_pointer_kind"
        ),
        [
            *("post_base_pointer_info(%p, 0)", "pre_load(null)"),
            *("post_base_pointer_info(%t, 2)", "pre_load(null)"),
        ],
    ),
    "a replaced alloca is the base, also when only the base has an id": (
        "%a = alloca i32\n%b = getelementptr i8, ptr %a, i32 1\nload i8, ptr %b",
        make_config(
            pre_alloca="size!",
            pre_load="base_pointer_info",
            post_base_pointer_info="base_pointer! id",
        ),
        ["pre_alloca(4)", "post_base_pointer_info(_, -1)", "pre_load(_)"],
    ),
    "a filtered base gives null": (
        "load i8, ptr %p",
        make_config(
            pre_load="base_pointer_info",
            post_base_pointer_info="base_pointer! base_pointer_kind if base_pointer_kind == 1",
        ),
        ["pre_load(null)"],
    ),
    "nosanitize": ("load i8, ptr %p, !nosanitize !{}", make_config(pre_load=""), []),
    "post sees the operands from before replacement": (
        "store i8 1, ptr %p",
        make_config(pre_store="pointer! stored_value!", post_store="pointer value"),
        ["pre_store_ind(_, 8, _)", "post_store(%p, 1)"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_arguments(tmp_path, name):
    lines, settings, expected = CASES[name]
    assert instrument_and_list_calls(tmp_path, make_function_ir(lines), settings) == expected


def test_ids_count_module_then_globals_then_instructions_then_function(tmp_path):
    ir = make_function_ir(
        "load i8, ptr %p\nload i8, ptr %p",
        declarations="@a = global i8 1\n@b = external global i64",
    )
    scopes = ("module", "global", "function", "load")
    hooks = {f"{side}_{name}": "id" for side in ("pre", "post") for name in scopes}
    hooks["pre_global"] = "declared_size alignment name initial_value is_definition id"
    text = instrument_ir(tmp_path, ir, make_config(**hooks)).stdout
    assert list_hook_calls(text, "__instrumentor_ctor") == [
        *("pre_module(1)", "pre_global(1, 0, a, 1, 1, 3)", "pre_global(8, 0, b, 0, 0, 4)")
    ]
    assert list_hook_calls(text, "__instrumentor_dtor") == [
        *("post_global(-6)", "post_global(-5)", "post_module(-2)")
    ]
    assert list_hook_calls(text) == [
        *("pre_function(9)", "pre_load(7)", "post_load(-7)"),
        *("pre_load(8)", "post_load(-8)", "post_function(-10)"),
    ]
    assert "{ i32 1000, ptr @__instrumentor_ctor, ptr null }" in text


def test_unique_ids_match_for_entry_and_exit_and_differ_between_units(tmp_path):
    settings = make_config(
        pre_function="unique_id", post_function="unique_id", pre_load="unique_id"
    )
    ids = [
        re.findall(
            r"\d+",
            " ".join(
                instrument_and_list_calls(
                    tmp_path, f'source_filename = "{name}"\n{LOAD_IR}', settings
                )
            ),
        )
        for name in ("a.c", "b.c")
    ]
    assert all(entry == exit_id != load for entry, load, exit_id in ids)
    assert not set(ids[0]) & set(ids[1])


def test_several_configs_nest_and_skip_all_generated_code(tmp_path):
    hooks = {"pre_load": "id", "post_load": "id", "pre_module": "module_name", "pre_global": "name"}
    first = make_config({"runtime_prefix": "one_"}, **hooks, pre_function="arguments")
    second = make_config({"runtime_prefix": "two_"}, **hooks, pre_alloca="", pre_store="")
    text = instrument_ir(tmp_path, LOAD_IR, first, second).stdout
    assert re.findall(r"@(\w+_load\(i32 -?\d)", get_function_body(text, "f")) == [
        *(
            "one_pre_load(i32 1",
            "two_pre_load(i32 2",
            "two_post_load(i32 -2",
            "one_post_load(i32 -1",
        )
    ]
    assert not re.search("two_pre_(global|alloca|store)", text)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c0.json", "c1.json"]


def test_base_pointers_are_cached_per_config(tmp_path):
    first = make_config(pre_load="base_pointer_info", post_base_pointer_info="base_pointer!")
    second = make_config({"runtime_prefix": "two_"}, pre_load="base_pointer_info")
    result = instrument_ir(tmp_path, LOAD_IR, first, second)
    assert list_hook_calls(result.stdout)[1:] == ["pre_load(%2)", "pre_load(null)"]
    assert "Base pointer info disabled but required, passing nullptr." in result.stderr


def test_which_functions_are_skipped(tmp_path):
    functions = {
        "plain_ok": "",
        "other": "",
        "forced": '"instrument"',
        "__instrumentor_ok": "",
        "naked_ok": "naked",
        "opted_out_ok": 'disable_sanitizer_instrumentation "instrument"',
        "_Z2okv": "optnone noinline",
    }
    ir = "".join(f"define void @{n}() {a} {{\nunreachable\n}}\n" for n, a in functions.items())
    for demangle, name in ((True, "ok()"), (False, "_Z2okv")):
        settings = {"function_regex": "_ok$|2ok", "demangle_function_names": demangle}
        text = instrument_ir(tmp_path, ir, make_config(settings, pre_function="name")).stdout
        assert [call for item in functions for call in list_hook_calls(text, item)] == [
            f"pre_function({item})" for item in ("plain_ok", "forced", name)
        ]


@pytest.mark.parametrize(
    "triple, settings, instrumented",
    [
        ("x86_64-pc-linux-gnu", {"target_regex": "^aarch64"}, False),
        ("x86_64-pc-linux-gnu", {"target_regex": "linux", "gpu_enabled": False}, True),
        ("x86_64-pc-linux-gnu", {"host_enabled": False}, False),
        ("nvptx64-nvidia-cuda", {"host_enabled": False}, True),
        ("amdgcn-amd-amdhsa", {"gpu_enabled": False}, False),
    ],
)
def test_which_targets_are_skipped(tmp_path, triple, settings, instrumented):
    ir = f'target triple = "{triple}"\n{LOAD_IR}'
    text = instrument_ir(tmp_path, ir, make_config(settings, pre_load="", pre_module="")).stdout
    assert ("pre_load" in text, "pre_module" in text) == (instrumented, instrumented)


def test_the_default_config_enables_all_but_the_extensions(tmp_path):
    ir = make_function_ir("%v = load i32, ptr %p\ncall void %p()")
    assert instrument_and_list_calls(tmp_path, ir) == [
        "pre_function(@f, f, 3, _, 0, 4)",
        "post_base_pointer_info(_, 0, -3)",
        "pre_load(_, 0, _, 4, 4, 12, -1, 0, 1, 0, 3)",
        "post_load(_, 0, _, _, 4, 4, 12, -1, 0, 1, 0, -3)",
        "post_function(@f, f, 3, _, 0, -5)",
    ]


def test_function_post_goes_before_a_musttail_call(tmp_path):
    ir = "define i32 @f(i32 %n) {\n%r = musttail call i32 @f(i32 %n)\nret i32 %r\n}"
    text = instrument_ir(tmp_path, ir, make_full_config(replace=True)).stdout
    assert re.search(r"post_function\(.*\n.*musttail call.*\n *ret i32 %r", text)


def test_swifterror_values_are_excluded_from_sites_packs_and_counts(tmp_path):
    ir = """define swiftcc void @f(i32 %n, ptr swifterror %e) {
      %own = alloca swifterror ptr
      store ptr null, ptr %e
      call swiftcc void @f(i32 1, ptr swifterror %own)
      ret void
    }"""
    settings = make_config(
        pre_function="num_arguments arguments!",
        pre_call="num_parameters parameters!",
        post_alloca="address",
        pre_store="pointer",
    )
    assert instrument_and_list_calls(tmp_path, ir, settings) == [
        "pre_function(1, _)",
        "pre_call(1, _)",
    ]


def test_calls_in_funclets_get_their_bundle(tmp_path):
    ir = """target triple = "x86_64-pc-windows-msvc"
    declare i32 @__CxxFrameHandler3(...)
    define void @f(ptr %p) personality ptr @__CxxFrameHandler3 {
      invoke void %p() to label %done unwind label %dispatch
    dispatch:
      %switch = catchswitch within none [label %handler] unwind to caller
    handler:
      %pad = catchpad within %switch [ptr null, i32 64, ptr null]
      br label %more
    more:
      store i8 1, ptr %p
      catchret from %pad to label %done
    done:
      store i8 2, ptr %p
      ret void
    }"""
    text = instrument_ir(tmp_path, ir, make_config(pre_store="value")).stdout
    assert 'pre_store(i64 1) [ "funclet"(token %pad) ]' in text and "pre_store(i64 2)\n" in text
    instrument_ir(tmp_path, ir, make_full_config(replace=True))


def test_scalable_vectors_are_scaled_or_excluded(tmp_path):
    ir = """target triple = "aarch64-linux-gnu"
    define <vscale x 4 x i32> @f(ptr %p, <vscale x 4 x i32> %a) {
      %v = load <vscale x 4 x i32>, ptr %p
      %r = add <vscale x 4 x i32> %v, %a
      ret <vscale x 4 x i32> %r
    }"""
    result = instrument_ir(
        tmp_path, ir, make_config(post_load="value! value_size", pre_function="num_arguments")
    )
    size = re.search(
        r"(%\d+) = call i64 @llvm.vscale.i64\(\)\n *(%\d+) = mul i64 16, \1", result.stdout
    )
    assert list_hook_calls(result.stdout) == ["pre_function(1)", f"post_load_ind(%1, {size[2]})"]
    assert "scalable vectors are left out of value packs" in result.stderr
    instrument_ir(tmp_path, ir, make_full_config(replace=True))


def test_invalidated_attributes_are_dropped_and_small_parameters_extended(tmp_path):
    ir = """target triple = "riscv64-linux-gnu"
    define i32 @f(ptr noundef readonly %p) memory(argmem: read) willreturn nosync nounwind {
      %v = load i32, ptr %p
      ret i32 %v
    }
    define i32 @g(ptr %p) {
      %v = call i32 @f(ptr %p) memory(read)
      ret i32 %v
    }"""
    text = instrument_ir(tmp_path, ir, make_config(pre_load="pointer is_volatile id")).stdout
    assert "pre_load(ptr %p, i8 signext 0, i32 signext 1)\n" in text
    assert not re.search("memory|willreturn|nosync|readonly", text) and "nounwind" in text


def test_slots_and_packs_state_their_true_alignment(tmp_path):
    ir = make_function_ir(
        "store [2 x i64] zeroinitializer, ptr %p\nstore <4 x i32> %v, ptr %p",
        "<4 x i32> noundef %v, ptr %p",
    )
    text = instrument_ir(
        tmp_path, ir, make_config(pre_store="value", pre_function="arguments")
    ).stdout
    assert "alloca <4 x i32>, align 16" in text and "alloca [2 x i64], align 8" in text
    assert re.findall(r"store <4 x i32> %v, ptr %\d+, align (\d+)", text) == ["8", "16"]


def test_a_narrow_result_is_truncated_from_a_64_bit_slot(tmp_path):
    ir = 'target datalayout = "E"\ndefine i8 @f(i128 %w) {\n%r = trunc i128 %w to i8\nret i8 %r\n}'
    text = instrument_ir(tmp_path, ir, make_config(post_cast="input result!")).stdout
    assert re.search(r"(%\d+) = load i64, .*\n *(%\d+) = trunc i64 \1 to i8\n *ret i8 \2", text)


GPUS = {
    "amdgcn-amd-amdhsa": ("e-p3:32:32-p5:32:32-p7:160:256:256:32-A5-G1", ", addrspace(5)"),
    "nvptx64-nvidia-cuda": ("e-i64:64-i128:128", ""),
}


@pytest.mark.parametrize("triple", GPUS)
def test_pointers_are_cast_to_space_0_and_back(tmp_path, triple):
    layout, stack = GPUS[triple]
    ir = f"""target datalayout = "{layout}"\ntarget triple = "{triple}"
    @shared = addrspace(3) global i32 undef
    @table = addrspace(1) global [4 x i32] zeroinitializer
    define void @f(ptr addrspace(1) noundef %p) {{
      %a = alloca i32{stack}
      %v = load <2 x i32>, ptr addrspace(1) %p
      store i32 1, ptr addrspace(3) @shared
      store i32 1, ptr addrspace(1) @table
      ret void
    }}"""
    text = instrument_ir(
        tmp_path, ir, make_config(pre_load="pointer! pointer_as", post_load="value")
    ).stdout
    assert re.search(
        r"(%\d+) = addrspacecast ptr addrspace\(1\) %p to ptr\n"
        r" *(%\d+) = call ptr @__instrumentor_pre_load\(ptr \1, i32 1\)\n"
        r" *(%\d+) = addrspacecast ptr \2 to ptr addrspace\(1\)\n"
        r"(?:.*llvm.assume.*\n)? *%v = load <2 x i32>, ptr addrspace\(1\) \3",
        text,
    )
    assert re.search(r"post_load_ind\(ptr %\d+\)", text)
    text = instrument_ir(tmp_path, ir, make_full_config(replace=True)).stdout
    assert "shadow.table" in text and "shadow.shared" not in text


def test_a_pointer_that_is_too_wide_gets_no_hook(tmp_path):
    ir = f'target datalayout = "{GPUS["amdgcn-amd-amdhsa"][0]}"\n'
    ir += "define void @f(ptr addrspace(7) %p) {\nload i8, ptr addrspace(7) %p\nret void\n}"
    result = instrument_ir(tmp_path, ir, make_config(pre_load="pointer"))
    assert list_hook_calls(result.stdout) == []
    assert "indirection needed for pointer in load, but not indicated" in result.stderr


def test_a_replaced_size_makes_an_alloca_of_bytes(tmp_path):
    ir = make_function_ir(
        "%a = alloca i32, align 16\ncall void @llvm.lifetime.start.p0(i64 4, ptr %a)"
    )
    text = instrument_ir(
        tmp_path, ir, make_config(pre_alloca="size!", post_alloca="address! size")
    ).stdout
    match = re.search(r"(%\d+) = call i64 .*\n *(%\d+) = alloca i8, i64 \1, align 16", text)
    assert list_hook_calls(text)[1] == f"post_alloca({match[2]}, 4)"
    assert re.search(rf"lifetime.start.p0\(.*ptr {match[2]}\)", text)


def test_shadows_start_at_the_real_address(tmp_path):
    declarations = """@c = common global i32 0
    @t = thread_local global i32 0
    @d = external global i32
    @s = internal global [2 x i32] zeroinitializer
    @kept = global ptr @s"""
    ir = make_function_ir(
        "load i32, ptr getelementptr (i32, ptr @s, i64 1)", declarations=declarations
    )
    text = instrument_ir(tmp_path, ir, make_config(pre_global="address!")).stdout
    assert re.findall(r"^@__instrumentor_shadow.(\w+) = (\w+) .*(@\w+)", text, re.M) == [
        *(("c", "weak", "@c"), ("d", "weak_odr", "@d")),
        *(("s", "internal", "@s"), ("kept", "global", "@kept")),
    ]
    assert "@kept = global ptr @s" in text and not re.search(r"@s\b", get_function_body(text, "f"))


def test_large_and_unsized_globals(tmp_path):
    ir = "%T = type opaque\n@o = external global %T\n@big = global [99999 x i64] zeroinitializer"
    text = instrument_ir(tmp_path, ir, make_config(pre_global="declared_size initial_value")).stdout
    assert list_hook_calls(text, "__instrumentor_ctor") == [
        *("pre_global(0, 0)", "pre_global_ind(799992, @__instrumentor_initial_value)")
    ]
    assert "alloca" not in text


def test_post_call_of_an_invoke_is_on_its_normal_edge_only(tmp_path):
    ir = """declare i32 @personality(...)
    define i32 @f(ptr %p, i1 %c) personality ptr @personality {
    entry:
      br i1 %c, label %calling, label %join
    calling:
      %r = invoke i32 %p() to label %join unwind label %pad
    join:
      %v = phi i32 [%r, %calling], [0, %entry]
      ret i32 %v
    pad:
      %e = landingpad {ptr, i32} cleanup
      resume {ptr, i32} %e
    }"""
    text = instrument_ir(tmp_path, ir, make_config(post_call="return_value!")).stdout
    edge = re.search(r"to label %(\w+) unwind", text)[1]
    assert re.search(rf"^{edge}:.*\n.*freeze i32 %r\n.*zext.*\n.*post_call", text, re.M)
    assert edge != "join" and "[ %r," not in text
