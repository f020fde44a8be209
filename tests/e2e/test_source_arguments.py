"""Arguments and return values are those of the source, whatever the optimizer and the ABI do."""

import json
import platform

import pytest

from harness import BIN, build_and_trace, query_rows, run_command, write_file

OPTIMIZED = """
#include <stdio.h>
#define OUTLINED __attribute__((noinline)) static
volatile int sink;
OUTLINED int drop(int constant, int unused, int entry) { sink = entry; return constant + 1; }
OUTLINED int promote(const int *pointer) { return sink = *pointer; }
static int twice(int value) { return 2 * value; }
static int negate(int value) { return -value; }
OUTLINED int apply(int (*operation)(int), int count) {
    int total = 0;
    for (int index = 0; index < count; index++) total += operation(index);
    return total;
}
__attribute__((noinline)) void exported(int ignored, int) { sink = 1; }
int main(int argc, char **) {
    int cell = argc + 40;
    drop(200, argc + 6, argc);
    drop(200, argc + 7, argc + 1);
    promote(&cell);
    sink = apply(twice, argc + 2) + apply(negate, argc + 3);
    exported(argc + 8, 5);
}
"""

STRUCTS = """
struct Pair { long whole; double fraction; };
struct Padded { char tag; int number; };
struct Triple { float x, y, z; };
struct Large { long values[5]; };
volatile long sink;
#define OUTLINED __attribute__((noinline))
struct Counter { OUTLINED Large fill(int step) { return {{step, 2, 3, 4, 5}}; } };
OUTLINED Pair split(Pair pair, Padded padded, Triple triple, bool flag) { sink = 1; return pair; }
OUTLINED Padded pack(int number) { sink = 1; return {7, number}; }
OUTLINED Triple scale(float factor) { sink = 1; return {factor, 2, 3}; }
OUTLINED void copy(Large large, int last) { sink = last; }
template <typename... T> OUTLINED void expand(T... items) { sink = 1; }
int main(int argc, char **) {
    split({argc, 2.5}, {3, -4}, {5, 6, 7.5}, true);
    pack(argc);
    scale(1.5);
    Counter().fill(9);
    copy({{argc, 2, 3, 4, 5}}, 6);
    expand(1, 2);
}
"""


def record_arguments(directory, name, source, *flags):
    flags = ("--instr-config=args", "--instr-strict", "-w", *flags)
    return build_and_trace(directory, write_file(directory / name, source), *flags)[0]


def get_calls(store, function):
    return [row for row in query_rows(store, "replay", "--no-fold") if function in row["function"]]


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O3 -g", "-O3 -flto", "-O2 -g -flto=thin"])
def test_optimization_keeps_arguments_and_return_values(tmp_path, flags):
    store = record_arguments(tmp_path, "app.c", OPTIMIZED, "-std=c23", *flags.split())
    assert [(row["named_arguments"], row["returned"]) for row in get_calls(store, "drop")] == [
        ({"constant": 200, "unused": 7, "entry": 1}, 201),
        ({"constant": 200, "unused": 8, "entry": 2}, 201),
    ]
    (promoted,) = get_calls(store, "promote")
    assert promoted["named_arguments"]["pointer"].startswith("0x") and promoted["returned"] == 41
    assert [
        (row["function"], row["named_arguments"]["count"], row["returned"])
        for row in get_calls(store, "apply")
    ] == [("apply", 3, 6), ("apply", 4, -6)]
    (exported,) = get_calls(store, "exported")
    assert (exported["arguments"], exported["named_arguments"]) == ([9, 5], {"ignored": 9})


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -g"])
def test_a_struct_is_one_argument(tmp_path, flags):
    store = record_arguments(tmp_path, "app.cpp", STRUCTS, *flags.split())
    (split,) = get_calls(store, "split")
    assert split["named_arguments"] == {
        "pair": "{1, 2.5}",
        "padded": "{3, -4}",
        "triple": "{5, 6, 7.5}",
        "flag": 1,
    }
    assert split["returned"] == "{1, 2.5}"
    assert get_calls(store, "pack")[0]["returned"] == "{7, 1}"
    assert get_calls(store, "scale")[0]["returned"] == "{1.5, 2, 3}"
    (fill,) = get_calls(store, "fill")
    assert list(fill["named_arguments"]) == ["this", "step"]
    assert (fill["arguments"][1:], fill["returned"]) == ([9], "{9, 2, 3, 4, 5}")
    (copy,) = get_calls(store, "copy")
    assert list(copy["named_arguments"]) == ["large", "last"]
    if platform.machine() == "x86_64":  # AArch64 passes the address of a copy
        assert copy["arguments"] == ["{1, 2, 3, 4, 5}", 6]
    assert get_calls(store, "expand")[0]["named_arguments"] == {"items": 1, "items#1": 2}


def test_names_appear_beside_the_numbered_keys(tmp_path):
    store = record_arguments(tmp_path, "app.c", OPTIMIZED, "-std=c23", "-O2")
    command = (BIN / "instr-query", "--db", store)
    assert "ignored=9, 5" in run_command(*command, "replay", "exported").stdout
    assert '"9, 5"' in run_command(*command, "replay", "exported", "--format", "csv").stdout
    statement = """SELECT fields ->> '$."arguments.0"' AS numbered,
                          named_arguments ->> 'ignored' AS named
                   FROM events WHERE function = 'exported' AND event = 'call'"""
    assert query_rows(store, "sql", statement) == [{"numbered": 9, "named": 9}]
    exported = json.loads(run_command(*command, "export", "--format", "chrome").stdout)[
        "traceEvents"
    ]
    assert {"arguments.0": 9, "arguments.ignored": 9, "arguments.1": 5} in [
        event.get("args") for event in exported
    ]
    run_command(*command, "export", "--format", "perfetto", "-o", tmp_path / "t.pftrace")
    assert b"arguments.ignored" in (tmp_path / "t.pftrace").read_bytes()
