"""Safe rewriting: reverts, dry runs, verifier plugins, GEPs, and pointer knowledge."""

import re

import pytest
from harness import BIN, CLANG, LLVM, PROGRAMS, ROOT, build_program, get_call_counts, query_rows
from harness import run_command, trace_command, write_file
from pass_helpers import get_function_body, get_llvm_include_directory

INTERRUPTS = PROGRAMS / "safety" / "interrupts.c"
REJECTION = "quiet: an interrupt handler must call no hook"


def make_hook(*arguments, **settings):
    return {"enabled": True, **dict.fromkeys(arguments, True), **settings}


def run_instr_opt(ir, *flags, status=0):
    return run_command(BIN / "instr-opt", "-S", "-", *flags, input=ir, status=status)


def get_normalized_body(ir, name):
    """Omits the numbers of attribute groups and metadata, which depend on other functions."""
    return re.sub(r" *; preds.*| #\d+|(?<=!)\d+", "", get_function_body(ir, name))


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    library = tmp_path_factory.mktemp("plugin") / "quiet.so"
    headers = [ROOT / "pass/include", get_llvm_include_directory()]
    source = ROOT / "docs/examples/verifier_plugin.c"
    run_command(
        CLANG, "-shared", "-fPIC", *(f"-I{path}" for path in headers), source, "-o", library
    )
    return library


@pytest.fixture(scope="module")
def interrupts_ir():
    return run_command(CLANG, "-O2", "-g", "-S", "-emit-llvm", INTERRUPTS, "-o", "-").stdout


@pytest.mark.parametrize("flags", [[], ["--trace", "--config=memory"]])
def test_a_rejected_function_is_unchanged(plugin, interrupts_ir, flags, tmp_path):
    if not flags:
        both = {"function_pre": {"function": make_hook("name", "arguments", "arguments.replace")}}
        both["instruction_post"] = {
            "call": make_hook("id"),
            "numeric": make_hook("result", "result.replace"),
        }
        flags = ["--config", write_file(tmp_path / "c.json", both)]
    result = run_instr_opt(interrupts_ir, f"--verifier-plugin={plugin}", *flags)
    assert f"warning: 'tick_isr' is left uninstrumented: {REJECTION}" in result.stderr
    assert get_normalized_body(result.stdout, "tick_isr") == get_normalized_body(
        interrupts_ir, "tick_isr"
    )
    assert "@__instr" in get_normalized_body(
        result.stdout, "add_ticks"
    ) and "@__instr" in get_normalized_body(result.stdout, "main")


def test_the_build_continues_and_the_trace_lists_the_rejected_function(plugin, tmp_path):
    app, db = tmp_path / "app", tmp_path / "t.db"
    flags = "-O2", "-Werror", f"--instr-verifier-plugin={plugin}"
    result = run_command(BIN / "instr-cc", *flags, INTERRUPTS, "-o", app)
    assert result.stderr.count(f"'tick_isr' is left uninstrumented: {REJECTION}") == 1
    assert trace_command(db, app).stdout == "45\n"
    assert get_call_counts(db) == {"main": 1, "add_ticks": 10}
    assert [(r["function"], r["reason"]) for r in query_rows(db, "skipped")] == [
        ("tick_isr", REJECTION)
    ]


def test_strict_makes_a_rejection_an_error(plugin, interrupts_ir, tmp_path):
    output = tmp_path / "out"
    flags = ["--trace", "--strict", f"--verifier-plugin={plugin}", "-o", output]
    by_opt = run_instr_opt(interrupts_ir, *flags, status=1)
    flags = ["--instr-strict", f"--instr-verifier-plugin={plugin}", "-o", output]
    by_cc = run_command(BIN / "instr-cc", "-c", INTERRUPTS, *flags, status=1)
    for result in (by_opt, by_cc):
        assert f"error: cannot instrument 'tick_isr': {REJECTION}" in result.stderr
    assert not output.exists()


def test_a_plugin_that_cannot_be_loaded_is_an_error(interrupts_ir, tmp_path):
    missing = tmp_path / "missing.so"
    by_opt = run_instr_opt(interrupts_ir, f"--verifier-plugin={missing}", status=1)
    flags = ["-c", INTERRUPTS, f"--instr-verifier-plugin={missing}"]
    for result in (by_opt, run_command(BIN / "instr-cc", *flags, status=1, cwd=tmp_path)):
        assert f"cannot load verifier plugin: {missing}" in result.stderr


