"""Tables on terminals and in pipes, and users' text in every format."""

import csv
import fcntl
import io
import os
import pty
import struct
import subprocess
import termios
import time
from xml.etree import ElementTree

import pytest

from harness import BIN, query_rows, run_query
from query_helpers import MAIN, WORK, create_single_thread_store, select_columns, write_sample_calls
from stores import FLOAT, POINTER, STRING, UNSIGNED, Field, Function, Module, Site, make_call_sites

SPECIAL_NAMES = ['=cmd|"x",1', "</script><b a='&'>", "\x1b[2J\u202eevil;x", "two\nlines"]
LONG_FUNCTION = Function(
    "_ZN5outer5inner9Container" + "I" + "St6vectorIiSaIiEE" * 6 + "E7processEv"
)
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def sample_db(tmp_path_factory):
    store, thread = create_single_thread_store(tmp_path_factory.mktemp("plain") / "t.db")
    write_sample_calls(thread)
    return store.write()


@pytest.fixture(scope="module")
def special_names_db(tmp_path_factory):
    functions = [*map(Function, SPECIAL_NAMES), Function("bad\udcff"), LONG_FUNCTION]
    path = tmp_path_factory.mktemp("odd") / "t.db"
    store, thread = create_single_thread_store(
        path, Module(make_call_sites(*functions)), command="<app>\x07"
    )
    for ns, function in enumerate(functions):
        thread.call(function, 1000 - ns)
    return store.write()


def run_on_terminal(db, *arguments, width=80, **env):
    controller, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
    command = [BIN / "instr-query", "--db", db, *arguments]
    environment = {"TERM": "xterm", "LC_ALL": "C.UTF-8", **env}
    subprocess.run(command, stdout=terminal, stderr=subprocess.DEVNULL, env=environment, check=True)
    os.write(terminal, b"\0")
    text = b""
    while not text.endswith(b"\0"):
        text += os.read(controller, 1 << 16)
    os.close(controller)
    os.close(terminal)
    return text[:-1].decode().replace("\r", "")


def test_a_table_has_units_and_bars(sample_db):
    assert run_query(sample_db, "tree", env={"LC_ALL": "C", "COLUMNS": ""}).stdout == (
        "  Total              Share     Self  Calls  Function   Source\n"
        "9.00 ms ##########  100.0%  1.00 ms      1  main       /src/app.c:1\n"
        "8.00 ms #########    88.9%  6.00 ms      2    work     /src/app.c:1\n"
        "2.00 ms ##           22.2%  2.00 ms      2      parse  /src/app.c:1\n"
    )
    assert "percentiles are within 1.6%" in run_query(sample_db, "top").stderr


def test_colour_is_only_for_terminals(sample_db):
    assert "\x1b[" in run_on_terminal(sample_db, "top")
    assert "\x1b" not in run_on_terminal(sample_db, "top", NO_COLOR="1")
    assert "\x1b" not in run_on_terminal(sample_db, "top", TERM="dumb")
    assert "\x1b" not in run_query(sample_db, "top").stdout


@pytest.mark.parametrize("width", [60, 80, 132])
def test_tables_fit_the_terminal(special_names_db, width):
    for command in "top", "tree", "slow", "replay", "events", "counts":
        text = run_on_terminal(special_names_db, command, width=width, NO_COLOR="1")
        assert max(map(len, text.splitlines())) <= width, text


def test_long_names_are_shortened_in_tables_only(special_names_db):
    assert "Container<..>::process()" in run_on_terminal(special_names_db, "top", width=100)
    assert (
        select_columns(query_rows(special_names_db, "top"), "function")[-1].count("std::vector<int")
        == 6
    )


def test_names_are_escaped(special_names_db):
    assert select_columns(query_rows(special_names_db, "top"), "function")[:5] == [
        *SPECIAL_NAMES,
        "bad\ufffd",
    ]
    for arguments in "top", "runs", "replay", "top --format json", "top --format csv", "flame":
        assert all(
            c.isprintable() or c == "\n"
            for c in run_query(special_names_db, *arguments.split()).stdout
        )
    rows = list(
        csv.DictReader(io.StringIO(run_query(special_names_db, "top", "--format", "csv").stdout))
    )
    assert select_columns(rows, "function")[:2] == ["'" + SPECIAL_NAMES[0], SPECIAL_NAMES[1]]
    folded = run_query(special_names_db, "flame", "--format", "folded").stdout
    assert len(folded.splitlines()) == 6 and ";" not in folded
    titles = ElementTree.fromstring(run_query(special_names_db, "flame").stdout).iter(SVG + "title")
    assert SPECIAL_NAMES[1] in [title.text.split("\n")[0] for title in titles]


def test_flame_boxes_are_as_wide_as_their_time(sample_db):
    boxes = {
        group.find(SVG + "title").text.split()[0]: group.find(SVG + "rect").attrib
        for group in ElementTree.fromstring(run_query(sample_db, "flame").stdout).iter(SVG + "g")
    }
    widths = [float(boxes[name]["width"]) for name in ("main", "work", "parse")]
    assert [9 * width / widths[0] for width in widths] == pytest.approx([9, 8, 2], abs=0.01)
    assert int(boxes["main"]["y"]) > int(boxes["work"]["y"]) > int(boxes["parse"]["y"])


def test_values_are_shown_in_their_types(tmp_path):
    fields = (
        Field("signed", size=2),
        Field("unsigned", UNSIGNED, 2),
        Field("pointer", POINTER),
        Field("real", FLOAT, 4),
        Field("vector", size=1, lanes=2),
        Field("text", STRING, constant='a"b'),
    )
    site = Site(MAIN, "load", fields=fields, locations=((MAIN, 5), (WORK, 9)))
    store, thread = create_single_thread_store(tmp_path / "t.db", Module([site]))
    thread.add_event(site, -2, -2, 0xBEEF, 0.1, b"\x01\xff")
    (row,) = query_rows(store.write(), "events")
    assert list(row["fields"].values()) == [-2, 65534, "0xbeef", 0.1, "<1, -1>", 'a"b']
    assert (row["line"], row["inlined"]) == (9, "work at /src/app.c:5")


def test_a_closed_pipe_is_not_an_error(sample_db):
    for arguments in "events", "replay", "flame", "top --format json":
        reader, writer = os.pipe()
        os.close(reader)
        command = [BIN / "instr-query", "--db", sample_db, *arguments.split()]
        result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
        os.close(writer)
        assert (result.returncode, result.stderr) == (0, b"")


def test_a_long_scan_shows_progress_on_a_terminal(tmp_path):
    store, thread = create_single_thread_store(tmp_path / "t.db")
    for _ in range(2000):
        thread.call(WORK, 1).flush()
    controller, terminal = pty.openpty()
    command = [BIN / "instr-query", "--db", store.write(), "events", "--limit=0", "--format=json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env={}) as process:
        # A slow reader makes the work long.
        process.stdout.read(1)
        time.sleep(0.4)
        process.stdout.read()
    os.close(terminal)
    progress_output = os.read(controller, 1 << 16)
    os.close(controller)
    assert progress_output.startswith(b"\rreading [") and progress_output.endswith(b"\r\x1b[K")


def test_a_full_disk_is_an_error(sample_db):
    assert "No space left" in run_query(sample_db, "top", "-o", "/dev/full", status=1).stderr
