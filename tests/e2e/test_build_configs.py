"""Presets combined with a user's filter, and how queries use the configs in the site table."""

import json

import pytest

from harness import BIN, build_and_trace, build_program, get_call_counts, query_rows, run_command
from harness import run_query, trace_command, write_file

SOURCE = """
#include <stdlib.h>
volatile int sink;
void *volatile block;
__attribute__((noinline)) void tiny(int value) { sink = value; }
__attribute__((noinline)) void chosen(int size) { block = malloc(size); }
__attribute__((noinline)) void other(void) { free(block); block = malloc(24); }
int main(void) {
    for (int index = 0; index < 2000; index++) tiny(index);
    chosen(8);
    other();
}
"""


def make_function_config(regex="", condition=""):
    hook = {"function": {"enabled": True, "filter": condition}}
    return {"configuration": {"function_regex": regex}, "function_pre": hook, "function_post": hook}


def record_configs(directory, *configs, flags=()):
    names = [
        item if isinstance(item, str) else write_file(directory / "c.json", item)
        for item in configs
    ]
    options = [f"--instr-config={name}" for name in names]
    source = write_file(directory / "app.c", SOURCE)
    return build_and_trace(directory, source, "-O1", *options, *flags)[0]


@pytest.mark.parametrize("preset", ["heap", "locks", "memory", "args"])
def test_a_preset_keeps_the_function_filter(tmp_path, preset):
    by_regex, by_filter = make_function_config("^chosen$"), make_function_config(
        "", 'function_name == "chosen"'
    )
    assert get_call_counts(record_configs(tmp_path, by_regex, preset)) == {"chosen": 1}
    assert get_call_counts(record_configs(tmp_path, preset, by_filter)) == {"chosen": 1}


def test_allocations_in_excluded_functions_are_recorded(tmp_path):
    store = record_configs(tmp_path, {"configuration": {"function_regex": "^chosen$"}}, "heap")
    assert get_call_counts(store) == {"chosen": 1}
    assert [(row["function"], row["bytes"]) for row in query_rows(store, "heap", "leaks")] == [
        ("other", 24)
    ]


def test_calls_adds_functions_to_a_config_with_arguments(tmp_path):
    config = make_function_config("^chosen$")
    config["function_pre"] = {"function": {"enabled": True, "arguments": True}}
    store = record_configs(tmp_path, "calls", config)
    assert {row["function"]: row["arguments"] for row in query_rows(store, "replay")} == {
        "main": None,
        "tiny": None,
        "chosen": [8],
        "other": None,
    }


def test_suggest_keeps_presets_and_filters(tmp_path):
    store = record_configs(
        tmp_path, make_function_config("", 'function_name != "other"'), "args", "memory"
    )
    suggestion = run_query(store, "suggest", "--min-duration", "1s").stdout
    assert json.loads(suggestion)["configuration"]["presets"] == ["memory"]
    store = record_configs(tmp_path, json.loads(suggestion))
    assert {row["function"]: row["arguments"] for row in query_rows(store, "replay")} == {
        "main": None,
        "chosen": [8],
    }
    assert [row["bytes"] for row in query_rows(store, "heap", "leaks")] == [24]


@pytest.mark.parametrize(
    "config, command, expected",
    [
        (
            make_function_config("^absent$"),
            "top",
            "no function site matched function_regex '^absent$'",
        ),
        (
            make_function_config("", "has_loop && !has_call"),
            "events",
            "the filter 'has_loop && !has_call'",
        ),
        ("counts", "replay", "built with 'counts', to count only"),
        ("calls", "heap", "without the 'heap' or 'memory' preset: it has 'calls'"),
        ("assumptions", "assumptions", "built with 'assumptions', but no assume site matched"),
    ],
)
def test_an_empty_result_states_the_reason(tmp_path, config, command, expected):
    assert expected in run_query(record_configs(tmp_path, config), command).stderr


def test_the_leaf_function_note_depends_on_the_configs(tmp_path):
    assert "call nothing" in run_query(record_configs(tmp_path, "heap"), "top").stderr
    assert "call nothing" not in run_query(record_configs(tmp_path, "heap", "calls"), "top").stderr


MARKER_SOURCE = """
#include <instr.h>
#include <stdlib.h>
void *volatile block;
int main(void) { block = malloc(8); instr_mark("ready"); }
"""
LOADS_SOURCE = """
volatile int source;
__attribute__((noinline)) int add_one(int value) { asm volatile(""); return value + 1; }
int main(void) { return add_one(source) - 1; }
"""


def build_source(directory, name, source, preset):
    path = write_file(directory / f"{name}.c", source)
    return build_program(path, directory / name, "-O1", f"--instr-config={preset}")


def test_an_empty_result_names_events_that_were_not_stored(tmp_path):
    program, store = build_source(tmp_path, "app", MARKER_SOURCE, "heap"), tmp_path / "t.db"
    run_command(BIN / "instrd", "run", "--db", store, "--flight-recorder", "1s", "--", program)
    for command in ["heap --blocks", "replay", "markers"]:
        assert "were recorded, but are only summarized" in run_query(store, *command.split()).stderr
    assert "such as --min-duration" in run_query(store, "top", "--min-duration", "1h").stderr
    trace_command(store, program, env={"INSTR_SAMPLE": "10%"})
    assert "only one event in 10 was recorded" in run_query(store, "markers", "other").stderr


def test_an_empty_result_names_the_pattern_and_the_selected_process(tmp_path):
    marker_program = build_source(tmp_path, "marker_program", MARKER_SOURCE, "heap")
    load_program = build_source(tmp_path, "load_program", LOADS_SOURCE, "calls")
    store = tmp_path / "t.db"
    trace_command(store, "sh", "-c", f"{marker_program}; {load_program}")
    assert "instr_mark matches 'other'" in run_query(store, "markers", "other").stderr
    notes = run_query(store, "heap", "--process", "load_program").stderr
    assert "without the 'heap' or 'memory' preset: it has 'calls'" in notes


@pytest.mark.parametrize(
    "preset, command, expected",
    [
        ("counts", "top --min-duration 1s", "such as --min-duration"),
        ("memory", "memory --function add_one", "such as --function"),
    ],
)
def test_an_empty_result_names_the_filter(tmp_path, preset, command, expected):
    trace_command(tmp_path / "t.db", build_source(tmp_path, "app", LOADS_SOURCE, preset))
    assert expected in run_query(tmp_path / "t.db", *command.split()).stderr
