"""Outputs that are made to be shared hold the program's name, and not its arguments."""

import gzip
import json
import shlex
import shutil

import pytest
from harness import PROGRAMS, build_program, query_rows, run_query, trace_command
from query_helpers import select_columns

SECRET = "Zq7Xw"
OUTPUTS = {
    "r.html": ["report"],
    "f.svg": ["flame"],
    "h.svg": ["heap", "allocations", "--format", "svg"],
    "t.json": ["export"],
    "t.pftrace": ["export"],
    "small.db": ["extract"],
}
OUTPUTS_WITHOUT_ARGUMENTS = {
    "t.pb.gz": ["export"],
    "t.jsonl": ["export"],
    "c.json": ["suggest"],
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("shared") / "server"
    return build_program(
        PROGRAMS / "retitle.c", path, "--instr-config=calls", "--instr-config=heap"
    )


def write_output(db, name, *options):
    path = db.parent / name
    path.unlink(missing_ok=True)
    run_query(db, *(OUTPUTS | OUTPUTS_WITHOUT_ARGUMENTS)[name], "-o", path, *options)
    content = path.read_bytes()
    return (gzip.decompress(content) if name.endswith(".gz") else content).decode(errors="replace")


def get_extracted_commands(db):
    """The distinct commands in an extract, which is checked to hold no secret in any byte."""
    assert SECRET not in write_output(db, "small.db")
    rows = query_rows(db.parent / "small.db", "runs") + query_rows(
        db.parent / "small.db", "processes"
    )
    return {word for row in rows for word in shlex.split(row["command"])}


@pytest.fixture(scope="module")
def db(program):
    trace_command(program.parent / "t.db", program, f"--password={SECRET}")
    return program.parent / "t.db"


@pytest.mark.parametrize("name", OUTPUTS | OUTPUTS_WITHOUT_ARGUMENTS)
def test_arguments_appear_only_on_request(db, program, name):
    assert SECRET not in write_output(db, name)
    assert SECRET not in (content := write_output(db, name, "--process", f"*={SECRET}"))
    if name in OUTPUTS:
        assert str(program) in content
        assert f"--password={SECRET}" in write_output(db, name, "--program-arguments")


@pytest.mark.parametrize(
    "arguments",
    [["runs"], ["processes"], ["top", "--by", "process"], ["sql", "SELECT * FROM runs"]],
)
def test_local_listings_keep_the_arguments(db, program, arguments):
    assert set(select_columns(query_rows(db, *arguments), "command")) == {
        f"{program} --password={SECRET}"
    }


@pytest.mark.parametrize("launcher", ["env", "sh"])
def test_launchers_and_their_children(program, tmp_path, launcher):
    script = f"KEY={SECRET} {program} {SECRET}; {program} -p{SECRET}"
    arguments = ["-c", script] if launcher == "sh" else [f"KEY={SECRET}", program, SECRET]
    trace_command(tmp_path / "t.db", launcher, *arguments)
    assert get_extracted_commands(tmp_path / "t.db") == {launcher, str(program)}


@pytest.mark.parametrize("name", ["server", "it's my server", "a server with a-rather-long-name"])
def test_paths_with_spaces(program, tmp_path, name):
    (tmp_path / "my tools").mkdir()
    path = shutil.copy(program, tmp_path / "my tools" / name)
    trace_command(tmp_path / "t.db", path, SECRET)
    assert get_extracted_commands(tmp_path / "t.db") == {str(path)}
    assert str(path) in write_output(tmp_path / "t.db", "t.pb.gz")
    assert len(query_rows(tmp_path / "t.db", "processes", "--process", name)) == 2
    trace_command(tmp_path / "t.db", "env", path, SECRET)
    assert get_extracted_commands(tmp_path / "t.db") == {"env", name}


@pytest.mark.parametrize("set_comm", [{}, {"SET_COMM": 1}])
@pytest.mark.parametrize(
    "title, expected",
    [
        (f"db: {SECRET} idle", "db"),
        (f"/bin/server {SECRET}", "/bin/server"),
        (f"server --key a/{SECRET}", "server"),
        (f"server {SECRET} /srv/server", "server"),
        (f"worker={SECRET}", "worker"),
    ],
)
def test_rewritten_argv0(program, tmp_path, title, expected, set_comm):
    db = tmp_path / "t.db"
    trace_command(db, program, "x" * 50, env={"TITLE": title, **set_comm})
    assert SECRET in json.dumps(query_rows(db, "processes"))
    assert get_extracted_commands(db) == {str(program), expected}
    assert SECRET not in write_output(db, "t.json")
