"""Helpers that run an installed instr as an unprivileged user."""

import json
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness import CMAKE_DIRECTORY, run_command
from sum_project import copy_project

NOBODY = 65534


@contextmanager
def create_public_directory():
    """Yields a temporary directory that other users can enter, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="instr-test-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


class User:
    """A non-root user whose home is a copy of the sample project, with only PATH and HOME set."""

    def __init__(self, home, prefix):
        self.home = copy_project(home)
        self.path = f"{prefix}/bin:{CMAKE_DIRECTORY}:/usr/bin:/bin"
        self.identity = {}
        if os.geteuid() == 0:
            self.identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for path in (home, *home.iterdir()):
                shutil.chown(path, NOBODY, NOBODY)

    def run_shell(self, script):
        clean = ("env", "-i", f"PATH={self.path}", f"HOME={self.home}")
        return run_command(*clean, "sh", "-ec", script, cwd=self.home, **self.identity).stdout

    def trace_call_counts(self, command):
        output = self.run_shell(f"instrd run -- {command}; instr-query top --format json")
        return {row["function"]: row["calls"] for row in json.loads(output)}