def test_a_dry_run_matches_the_real_instrumentation(plugin, interrupts_ir, tmp_path):
    def count_instructions(ir, name):
        return len(re.findall(r"^  [^ ]", get_normalized_body(ir, name), re.M))

    config = {"instruction_pre": {"load": make_hook("pointer"), "call": make_hook("callee_name")}}
    flags = ["--config", write_file(tmp_path / "c.json", config), f"--verifier-plugin={plugin}"]
    real = run_instr_opt(interrupts_ir, *flags).stdout
    output = write_file(tmp_path / "out.ll", "kept")
    lines = run_instr_opt(interrupts_ir, *flags, "--dry-run", "-o", output).stdout.splitlines()
    rows = {row[4]: [int(n) for n in row[:3]] for row in map(str.split, lines[1:])}
    total = rows.pop("(total)")
    assert rows == {
        name: [
            get_normalized_body(real, name).count("@__instrumentor_pre"),
            count_instructions(interrupts_ir, name),
            count_instructions(real, name),
        ]
        for name in ("add_ticks", "tick_isr", "main")
    }
    assert total == [sum(column) for column in zip(*rows.values())] and total[0] == 3
    assert lines[2].endswith("+0%  tick_isr (rejected)")
    assert output.read_text() == "kept"


def test_verify_runs_only_the_checks(plugin, interrupts_ir):
    assert run_instr_opt(interrupts_ir, "--verify", f"--verifier-plugin={plugin}").stdout == ""
    for flags in ([], ["--trace"]):
        hooked = run_instr_opt(interrupts_ir, *flags).stdout
        assert run_instr_opt(hooked, "--verify").stderr == ""
        result = run_instr_opt(hooked, "--verify", f"--verifier-plugin={plugin}", status=1)
        assert f"error: in 'tick_isr': {REJECTION}\n  " in result.stderr
    assert "only one of" in run_instr_opt(interrupts_ir, "--verify", "--dry-run", status=2).stderr


EXCLUSIVE = """
target triple = "aarch64-unknown-linux-gnu"
declare void @__instrumentor_post_load()
define i32 @add(ptr %p, ptr %q) {
  %before = load i64, ptr %q
  %old = call i64 @llvm.aarch64.ldxr.p0(ptr elementtype(i64) %p)
  %between = load volatile i64, ptr %q
  ; HERE
  %failed = call i32 @llvm.aarch64.stxr.p0(i64 %between, ptr elementtype(i64) %p)
  %after = load i64, ptr %q
  ret i32 %failed
}
"""


def test_the_pass_skips_the_sites_that_the_targets_plugin_forbids(tmp_path):
    config = write_file(tmp_path / "c.json", {"instruction_post": {"load": make_hook()}})
    result = run_instr_opt(EXCLUSIVE, "--config", config, "--strict")
    hooked = re.findall(r"%(\w+) = .*\n  call void @__instrumentor_post_load", result.stdout)
    assert (hooked, result.stderr) == (["before", "after"], "")
    by_hand = EXCLUSIVE.replace("; HERE", "call void @__instrumentor_post_load()")
    assert re.search(
        "in 'add': targets: .*exclusive", run_instr_opt(by_hand, "--verify", status=1).stderr
    )


LOADS = {"instruction_pre": {"load": make_hook("pointer", "pointer.replace", "id")}}
PROTOTYPE = "void *__instrumentor_pre_load(void *pointer, int32_t id);"
READER = "int get(int *p) { return *p; }\n"


