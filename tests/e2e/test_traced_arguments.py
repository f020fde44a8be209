"""Opportunities and arguments in the trace sink, as instr-query shows them."""

import re
import struct
from collections import Counter

import pytest

from harness import BIN, CLANG, PROGRAMS, build_and_trace, build_program, query_rows, run_command
from harness import run_query, trace_command, write_file
from pass_helpers import OPT, make_config, make_full_config


def record_events(directory, source, settings, *flags):
    config_option = (
        settings if isinstance(settings, str) else write_file(directory / "config.json", settings)
    )
    flags = (f"--instr-config={config_option}", "--instr-strict", "-w", *flags)
    db, _ = build_and_trace(directory, write_file(directory / "app.c", source), *flags)
    return query_rows(db, "events", "--limit", "0")


def get_event_fields(events, name, function=None):
    return [
        row["fields"]
        for row in events
        if row["event"] == name and function in (None, row["function"])
    ]


def parse_stub_output(text):
    for line in text.splitlines():
        if match := re.fullmatch(r"(\w+) (pre|post) -- (.*)", line):
            yield match[1], match[2], dict(pair.split(": ") for pair in match[3].split(", "))


def is_same_value(traced, printed):
    """Hooks get a value's bits, and a trace shows it in its own type."""
    if traced == printed or not re.fullmatch(r"-?\d+", printed):
        return traced == printed
    if isinstance(traced, int) and traced < 0:
        if any(traced % (1 << bits) == int(printed) for bits in (8, 16, 32)):
            return True
    floats = [
        int.from_bytes(struct.pack(form, traced), "little", signed=form == "<d")
        for form in ("<f", "<d")
    ]
    return int(printed) in (traced, *floats)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_traced_fields_equal_hook_arguments(tmp_path, level):
    """The same IR goes through both sinks. Addresses differ between the two programs."""
    settings = make_full_config(replace=False)
    settings["function_post"]["function"]["id"] = settings["function_pre"]["function"]["id"] = False
    config_option = f"--config={write_file(tmp_path / 'all.json', settings)}"
    for command in (
        (CLANG, level, "-g", "-c", "-emit-llvm", PROGRAMS / "opportunities.c", "-o", "in.bc"),
        (OPT, config_option, "--strict", "in.bc", "-o", "hooked.bc", "--write-stubs", "rt.c"),
        (OPT, config_option, "--strict", "in.bc", "-o", "traced.bc", "--trace"),
        (CLANG, "hooked.bc", "rt.c", "-o", "hooked"),
        (BIN / "instr-cc", "traced.bc", "-o", "traced"),
    ):
        run_command(*command, cwd=tmp_path)
    trace_command(tmp_path / "t.db", tmp_path / "traced")
    events = query_rows(tmp_path / "t.db", "events", "--limit", "0")
    calls = list(parse_stub_output(run_command(tmp_path / "hooked").stdout))
    names = {"call": "function", "return": "function", "before_call": "call", "after_call": "call"}
    assert [names.get(row["event"], row["event"]) for row in events] == [call[0] for call in calls]

    compared = Counter()
    for row, (name, _, printed) in zip(events, calls):
        for key, traced in row["fields"].items():
            displayed = printed.get(key, "0x")
            if displayed.startswith(("0x", "(nil)")) or str(traced).startswith("0x"):
                continue
            if (name, key) == ("store", "previous"):  # it may be what the stack held
                continue
            if key.endswith("type_id") and name != "compare":
                traced = TYPE_NAMES[traced]
            assert is_same_value(traced, displayed), (name, key, row, printed)
            compared[name] += 1
        printed_keys = {
            key for key, value in printed.items() if value not in ("0", "(nil)", "(null)")
        }
        assert printed_keys - set(row["fields"]) <= NOT_TRACED, (name, row, printed)
    if level == "-O0":
        opportunities = {name for members in settings.values() for name in members}
        assert opportunities - set(compared) == {"unreachable", "assume"}


TYPE_NAMES = {-1: "none", 2: "float", 3: "double", 12: "integer", 15: "pointer", 18: "fixed_vector"}
# A pack has a field for each member; the others are passed to hooks even where there is no value.
NOT_TRACED = {"arguments", "parameters", "right", "initial_value", "value", "mask", "lane_pointers"}
NOT_TRACED |= {"previous"}


def test_args_shows_each_value_in_its_own_type(tmp_path):
    source = """typedef float quad __attribute__((vector_size(16)));
    struct pair { long a; double b; };
    unsigned char f(unsigned char a, short b, float c, double d, long double e, quad v, _Bool t,
                    char *p, _Float16 h) { return a + t; }
    unsigned g(unsigned a, int b) { return a; }
    __int128 wide(void) { return ((__int128)1 << 100) + 5; }
    int main() {
        f(200, -3, 1.5f, -2.25, 3.5L, (quad){1, 2, 3, 4.5}, 1, (char *)16, 0.5);
        g(-1, -1);
    }"""
    events = record_events(tmp_path, source, "args", "-g")
    assert [list(item.values()) for item in get_event_fields(events, "call")] == [
        [],
        [200, -3, 1.5, -2.25, 3.5, "<1, 2, 3, 4.5>", 1, "0x10", 0.5],
        [2**32 - 1, -1],
    ]
    assert [item["return_value"] for item in get_event_fields(events, "return")] == [
        201,
        2**32 - 1,
        0,
    ]


