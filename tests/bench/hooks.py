"""Inputs for measuring the pass: configs with counting hooks, and modules of any size."""

import json
import subprocess
from pathlib import Path

from commands import CLANG
from tracers import PEERS

COUNTING_HOOKS = PEERS / "counting_hooks.c"


def write_counting_config(directory: Path, inlined: bool) -> Path:
    bitcode, path = directory / "counting.bc", directory / f"counting-{inlined}.json"
    subprocess.run([CLANG[0], "-O2", "-c", "-emit-llvm", COUNTING_HOOKS, "-o", bitcode], check=True)
    on = {"enabled": True}
    config = {
        "configuration": {"runtime_bitcodes": [str(bitcode)] if inlined else []},
        "function_pre": {"function": on},
        "instruction_pre": {"load": on, "store": on},
    }
    path.write_text(json.dumps(config))
    return path


def write_base_pointer_config(directory: Path) -> Path:
    """Writes a config that, unlike the default, keeps a function's allocas contiguous."""
    config = {
        "instruction_pre": {"load": {"enabled": True, "base_pointer_info": True}},
        "special_value": {"base_pointer_info": {"enabled": True}},
    }
    (directory / "bases.json").write_text(json.dumps(config))
    return directory / "bases.json"


def generate_function(name: str, steps: range) -> str:
    """Each step has a global, a local, a call that may throw, and a block of its own."""
    lines = [f"@g{i} = global i32 0" for i in steps]
    lines += [f"define void @{name}(ptr %p) personality ptr @personality {{"]
    lines += [f"%local{i} = alloca i32" for i in steps]
    for i in steps:
        lines += [
            f"%a{i} = load i32, ptr @g{i}",
            f"%b{i} = add nsw i32 %a{i}, {i}",
            f"%q{i} = getelementptr i32, ptr %p, i32 %b{i}",
            f"store i32 %b{i}, ptr %q{i}",
            f"store i32 %a{i}, ptr %local{i}",
            f"invoke void @use(ptr %local{i}) to label %next{i} unwind label %pad",
            f"next{i}:",
        ]
    lines += ["ret void", "pad:", "%e = landingpad {ptr, i32} cleanup", "resume {ptr, i32} %e", "}"]
    return "\n".join(lines)


def write_module(path: Path, steps: int, steps_per_function: int) -> Path:
    functions = [
        generate_function(f"f{first}", range(first, min(first + steps_per_function, steps)))
        for first in range(0, steps, steps_per_function)
    ]
    declarations = ["declare void @use(ptr)", "declare i32 @personality(...)"]
    path.write_text("\n".join([*declarations, *functions]))
    return path
