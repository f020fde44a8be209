"""Installs from a git URL into a prefix with a space, and uses it without the build directory."""

import os
import shlex
import shutil

import pytest
from harness import BUILD, CLANG, LLVM, ROOT, run_command
from install_helpers import User, create_public_directory
from sum_project import LIBRARY_CALLS, MAIN_CALLS, PRESETS


def publish_repository(repository):
    """Commits the working tree to the new bare `repository`, and returns its URL."""
    run_command("git", "init", "--quiet", "--bare", repository)
    git = ("git", f"--git-dir={repository}", f"--work-tree={ROOT}")
    run_command(*git, "add", "--all")
    run_command(
        *git, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "All"
    )
    return repository.as_uri()


@pytest.fixture(scope="module")
def prefix():
    with create_public_directory() as top:
        work, prefix = top / "work", top / "my tools"
        clone, build = work / "the clone", work / "the clone/build"
        run_command("git", "clone", "--quiet", publish_repository(work / "origin.git"), clone)
        settings = ("-DCMAKE_BUILD_TYPE=None", f"-DINSTR_LLVM_VERSION={LLVM}")
        wrappers = f"-DINSTR_WRAPPER_BUILD={BUILD}"
        run_command("cmake", "-G", "Ninja", "-S", clone, "-B", build, *settings, wrappers)
        run_command("ninja", "-C", build, f"-j{os.cpu_count()}", "compiler_component", timeout=550)
        # The daemon and the CLI take long to build a second time.
        origins = {"runtime": build, "compiler": build, "daemon": BUILD, "cli": BUILD}
        for component, origin in origins.items():
            install = ("cmake", "--install", origin, "--prefix", prefix, "--component", component)
            run_command(*install, umask=0o022)
        shutil.move(work, top / "moved")
        yield prefix


@pytest.fixture
def user(prefix, request):
    return User(prefix.with_name(request.node.name), prefix)


def test_installed_tools_trace_a_program(user):
    assert user.run_shell("id -u") != "0\n"
    user.run_shell("instr-cc -O2 main.c sum.c -o main; instr-cc -static main.c sum.c -o static")
    assert user.trace_call_counts("./main") == user.trace_call_counts("./static") == MAIN_CALLS


def test_no_installed_binary_refers_to_the_build_directory(prefix):
    """BUILD cannot be moved during the suite, so check that no installed binary refers to it."""
    stripped = prefix.with_name("stripped")
    for path in prefix.rglob("*"):
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            run_command("objcopy", "--strip-debug", path, stripped)
            assert bytes(BUILD) not in stripped.read_bytes(), path


def test_push_is_found(user):
    assert "--clickhouse" in user.run_shell("instr-query push --help")


def test_every_preset_links_and_runs(user, prefix):
    options = " ".join(f"--instr-config={name}" for name in PRESETS)
    user.run_shell(f"instr-cc {options} -c main.c sum.c; instr-cc main.o sum.o")
    assert f"{prefix}/lib/libinstr_heap.so" in user.run_shell("ldd a.out")
    assert user.trace_call_counts("./a.out") == MAIN_CALLS


def make_pkg_config_script(package, prefix, command):
    path = shlex.quote(str(prefix / "lib/pkgconfig"))
    return f"PKG_CONFIG_PATH={path} pkg-config --cflags --libs {package} >flags; {command} @flags"


def test_pkg_config_links_the_output_of_instr_opt(user, prefix):
    user.run_shell(f"{CLANG} -c -emit-llvm sum.c; instr-opt --trace sum.bc -o traced.bc")
    user.run_shell(
        make_pkg_config_script("instr", prefix, f"{CLANG} -include instr.h main.c traced.bc")
    )
    assert user.trace_call_counts("./a.out") == LIBRARY_CALLS


def test_pkg_config_links_the_pass(user, prefix):
    (user.home / "tool.c").write_text(
        "#include <instr/pass.h>\n#include <stdio.h>\n"
        'int main(void) { LLVMModuleCreateWithNameInContext("m", LLVMContextCreate());\n'
        "puts(instr_config_to_json(instr_config_new())); }\n"
    )
    (user.home / "tool.c").chmod(0o644)
    script = make_pkg_config_script("instr-pass", prefix, f"{CLANG} tool.c")
    assert '"runtime_prefix"' in user.run_shell(f"{script}; ./a.out")


def test_cmake_package(user):
    user.run_shell(
        "printf 'find_package(instr 0.1 REQUIRED)\\ninstr_instrument(sum CONFIG calls)\\n'"
        f" >>CMakeLists.txt; CC={CLANG} CXX=clang++-{LLVM} cmake -G Ninja -B out; ninja -C out main"
    )
    assert user.trace_call_counts("out/main") == LIBRARY_CALLS
