"""Programs that link and run with clang's flags do the same with instr-cc."""

import platform

import pytest
from harness import BIN, BUILD, PROGRAMS, build_program, get_call_counts, query_rows, run_command
from harness import trace_command

SOURCES = PROGRAMS / "flags"
GC_FLAGS = ("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections")
LIVE_DATA = {"live_total", "live_inline_total", "other_total", "live_label"}
LIVE_GLOBALS = LIVE_DATA | {"live_handlers", "live_thread_handler"}
only_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="uses flags of x86-64")


def build_sections_program(directory, *flags):
    sources = (SOURCES / "sections.cpp", SOURCES / "sections_other.cpp")
    run_command(BIN / "instr-c++", *sources, *GC_FLAGS, *flags, "-o", directory / "program")
    return directory / "program"


def list_accessed_globals(program):
    db = program.with_name("t.db")
    trace_command(db, program)
    return {row["object"] for row in query_rows(db, "memory", "--by", "object", "--limit", "0")}


@pytest.mark.parametrize(
    "flags",
    [
        "-O0 -fuse-ld=bfd",
        "-O2 -fuse-ld=bfd -static",
        "-O2 -fuse-ld=lld",
        "-O2 -fuse-ld=lld -flto",
        "-O2 -fuse-ld=lld -flto=thin",
        "-O2 -fuse-ld=bfd -flto",
    ],
)
def test_gc_sections_discards_dead_globals_and_live_ones_keep_their_names(tmp_path, flags):
    program = build_sections_program(tmp_path, "--instr-config=memory", *flags.split())
    assert "dead_" not in run_command("nm", program).stdout
    assert LIVE_GLOBALS <= list_accessed_globals(program)


def test_gold_discards_dead_globals_that_reference_undefined_symbols(tmp_path):
    program = build_sections_program(tmp_path, "--instr-config=memory", "-O2", "-fuse-ld=gold")
    assert LIVE_DATA <= list_accessed_globals(program)


def test_gold_without_gc_sections_keeps_the_names_of_all_globals(tmp_path):
    flags = ("--instr-config=memory", "-O2", "-fuse-ld=gold", "-Wl,--no-gc-sections")
    program = build_sections_program(tmp_path, *flags, "-Wl,--defsym=_Z16missing_functionv=main")
    assert LIVE_GLOBALS <= list_accessed_globals(program)


def test_gc_sections_discards_dead_code_with_all_presets(tmp_path):
    presets = sorted((BUILD / "share/instr/configs").glob("*.json"))
    options = [f"--instr-config={path}" for path in presets if path.suffixes == [".json"]]
    assert (
        "dead_" not in run_command("nm", build_sections_program(tmp_path, "-O1", *options)).stdout
    )


@only_x86_64
@pytest.mark.parametrize("preset", ["memory", "coverage"])
def test_control_flow_protection_notes_are_preserved(tmp_path, preset):
    flags = (f"--instr-config={preset}", "-fcf-protection", "-fPIC", "-shared", "-nostartfiles")
    library = build_program(SOURCES / "calls.c", tmp_path / "library.so", *flags)
    assert "IBT, SHSTK" in run_command("readelf", "-n", library).stdout


@pytest.mark.parametrize(
    "target, flag, landing_pad",
    [
        ("x86_64", "-fcf-protection", "endbr64"),
        ("aarch64", "-mbranch-protection=standard", "hint"),
    ],
)
def test_generated_constructor_starts_with_a_landing_pad(tmp_path, target, flag, landing_pad):
    (tmp_path / "one.c").write_text("int get_one(void) { return 1; }")
    flags = (f"--target={target}-linux-gnu", flag, "-S")
    assembly = build_program(tmp_path / "one.c", tmp_path / "one.s", *flags).read_text()
    for name in ("ctor", "dtor"):
        lines = assembly.split(f"__instr_{name}:")[1].splitlines()[1:]
        mnemonics = [line.split()[0] for line in lines if line.lstrip()[:1].isalpha()]
        assert mnemonics[0] == landing_pad


@only_x86_64
@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_stack_aligned_to_8_bytes(tmp_path, optimization):
    presets = ("--instr-config=memory", "--instr-config=locks", "--instr-config=args")
    flags = (*presets, optimization, "-mstack-alignment=8", "-DSINGLE_THREAD")
    trace_command(
        tmp_path / "t.db", build_program(SOURCES / "calls.c", tmp_path / "program", *flags)
    )
    assert get_call_counts(tmp_path / "t.db")["do_work"] == 1000


def test_program_runs_under_valgrind(tmp_path):
    presets = [f"--instr-config={name}" for name in ("values", "locks", "coverage")]
    program = build_program(SOURCES / "calls.c", tmp_path / "program", "-O2", *presets)
    result = trace_command(tmp_path / "t.db", "valgrind", "-q", "--error-exitcode=9", program)
    assert "==" not in result.stderr and "dwarf" not in result.stderr.lower()
    assert get_call_counts(tmp_path / "t.db")["do_work"] == 2000
