"""How configs choose library calls and kept functions, and what other queries make of them."""

import json
from pathlib import Path

import pytest
from harness import BIN, get_call_counts, query_rows, run_command, run_query, trace_command
from harness import write_file

CC = BIN / "instr-cc"
HOOK = {"enabled": True}
CALLS = {"function_pre": {"function": HOOK}, "function_post": {"function": HOOK}}
MAIN = """\
int usleep(unsigned), getpid(void), getppid(void), measure(int);
static int twice(int value) { return 2 * value + getppid(); }
static inline __attribute__((always_inline)) int forced(int value) { return value + getppid(); }
int main(void)
{
    usleep(1);
    return !measure(twice(forced(getpid())));
}
"""
OTHER = "int usleep(unsigned);\nint measure(int value) { return value + usleep(1); }\n"


@pytest.fixture(autouse=True)
def write_sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_file(tmp_path / "main.c", MAIN)
    write_file(tmp_path / "other.c", OTHER)


def record_program(config, *flags, sources=("main.c", "other.c"), options=()):
    """Builds with `config` and runs into t.db. Returns the call count of each function."""
    write_file(Path("config.json"), config)
    run_command(CC, "-O2", "--instr-config=config.json", *flags, *sources, "-o", "program")
    run_command(BIN / "instrd", "run", "--db", "t.db", *options, "--", "./program")
    return get_call_counts("t.db", has_library_calls=True)


def test_library_function_is_one_row_with_the_line_of_each_call():
    assert record_program(CALLS, options=("--time", "usleep")) == {
        "main": 1,
        "measure": 1,
        "usleep": 2,
    }
    events = query_rows("t.db", "events", "--function", "usleep")
    assert [(row["event"], Path(row["file"]).name, row["line"]) for row in events] == [
        ("call", "main.c", 6),
        ("return", "main.c", 6),
        ("call", "other.c", 2),
        ("return", "other.c", 2),
    ]
    calls = query_rows("t.db", "replay")
    assert [row["function"] for row in calls if row["library"]] == ["usleep", "usleep"]
    assert run_query("t.db", "replay").stdout.count("usleep [library]") == 2


def test_settings_override_the_preset_and_survive_suggest():
    settings = {"library_calls": False, "library_functions": ["getp?id"], "keep_functions": ["tw*"]}
    counts = record_program({"configuration": settings}, "--instr-config=calls")
    assert counts == {"main": 1, "measure": 1, "twice": 1, "getppid": 2}
    suggested = json.loads(run_query("t.db", "suggest").stdout)["configuration"]
    assert {key: suggested[key] for key in settings} == settings


def test_frame_settings_alone_adjust_the_default_preset():
    settings = {"library_calls": False, "keep_functions": ["twice"]}
    assert record_program({"configuration": settings}) == {"main": 1, "measure": 1, "twice": 1}


def test_filtered_function_has_no_library_calls():
    config = {"configuration": {"function_regex": "^main$"}, **CALLS}
    assert record_program(config) == {"main": 1, "usleep": 1}


def test_call_opportunity_makes_frames_except_for_traced_functions():
    call = {"call": {**HOOK, "callee_name": True, "filter": 'callee_name != "getppid"'}}
    run_command(CC, "-O2", "-fPIC", "-shared", "other.c", "-o", "untouched.so")
    assert "__instr_defined" not in run_command("nm", "-D", "--defined-only", "untouched.so").stdout
    config = {**CALLS, "instruction_pre": call, "instruction_post": call}
    write_file(Path("config.json"), config)
    run_command(CC, "-O2", "--instr-config=config.json", "-fPIC", "-shared", "other.c", "-oo.so")
    counts = record_program(config, sources=("main.c", Path("o.so").resolve()))
    assert counts == {"main": 1, "measure": 1, "usleep": 2, "getpid": 1}
    assert [row["function"] for row in query_rows("t.db", "tree")].count("measure") == 1
    events = [
        (row["event"], row["function"], row["fields"]) for row in query_rows("t.db", "events")
    ]
    assert events[5:9] == [
        ("call", "getpid", {}),
        ("before_call", "main", {"callee_name": "getpid"}),
        ("after_call", "main", {"callee_name": "getpid"}),
        ("return", "getpid", {}),
    ]


@pytest.mark.parametrize(
    "pattern, kept", [("*", "twice"), ("forced", "forced"), ("main.c:twice", "twice")]
)
def test_keep_option_prevents_inlining(pattern, kept):
    counts = record_program(
        {"configuration": {"library_calls": False}, **CALLS}, f"--instr-keep={pattern}"
    )
    assert counts == {"main": 1, "measure": 1, kept: 1}


def test_keep_option_takes_a_list_of_patterns():
    source = """\
extern "C" int getppid();
struct Pair { int operator,(int value) { return value + getppid(); } };
static int add(int left, int right) { return left + right + getppid(); }
static int get_operator() { return getppid(); }
static int get_operand() { return getppid(); }
int main() { return !(Pair(), add(get_operator(), get_operand())); }
"""
    write_file(Path("list.cpp"), source)
    keep = "--instr-keep=get_operator,add(int, int),Pair::operator,(int),"
    assert set(record_program(CALLS, keep, sources=["list.cpp"])) == {
        "main",
        "get_operator()",
        "add(int, int)",
        "Pair::operator,(int)",
    }


def test_allocation_in_a_library_call_belongs_to_its_caller():
    source = '#include <stdio.h>\nint main(void)\n{\n    return !fopen("/dev/null", "r");\n}\n'
    write_file(Path("leak.c"), source)
    leaks = {}
    for preset in ("heap", "memory"):
        run_command(CC, "-O1", f"--instr-config={preset}", "leak.c", "-o", preset)
        trace_command(f"{preset}.db", f"./{preset}")
        counts = get_call_counts(f"{preset}.db", has_library_calls=True)
        assert ("fopen" in counts) == (preset == "memory")
        leaks[preset] = [row["stack"] for row in query_rows(f"{preset}.db", "heap", "leaks")]
    assert leaks["memory"] == leaks["heap"] == ["main (leak.c:4)"]