@pytest.mark.parametrize(
    "wrong_declaration",
    [
        "void *__instrumentor_pre_load(int id, void *p) { return p; }",
        "void __instrumentor_pre_load(void *p, int id) {}",
        "void *__instrumentor_pre_load(void *p, long id) { return p; }",
        "void *__instrumentor_pre_load(void *); void f(void) { __instrumentor_pre_load(0); }",
    ],
)
def test_a_hook_with_the_wrong_signature_is_an_error(tmp_path, wrong_declaration):
    config, runtime = write_file(tmp_path / "c.json", LOADS), write_file(
        tmp_path / "rt.c", wrong_declaration
    )
    flags = ["--instr-hooks", f"--instr-config={config}", "-c", runtime]
    by_cc = run_command(BIN / "instr-cc", *flags, status=1, cwd=tmp_path)
    bitcode = tmp_path / "rt.bc"
    run_command(CLANG, "-c", "-emit-llvm", runtime, "-o", bitcode)
    by_verify = run_command(BIN / "instr-opt", "--verify", "--config", config, bitcode, status=1)
    write_file(config, {**LOADS, "configuration": {"runtime_bitcode": str(bitcode)}})
    by_link = run_instr_opt("define void @g() { ret void }", "--config", config, status=1)
    for result in (by_cc, by_verify, by_link):
        assert "rt.c: hooks: the de" in result.stderr and PROTOTYPE in result.stderr


def test_conflicting_hook_signatures_are_an_error(tmp_path):
    other = {"instruction_pre": {"load": make_hook("id")}}
    flags = ["--config", write_file(tmp_path / "a.json", other), "--config", tmp_path / "b.json"]
    ir = "define i8 @f(ptr %p) { %v = load i8, ptr %p\n ret i8 %v }"
    write_file(tmp_path / "b.json", LOADS)
    assert f"b.json, which calls it as\n  {PROTOTYPE}" in run_instr_opt(ir, *flags, status=1).stderr
    write_file(tmp_path / "b.json", {**LOADS, "configuration": {"host_enabled": False}})
    assert run_instr_opt(ir, *flags).stderr == ""


def test_an_inlined_hook_can_replace_null_and_tagged_pointers(tmp_path):
    runtime = write_file(
        tmp_path / "rt.c",
        "static int spare = 7;\n"
        "void *__instrumentor_pre_load(void *p, int id)\n"
        "{ return p ? (void *)((long)p & ~1L) : &spare; }\n",
    )
    run_command(CLANG, "-O2", "-c", "-emit-llvm", runtime, "-o", tmp_path / "rt.bc")
    settings = {"runtime_bitcode": str(tmp_path / "rt.bc")}
    config = write_file(tmp_path / "c.json", {**LOADS, "configuration": settings})
    reader = build_program(
        write_file(tmp_path / "get.c", READER),
        tmp_path / "get.o",
        *["-c", "-O2", "--instr-hooks", f"--instr-config={config}"],
    )
    main = "int get(void *); int n = 30; int main() { return get(0) + get((char *)&n + 1); }"
    run_command(
        build_program(write_file(tmp_path / "m.c", main), tmp_path / "app", reader, native=True),
        status=37,
    )


def test_a_replaced_argument_loses_all_attributes_except_noundef(tmp_path):
    config = {"instruction_pre": {"call": make_hook("parameters", "parameters.replace")}}
    ir = """declare void @use(ptr)
    define void @f(ptr %p) { call void @use(ptr noundef nonnull align 8 %p)\n ret void }"""
    text = get_normalized_body(
        run_instr_opt(ir, "--config", write_file(tmp_path / "c.json", config)).stdout, "f"
    )
    assert '[ "noundef"(ptr %p) ]' in text and re.search(r"@use\(ptr noundef %\d+\)", text)
    assert "nonnull" not in text


def test_retain_knowledge_runs_only_the_builder():
    ir = "define i32 @f(ptr %p) {\n %v = load i32, ptr %p, align 4\n ret i32 %v\n}"
    flags = ["-S", "-passes=assume-builder", "--enable-knowledge-retention"]
    actual = get_normalized_body(run_instr_opt(ir, "--retain-knowledge").stdout, "f")
    assert (
        actual == get_normalized_body(run_command(f"opt-{LLVM}", *flags, input=ir).stdout, "f")
        and "nonnull" in actual
    )
    unoptimized = ir.replace("%p) {", "%p) noinline optnone {")
    assert "assume" not in run_instr_opt(unoptimized, "--retain-knowledge").stdout
    assert (
        "takes no --config" in run_instr_opt(ir, "--retain-knowledge", "--trace", status=2).stderr
    )


