"""instr-cc with the -mllvm options of LLVM's Instrumentor."""

import pytest

from harness import BIN, CLANG, run_command, write_file
from pass_helpers import make_config

FILES = "-instrumentor-read-config-files"
RUNTIME = "int puts(const char *);\nvoid __instrumentor_pre_function(char *name) { puts(name); }"


@pytest.fixture(name="project")
def create_project(tmp_path):
    write_file(tmp_path / "app.c", "int main(void) {}")
    write_file(tmp_path / "c.json", make_config(pre_function="name"))
    write_file(tmp_path / "calls", make_config(pre_function="name"))
    write_file(tmp_path / "list", "c.json\n")
    write_file(tmp_path / "flags", f"-mllvm {FILES}=c.json")
    run_command(CLANG, "-c", write_file(tmp_path / "rt.c", RUNTIME), cwd=tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "flags",
    [
        f"-mllvm -enable-instrumentor -mllvm {FILES}=c.json",
        f"-mllvm=--enable-instrumentor=1 -mllvm=-{FILES}=c.json",
        f"-mllvm {FILES} -mllvm c.json",
        f"-mllvm {FILES}=calls",
        f"-Xclang -mllvm -Xclang {FILES}=c.json",
        f"-Xclang=-mllvm -Xclang={FILES}=c.json",
        "-mllvm -instrumentor-read-config-paths-file=list",
        "-mllvm -enable-instrumentor --instr-config=c.json",
        f"-flto=thin -fuse-ld=lld-22 -mllvm {FILES}=c.json -Wl,-mllvm,-enable-instrumentor",
        "@flags",
    ],
)
def test_each_option_syntax_selects_hooks_when_compiling_and_linking(project, flags):
    compiler = (BIN / "instr-cc", *flags.split())
    run_command(*compiler, "-c", "-MD", "app.c", cwd=project)
    assert run_command(*compiler, "app.o", "rt.o", cwd=project).stderr == ""
    assert run_command(project / "a.out").stdout == "main\n"
    assert "libinstr" not in run_command("readelf", "-d", project / "a.out").stdout
    assert ("calls" if "=calls" in flags else "c.json") in (project / "app.d").read_text()


@pytest.mark.parametrize(
    "flags",
    ["-mllvm -inline-threshold=1", f"-mllvm -instrumentor-trace -mllvm {FILES}=c.json"],
)
def test_other_llvm_options_keep_the_trace_sink(project, flags):
    command = (BIN / "instr-cc", *flags.split(), "-S", "-emit-llvm", "-o-", "app.c")
    ir = run_command(*command, cwd=project).stdout
    assert "instr.traced" in ir and "__instrumentor_pre" not in ir
