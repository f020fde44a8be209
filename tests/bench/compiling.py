"""Measures what instrumentation adds to compile time and to code size."""

import re
from itertools import product
from pathlib import Path
from statistics import median

from commands import BIN, LLVM, Command, run_command, run_timed
from hooks import write_base_pointer_config, write_counting_config, write_module
from measurement import Bench, Target

COMPILED_TRACERS = ("native", "instr", "instr memory")


def measure_pass_scaling(bench: Bench) -> None:
    """Checks that pass time is linear in module size, with a margin for cache effects."""
    small, directory = 2000, bench.directory / "compiling"
    directory.mkdir(exist_ok=True)
    configurations: dict[str, list[str]] = {
        "every hook": [],
        "inlined hooks": [f"--config={write_counting_config(directory, True)}"],
        "bases": [f"--config={write_base_pointer_config(directory)}"],
        "trace": ["--trace", "--config=memory"],
    }
    for shape in ("small functions", "one function"):
        bench.start_case("The pass", shape)
        modules = {
            steps: write_module(directory / f"{steps}.ll", steps, steps if "one" in shape else 10)
            for steps in (1, small, 10 * small)
        }
        for configuration, flags in configurations.items():
            commands: dict[str, Command] = {
                f"{configuration}, {steps} steps": [
                    BIN / "instr-opt",
                    *flags,
                    module,
                    "-o",
                    "out.bc",
                ]
                for steps, module in modules.items()
            }
            start, once, tenfold = bench.measure_median_times(commands, directory).values()
            bench.report_value(
                Target(f"pass time for ten times the code, {configuration}", "at most", 15),
                (tenfold - start) / (once - start),
            )


def measure_compile_time(bench: Bench) -> None:
    """Compares the CPU time of compiling all sources. The compilers alternate for each source."""
    directory = bench.directory / "compiling"
    directory.mkdir(exist_ok=True)
    tracers = bench.select_tracers(COMPILED_TRACERS)
    for workload_name, workload in bench.workloads.items():
        bench.start_case("Compiling", workload_name)
        rounds = [dict.fromkeys(tracers, 0.0) for _ in range(bench.rounds)]
        for seconds, source in product(rounds, workload.list_sources()):
            for name, tracer in tracers.items():
                command = tracer.toolchain.make_compile_command(workload, source)
                seconds[name] += run_timed(command, directory).cpu_seconds
        times = {name: median(seconds[name] for seconds in rounds) for name in tracers}
        print(f"  clang takes {times['native']:.1f} s")
        for name in list(tracers)[1:]:
            description = f"compile time of {name}, over clang's"
            target = (
                Target(description, "at most", 1.15) if name == "instr" else Target(description)
            )
            bench.report_value(target, times[name] / times["native"])


def read_sizes(program: Path) -> dict[str, int]:
    """Returns the bytes of machine code, and of all sections that are loaded."""
    size_command = (f"llvm-size-{LLVM}", str(program))
    # This format's columns are text, data, bss and total. Its text includes read-only data.
    total = run_command(size_command, program.parent).splitlines()[1].split()[3]
    sections = run_command([*size_command, "--format=sysv"], program.parent)
    (text,) = re.findall(r"^\.text +(\d+)", sections, re.M)
    return {"code size": int(text), "size of all loaded sections": int(total)}


def measure_code_size(bench: Bench) -> None:
    tracers = bench.select_tracers(COMPILED_TRACERS)
    for workload_name, workload in bench.workloads.items():
        bench.start_case("Size of the program", workload_name)
        sizes = {name: read_sizes(item.build_workload(workload)) for name, item in tracers.items()}
        for name, (kind, native_size) in product(list(tracers)[1:], sizes["native"].items()):
            target = Target(f"{kind} of {name}, over native")
            bench.report_value(target, sizes[name][kind] / native_size)
