"""Every program's --help, --version, manual page and completions."""

import os
import pty
import re
import subprocess

import pytest
from harness import BIN, BUILD, run_command

PROGRAMS = sorted(os.listdir(BIN))
GENERATED = BUILD / "deploy/usage"
# Maps the text typed before a tab to the completed line.
COMPLETIONS = {
    "instr-query flam": "instr-query flame",
    "instr-query --all-r": "instr-query --all-runs",
    "instr-query --db store": "instr-query --db stored.db",
    "instr-query --db=store": "instr-query --db=stored.db",
    "instr-query --db t.db flame --format fo": "instr-query --db t.db flame --format folded",
    "instr-query top --format fo": "instr-query top --format fo",
    "instr-ctl status --format=prom": "instr-ctl status --format=prometheus",
    "instrd ru": "instrd run",
    "instrd run --lab\tx": "instrd run --label=x",
    "instrd --lab": "instrd --lab",
    "instr-opt --config cov": "instr-opt --config coverage",
    "instr-cc --instr-config=mem": "instr-cc --instr-config=memory",
    "instr-c++ -O2 --instr-hoo": "instr-c++ -O2 --instr-hooks",
    "instr-cc -c store": "instr-cc -c stored.db",
}


def get_help_text(program, *command):
    option = "--instr-help" if program.startswith(("instr-cc", "instr-c++")) else "--help"
    return run_command(BIN / program, *command, option).stdout


@pytest.mark.parametrize("program", PROGRAMS)
def test_help_has_examples_and_version_is_named(program):
    assert re.search(
        rf"Examples:\n  {re.escape(program)} ", run_command(BIN / program, "--help").stdout
    )
    version = run_command(BIN / program, "--version").stdout
    assert re.search(rf"^{re.escape(program)} \d+\.\d+\.\d+", version, re.MULTILINE)


@pytest.mark.parametrize("program", PROGRAMS)
def test_manual_page_contains_every_help_entry(program):
    page = GENERATED / f"{program}.1.gz"
    run_command("mandoc", "-Tlint", "-Wwarning", page)
    text = re.sub(".\b", "", run_command("mandoc", "-Tascii", "-Owidth=1000", page).stdout)
    text = " ".join(text.split())
    main_help = get_help_text(program)
    command_section = re.search(r"Commands:\n(.*?)\n\n", main_help, re.DOTALL)
    commands = (
        [line.split()[0] for line in command_section[1].splitlines()] if command_section else []
    )
    for help_text in (main_help, *(get_help_text(program, command) for command in commands)):
        entries = re.findall(r"^  (?!.*\[OPTION)(.*)", help_text, re.MULTILINE)
        assert entries
        for entry in entries:
            assert " ".join(entry.split()) in text


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion_at_a_terminal(shell, tmp_path):
    (tmp_path / "stored.db").touch()
    (tmp_path / "functions").mkdir()
    setup = [f'function {name} {{ echo "{name} $*" >>lines; }}' for name in PROGRAMS]
    if shell == "bash":
        command = ["bash", "--norc", "--noprofile", "-i"]
        setup += [f". '{GENERATED}/{name}.bash'" for name in PROGRAMS]
    else:
        command = ["zsh", "-f", "-i"]
        for name in PROGRAMS:
            (tmp_path / "functions" / f"_{name}").symlink_to(GENERATED / f"{name}.zsh")
        setup += ["fpath=($PWD/functions $fpath); autoload -U compinit; compinit -u -D"]
    (tmp_path / "setup").write_text("\n".join(setup))

    controller, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TERM": "xterm"}
    process = subprocess.Popen(command, cwd=tmp_path, env=env, start_new_session=True, **streams)
    os.close(terminal)
    keystrokes = ". ./setup\n" + "".join(f"{line}\t\n" for line in COMPLETIONS) + "exit\n"
    os.write(controller, keystrokes.encode())
    # Reading fails once the shell has gone.
    with pytest.raises(OSError), open(controller, "rb") as screen:
        screen.read()
    process.wait()
    assert (tmp_path / "lines").read_text().splitlines() == list(COMPLETIONS.values())
