"""How a forked child ends, as `processes` and `runs` show it."""

import os
import re

import pytest
from harness import CLANG, build_program, run_command, wait_until

pytest_plugins = ["daemon_fixture"]

KERNEL_VERSION = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
PROGRAM = r"""
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void exit_in_library(int status);
void replace_image(const char *path) { execl(path, path, (char *)0); }

void end_child(const char *how)
{
    if (!strcmp(how, "_exit")) _exit(0);
    if (!strcmp(how, "_Exit")) _Exit(3);
    if (!strcmp(how, "quick_exit")) quick_exit(0);
    if (!strcmp(how, "daemon") && !daemon(1, 1)) exit(0);
    if (!strcmp(how, "library")) exit_in_library(0);
    if (!strcmp(how, "exec")) replace_image("/bin/true");
    if (!strcmp(how, "failed_exec")) replace_image("/absent");
    if (!strcmp(how, "vfork") && !vfork()) _exit(0);
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    if (!fork())
        end_child(argv[1]);
    /* Not reaping keeps the kernel from telling the collector what the runtime should. */
    waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | (argc > 2 ? WNOWAIT : 0));
    if (argc > 2)
        pause();
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    directory = tmp_path_factory.mktemp("states")
    (directory / "main.c").write_text(PROGRAM)
    library = "#include <unistd.h>\nvoid exit_in_library(int status) { _exit(status); }"
    run_command(CLANG, "-c", "-xc", "-", "-o", directory / "library.o", input=library)
    return build_program(directory / "main.c", directory / "program", directory / "library.o")


def get_states(daemon, command):
    return [row["state"] for row in daemon.query_rows(command)]


@pytest.mark.parametrize(
    "how, expected",
    [
        ("_exit", "exited"),
        ("_Exit", "exited"),
        ("quick_exit", "exited"),
        ("daemon", "exited"),
        ("exec", "replaced by exec"),
        ("failed_exec", "ended abruptly"),
        ("vfork", "ended abruptly"),
        ("signal", "ended abruptly"),
    ],
)
def test_the_child_announces_its_end(daemon, program, how, expected):
    daemon.start()
    daemon.spawn(program, how, "no_reaping", env={"INSTR_SOCKET": daemon.socket})
    wait_until(
        lambda: daemon.query_rows("runs")
        and set(get_states(daemon, "processes")[1:2]) - {"running"}
    )
    assert get_states(daemon, "processes")[:2] == ["running", expected]


@pytest.mark.parametrize(
    "how, expected", [("library", "exited"), ("exec", "exited"), ("signal", "ended abruptly")]
)
def test_the_state_of_the_run_after_reaping(daemon, program, how, expected):
    if how == "library" and KERNEL_VERSION < (6, 16):
        pytest.skip("this kernel gives no exit status through a pidfd")
    daemon.start()
    run_command(program, how, env={"INSTR_SOCKET": daemon.socket})
    daemon.stop()
    assert get_states(daemon, "runs") == [expected]
