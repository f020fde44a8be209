"""instr-opt's tools for configs, and how instr-opt and instr-cc report an invalid config."""

import json
import re

import jsonschema
import pytest

from harness import BIN, CLANG, EXAMPLES, ROOT, run_command, write_file
from pass_helpers import LOAD_IR, OPT, instrument_ir, make_config, make_full_config

SCHEMA = ROOT / "configs/config.schema.json"


def load_effective_config(*paths):
    """Returns the config that instr-opt writes back for `paths`, without descriptions."""

    def remove_descriptions(members):
        return {key: value for key, value in members.items() if not key.endswith(".description")}

    result = run_command(OPT, *(f"--config={path}" for path in paths), "--write-config", "-")
    assert result.stderr == ""
    return json.loads(result.stdout, object_hook=remove_descriptions)


def list_enabled_arguments(written):
    return {
        f"{section}.{name}": [key for key, value in hook.items() if value and key != "enabled"]
        for section, members in written.items()
        for name, hook in members.items()
        if section != "configuration" and hook["enabled"]
    }


@pytest.mark.parametrize(
    "option, path", [("schema", SCHEMA), ("reference", ROOT / "docs/reference.md")]
)
def test_generated_files_are_current(option, path):
    written = run_command(OPT, f"--write-{option}", "-").stdout
    assert written == path.read_text(), f"run: instr-opt --write-{option} {path}"


def test_the_schema_accepts_only_valid_configs():
    validator = jsonschema.Draft7Validator(json.loads(SCHEMA.read_text()))
    validator.check_schema(validator.schema)
    presets = set((ROOT / "configs").glob("*.json")) - {SCHEMA, ROOT / "configs/instrd.json"}
    for path in (*presets, *EXAMPLES.glob("*.json")):
        validator.validate(json.loads(path.read_text()))
        assert list_enabled_arguments(load_effective_config(path)), path
    validator.validate(json.loads(run_command(OPT, "--write-config", "-").stdout))
    for bad in (
        *(
            make_config(pre_lod=""),
            make_config(pre_load="value"),
            make_config(post_load="pointer!"),
        ),
        *(make_config({"host_enabled": "yes"}), {"instructions": {}}),
    ):
        assert not validator.is_valid(bad), bad


def test_the_written_config_is_ordered_and_round_trips(tmp_path):
    run_command(
        OPT,
        "--config",
        write_file(tmp_path / "in.json", make_full_config(True)),
        "--write-config",
        tmp_path / "out.json",
    )
    text = (tmp_path / "out.json").read_text()
    assert text.startswith('{\n  "configuration": {\n    "runtime_prefix": "__instrumentor_",\n')
    scopes = ("module", "global", "function", "basic_block", "instruction")
    sections = [f"{scope}_{side}" for scope in scopes for side in ("pre", "post")]
    assert list(json.loads(text)) == ["configuration", *sections, "special_value"]
    assert list(json.loads(text)["instruction_pre"]["alloca"])[:7] == [
        *("enabled", "enabled.description", "filter", "filter.description"),
        *("size", "size.replace", "size.description"),
    ]
    assert load_effective_config(tmp_path / "out.json") == load_effective_config(
        tmp_path / "in.json"
    )


INVALID_CONFIGS = {
    "missing": (None, r"bad.json: No such file"),
    "broken": ('{\n  "function_pre": {,\n}', r"bad.json:2:20: malformed JSON"),
    "mistyped": ('{"function_pre":\n{"function": {"enabled": 1}}}', r"bad.json:2:15: .* a boolean"),
    "prefix": ('{"configuration": {"runtime_prefix": ""}}', r"bad.json:1:20: 'runtime_prefix' is"),
}


@pytest.mark.parametrize("name", INVALID_CONFIGS)
def test_an_invalid_config_prints_one_error_and_overwrites_nothing(tmp_path, name):
    text, message = INVALID_CONFIGS[name]
    if text:
        write_file(tmp_path / "bad.json", text)
    write_file(tmp_path / "in.ll", LOAD_IR)
    write_file(tmp_path / "app.c", "int main(void) {}")
    output = write_file(tmp_path / "out", "original")
    for command in (
        (OPT, "--config=bad.json", "in.ll", "--write-config=out"),
        (BIN / "instr-cc", "--instr-config=bad.json", "app.c"),
    ):
        printed = run_command(*command, "-o", "out", cwd=tmp_path, status=1).stderr
        (line,) = printed.replace("1 error generated.\n", "").splitlines()
        assert re.search(message, line) and output.read_text() == "original"


def test_the_trace_sink_rejects_replacement(tmp_path):
    result = instrument_ir(
        tmp_path, LOAD_IR, make_config(post_load="value!"), flags=["--trace"], status=1
    )
    assert (
        "instruction_post.load asks for 'value.replace', but a trace only observes" in result.stderr
    )


