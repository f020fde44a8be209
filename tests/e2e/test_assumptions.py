"""The assumptions preset: assumptions are checked before the optimizer can exploit them."""

import json

import pytest
from harness import BIN, CLANG, PROGRAMS, build_program, find_line, get_call_counts, query_rows
from harness import run_command, run_query, trace_command

SOURCE = PROGRAMS / "safety" / "assumptions.c"
PRESET = "--instr-config=assumptions"


def find_tagged_line(tag, source=SOURCE):
    return find_line(source, f"/* {tag} */")


def list_violations(db, *arguments):
    rows = query_rows(db, "assumptions", *arguments)
    return [(r["line"], r["function"], r["count"], r["promise"], r["sample"]) for r in rows]


def make_expected_violations(output):
    base = int(output.split()[0], 16)
    return [
        (
            find_tagged_line("aligned"),
            "read_aligned",
            200,
            "the pointer is aligned to 64",
            hex(base + 4),
        ),
        (
            find_tagged_line("skewed"),
            "read_with_offset",
            1,
            "the pointer less 8 is aligned to 32",
            hex(base),
        ),
        (find_tagged_line("condition"), "halve_value", 1, "the assumption holds", "-7"),
        (find_tagged_line("argument"), "main", 1, "argument 2 of is_set is not null", "0x0"),
        (find_tagged_line("result"), "main", 1, "the result of get_selected is not null", "0x0"),
    ]


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -g -flto=thin -fuse-ld=lld"])
def test_only_violated_assumptions_record_events(tmp_path, flags):
    app = build_program(SOURCE, tmp_path / "app", PRESET, *flags.split())
    db = tmp_path / "t.db"
    result = trace_command(db, app, "wrong")
    assert list_violations(db) == make_expected_violations(result.stdout)
    assert result.stdout.split()[1] == "-3", "the optimizer still exploits an assumption"
    assert (
        list_violations(db, "--function", "read_aligned")
        == make_expected_violations(result.stdout)[:1]
    )

    trace_command(db, app)
    assert sorted(row["events"] for row in query_rows(db, "runs")) == [0, 204]
    result = run_query(db, "assumptions")
    assert "no promise was broken" in result.stderr


def test_the_preset_combines_with_other_presets(tmp_path):
    config = tmp_path / "callees.json"
    call = {"enabled": True, "callee_name": True}
    config.write_text(json.dumps({"instruction_pre": {"call": call}}))
    others = ["--instr-config=calls", f"--instr-config={config}"]
    app = build_program(SOURCE, tmp_path / "app", "-O2", PRESET, *others)
    db = tmp_path / "t.db"
    result = trace_command(db, app, "wrong")
    assert list_violations(db) == make_expected_violations(result.stdout)
    functions = ["read_with_offset", "halve_value", "is_set", "get_selected"]
    assert get_call_counts(db) == dict.fromkeys(["main", *functions], 1)
    fields = [row["fields"] for row in query_rows(db, "events", "--limit", "0")]
    callees = [f["callee_name"] for f in fields if list(f) == ["callee_name"]]
    assert callees == [*functions, "printf"]


def test_references_and_invokes(tmp_path):
    source = PROGRAMS / "safety" / "references.cpp"
    app = build_program(source, tmp_path / "app", "-O2", PRESET, "--instr-strict")
    db = tmp_path / "t.db"
    assert trace_command(db, app).stdout == "2\n"
    assert list_violations(db) == []
    assert trace_command(db, app, "null").stdout == "0\n"
    assert [(row[0], row[3]) for row in list_violations(db)] == [
        (find_tagged_line("reference", source), f"{what} of pass_reference(int&, bool) is not null")
        for what in ("argument 1", "the result")
    ]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_samples_of_compound_conditions_and_each_argument(tmp_path, level):
    source = PROGRAMS / "safety" / "samples.c"
    trace_command(
        tmp_path / "t.db", build_program(source, tmp_path / "app", level, PRESET, "--instr-strict")
    )
    samples = {"and": "-4", "or": "5", "not": "7", "unsigned": "3000000000", "mixed": None}
    rows = list_violations(tmp_path / "t.db")
    assert [(row[0], row[4] or None) for row in rows[:-2]] == [
        (find_tagged_line(tag, source), sample) for tag, sample in samples.items()
    ]
    assert [row[3] for row in rows[-2:]] == [
        f"argument {n} of is_same_pointer is not null" for n in (1, 2)
    ]


def test_compiler_generated_assumes_are_not_reported(tmp_path):
    flags = "-O2 -flto -fuse-ld=lld -fwhole-program-vtables -Wl,--lto-whole-program-visibility"
    source = PROGRAMS / "safety" / "no_assumptions.cpp"
    app = build_program(source, tmp_path / "app", PRESET, *flags.split())
    assert trace_command(tmp_path / "t.db", app).stdout == "stoi 1\n"
    assert list_violations(tmp_path / "t.db") == []


def test_hooks_receive_the_violations_that_pass_the_filter(tmp_path):
    hook = {"enabled": True, "kind": True, "value": True, "source_line": True}
    config = {"instruction_pre": {"assume": {**hook, "filter": 'kind != "align"'}}}
    (tmp_path / "c.json").write_text(json.dumps(config))
    (tmp_path / "rt.c").write_text(
        "#include <stdio.h>\n"
        "void __instrumentor_pre_assume(const char *kind, long value, int line)\n"
        '{ printf("%s %d %d\\n", kind, (int)value, line); }\n'
    )
    run_command(CLANG, "-g", "-c", "-emit-llvm", SOURCE, "-o", "in.bc", cwd=tmp_path)
    run_command(BIN / "instr-opt", "--config", "c.json", "in.bc", "-o", "out.bc", cwd=tmp_path)
    run_command(CLANG, "out.bc", "rt.c", "-o", "app", cwd=tmp_path)
    assert run_command(tmp_path / "app", "wrong").stdout.splitlines()[:-1] == [
        f"condition -7 {find_tagged_line('condition')}",
        f"nonnull 0 {find_tagged_line('argument')}",
        f"nonnull 0 {find_tagged_line('result')}",
    ]


def test_a_missing_preset_is_reported(tmp_path):
    trace_command(tmp_path / "t.db", build_program(SOURCE, tmp_path / "app"))
    result = run_query(tmp_path / "t.db", "assumptions")
    assert "built without the 'assumptions' preset" in result.stderr
