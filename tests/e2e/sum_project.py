"""The small project in tests/programs/project, and its expected call counts."""

import shutil
import tempfile
from pathlib import Path

from harness import BUILD, PROGRAMS, get_call_counts, trace_command

PRESETS = sorted(
    path.stem for path in (BUILD / "share/instr/configs").iterdir() if "." not in path.stem
)
LIBRARY_CALLS = {"sum_of_squares": 1, "compute_square": 5}
MAIN_CALLS = {"main": 1, **LIBRARY_CALLS}
THROWER_CALLS = {"throw_sum(int)": 1, **MAIN_CALLS}


def copy_project(directory):
    return shutil.copytree(PROGRAMS / "project", directory, dirs_exist_ok=True)


def trace_into_new_store(program, **options):
    db = Path(tempfile.mkdtemp(dir=Path(program).parent)) / "trace.db"
    trace_command(db, program, **options)
    return db


def trace_call_counts(program, **options):
    return get_call_counts(trace_into_new_store(program, **options))
