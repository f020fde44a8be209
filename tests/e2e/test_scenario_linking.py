"""Code before and after main, a program's own libc, ways of linking, and loaded libraries."""

import shutil

import pytest
from harness import build_program
from runtime_scenarios import EMULATED, LEVELS, OVERFLOW_CALL_COUNT, SOURCES, TARGET, Case
from runtime_scenarios import check_scenario, parametrize_cases, select_size

LINKS = {
    "unoptimized": ("-O0",),
    "pie": ("-O2",),
    "no_pie": ("-O2", "-fno-pic", "-no-pie"),
    "static": ("-O2", "-static"),
    "static_pie": ("-O2", "-static-pie"),
    "thin_lto": ("-O2", "-flto=thin", "-fuse-ld=lld"),
    "full_lto": ("-O2", "-flto", "-fuse-ld=lld"),
}
parametrize_link_flags = pytest.mark.parametrize("flags", LINKS.values(), ids=LINKS)

STARTUP_CALLS = dict.fromkeys(
    ("on_preinit", "on_early_init", "on_static_init", "run_ifunc_target"), 1
)
STARTUP_CALLS.update(run_worker=2, on_key_destroy=4)
EXIT_CALLS = dict.fromkeys(
    ("on_process_exit", "on_static_fini", "on_late_fini", "on_final_flush"), 1
)
EXIT_CALLS.update(on_thread_local_fini=2, run_leaf=OVERFLOW_CALL_COUNT + 14)
QUICK_EXIT_CALLS = {
    "on_quick_exit": 1,
    "on_thread_local_fini": 1,
    "on_static_fini": 0,
    "run_leaf": 10,
}

LIFETIMES = [
    Case(
        "return_from_main", OVERFLOW_CALL_COUNT, calls={**STARTUP_CALLS, **EXIT_CALLS}, max_depth=6
    ),
    Case("call_exit", OVERFLOW_CALL_COUNT, calls={**STARTUP_CALLS, **EXIT_CALLS}, status=3),
    Case(
        "call_quick_exit",
        OVERFLOW_CALL_COUNT,
        calls={**STARTUP_CALLS, **QUICK_EXIT_CALLS},
        status=4,
    ),
]


@parametrize_link_flags
@parametrize_cases(LIFETIMES)
def test_constructors_and_destructors(program_cache, tmp_path, case, flags):
    # A static libstdc++ may run destructors in another order, so both builds use `flags`.
    programs = (program_cache.get_program("lifetime.cpp", *flags, native=n) for n in (False, True))
    check_scenario(case, tmp_path / "t.db", *programs)


@pytest.mark.parametrize("link", ("unoptimized", "pie", "static"))
@pytest.mark.parametrize("clock", ("auto", "monotonic"))
def test_own_malloc_and_clock(program_cache, tmp_path, link, clock):
    case = Case(
        "allocate_blocks",
        OVERFLOW_CALL_COUNT,
        calls={"clock_gettime": 1, "run_worker": 2},
        sleeping_function="allocate_blocks",
        env={"INSTR_CLOCK": clock},
    )
    program_cache.check_case(case, tmp_path / "t.db", "own_libc.c", *LINKS[link])


def build_library(source, output, *flags):
    return build_program(source, output, *TARGET, "-shared", "-fPIC", *flags)


def copy_library(original, count):
    return [shutil.copy(original, f"{original}.{number}") for number in range(count)]


@pytest.fixture(scope="module", params=LEVELS)
def plugins(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("plugins")
    return {
        name: build_library(SOURCES / "plugin.c", directory / name, request.param, f"-DNAME={name}")
        for name in (f"p{number:02}" for number in range(select_size(2, 50)))
    }


@pytest.fixture(params=("plain_host", "traced_host"))
def check_host(request, program_cache, tmp_path):
    def check_in_host(case):
        plain = program_cache.get_program("host.c", native=True)
        host = (
            plain if request.param == "plain_host" else program_cache.get_program("host.c", "-O2")
        )
        check_scenario(case, tmp_path / "t.db", host, plain)

    return check_in_host


def test_fifty_plugins(check_host, plugins):
    copy_count = 50 // len(plugins)
    paths = [path for plugin in plugins.values() for path in copy_library(plugin, copy_count)]
    calls = {f"{name}_work": 3 * copy_count for name in plugins}
    check_host(Case("load_concurrently", calls={"enter_library": 100, **calls}, arguments=paths))


@pytest.mark.skipif(EMULATED, reason="qemu-user does not reuse addresses")
def test_a_library_at_a_reused_address(check_host, plugins):
    rounds = select_size(50, 400)
    calls = {f"{name}_work": 2 * rounds for name in plugins}
    check_host(
        Case(
            "load_sequentially", rounds, calls=calls, max_depth=4, arguments=list(plugins.values())
        )
    )


def test_a_million_sites(program_cache, tmp_path):
    """Each function has two sites. To save compile time, one library is copied and renamed."""
    functions, distinct, copy_count = select_size(
        (1250, 2, 15 if EMULATED else 200), (5000, 100, 1)
    )
    names = [f"library000_{index}" for index in range(functions)]
    source = tmp_path / "many.c"
    source.write_text(
        "".join(f"static void {name}(void) {{}}\n" for name in names)
        + f"void enter_library(void *unused) {{ {'(); '.join(names)}(); }}\n"
    )
    image = build_library(source, tmp_path / "many.so").read_bytes()
    paths, calls = [], {}
    for prefix in (f"library{number:03}" for number in range(distinct)):
        (tmp_path / prefix).write_bytes(image.replace(b"library000", prefix.encode()))
        paths += copy_library(tmp_path / prefix, copy_count)
        calls.update({f"{prefix}_{index}": 2 * copy_count for index in range(functions)})
    host = program_cache.get_program("host.c", native=True)
    check_scenario(
        Case("load_concurrently", calls=calls, arguments=paths), tmp_path / "t.db", host, host
    )