def test_wide_values_vectors_and_call_packs(tmp_path):
    source = """typedef signed char bytes __attribute__((vector_size(4)));
    __int128 wide = (__int128)1 << 100;
    bytes lanes = {1, -2, 3, -4};
    void sink(int count, ...) {}
    int main() { wide += 5; lanes += lanes; sink(2, 7L, 0.25); }"""
    settings = make_config(post_numeric="right result", pre_call="callee_name parameters")
    events = record_events(tmp_path, source, settings)
    assert get_event_fields(events, "numeric") == [
        {"right": "0x5", "result": hex(2**100 + 5)},
        {"right": "<1, -2, 3, -4>", "result": "<2, -4, 6, -8>"},
    ]
    assert get_event_fields(events, "before_call") == [
        {"callee_name": "sink", "parameters.0": 2, "parameters.1": 7, "parameters.2": 0.25}
    ]


def test_gathers_and_aggregates(tmp_path):
    ir = """define i32 @main() {
      %cell = alloca {i8, i16}
      store {i8, i16} {i8 1, i16 770}, ptr %cell
      %lanes = insertelement <2 x ptr> zeroinitializer, ptr %cell, i32 1
      %v = call <2 x i8> @llvm.masked.gather.v2i8.v2p0(
          <2 x ptr> %lanes, i32 1, <2 x i1> <i1 0, i1 1>, <2 x i8> <i8 9, i8 9>)
      ret i32 0
    }"""
    settings = make_config(
        pre_store="pointer value", post_memory_intrinsic="value mask lane_pointers"
    )
    config_option = f"--instr-config={write_file(tmp_path / 'c.json', settings)}"
    trace_command(
        tmp_path / "t.db",
        build_program(write_file(tmp_path / "app.ll", ir), tmp_path / "app", config_option),
    )
    store, gather = (row["fields"] for row in query_rows(tmp_path / "t.db", "events"))
    assert store["value"] == "{01 00 02 03}"
    lanes = f"<0x0, {store['pointer']}>"
    assert gather == {"value": "<9, 1>", "mask": "<0, 1>", "lane_pointers": lanes}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_memory_shows_addresses_sizes_and_lines(tmp_path, level):
    source = """volatile short cells[3];
    int main() {
        cells[2] = 1;
        return cells[0];
    }"""
    events = record_events(tmp_path, source, "memory", level)
    store, load = (row for row in events if row["size"] == 2)
    assert [(row["event"], row["line"]) for row in (store, load)] == [("store", 3), ("load", 4)]
    assert int(store["address"], 16) - int(load["address"], 16) == 4
    assert [row["event"] for row in events if row["event"] in ("call", "return")] == [
        "call",
        "return",
    ]


def test_coverage_counts_each_block_that_runs(tmp_path):
    source = "int main() {\nint n = 0;\nwhile (n < 3)\nn++;\nif (n > 5)\nreturn 1;\nreturn 0;\n}"
    assert record_events(tmp_path, source, "coverage") == []
    lcov = run_query(tmp_path / "t.db", "coverage", "--format", "lcov")
    assert {"DA:3,4", "DA:4,3", "DA:6,0", "DA:7,1"} <= set(lcov.stdout.split())


def test_flops_counts_only_floating_point_operations(tmp_path):
    source = """typedef float quad __attribute__((vector_size(16)));
    double d = 1; quad v; int n;
    int main() { d = d / 3; n = n * 2; v = v - v; d = d * d + 1; }"""
    record_events(tmp_path, source, "flops")
    assert sum(row["flops"] or 0 for row in query_rows(tmp_path / "t.db", "counts")) == 1 + 4 + 2


def test_an_unreachable_point_that_is_reached(tmp_path):
    source = "#include <stdlib.h>\nint main() {\n__builtin_unreachable();\n}"
    flags = (
        f"--instr-config={write_file(tmp_path / 'c.json', make_config(pre_unreachable='id'))}",
        "-Xclang",
        "-mllvm",
        "-Xclang",
        "-trap-unreachable",
    )
    program = build_program(write_file(tmp_path / "app.c", source), tmp_path / "app", *flags)
    trace_command(tmp_path / "t.db", program, status=None)
    (event,) = query_rows(tmp_path / "t.db", "events")
    assert (event["event"], event["line"], event["fields"]) == ("unreachable", 3, {"id": 1})
