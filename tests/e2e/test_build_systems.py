"""Build systems work unchanged with instr-cc, and rebuild when a config or the plugin changes."""

import os
import re
import shutil
import time

import pytest
from harness import BIN, BUILD, CLANG, CLANGXX, CMAKE_DIRECTORY, LLVM, run_command
from sum_project import LIBRARY_CALLS, MAIN_CALLS, THROWER_CALLS, copy_project, trace_call_counts

COMPILERS = ("instr-cc", "instr-c++")
MAKE = ("make", "-f", "plain.mk")
# The configure commands, the build command, and the output directory.
SYSTEMS = {
    "make": ([], MAKE, "."),
    "autoconf": ([("autoreconf", "--install"), ("./configure",)], ("make",), "."),
    "cmake": ([("cmake", "-G", "Ninja", "-B", "out")], ("ninja", "-C", "out"), "out"),
    "meson": ([("meson", "setup", "out")], ("ninja", "-C", "out"), "out"),
}


class Project:
    """The sample project, with modifiable copies of the compiler, the plugin and a config."""

    def __init__(self, directory):
        self.directory = copy_project(directory / "project")
        self.prefix = prefix = directory / "prefix"
        for part in ("lib", "share"):
            shutil.copytree(BUILD / part, prefix / part, symlinks=True)
        (prefix / "bin").mkdir()
        for name in COMPILERS:
            shutil.copy(BIN / name, prefix / "bin")
        self.plugin = prefix / "lib/instr/libinstr_pass.so"
        self.config = shutil.copy2(
            prefix / "share/instr/configs/calls.json", directory / "mine.json"
        )
        self.env = {
            "PATH": f"{prefix}/bin:{CMAKE_DIRECTORY}:/usr/bin:{os.environ['PATH']}",
            "CC": "instr-cc",
            "CXX": "instr-c++",
            "INSTR_CONFIG": self.config,
            "CCACHE_DIR": directory / "cache",
            "CCACHE_SLOPPINESS": "time_macros,include_file_mtime,include_file_ctime",
        }

    def run_command(self, *command, **env):
        return run_command(*command, cwd=self.directory, env={**self.env, **env}).stdout

    def modify_file(self, path):
        """Appends a newline to `path`, and makes its mtime newer than every build output."""
        newest = max(entry.stat().st_mtime_ns for entry in self.directory.rglob("*"))
        with open(path, "ab") as file:
            file.write(b"\n")
        while path.stat().st_mtime_ns <= newest:
            time.sleep(0.001)
            path.touch()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize("system", SYSTEMS)
def test_builds_and_rebuilds(project, system):
    configure, build, output = SYSTEMS[system]
    for command in configure:
        project.run_command(*command)
    project.run_command(*build)
    main = project.directory / output / "main"
    assert trace_call_counts(main) == MAIN_CALLS
    assert trace_call_counts(main.with_name("thrower")) == THROWER_CALLS

    def is_rebuilt():
        (path,) = (project.directory / output).rglob("main*.o")
        before = path.stat().st_mtime_ns
        project.run_command(*build, "main")
        return path.stat().st_mtime_ns != before

    assert not is_rebuilt()
    for path in (project.config, project.plugin):
        project.modify_file(path)
        assert is_rebuilt()


@pytest.mark.parametrize("compiler", ["ccache instr-cc", f"ccache {CLANG} $(cat flags)"])
def test_ccache(project, compiler):
    (project.directory / "flags").write_text(
        project.run_command("instr-cc", "--instr-print-flags=compile")
    )

    def is_cache_miss(**env):
        log = project.config.with_name("outcomes")
        log.write_text("")
        project.run_command("sh", "-c", f"{compiler} -c sum.c", CCACHE_STATSLOG=log, **env)
        outcomes = set(log.read_text().split())
        hit = bool(outcomes & {"direct_cache_hit", "preprocessed_cache_hit"})
        assert hit != ("cache_miss" in outcomes)
        return not hit

    assert is_cache_miss() and not is_cache_miss()
    for path in (project.config, project.plugin):
        project.modify_file(path)
        assert is_cache_miss() and not is_cache_miss()
    if "instr-cc" in compiler:
        assert is_cache_miss(INSTR_CONFIG="memory")
        project.directory = copy_project(project.directory.with_name("elsewhere"))
        assert is_cache_miss()


def configure_with_package(project, lines, compilers, status=0):
    with open(project.directory / "CMakeLists.txt", "a") as file:
        file.write(f"find_package(instr REQUIRED)\n{lines}\n")
    env = {**project.env, "INSTR_CONFIG": "", "CC": compilers[0], "CXX": compilers[1]}
    return run_command(
        "cmake", "-G", "Ninja", "-B", "out", cwd=project.directory, env=env, status=status
    )


def test_cmake_package(project):
    lines = """instr_instrument(sum_archive CONFIG ../mine.json STRICT)
        add_executable(alone main.c sum.c)
        target_link_libraries(alone PRIVATE -static instr::annotations)
        instr_instrument(alone CONFIG calls)"""
    shutil.copytree(BUILD / "include", project.prefix / "include")
    configure_with_package(project, lines, (CLANG, CLANGXX))
    project.run_command("ninja", "-C", "out", "thrower", "alone")
    assert trace_call_counts(project.directory / "out/thrower") == LIBRARY_CALLS
    assert trace_call_counts(project.directory / "out/alone") == MAIN_CALLS
    project.modify_file(project.config)
    assert "sum.c.o" in project.run_command("ninja", "-C", "out", "thrower")


def test_cmake_package_overrides_the_config_of_instr_cc(project):
    project.config.write_text("{}")
    configure_with_package(project, "instr_instrument(main CONFIG ../mine.json)", COMPILERS)
    project.run_command("ninja", "-C", "out", "main", INSTR_CONFIG="")
    assert trace_call_counts(project.directory / "out/main") == LIBRARY_CALLS


def test_cmake_package_refuses_another_compiler(project):
    result = configure_with_package(project, "instr_instrument(main)", ("clang-14", CLANGXX), 1)
    assert re.search(rf"is Clang 14\..* is for Clang {LLVM}\.", " ".join(result.stderr.split()))