def test_list_sites_reports_why_a_site_is_excluded(tmp_path):
    source = """char flag;
    int sum(int *p) { return *p +
        flag; }
    int other(int *p) { return *p; }"""
    flags = ("-O1", "-g", "-fdebug-compilation-dir=.", "-S", "-emit-llvm", "-o-")
    ir = run_command(CLANG, *flags, write_file(tmp_path / "a.c", source).name, cwd=tmp_path).stdout
    settings = make_config(
        {"function_regex": "sum", "runtime_stubs_file": "rt.c", "runtime_bitcodes": ["none.bc"]},
        pre_global="",
        post_load="value_size id if value_size == 4",
    )
    lines = instrument_ir(tmp_path, ir, settings, flags=["--list-sites"]).stdout.replace("./", "")
    assert lines.splitlines() == [
        "a.c:1: flag: global pre",
        "a.c:2: sum: load post, id -1",
        "a.c:3: sum: load post, id -2: left out: the filter rejects it",
        "a.c:4: other: load post: left out: function_regex does not match",
    ]
    assert not (tmp_path / "rt.c").exists()


def test_the_site_list_maps_unique_ids_to_lines(tmp_path):
    settings = make_config(pre_load="unique_id")
    listed = instrument_ir(tmp_path, LOAD_IR, settings, flags=["--list-sites", "--format=json"])
    (site,) = json.loads(listed.stdout)
    assert (site["function"], site["opportunity"], site["left_out"]) == ("f", "load", None)
    assert f"pre_load(i64 {site['unique_id']})" in instrument_ir(tmp_path, LOAD_IR, settings).stdout


def test_debug_information_gives_every_site_a_full_path_and_keeps_its_id(tmp_path):
    write_file(tmp_path / "a.c", "extern int there; int here; int f(void) { return there; }")
    settings = make_config(pre_module="", pre_global="", pre_function="")

    def list_sites(*flags):
        ir = run_command(CLANG, *flags, "-S", "-emit-llvm", "-o-", "a.c", cwd=tmp_path).stdout
        listed = instrument_ir(tmp_path, ir, settings, flags=["--list-sites", "--format=json"])
        return json.loads(listed.stdout)

    assert [site["file"] for site in list_sites("-g")] == [str(tmp_path / "a.c")] * 4
    assert [site["unique_id"] for site in list_sites("-g")] == [
        site["unique_id"] for site in list_sites()
    ]


def test_a_repeated_key_and_an_unknown_section_are_warnings(tmp_path):
    text = """{"comment": "mine", "instruction_pre": {"store": {"enabled": true}},
"instruction_pre": {"load": {"enabled": false,
"enabled": true}}}"""
    result = instrument_ir(tmp_path, LOAD_IR, text)
    assert "pre_load()" in result.stdout
    assert [line.split(".json:")[1] for line in result.stderr.splitlines()] == [
        "2:1: 'instruction_pre' is repeated, and only its last value counts",
        "3:1: 'enabled' is repeated, and only its last value counts",
        "1:2: unknown section 'comment'",
    ]


def run_wizard(directory, answers, *flags, status=0):
    return run_command(
        OPT, "--wizard", *flags, input="\n".join(answers) + "\n", cwd=directory, status=status
    )


@pytest.fixture(scope="module")
def default_answers():
    return [""] * len(json.loads(SCHEMA.read_text())["properties"]["configuration"]["properties"])


def test_the_wizard_makes_a_config_and_its_stubs(tmp_path, default_answers):
    answers = ["stor", "store", "b", "load", "maybe", "yes", "my_", *default_answers[1:]]
    answers += ["1, value value_size", "value", "value_size >", "value_size > 4", "", "y"]
    output = run_wizard(tmp_path, answers).stdout
    for error in ("'stor' is not in the list", "Answer yes or no", "expected integer value"):
        assert error in output
    written = load_effective_config(tmp_path / "instrumentor_config.json")
    assert list_enabled_arguments(written) == {
        "instruction_pre.load": ["filter", "pointer", "value_size"],
        "instruction_post.load": ["filter", "pointer", "value", "value.replace", "value_size"],
    }
    stubs = (tmp_path / "instrumentor_config_stubs.c").read_text()
    assert "int64_t my_post_load(void *pointer, int64_t value, int64_t value_size)" in stubs


def test_the_wizard_configures_pre_and_post_separately(tmp_path, default_answers):
    answers = ["cast", "no", *default_answers, "no", "yes", "opcode", "", "", ""]
    run_wizard(tmp_path, answers, "-o", "c.json")
    assert list_enabled_arguments(load_effective_config(tmp_path / "c.json")) == {
        "instruction_post.cast": ["opcode"]
    }


def test_the_wizard_preserves_its_input_config(tmp_path):
    settings = {"function_regex": "^f", "runtime_bitcodes": ["a", "b"], "balanced_exits": True}
    old = make_config(
        settings, pre_load="pointer! id if id > 3", post_load="value", post_call="callee"
    )
    run_wizard(
        tmp_path, [""] * 99, "--config", write_file(tmp_path / "old.json", old), "-o", "new.json"
    )
    assert load_effective_config(tmp_path / "new.json") == load_effective_config(
        tmp_path / "old.json"
    )


def test_the_wizard_overwrites_a_file_only_after_confirmation(tmp_path, default_answers):
    path = write_file(tmp_path / "instrumentor_config.json", "original")
    start = ["none", "", *default_answers, ""]
    run_wizard(tmp_path, ["load", "q"])
    assert "nothing is saved" in run_wizard(tmp_path, [*start, ""], status=1).stderr
    assert path.read_text() == "original"
    run_wizard(tmp_path, [*start, "yes", ""])
    assert list_enabled_arguments(load_effective_config(path)) == {}