POINTERS = """
@g = global [4 x i64] zeroinitializer, align 16
declare noalias ptr @malloc(i64)
define void @f(ptr %a, ptr nonnull align 2 dereferenceable(4) %b, i64 %n) {
  %s = alloca [4 x i32], align 4
  %s8 = getelementptr inbounds i8, ptr %s, i64 8
  %sn = getelementptr i32, ptr %s, i64 %n
  %s14 = getelementptr nuw i8, ptr %s, i64 14
  %stack = load i32, ptr %s8, align 4
  %indexed = load i32, ptr %sn, align 4
  %overrun = load i32, ptr %s14, align 4
  %global = load i64, ptr @g, align 8
  %loaded = load ptr, ptr %a, align 8
  %unknown = load i8, ptr %loaded
  %attributed = load i32, ptr %b, align 4
  call void @llvm.assume(i1 true) [ "nonnull"(ptr %a), "align"(ptr %a, i64 16) ]
  %assumed = load i64, ptr %a, align 8
  %m = call ptr @malloc(i64 8)
  %heap = load i8, ptr %m
  call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %m, i64 4, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %s8, i64 8, i1 false)
  ret void
}
"""


@pytest.mark.parametrize(
    "opportunity, condition, expected",
    [
        ("load", 'base_kind != "stack"', "global loaded unknown attributed assumed heap"),
        ("load", 'base_kind == "global" || base_kind == "heap"', "global heap"),
        ("load", 'base_kind == "argument"', "loaded attributed assumed"),
        ("load", "!constant_offset", "indexed"),
        ("load", "constant_offset == 8", "stack indexed"),
        ("load", "constant_offset && constant_offset > 0", "stack overrun"),
        ("load", 'known_nonnull && base_kind != "stack"', "global attributed assumed"),
        ("load", "known_align >= 16", "global assumed"),
        ("load", "!known_align", "overrun loaded attributed"),
        ("load", "known_dereferenceable", "stack global attributed"),
        ("load", "known_dereferenceable >= 8", "stack global"),
        ("memory_intrinsic", 'base_kind != "stack"', "m"),
        ("memory_intrinsic", "known_dereferenceable", "s8"),
        ("gep", "flags.inbounds", "s8"),
        ("gep", "!flags.nusw && !flags.nuw", "sn"),
        ("gep", "offset > 8", "sn s14"),
    ],
)
def test_filters_on_pointers(tmp_path, opportunity, condition, expected):
    arguments = ["flags", "offset"] if opportunity == "gep" else []
    config = {"instruction_pre": {opportunity: make_hook(*arguments, filter=condition)}}
    text = run_instr_opt(POINTERS, "--config", write_file(tmp_path / "c.json", config)).stdout
    actual = re.findall(r"call void @__instrumentor_pre.*\n  (?:call.*, ptr )?%(\w+)", text)
    assert actual == expected.split()


GEPS = """
define i32 @main(i32 %argc) {
  %s = alloca [8 x {i8, i64}]
  %n = sub i32 1, %argc
  %fixed = getelementptr inbounds [8 x {i8, i64}], ptr %s, i64 0, i64 3, i32 1
  %back = add i32 %n, -2
  %varied = getelementptr i16, ptr %fixed, i32 %back
  %lanes = getelementptr nuw i32, ptr %s, <2 x i64> <i64 1, i64 5>
  ret i32 0
}
"""


def test_geps_are_traced_with_their_offsets(tmp_path):
    gep = make_hook("pointer", "result", "offset", "lane_results", "flags")
    config = write_file(tmp_path / "c.json", {"instruction_post": {"gep": gep}})
    ir = run_command(CLANG, "-S", "-emit-llvm", "-xir", "-", "-o", "-", input=GEPS).stdout
    traced = write_file(
        tmp_path / "a.ll", run_instr_opt(ir, "--trace", "--strict", "--config", config).stdout
    )
    trace_command(tmp_path / "t.db", build_program(traced, tmp_path / "app"))
    fixed, varied, lanes = [row["fields"] for row in query_rows(tmp_path / "t.db", "events")]
    for event, offset, flags in ((fixed, 56, 3), (varied, -4, 0)):
        assert int(event["result"], 16) - int(event["pointer"], 16) == offset
        assert (event["offset"], event["flags"]) == (offset, flags)
    base = int(fixed["pointer"], 16)
    assert (lanes["offset"], lanes["flags"]) == ("<4, 20>", 4)
    assert lanes["lane_results"] == f"<{base + 4:#x}, {base + 20:#x}>"
    assert (
        "@__instrumentor_post_gep_ind(" in run_instr_opt(ir, "--strict", "--config", config).stdout
    )
