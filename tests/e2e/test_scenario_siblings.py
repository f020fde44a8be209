"""Sibling calls keep the stack flat, and the trace shows the callee under its caller."""

import pytest
from harness import get_call_counts, run_command, trace_command
from runtime_scenarios import SOURCES, Case, check_scenario, make_scenario_command
from runtime_scenarios import native_only, parametrize_cases, select_size

# A chain that kept 16 bytes for each step would overflow the scenarios' stack of 32 KiB.
STEPS = select_size(3000, 300_000)
KEPT_FRAMES = 15
RECURSION_DEPTH = 3000
CHAIN_CALLS = {
    "step_directly": STEPS + 1,
    "forward_directly": STEPS,
    "step_without_result": STEPS + 1,
    "forward_without_result": STEPS,
    "step_with_pair": STEPS + 1,
    "forward_pair": STEPS,
    "step_with_stack_arguments": STEPS + 1,
    "forward_stack_arguments": STEPS,
    "step_with_musttail": STEPS + 1,
    "forward_with_musttail": STEPS,
    "step_through_library": STEPS + 1,
    "step_indirectly": STEPS + 1,
    "step_with_large_frame": STEPS + 1,
    "step_after_jump": STEPS + 1,
    "leave_by_jump": STEPS + 1,
    "forward_indirectly": 3 * STEPS,
}
CHAINS = Case(
    "run_chains",
    STEPS,
    calls=CHAIN_CALLS,
    unwound={"leave_by_jump": STEPS + 1},
    # The fiber's function, the frame that is replaced, and the signal handler's two.
    max_depth=KEPT_FRAMES + 4,
)
CASES = [
    CHAINS,
    Case(
        "interleave_chains",
        STEPS,
        calls={"step_after_switch": 2 * STEPS + 2, "forward_indirectly": 2 * STEPS},
        max_depth=KEPT_FRAMES + 3,
    ),
    Case(
        "alternate_calls",
        RECURSION_DEPTH,
        calls={
            "recurse_from_large_frame": 2 * RECURSION_DEPTH + 2,
            "add_to_result": 2 * RECURSION_DEPTH,
        },
    ),
    Case(
        "run_short_chains",
        100,
        """./run_leaf=101 ./sleep_by_sibling_call=1 ./step_indirectly=100
        ./step_indirectly/forward_indirectly=100
        ./step_indirectly/forward_indirectly/step_indirectly=100
        ./step_indirectly/forward_indirectly/step_indirectly/forward_indirectly=100
        ./step_indirectly/forward_indirectly/step_indirectly/forward_indirectly/step_indirectly=100
        """,
        sleeping_function="sleep_by_sibling_call",
    ),
]


@pytest.fixture
def build_siblings(program_cache):
    return lambda *flags, native=False: program_cache.get_program(
        "siblings.c", SOURCES / "sibling_states.c", "-O2", *flags, native=native
    )


@parametrize_cases(CASES)
def test_stack_stays_flat(build_siblings, tmp_path, case):
    program, native = build_siblings(), build_siblings(native=True)
    check_scenario(case, tmp_path / "t.db", program, native)
    with_no_collector = run_command(*make_scenario_command(case, program))
    assert with_no_collector.stdout == run_command(*make_scenario_command(case, native)).stdout


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param("-O1 -flto=thin -fuse-ld=lld", marks=native_only),
        "--instr-config=args --instr-config=heap --instr-config=memory",
        "--instr-config=coverage",
    ],
)
def test_other_builds_stay_flat(build_siblings, tmp_path, flags):
    db = tmp_path / "t.db"
    result = trace_command(db, *make_scenario_command(CHAINS, build_siblings(*flags.split())))
    expected = run_command(*make_scenario_command(CHAINS, build_siblings(native=True)))
    assert result.stdout == expected.stdout
    counts = get_call_counts(db)
    assert {name: counts[name] for name in CHAIN_CALLS} == CHAIN_CALLS
