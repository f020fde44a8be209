"""The Debian packages, unpacked into temporary root directories."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest
from harness import BIN, BUILD, LLVM, require_namespaces, run_command
from install_helpers import User, create_public_directory
from sum_project import MAIN_CALLS

FOR_STAGING = ("instr-runtime", "instr-daemon", "instr-cli")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("packages")
    # dpkg-shlibdeps is slow on libLLVM, whose package is an explicit dependency.
    cpack_options = ("-D", "CPACK_DEBIAN_COMPILER_PACKAGE_SHLIBDEPS=OFF")
    run_command(
        "cpack",
        "--config",
        BUILD / "CPackConfig.cmake",
        "-B",
        directory,
        *cpack_options,
        umask=0o077,
    )
    return {path.name.split("_")[0]: path for path in directory.glob("*.deb")}


@pytest.fixture
def scratch_directory():
    with create_public_directory() as directory:
        yield directory


def unpack_packages(packages, names, root):
    for name in names:
        run_command("dpkg-deb", "--extract", packages[name], root)
    return root


def get_dependencies(package):
    return run_command("dpkg-deb", "--field", package, "Depends").stdout


def list_libraries(program):
    return re.findall(r"(/\S+) \(0x", run_command("ldd", program).stdout)


def test_staging_needs_no_llvm(packages, scratch_directory):
    assert set(packages) == {*FOR_STAGING, "instr-compiler"}
    assert f"clang-{LLVM}" in get_dependencies(packages["instr-compiler"])
    assert re.fullmatch(r"libc6 \([^)]*\)\n", get_dependencies(packages["instr-runtime"]))
    for name in FOR_STAGING:
        assert "libc6" in get_dependencies(packages[name])
        assert not re.search("llvm|clang|instr-compiler", get_dependencies(packages[name]))
    usr = unpack_packages(packages, FOR_STAGING, scratch_directory) / "usr"
    for path in (*usr.glob("bin/*"), *usr.glob("libexec/*/*"), *usr.glob("lib/*.so*")):
        assert not re.search("LLVM|clang|not found", run_command("ldd", path).stdout)


def test_binaries_load_with_debian_libraries(packages, scratch_directory):
    """The compiler may come with a newer libstdc++ or libgcc than the target host has."""
    assert "libstdc++6" in get_dependencies(packages["instr-daemon"])
    usr = unpack_packages(packages, packages, scratch_directory) / "usr"
    environment = {"LD_LIBRARY_PATH": f"{usr}/lib:/lib/{platform.machine()}-linux-gnu"}
    files = [path for path in usr.rglob("*") if path.is_file()]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert usr / "lib/instr/libinstr_pass.so" in binaries
    for path in binaries:
        result = run_command("ldd", path, env=environment)
        assert "not found" not in result.stdout + result.stderr, path
        for library in re.findall(r"=> (/\S+)", result.stdout):
            assert library.startswith(("/lib", "/usr/lib/", str(usr))), (path, library)


def test_each_file_is_in_one_package_and_readable(packages):
    files = []
    for package in packages.values():
        for line in run_command("dpkg-deb", "--contents", package).stdout.splitlines():
            mode, owner, _, _, _, path = line.split()[:6]
            assert owner == "root/root"
            assert mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"), line
            files += [] if path.endswith("/") else [path.removeprefix("./usr/")]
    assert len(files) == len(set(files))
    for name in os.listdir(BIN):
        assert {
            f"bin/{name}",
            f"share/man/man1/{name}.1.gz",
            f"share/bash-completion/completions/{name}",
            f"share/zsh/vendor-completions/_{name}",
        } <= set(files)
    built_paths = [
        path
        for part in ("lib", "libexec", "include", "share")
        for path in (BUILD / part).rglob("*")
    ]
    assert {str(path.relative_to(BUILD)) for path in built_paths if path.is_file()} <= set(files)


def test_licences_and_the_manual_are_shipped(packages, scratch_directory):
    docs = unpack_packages(packages, packages, scratch_directory) / "usr/share/doc"
    for name, text in {
        "instr-cli/licenses/d3-flame-graph": "Apache License",
        "instr-cli/licenses/d3-selection": "Mike Bostock",
        "instr-runtime/licenses/protobuf-c": "Dave Benson",
        "instr-daemon/licenses/llvm": "LLVM Exceptions",
        "instr-compiler/licenses/xxhash": "Yann Collet",
    }.items():
        assert text in (docs / name).read_text()
    for page in docs / "instr/README.md", *docs.glob("instr/docs/*.md"):
        for path in re.findall(r"\]\((?!http)([^#)]+)", page.read_text()):
            assert (page.parent / path).exists(), (page, path)


def test_built_on_one_host_and_traced_on_another(packages, scratch_directory):
    map_root = ["--map-root-user"] if os.geteuid() else []
    require_namespaces(*map_root, "--root=/")
    build_root = unpack_packages(
        packages, ["instr-runtime", "instr-compiler"], scratch_directory / "builder"
    )
    user = User(scratch_directory / "home", build_root / "usr")
    user.run_shell("INSTR_CONFIG=calls,heap instr-cc -O2 main.c sum.c -o main")
    system = [path for path in list_libraries(user.home / "main") if "libinstr" not in path]
    shutil.rmtree(build_root)

    # This root contains only libc, the runtime package and the program.
    minimal_root = unpack_packages(packages, ["instr-runtime"], scratch_directory / "bare")
    for path in system:
        (minimal_root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, minimal_root / path[1:])
    shutil.copy(user.home / "main", minimal_root)
    run_command("unshare", *map_root, f"--root={minimal_root}", "/main")

    staging = unpack_packages(packages, FOR_STAGING, scratch_directory / "staging") / "usr"
    user.path = f"{staging}/bin:/usr/bin:/bin"
    assert user.trace_call_counts(f"env LD_LIBRARY_PATH={staging}/lib ./main") == MAIN_CALLS


def test_daemon_package_makes_its_user(packages, scratch_directory):
    root = unpack_packages(packages, ["instr-daemon"], scratch_directory / "root")
    (root / "etc").mkdir()
    run_command("dpkg-deb", "--control", packages["instr-daemon"], scratch_directory / "control")
    run_command(scratch_directory / "control/postinst", "configure", env={"DPKG_ROOT": root})
    assert Path(root, "etc/passwd").read_text().startswith("instr:")
