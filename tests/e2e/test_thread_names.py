"""The store has the last name of a thread that another thread renamed while it was blocked."""

import subprocess

from harness import PROGRAMS, build_program, wait_until

pytest_plugins = ["daemon_fixture"]


def test_an_idle_thread_is_renamed_while_its_process_runs_and_at_its_exit(daemon):
    def get_names():
        rows = daemon.execute_sql("SELECT name FROM threads WHERE serial > 1 ORDER BY serial")
        return [name for (name,) in rows]

    program = build_program(PROGRAMS / "idle_thread_names.c", daemon.directory / "app", "-pthread")
    daemon.start()
    process = daemon.spawn(program, env={"INSTR_SOCKET": daemon.socket}, stdin=subprocess.PIPE)
    wait_until(lambda: get_names() == ["early", "app"])
    process.stdin.close()
    assert process.wait() == 0
    daemon.stop()
    assert get_names() == ["early", "fifteen-letters"]
