"""Compares the self times of `top` with a sampled profile of the uninstrumented program."""

import re
from array import array
from bisect import bisect_right
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import TypeVar

from builds import compile_helper
from commands import LLVM, query_rows, run_command
from measurement import Bench, Target
from tracers import ALL_TIMED, PEERS, TRACERS
from workloads import Workload

SAMPLED = "native, no tail calls"
CEILING = "another sampled run"
OVERLAP_TARGETS = {
    "instr": Target("overlap of self times with the untraced profile, in %", "at least", 88),
    ALL_TIMED: Target("overlap with --time '*', in %"),
    CEILING: Target("overlap of another sampled run (the ceiling), in %"),
}

Key = TypeVar("Key")
Profile = Counter[str]  # samples or nanoseconds, by symbol


def compute_overlap(first: Counter[Key], second: Counter[Key]) -> float:
    """Returns the sum, over keys, of the smaller of the two profiles' shares."""
    first_total, second_total = first.total(), second.total()
    return sum(min(first[key] / first_total, second[key] / second_total) for key in first)


class SampledProgram:
    """An uninstrumented program, and the address ranges of its functions."""

    def __init__(self, workload: Workload) -> None:
        self.path = TRACERS[SAMPLED].build_workload(workload)
        command = [f"llvm-nm-{LLVM}", "--defined-only", "--portability", str(self.path)]
        rows = [line.split() for line in run_command(command, self.path.parent).splitlines()]
        # Symbols with no size, such as _init, are outside .text.
        functions = sorted(
            (int(start, 16), int(size, 16), symbol)
            for symbol, kind, start, size in rows
            if kind in "tTW" and size != "0"
        )
        self.symbols = {start: symbol for start, _, symbol in functions}
        # Aliases, such as those of C++ constructors, have one name in all profiles.
        self.canonical_symbols = {symbol: self.symbols[start] for start, _, symbol in functions}
        self.starts = list(self.symbols)
        last_start, last_size, _ = functions[-1]
        sampler = compile_helper(PEERS / "sampler.c", "-D_GNU_SOURCE", "-shared", "-fPIC")
        address_range = f"{self.starts[0]:x} {last_start + last_size:x}"
        env = {"LD_PRELOAD": str(sampler), "SAMPLER_RANGE": address_range}
        self.tracer = replace(TRACERS[SAMPLED], env=env)

    def sample_profile(self, arguments: list[str], directory: Path) -> Profile:
        self.tracer.run_program(self.path, arguments, directory)
        return Counter(
            self.symbols[self.starts[bisect_right(self.starts, address) - 1]]
            for address in array("Q", (directory / "samples").read_bytes())
        )

    def read_self_times(self, directory: Path) -> Profile:
        """Returns the self times in the store of `directory`, keyed as sampled profiles are."""
        profile: Profile = Counter()
        for row in query_rows(directory, "top", "--limit=0"):
            profile[self.canonical_symbols.get(row["symbol"], row["symbol"])] += row["self_ns"] or 0
        return profile


def remove_template_arguments(name: str) -> str:
    shorter_name = re.sub(r"<[^<>]*>", "", name)
    return name if shorter_name == name else remove_template_arguments(shorter_name)


def print_differences(reference: Profile, traced: Profile, directory: Path, count: int) -> None:
    """Lists the `count` functions whose shares differ most. `directory` has the traced store."""
    rows = {row["symbol"]: row for row in query_rows(directory, "top", "--limit=0")}
    reference_total, traced_total = reference.total(), traced.total()
    shares = {
        symbol: (reference[symbol] / reference_total, traced[symbol] / traced_total)
        for symbol in reference | traced
    }
    print(f"  {'sampled':>8} {'traced':>8} {'calls':>12} {'timed calls':>12}  function")
    for symbol in sorted(shares, key=lambda key: -abs(shares[key][0] - shares[key][1]))[:count]:
        row = rows.get(symbol, {"calls": 0, "function": symbol})
        counts = f"{row['calls']:12,} {row.get('timed_calls', row['calls']):12,}"
        name = remove_template_arguments(row["function"])[:80]
        print("  {:8.2%} {:8.2%}".format(*shares[symbol]), counts, "", name)


def measure_overlap(bench: Bench) -> None:
    """The reference pools one sampled run from each round. Every other run is compared with it."""
    for workload, arguments in bench.iterate_cases("Self times"):
        sampled = SampledProgram(workload)
        tracers = bench.select_tracers(("native", "instr", ALL_TIMED))
        programs = {name: tracer.build_workload(workload) for name, tracer in tracers.items()}
        profiles: dict[str, list[Profile]] = {}
        native_seconds = []
        for name in bench.iterate_rounds((SAMPLED, *tracers, CEILING)):
            directory = bench.get_output_directory(name)
            if name not in tracers:
                profiles.setdefault(name, []).append(sampled.sample_profile(arguments, directory))
                continue
            result = tracers[name].run_program(programs[name], arguments, directory)
            if name == "native":
                native_seconds.append(result.seconds)
            else:
                profiles.setdefault(name, []).append(sampled.read_self_times(directory))
        reference: Profile = sum(profiles.pop(SAMPLED), Counter())
        print(f"  {reference.total():,} samples in {len(reference)} functions")
        for name, runs in profiles.items():
            overlap = median(compute_overlap(reference, profile) for profile in runs)
            bench.report_value(OVERLAP_TARGETS[name], 100 * overlap)
            if name in tracers:
                self_seconds = median(profile.total() for profile in runs) / 1e9
                target = Target(f"sum of self times under {name}, over the native time")
                bench.report_value(target, self_seconds / median(native_seconds))
        if bench.difference_count:
            directory = bench.get_output_directory("instr")
            print_differences(reference, profiles["instr"][-1], directory, bench.difference_count)
