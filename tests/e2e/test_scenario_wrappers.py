"""The wrappers of malloc and of locks under each kind of symbol binding, on both architectures."""

import os

import pytest
from harness import MEMORY_PROGRAMS, PROGRAMS, build_program, query_rows, trace_command
from runtime_scenarios import EMULATOR, TARGET


@pytest.mark.parametrize("binding", [os.RTLD_LAZY, os.RTLD_NOW], ids=["lazy", "now"])
@pytest.mark.parametrize("scope", [os.RTLD_LOCAL, os.RTLD_DEEPBIND], ids=["local", "deepbind"])
@pytest.mark.parametrize("instrumented", ["host", "plugin"])
def test_blocks_cross_a_library_boundary(tmp_path, instrumented, scope, binding):
    def build_part(part, source, *flags):
        is_native = part != instrumented
        flags += (*TARGET, "-O1") if is_native else (*TARGET, "-O1", "--instr-config=heap")
        return build_program(MEMORY_PROGRAMS / source, tmp_path / part, *flags, native=is_native)

    plugin = build_part("plugin", "plugin.c", "-shared", "-fPIC")
    host = build_part(
        "host", "plugin_host.c", "-Wl,-z,now" if binding == os.RTLD_NOW else "-no-pie"
    )
    trace_command(tmp_path / "t.db", *EMULATOR, host, plugin, scope | binding)
    sizes = sorted(
        row["bytes"] for row in query_rows(tmp_path / "t.db", "heap", "leaks", "--blocks")
    )
    assert sizes == ([7, 501, 1001] if instrumented == "host" else [7, 501])


@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_old_symbol_versions_reach_their_implementation(tmp_path, binding):
    flags = (*TARGET, "--instr-config=locks", f"-Wl,-z,{binding}")
    program = build_program(PROGRAMS / "locks_old_versions.c", tmp_path / "a", *flags)
    trace_command(tmp_path / "t.db", *EMULATOR, program, timeout=60)
    (row,) = query_rows(tmp_path / "t.db", "locks", "--conditions", "--by", "lock")
    assert (row["lock"], row["waits"], row["gave_up"]) == ("condition", 3, 1)
