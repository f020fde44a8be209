"""A signal handler suspends or forks a writer at each instruction of the append protocol."""

import pytest
from harness import query_rows
from runtime_scenarios import OVERFLOW_CALL_COUNT, Case, native_only

STEPS = 200  # LONGEST_PATH in tests/programs/runtime/interruptions.c
RANDOM_MODES = {"INSTR_RANDOM_MODES": "1"}
VARIANTS = {"stub": ("-O2", {}), "short": ("-O0", RANDOM_MODES), "inline": ("-O2", RANDOM_MODES)}

pytestmark = [
    native_only,
    pytest.mark.parametrize(("level", "env"), VARIANTS.values(), ids=VARIANTS),
]


def test_any_number_of_fibers_may_wait_inside_a_record(program_cache, tmp_path, level, env):
    fiber = "run_interrupted_fiber"
    handler_paths = (f"{fiber}{path}/yield_from_handler=*" for path in ("", "/spin_once"))
    case = Case(
        "suspend_at_every_instruction",
        50,
        f"./run_leaf={OVERFLOW_CALL_COUNT + 50 * STEPS} {fiber}={STEPS} {fiber}/run_leaf={STEPS} "
        f"./create_fiber={STEPS} {fiber}/spin_once={STEPS} {' '.join(handler_paths)}",
        {"yield_from_handler": STEPS},
        env=env,
    )
    program_cache.check_case(case, tmp_path / "t.db", "interruptions.c", level)


@pytest.mark.parametrize("parent_calls", (0, 9000))
def test_a_child_of_an_untraced_handler_leaves_its_parent_exact(
    program_cache, tmp_path, level, env, parent_calls
):
    db = tmp_path / "t.db"
    case = Case(
        "fork_at_every_instruction",
        parent_calls,
        calls={"run_leaf": STEPS * (parent_calls + 1)},
        processes=1 + STEPS,
        env=env,
    )
    program_cache.check_case(case, db, "interruptions.c", level)
    parent = query_rows(db, "processes", "--limit", "0")[0]
    library_calls = 1 + (STEPS if parent_calls else 0)  # printf and waitpid
    assert parent["events"] == 2 * (2 + library_calls + STEPS * (parent_calls + 1))
