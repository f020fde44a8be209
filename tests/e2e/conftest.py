import os

import pytest

pytest.register_assert_rewrite("harness", "runtime_scenarios", "daemon_fixture")

# The helpers are imported after the registration, which must precede their first import.
from harness import CLANG, SQLITE_EXTENSION, run_command  # noqa: E402
from runtime_scenarios import ProgramCache  # noqa: E402

ALL_SKIPPED_STATUS = 77  # SKIP_RETURN_CODE in tests/CMakeLists.txt


def pytest_sessionfinish(session, exitstatus):
    """Makes ctest report a suite as skipped if all of its tests were."""
    reports = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if exitstatus == pytest.ExitCode.OK and "skipped" in reports and "passed" not in reports:
        session.exitstatus = ALL_SKIPPED_STATUS


@pytest.fixture(autouse=True, scope="session")
def isolated_environment(tmp_path_factory):
    """Isolates every test from the user's own store, socket and settings."""
    for name in (
        "INSTR_DB",
        "INSTR_SOCKET",
        "INSTR_CONFIG",
        "INSTR_CLOCK",
        "INSTR_SAMPLE",
        "INSTR_RANDOM_MODES",
    ):
        os.environ.pop(name, None)
    # By default, a loaded machine can make a program under the daemon drop events. A test of that
    # default sets the variable to "".
    os.environ["INSTR_ON_FULL"] = "wait"
    for name in ("XDG_RUNTIME_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        os.environ[name] = str(tmp_path_factory.mktemp("xdg"))


@pytest.fixture(scope="session")
def program_cache(tmp_path_factory):
    return ProgramCache(tmp_path_factory.mktemp("scenarios"))


@pytest.fixture(scope="session")
def extension_environment():
    """The variables with which an unsanitized program can load the SQLite extension."""
    undefined_symbols = run_command("nm", "-D", "--undefined-only", SQLITE_EXTENSION).stdout
    assert " sqlite3_" not in undefined_symbols
    if "__asan" not in undefined_symbols:
        return {}
    name = f"libclang_rt.asan-{run_command('uname', '-m').stdout.strip()}.so"
    runtime = run_command(CLANG, f"-print-file-name={name}").stdout.strip()
    return {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0"}
