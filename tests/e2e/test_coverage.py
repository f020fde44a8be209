"""Line counts after calls that do not return, lcov 2's consistency rules, and source paths."""

import os
import re

import pytest
from harness import BIN, build_and_trace, build_program, query_rows, run_command, run_query
from harness import trace_command

LEAVING_PROGRAM = """#include <csetjmp>
#include <cstdlib>
#include <unistd.h>
static jmp_buf target;
static volatile int total, *volatile null_pointer;
__attribute__((noinline)) void leave_on_third_call(int index) {
    if (index == 2) LEAVE;
}
__attribute__((noinline)) void run_step(int index) {
    total = 1;
    leave_on_third_call(index);
    total = 2;
}
int main() {
    try { if (!setjmp(target)) for (int i = 0; i < 5; i++) run_step(i); } catch (int) {}
}
"""
INCONSISTENT_PROGRAM = """static int triple(int value)
{
    return 3 * value;
}
int (*volatile callback)(int);
int never_called(int value) { return value + 1; }
int initialized = (callback ? callback(1) : 0);
int main(int argc, char **)
{
    callback = [](int value) {
        return value * 7;
    };
    callback = [](int value) { return value * 9; };
    return triple(argc) - 3;
}
"""


def record_coverage(directory, source, *flags):
    flags = ("--instr-config=coverage", "-g", *flags)
    return build_and_trace(directory, source, *flags, status=None)[0]


def export_lcov(db):
    path = db.with_suffix(".info")
    run_query(db, "coverage", "--format", "lcov", "-o", path)
    return os.fsdecode(path.read_bytes())


@pytest.mark.parametrize(
    "statement, optimization",
    [
        ("exit(0)", "-O0"),
        ("longjmp(target, 1)", "-O0"),
        ("throw 1", "-O2"),
        ("*null_pointer = 0", "-O2"),
        ('execl("/bin/true", "true", nullptr)', "-O0"),
    ],
)
def test_lines_after_a_call_count_only_its_returns(tmp_path, statement, optimization):
    source = tmp_path / "leaving.cpp"
    source.write_text(LEAVING_PROGRAM.replace("LEAVE", statement))
    db = record_coverage(tmp_path, source, optimization)
    counts = {row["line"]: row["count"] for row in query_rows(db, "coverage", "--by", "line")}
    assert [counts[line] for line in (10, 11, 12)] == [3, 3, 2]
    (row,) = query_rows(db, "coverage", "--function", "run_step")
    assert (row["calls"], row["blocks"]) == (3, 1)


def test_tail_calls_stay_jumps(tmp_path):
    source = tmp_path / "tail.c"
    source.write_text("void next(void);\nvoid step(void)\n{\n    next();\n}\n")
    flags = ("--instr-config=coverage", "-g", "-O2", "-S")
    assert re.search(
        r"\t(jmp|b)\tnext", build_program(source, tmp_path / "tail.s", *flags).read_text()
    )


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_lcov_file_is_consistent(tmp_path, optimization):
    source = tmp_path / "main.cpp"
    source.write_text(INCONSISTENT_PROGRAM)
    text = export_lcov(record_coverage(tmp_path, source, optimization))
    lines = {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d+)", text, re.M)}
    hit_names = set(re.findall(r"^FNDA:[1-9]\d*,(.*)", text, re.M))
    functions = re.findall(r"^FN:(\d+),(?:(\d+),)?(.*)", text, re.M)
    starts = {int(start) for start, _, _ in functions}
    for start, end, name in functions:
        following = min((line for line in starts if line > int(start)), default=max(lines) + 1)
        extent = range(int(start), int(end) + 1 if end else following)
        is_hit = any(other in hit_names for line, _, other in functions if line == start)
        assert int(start) in lines, name
        assert any(lines.get(line) for line in extent) == is_hit, name
    assert {"main", "_ZL6triplei"} <= hit_names
    assert {"_Z12never_calledi", "_ZZ4mainENK3$_0clEi"} <= {row[2] for row in functions} - hit_names
    run_command("genhtml", tmp_path / "t.info", "-o", tmp_path / "html")


def test_lcov_path_keeps_bytes_that_are_not_utf8(tmp_path):
    source = tmp_path / os.fsdecode(b"caf\xe9.c")
    source.write_text("int main(void) { return 0; }\n")
    assert f"SF:{source}\n" in export_lcov(record_coverage(tmp_path, source))


def test_parent_of_a_symlinked_directory_is_the_parent_of_its_target(tmp_path):
    (tmp_path / "real/build").mkdir(parents=True)
    (tmp_path / "link").symlink_to("real/build")
    (tmp_path / "real/main.c").write_text("int main(void) { return 0; }\n")
    (tmp_path / "real/mine.json").write_text("{}")
    in_link = {"cwd": tmp_path / "link", "env": {"PWD": tmp_path / "link"}}
    run_command(
        BIN / "instr-cc", "--instr-config=coverage", "-g", "../main.c", "-o", "program", **in_link
    )
    trace_command(tmp_path / "t.db", tmp_path / "link/program")
    assert f"SF:{tmp_path}/real/main.c\n" in export_lcov(tmp_path / "t.db")
    flags = run_command(
        BIN / "instr-cc", "--instr-print-flags", "--instr-config=../mine.json", **in_link
    )
    assert f"={tmp_path}/real/mine.json " in flags.stdout
