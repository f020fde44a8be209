"""Compiles workloads into the cache, where each file is named by a digest of its inputs."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from commands import BUILD, CACHE, CLANG, INSTR_CC, LLVM, Command, run_command
from workloads import Workload


def compute_digest(parts: Iterable[object]) -> str:
    """Returns a digest of the content of each Path in `parts`, and of the text of the others."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.read_bytes() if isinstance(part, Path) else str(part).encode())
        digest.update(b"\0")
    return digest.hexdigest()[:20]


def build_cached(name: str, inputs: Iterable[object], build: Callable[[Path], object]) -> Path:
    """Returns the cached file for `inputs`. On a miss, `build` must create it at a given path."""
    path = CACHE / "builds" / f"{compute_digest(inputs)}-{name}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as temporary:
            build(Path(temporary, name))
            Path(temporary, name).rename(path)
    return path


def build_with_command(name: str, inputs: Iterable[object], command: Command) -> Path:
    """Calls build_cached for a `command` that takes -o OUTPUT."""
    return build_cached(name, inputs, lambda path: run_command([*command, "-o", path], path.parent))


def compile_helper(source: Path, *flags: str) -> Path:
    """Compiles `source` with plain clang."""
    standard = "-std=gnu23" if source.suffix == ".c" else "-std=c++23"
    command = [CLANG[0], "-O2", standard, *flags]
    return build_with_command(source.stem, [*command, source], [*command, source])


@cache
def compute_pass_digest() -> str:
    plugins = sorted(BUILD.glob("lib/instr/*.so"))
    presets = sorted(BUILD.glob("share/instr/configs/*.json"))
    return compute_digest([Path(INSTR_CC[0]), *plugins, *presets])


@dataclass(frozen=True)
class Toolchain:
    compilers: tuple[str, str] = CLANG
    flags: tuple[str, ...] = ()
    helper: Path | None = None  # a source that is linked in, and not instrumented
    # Makes every call keep its caller's frame. Clang's own option would also change inlining.
    disables_tail_calls: bool = False

    def list_compile_inputs(self) -> list[object]:
        """Returns what objects depend on, besides their sources and the workload's flags."""
        inputs: list[object] = [LLVM, *self.flags]
        if self.compilers == INSTR_CC:
            configs = [Path(flag.removeprefix("--instr-config=")) for flag in self.flags]
            inputs += [compute_pass_digest(), *filter(Path.is_absolute, configs)]
        return inputs

    def list_link_inputs(self) -> list[object]:
        """Includes the path of the build, because programs load the runtime from there."""
        archives = sorted(BUILD.glob("lib/libinstr_*.a")) if self.compilers == INSTR_CC else []
        return [self.compilers, *self.flags, *archives]

    def make_compile_command(self, workload: Workload, source: Path) -> Command:
        compiler = self.compilers[source.suffix == ".cpp"]
        # DWARF 4, which Valgrind can read.
        flags = ("-O2", "-gdwarf-4", *workload.flags, *self.flags)
        return [compiler, *flags, "-Qunused-arguments", "-c", source]

    def compile_source(self, workload: Workload, source: Path) -> Path:
        headers = sorted(source.parent.glob("*.h"))
        inputs = [*self.list_compile_inputs(), *workload.flags, source, *headers]
        command = self.make_compile_command(workload, source)
        if not self.disables_tail_calls:
            return build_with_command(f"{source.stem}.o", inputs, command)
        bitcode = build_with_command(f"{source.stem}.bc", inputs, [*command, "-emit-llvm"])
        llc = (f"llc-{LLVM}", "--disable-tail-calls", "--relocation-model=pic", "--filetype=obj")
        return build_with_command(f"{source.stem}.o", [*llc, bitcode], [*llc, bitcode])

    def link_objects(self, workload: Workload, objects: list[Path]) -> Path:
        if self.helper:
            objects = [*objects, compile_helper(self.helper, "-c")]
        linker = self.compilers[any(source.suffix == ".cpp" for source in workload.sources)]
        libraries = ("-lm", "-pthread", "-Qunused-arguments")
        inputs = [*self.list_link_inputs(), *(path.name for path in objects)]
        return build_with_command("program", inputs, [linker, *objects, *self.flags, *libraries])


def build_programs(jobs: Iterable[tuple[Workload, Toolchain]]) -> list[Path]:
    """Returns the program of each job. Compiles what the cache lacks, on all cores."""
    jobs = list(jobs)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = {
            (workload, toolchain): [
                pool.submit(toolchain.compile_source, workload, source)
                for source in workload.list_sources()
            ]
            for workload, toolchain in dict.fromkeys(jobs)
        }
    return [
        toolchain.link_objects(workload, [item.result() for item in objects[workload, toolchain]])
        for workload, toolchain in jobs
    ]
