"""Effects of the trace sink's code on frames, branch protection and link-time inlining."""

import re

from harness import CLANG, build_program, run_command, run_query, trace_command, write_file
from pass_helpers import get_function_body, instrument_ir, make_config


def test_constructors_have_the_programs_branch_protection(tmp_path):
    flags = ("--target=aarch64-linux-gnu", "-mbranch-protection=standard", "-S", "-emit-llvm")
    ir = run_command(CLANG, *flags, "-xc", "-o-", "-", input="void f(void) {}").stdout
    for sink in ([], ["--trace"]):
        instrumented_ir = instrument_ir(
            tmp_path, ir, make_config(pre_module="", post_module=""), flags=sink
        ).stdout
        groups = re.findall(r"^define .*_[cd]tor\(\) (#\d+)", instrumented_ir, re.M)
        assert len(groups) == 2
        for group in groups:
            assert re.search(
                f"^attributes {group} = .*branch-target-enforcement", instrumented_ir, re.M
            )


def test_the_events_of_a_module_are_counted_down(tmp_path):
    ir = 'target triple = "x86_64-pc-linux-gnu"'
    instrumented_ir = instrument_ir(
        tmp_path, ir, make_config(pre_module="", post_module=""), flags=["--trace"]
    ).stdout
    assert all(
        "decq" in get_function_body(instrumented_ir, name)
        for name in ("__instr_ctor", "__instr_dtor")
    )


def test_a_flattened_caller_stays_above_its_callee_under_lto(tmp_path):
    callee = write_file(tmp_path / "f.c", "int f(void) { return 0; }")
    main = write_file(
        tmp_path / "a.c", "int f(void); __attribute__((flatten)) int main() { return f(); }"
    )
    trace_command(
        tmp_path / "t.db",
        build_program(main, tmp_path / "a", callee, "-O2", "-flto", "-fuse-ld=lld"),
    )
    folded = run_query(tmp_path / "t.db", "flame", "--format", "folded")
    assert "main;f " in folded.stdout


def test_an_unoptimized_frame_does_not_grow_with_its_accesses(tmp_path):
    source = write_file(tmp_path / "a.c", "void f(long *p) {" + "p[0] += p[1];" * 500 + "}")
    build_program(source, tmp_path / "a.o", "--instr-config=memory", "-O0", "-c", "-fstack-usage")
    (line,) = (line for line in (tmp_path / "a.su").read_text().splitlines() if ":f\t" in line)
    assert int(line.split("\t")[1]) < 512


def test_threadsanitizer_sees_no_race_in_tracing(tmp_path):
    source = """#include <pthread.h>
        #include <unistd.h>
        volatile long own[8][64];
        void *work(void *given) {
            volatile long *p = given;
            for (int i = 0; i < 9999; i++) p[0] = p[1] + p[2];
            return 0;
        }
        int main(void) {
            for (int i = 0; i < 8; i++, usleep(5000)) {
                pthread_t thread;
                pthread_create(&thread, 0, work, (void *)own[i]);
                pthread_detach(thread);
            }
        }"""
    flags = ("--instr-config=memory", "-O2", "-fsanitize=thread")
    program = build_program(write_file(tmp_path / "a.c", source), tmp_path / "a", *flags)
    assert "ThreadSanitizer" not in trace_command(tmp_path / "t.db", program).stderr


def test_a_group_adds_little_to_a_frame_or_to_a_chain_of_branches(tmp_path):
    chain = "".join(f"if (n * {2 * i + 3} % 1009 == 1) return g({i});" for i in range(200))
    text = f"int g(int); int f(volatile int *p, int n) {{ p[0]; p[1]; {chain} return p[2]; }}"
    flags = ("--instr-config=memory", "-O1", "-S", "-fstack-usage")
    code = build_program(write_file(tmp_path / "a.c", text), tmp_path / "a.s", *flags).read_text()
    assert 1 <= len(re.findall(r"call.*__instr_end_group", code)) < 10
    (line,) = (line for line in (tmp_path / "a.su").read_text().splitlines() if ":f\t" in line)
    assert int(line.split("\t")[1]) <= 64
