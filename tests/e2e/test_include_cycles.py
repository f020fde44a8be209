""".ci/check-includes, on small source trees."""

import pytest
from harness import ROOT, run_command

CYCLES = {
    "direct": {"a/a.h": '"b/b.h"', "b/b.h": "<stdio.h>", "b/b.c": '"a/a.h"'},
    "indirect": {"a/a.h": '"b/b.h"', "b/b.h": '"c/c.h"', "c/c.h": '"a/a.h"'},
    "parent": {"a/a.h": '"a/b/b.h"', "a/b/b.h": '"../a.h"'},
    "public_header": {"a/a.h": "<api.h>", "a/include/api.h": '"a/a.h"'},
    "generated_header": {"a/a.h": '"b/b.pb-c.h"', "b/b.proto": "<stdio.h>", "b/b.c": '"a/a.h"'},
}


def check_includes(root, includes, status):
    """`includes` maps each file to the header that it includes. Returns the error output."""
    for name, header in includes.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"#include {header}\n")
    return run_command(ROOT / ".ci/check-includes", *includes, cwd=root, status=status).stderr


@pytest.mark.parametrize("name", CYCLES)
def test_reports_cycle_with_its_include_lines(tmp_path, name):
    message = check_includes(tmp_path, CYCLES[name], status=1)
    assert message.count("include cycle: ") == 1
    for path, header in CYCLES[name].items():
        assert (f"{path}:1: #include {header}" in message) == (header != "<stdio.h>")


def test_reports_every_cycle(tmp_path):
    includes = CYCLES["direct"] | {"x/x.h": '"y/y.h"', "y/y.h": '"x/x.h"'}
    assert check_includes(tmp_path, includes, status=1).count("include cycle: ") == 2


def test_accepts_layers(tmp_path):
    includes = {
        "a/a.c": '"a/a.h"',
        "a/a.h": '"b/b.h"',
        "a/other.c": '"c/c.h"',
        "b/b.h": '"c/c.h"',
        "c/c.h": "<a/a.h>",
    }
    assert check_includes(tmp_path, includes, status=0) == ""
