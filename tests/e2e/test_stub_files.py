"""Generating stubs never overwrites an edited file."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BIN, run_command, write_file
from pass_helpers import OPT, make_config

EDIT = "/* an edit */\n"


def write_stubs(directory, arguments, **options):
    path = write_file(directory / "c.json", make_config(pre_load=arguments))
    return run_command(OPT, "--config", path, "--write-stubs", directory / "rt.c", **options)


def configure_stubs(directory, arguments):
    write_file(
        directory / "c.json", make_config({"runtime_stubs_file": "rt.c"}, pre_load=arguments)
    )


def compile_unit(directory):
    flags = ("--instr-hooks", "--instr-config=c.json", "-Werror", "-S", "-xc", "-", "-o-")
    return run_command(BIN / "instr-cc", *flags, input="int value;", cwd=directory).stderr


def append_edit(path):
    return write_file(path, path.read_text() + EDIT).read_text()


def test_unedited_stubs_follow_the_config(tmp_path):
    write_stubs(tmp_path, "id")
    write_stubs(tmp_path, "pointer")
    assert "pre_load(void *pointer)" in (tmp_path / "rt.c").read_text()


@pytest.mark.parametrize("name", ["rt.c", "rt.h"])
def test_write_stubs_refuses_an_edited_file_and_writes_nothing(tmp_path, name):
    write_stubs(tmp_path, "id")
    append_edit(tmp_path / name)
    expected = {path: path.read_text() for path in tmp_path.glob("rt.*")}
    assert f"{name} was edited" in write_stubs(tmp_path, "pointer", status=1).stderr
    assert {path: path.read_text() for path in tmp_path.glob("rt.*")} == expected


@pytest.mark.parametrize("name", ["rt.c", "rt.h"])
def test_a_compilation_keeps_an_edited_file(tmp_path, name):
    configure_stubs(tmp_path, "id")
    compile_unit(tmp_path)
    expected = append_edit(tmp_path / name)
    assert compile_unit(tmp_path) == ""
    configure_stubs(tmp_path, "pointer")
    assert ("rt.c was edited" in compile_unit(tmp_path)) == (name == "rt.c")
    assert (tmp_path / name).read_text() == expected


def test_a_compilation_keeps_a_handwritten_file(tmp_path):
    configure_stubs(tmp_path, "id")
    source = write_file(tmp_path / "rt.c", EDIT)
    assert "rt.c was edited or is not a generated file" in compile_unit(tmp_path)
    assert source.read_text() == EDIT and not (tmp_path / "rt.h").exists()


def test_parallel_compilations_refresh_stubs_behind_a_symbolic_link(tmp_path):
    (tmp_path / "rt.c").symlink_to(write_file(tmp_path / "target.c", ""))
    for arguments in ("id", "pointer"):
        configure_stubs(tmp_path, arguments)
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(compile_unit, [tmp_path] * 8)) == {""}
        assert f"{arguments})\n" in (tmp_path / "target.c").read_text()


def test_the_wizard_saves_its_config_and_keeps_edited_stubs(tmp_path):
    stubs = write_file(tmp_path / "new_stubs.c", EDIT)
    command = (OPT, "--wizard", "--config", write_file(tmp_path / "c.json", {}), "-o", "new.json")
    dialogue = run_command(*command, input="\n" * 99, cwd=tmp_path).stdout
    (tmp_path / "new.json").unlink()
    answers = "\n" * (dialogue.count("]: ") - 1) + "yes\nyes\n"
    assert "was edited" in run_command(*command, input=answers, cwd=tmp_path, status=1).stderr
    assert stubs.read_text() == EDIT and (tmp_path / "new.json").exists()
