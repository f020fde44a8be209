"""The benchmark suites, and the target of each measurement."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from builds import Toolchain
from commands import INSTR_CC, Command, make_query_command, query_rows, run_timed
from compiling import COMPILED_TRACERS, measure_code_size, measure_compile_time
from compiling import measure_pass_scaling
from hooks import COUNTING_HOOKS, write_counting_config
from measurement import CALL_PEERS, Bench, Target, count_stored_events, get_directory_size
from overlap import SAMPLED, measure_overlap
from redis_service import measure_redis
from tracers import ALL_TIMED, TRACERS, Tracer

CALL_TRACERS = ("instr", "instr 208 KiB socket", ALL_TIMED, *CALL_PEERS)
IDLE_LIMITS = {"instr paused": 1.08, "instr no collector": 1.15, "instr counts": 1.15}


def find_written_address(directory: Path, writes_before: int) -> str:
    sql = f"SELECT address FROM accesses WHERE is_write LIMIT 1 OFFSET {writes_before}"
    (write,) = query_rows(directory, "sql", sql)
    return hex(write["address"])


def measure_calls(bench: Bench) -> None:
    for workload, arguments in bench.iterate_cases("Every call"):
        times = bench.compare_tracers(workload, arguments, *CALL_TRACERS)
        directory = bench.get_output_directory("instr")
        events, added_time = count_stored_events(directory), times.get_added_time("instr")
        print(f"  {events:,} events, {added_time / events * 1e9:.1f} ns added by each")
        wall_target = Target("wall time until stored, over native", "at most", 1.7)
        bench.report_value(wall_target, times.get_wall_ratio("instr"))
        cpu_target = Target("CPU time with the collector, over native", "at most", 2.5)
        bench.report_value(cpu_target, times.get_cpu_ratio("instr"))
        if peer_times := [times.get_added_time(peer) for peer in CALL_PEERS if peer in times.wall]:
            peer_target = Target("added time, over the fastest peer's", "at most", 0.1)
            bench.report_value(peer_target, added_time / min(peer_times))
        size_target = Target("bytes per call event", "at most", 0.2)
        bench.report_value(size_target, get_directory_size(directory) / events)
        if ALL_TIMED in times.wall:
            timed_target = Target("wall time with --time '*', over native")
            bench.report_value(timed_target, times.get_wall_ratio(ALL_TIMED))


def measure_idle_overhead(bench: Bench) -> None:
    # These overheads are smaller than the noise between rounds, so use more rounds.
    extended_bench = replace(bench, rounds=5 * bench.rounds)
    for workload, arguments in extended_bench.iterate_cases("No events recorded"):
        times = extended_bench.compare_tracers(workload, arguments, *IDLE_LIMITS)
        for name in bench.select_tracers(IDLE_LIMITS):
            target = Target(f"{name}, over native", "at most", IDLE_LIMITS[name])
            extended_bench.report_value(target, times.get_wall_ratio(name))
        if "instr counts" in times.wall:
            if not query_rows(bench.get_output_directory("instr counts"), "top"):
                raise RuntimeError("the counts did not reach the daemon")


def measure_memory_tracing(bench: Bench) -> None:
    for workload, arguments in bench.iterate_cases("Every load and store"):
        times = bench.compare_tracers(
            workload, arguments, "instr memory", "instr memory 1%", "cachegrind"
        )
        directory = bench.get_output_directory("instr memory")
        events = count_stored_events(directory)
        print(f"  {events:,} events, {get_directory_size(directory) / events:.3f} bytes each")
        for name, limit in ("instr memory", 12), ("instr memory 1%", 2):
            if name in times.wall:
                target = Target(f"{name}, over native", "at most", limit)
                bench.report_value(target, times.get_wall_ratio(name))
        if "cachegrind" in times.wall:
            ratio = times.wall["cachegrind"] / times.wall["instr memory"]
            bench.report_value(Target("Cachegrind's time over ours", "at least", 3), ratio)


def measure_collector(bench: Bench) -> None:
    for workload, arguments in bench.iterate_cases("The collector"):
        program = TRACERS["instr"].build_workload(workload)
        directory = bench.get_output_directory("instr")
        # The shell reads the user and system ticks of its parent, instrd, once the program is done.
        script = '"$@" >/dev/null; sleep 1.5; cut -d " " -f 14,15 /proc/$PPID/stat'
        command = ["-c", script, "sh", str(program), *arguments]
        results = (
            TRACERS["instr"].run_program(Path("sh"), command, directory)
            for _ in range(bench.rounds)
        )
        ticks = median(sum(map(int, result.stdout.split())) for result in results)
        rate = count_stored_events(directory) / max(ticks, 1) * os.sysconf("SC_CLK_TCK") / 1e6
        bench.report_value(
            Target("million call events per CPU-second of instrd", "at least", 120), rate
        )


def read_heaptrack_totals(directory: Path) -> tuple[int, float]:
    """Returns the allocation count and peak bytes of the heaptrack profile in `directory`."""
    (profile,) = directory.glob("profile.*")
    text = run_timed(["heaptrack_print", profile], directory).stdout
    (calls,) = re.findall(r"^calls to allocation functions: (\d+)", text, re.M)
    ((peak, unit),) = re.findall(r"^peak heap memory consumption: ([\d.]+)(.)", text, re.M)
    return int(calls), float(peak) * 1000 ** "BKMG".index(unit)


def measure_heap_tracing(bench: Bench) -> None:
    for workload, arguments in bench.iterate_cases("Every allocation"):
        times = bench.compare_tracers(workload, arguments, "instr heap", "heaptrack")
        if "heaptrack" not in times.wall:
            continue
        ratio = times.get_added_time("instr heap") / times.get_added_time("heaptrack")
        bench.report_value(Target("time added by heap, over heaptrack's", "at most", 0.5), ratio)
        calls, peak = read_heaptrack_totals(bench.get_output_directory("heaptrack"))
        # heaptrack brings the C++ library into a C program, and counts what that allocates.
        if all(source.suffix == ".c" for source in workload.sources):
            TRACERS["heaptrack"].run_program(
                Path("/bin/true"), [], bench.get_output_directory("empty")
            )
            own_calls, own_peak = read_heaptrack_totals(bench.get_output_directory("empty"))
            calls, peak = calls - own_calls, peak - own_peak
        directory = bench.get_output_directory("instr heap")
        for view, column, peer_value in (("allocations", "blocks", calls), ("peak", "bytes", peak)):
            instr_value = sum(
                row[column] for row in query_rows(directory, "heap", view, "--depth=1", "--limit=0")
            )
            print(f"  {view}: {instr_value:,}; heaptrack has {peer_value:,.0f}")
            error_percent = 100 * abs(instr_value - peer_value) / max(peer_value, 1)
            bench.report_value(
                Target(f"heap {view}: difference from heaptrack, in %", "at most", 1), error_percent
            )


def measure_access_queries(bench: Bench) -> None:
    for workload, arguments in bench.iterate_cases("Questions about accesses"):
        bench.compare_tracers(workload, arguments, "instr memory")
        directory = bench.get_output_directory("instr memory")
        accesses = sum(line["accesses"] for line in query_rows(directory, "memory", "--limit=0"))
        print(f"  {accesses:,} accesses")
        address = find_written_address(directory, accesses // 1000)
        queries = ("memory", "cache", "cache --by object", f"watch {address}")
        commands = {query: make_query_command(directory, *query.split()) for query in queries}
        _, cache, _, watch = bench.measure_median_times(commands, directory).values()
        bench.report_value(Target("seconds of watch", "at most", 1), watch)
        bench.report_value(
            Target("million accesses a second through cache", "at least", 50),
            accesses / cache / 1e6,
        )


def measure_reports(bench: Bench) -> None:
    pairs = {
        ("top",): (("report",), 100),
        ("flame", "--format", "folded"): (("dump", "--flame-graph"), 10),
        ("export", "--format", "chrome"): (("dump", "--chrome"), 5),
    }
    for workload, arguments in bench.iterate_cases("Reports"):
        bench.compare_tracers(workload, arguments, "instr", "uftrace")
        for instr_command, (peer_command, factor) in pairs.items():
            commands: dict[str, Command] = {
                " ".join(instr_command): make_query_command(
                    bench.get_output_directory("instr"), *instr_command
                ),
                " ".join(("uftrace", *peer_command)): ["uftrace", *peer_command, "--no-pager"],
            }
            our_time, their_time = bench.measure_median_times(
                commands, bench.get_output_directory("uftrace")
            ).values()
            bench.report_value(
                Target(f"uftrace's time over that of {instr_command[0]}", "at least", factor),
                their_time / our_time,
            )


def measure_hooks(bench: Bench) -> None:
    called = ("--instr-hooks", f"--instr-config={write_counting_config(bench.directory, False)}")
    inlined = ("--instr-hooks", f"--instr-config={write_counting_config(bench.directory, True)}")
    for workload, arguments in bench.iterate_cases("Counting hooks"):
        times = bench.compare_tracers(
            workload,
            arguments,
            called=Tracer(Toolchain(INSTR_CC, called, COUNTING_HOOKS)),
            inlined=Tracer(Toolchain(INSTR_CC, inlined)),
        )
        ratio = times.get_added_time("inlined") / times.get_added_time("called")
        bench.report_value(
            Target("time added inlined, over time added as calls", "at most", 0.5), ratio
        )


@dataclass(frozen=True)
class Suite:
    measure: Callable[[Bench], None]
    tracers: tuple[str, ...] = ()  # those whose builds of the workloads it needs


SUITES = {
    "calls": Suite(measure_calls, ("native", *CALL_TRACERS)),
    "overlap": Suite(measure_overlap, ("native", "instr", SAMPLED)),
    "redis": Suite(measure_redis),
    "idle": Suite(measure_idle_overhead, ("native", *IDLE_LIMITS)),
    "memory": Suite(measure_memory_tracing, ("native", "instr memory")),
    "collector": Suite(measure_collector, ("instr",)),
    "heap": Suite(measure_heap_tracing, ("native", "instr heap")),
    "replays": Suite(measure_access_queries, ("native", "instr memory")),
    "reports": Suite(measure_reports, ("native", "instr", "uftrace")),
    "hooks": Suite(measure_hooks, ("native",)),
    "code-size": Suite(measure_code_size, COMPILED_TRACERS),
    "compiling": Suite(measure_compile_time),
    "pass": Suite(measure_pass_scaling),
}
