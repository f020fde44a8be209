"""Measures Redis under redis-benchmark on a Unix socket, natively and with a running instrd."""

import csv
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

from builds import Toolchain, build_cached
from commands import get_children_cpu_seconds, make_environment, query_rows
from commands import run_timed, wait_until
from debian_sources import fetch_source
from measurement import Bench, Target, compute_medians
from tracers import Tracer
from workloads import SIZE_DIVISORS

REDIS_TRACERS = ("native", "instrd", "instrd --overhead 10%")
CPU_LIMITS = {"instrd": 1.4, "instrd --overhead 10%": 1.2}
SOCKET = "redis.sock"
COMMANDS = ("set", "get", "incr", "lpush", "lpop", "sadd", "hset", "zadd")
REQUESTS_PER_COMMAND = 20_000  # at the large size
KEY_COUNT = 10_000


@dataclass(frozen=True)
class RedisResult:
    cpu_seconds: float  # of the server and instrd, from their start until everything is stored
    p99_ms: float  # the mean of the commands' 99th percentiles
    client_seconds: float


def build_redis(toolchain: Toolchain, edits: dict[str, tuple[str, str]] | None = None) -> Path:
    """Builds redis-server with its own makefiles, and with the allocator that Debian uses. `edits`
    maps a source file to a text in it and its replacement."""
    source = fetch_source("redis")

    def run_make(output: Path) -> None:
        tree = shutil.copytree(source, output.parent / "tree")
        for path, (text, replacement) in (edits or {}).items():
            (tree / path).write_text((tree / path).read_text().replace(text, replacement))
        compiler = " ".join((toolchain.compilers[0], *toolchain.flags))
        settings = (f"CC={compiler}", "USE_SYSTEM_JEMALLOC=yes", "USE_SYSTEMD=no", "DEBUG=")
        run_timed(["make", f"-j{os.cpu_count()}", "-C", "src", "redis-server", *settings], tree)
        (tree / "src/redis-server").rename(output)

    version = source / "debian/changelog"
    inputs = [version, edits, *toolchain.list_compile_inputs(), *toolchain.list_link_inputs()]
    return build_cached("redis-server", inputs, run_make)


def run_client(directory: Path, requests_per_command: int) -> tuple[float, float, float]:
    """Returns the mean p99 in milliseconds, and the client's wall and CPU time."""
    load = ("-t", ",".join(COMMANDS), "-n", str(requests_per_command), "-r", str(KEY_COUNT))
    result = run_timed(["redis-benchmark", "-s", SOCKET, "--csv", *load], directory)
    rows = list(csv.DictReader(result.stdout.splitlines()))
    if len(rows) != len(COMMANDS):
        raise RuntimeError(f"expected {len(COMMANDS)} rows from redis-benchmark:\n{result.stdout}")
    return mean(float(row["p99_latency_ms"]) for row in rows), result.seconds, result.cpu_seconds


def run_redis(tracer: Tracer, directory: Path, requests_per_command: int) -> RedisResult:
    options = ("--port", "0", "--unixsocket", SOCKET, "--save", "", "--loglevel", "warning")
    command = [str(build_redis(tracer.toolchain)), *options, "--logfile", "redis.log"]
    cpu_start = get_children_cpu_seconds()
    with tracer.open_session(directory):
        env = make_environment(directory, tracer.env)
        with subprocess.Popen(command, cwd=directory, env=env) as server:
            try:
                wait_until(lambda: (directory / SOCKET).exists() or server.poll() is not None)
                p99_ms, seconds, client_cpu_seconds = run_client(directory, requests_per_command)
            finally:
                server.terminate()
    if server.returncode:
        raise RuntimeError(f"{command} exited with {server.returncode}")
    return RedisResult(get_children_cpu_seconds() - cpu_start - client_cpu_seconds, p99_ms, seconds)


def check_store(bench: Bench, name: str, request_count: int) -> None:
    """Reports the events that Redis dropped under the tracer `name`, because the daemon was behind.
    With none, checks that the trace has an exact count of the requests, whatever their mode."""
    directory = bench.get_output_directory(name)
    (run,) = query_rows(directory, "runs")
    (row,) = query_rows(directory, "top", "--function=zaddCommand")
    bench.report_value(Target(f"lost events of Redis with {name}", "at most", 0), run["lost"])
    if not run["lost"] and row["calls"] != request_count // len(COMMANDS):
        raise RuntimeError(f"no event was lost, but zaddCommand has {row['calls']} calls")
    print(f"  {run['events'] / request_count:.1f} events stored for each request")


def measure_redis(bench: Bench) -> None:
    tracers = bench.select_tracers(REDIS_TRACERS)
    for size in bench.sizes:
        bench.start_case("A service", f"redis, {size}" if len(bench.sizes) > 1 else "redis")
        requests_per_command = REQUESTS_PER_COMMAND // SIZE_DIVISORS[size]
        request_count = requests_per_command * len(COMMANDS)
        results: dict[str, list[RedisResult]] = {name: [] for name in tracers}
        for name in bench.iterate_rounds(tracers):
            directory = bench.get_output_directory(name)
            results[name].append(run_redis(tracers[name], directory, requests_per_command))
        cpu = compute_medians({n: [run.cpu_seconds for run in runs] for n, runs in results.items()})
        p99 = compute_medians({n: [run.p99_ms for run in runs] for n, runs in results.items()})
        for name, runs in results.items():
            rate = request_count / median(run.client_seconds for run in runs)
            line = f"  {name:<24}{cpu[name] / request_count * 1e6:7.2f} us of CPU a request"
            line += f"{rate:10,.0f} requests/s   p99 {p99[name]:.3f} ms"
            print(line, flush=True)
        for name in list(tracers)[1:]:
            what = f"Redis with {name}, over native"
            cpu_target = Target(f"CPU per request of {what}", "at most", CPU_LIMITS[name])
            bench.report_value(cpu_target, cpu[name] / cpu["native"])
            bench.report_value(Target(f"p99 of {what}", "at most", 1.2), p99[name] / p99["native"])
            check_store(bench, name, request_count)
