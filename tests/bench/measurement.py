"""Runs tracers in turn on the same work, and compares the results with their targets."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import truediv
from pathlib import Path
from statistics import median

from builds import build_programs
from commands import Command, TimedResult, query_rows, run_timed
from tracers import ALL_TIMED, TRACERS, Tracer
from workloads import Workload

CALL_PEERS = ("uftrace", "xray-fdr", "xray-basic", "lttng")
SLOW_TRACERS = (*CALL_PEERS, ALL_TIMED, "cachegrind")


@dataclass(frozen=True)
class Target:
    description: str
    relation: str | None = None  # "at most" or "at least"; None if the value is only reported
    limit: float = 0

    def is_met_by(self, value: float) -> bool:
        if self.relation == "at least":
            return value >= self.limit
        return not self.relation or value <= self.limit

    def format_limit(self) -> str:
        return f"{self.relation} {self.limit:g}" if self.relation else "no target"


@dataclass(frozen=True)
class Comparison:
    """Median times in seconds, by the name of the tracer."""

    wall: dict[str, float]
    cpu: dict[str, float]

    def get_wall_ratio(self, name: str) -> float:
        return self.wall[name] / self.wall["native"]

    def get_cpu_ratio(self, name: str) -> float:
        return self.cpu[name] / self.cpu["native"]

    def get_added_time(self, name: str) -> float:
        return max(self.wall[name] - self.wall["native"], 1e-6)


def compute_medians(series: dict[str, list[float]]) -> dict[str, float]:
    """Returns the median of each series of rounds, at the machine's median speed.

    A machine's speed drifts, so a value is first divided by the "native" value of its round. A
    series with fewer rounds is not, because one native value would add more noise than it removes.
    """
    native = series["native"]
    return {
        name: median(native) * median(map(truediv, values, native))
        if len(values) == len(native)
        else median(values)
        for name, values in series.items()
    }


def count_stored_events(directory: Path) -> int:
    """Raises an error if events were lost or only counted, which would flatter the timings."""
    (run,) = query_rows(directory, "runs")
    calls = sum(row["calls"] for row in query_rows(directory, "top", "--limit=0"))
    # A call has two events, but for the few that never return.
    if run["lost"] or run["events"] < 1.99 * calls:
        raise RuntimeError(f"{calls} calls have {run['events']} events; {run['lost']} were lost")
    return int(run["events"])


def get_directory_size(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


@dataclass
class Bench:
    directory: Path
    workloads: dict[str, Workload]
    sizes: list[str]
    without: list[str]
    rounds: int
    slow_rounds: int  # for SLOW_TRACERS
    difference_count: int  # how many functions the overlap suite lists
    results: dict[Target, dict[str, float]] = field(default_factory=dict)  # by case
    case: str = ""

    def start_case(self, title: str, case: str) -> None:
        self.case = case
        print(f"\n{title}: {case}", flush=True)

    def iterate_cases(self, title: str) -> Iterator[tuple[Workload, list[str]]]:
        for name, workload in self.workloads.items():
            for size in self.sizes:
                self.start_case(title, f"{name}, {size}" if len(self.sizes) > 1 else name)
                yield workload, workload.get_arguments(size)

    def report_value(self, target: Target, value: float) -> None:
        self.results.setdefault(target, {})[self.case] = value
        verdict = (": met" if target.is_met_by(value) else ": MISSED") if target.relation else ""
        print(f"  {target.description}: {value:.3g} ({target.format_limit()}{verdict})", flush=True)

    def print_summary(self) -> None:
        for target, values in self.results.items():
            cells = (
                f"{case} {value:.3g}{'' if target.is_met_by(value) else '!'}"
                for case, value in values.items()
            )
            print(f"{target.description} ({target.format_limit()})\n    {'; '.join(cells)}")

    def get_output_directory(self, name: str) -> Path:
        return self.directory / re.sub(r"\W+", "-", name)

    def select_tracers(self, names: Iterable[str]) -> dict[str, Tracer]:
        return {name: TRACERS[name] for name in names if name not in self.without}

    def iterate_rounds(self, names: Iterable[str]) -> Iterator[str]:
        """Yields `names` round-robin, so that a change in the machine's speed affects them all."""
        for index in range(self.rounds):
            yield from (n for n in names if n not in SLOW_TRACERS or index < self.slow_rounds)

    def compare_tracers(
        self, workload: Workload, arguments: list[str], *names: str, **extra_tracers: Tracer
    ) -> Comparison:
        """Runs the native program and the tracers, and prints their median times."""
        selected = self.select_tracers(("native", *names)) | extra_tracers
        jobs = [(workload, tracer.toolchain) for tracer in selected.values()]
        programs = dict(zip(selected, build_programs(jobs)))
        results: dict[str, list[TimedResult]] = {name: [] for name in selected}
        for name in self.iterate_rounds(selected):
            directory = self.get_output_directory(name)
            results[name].append(selected[name].run_program(programs[name], arguments, directory))
            if results["native"][0].stdout not in results[name][-1].stdout:
                raise RuntimeError(f"{name} changed the program's output")
        comparison = Comparison(
            compute_medians({n: [run.seconds for run in runs] for n, runs in results.items()}),
            compute_medians({n: [run.cpu_seconds for run in runs] for n, runs in results.items()}),
        )
        for name, runs in results.items():
            line = f"  {name:<24}{comparison.wall[name]:9.4f} s"
            line += f"{comparison.get_wall_ratio(name):8.2f}x wall"
            line += f"{comparison.get_cpu_ratio(name):8.2f}x CPU"
            tails = [re.search(r"p99_ns (\d+)", run.stderr) for run in runs]
            if all(tails):
                line += f"   p99 {median(int(tail[1]) for tail in tails if tail) / 1e3:.1f} us"
            if stored := get_directory_size(self.get_output_directory(name)):
                line += f"   {stored / 1e6:,.1f} MB"
            print(line, flush=True)
        return comparison

    def measure_median_times(
        self, commands: dict[str, Command], directory: Path
    ) -> dict[str, float]:
        rounds = [
            {name: run_timed(command, directory).seconds for name, command in commands.items()}
            for _ in range(self.rounds)
        ]
        times = {name: median(item[name] for item in rounds) for name in commands}
        for name, seconds in times.items():
            print(f"  {name:<32}{seconds:9.4f} s", flush=True)
        return times
