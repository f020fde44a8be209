"""export and extract. test_browser.py has speedscope read the Chrome format."""

import json
import random
import re
import stat
import subprocess
from collections import Counter, defaultdict
from typing import NamedTuple

import pytest
from harness import BIN, ROOT, query_rows, run_command, run_query
from lock_stores import ACQUIRE, HANDLE, SIGNAL, SYNC, WAIT, WAIT_CONDITION, WAKE
from lock_stores import create_three_thread_store, hold_lock
from random_stacks import create_random_store
from stores import CALL, CLOCK, EPOCH, FLOAT, RETURN, STRING, TRACER, Field, Function, Module
from stores import Site, Store, make_call_sites

SCHEMA = ROOT / "cli" / "export" / "perfetto.proto"
# As Perfetto publishes them, in protos/perfetto/trace.
PERFETTO_NUMBERS = {
    "Trace": dict(packet=1),
    "TracePacket": dict(
        SEQ_INCREMENTAL_STATE_CLEARED=1,
        SEQ_NEEDS_INCREMENTAL_STATE=2,
        timestamp=8,
        trusted_packet_sequence_id=10,
        track_event=11,
        interned_data=12,
        sequence_flags=13,
        track_descriptor=60,
    ),
    "TrackEvent": dict(
        TYPE_SLICE_BEGIN=1,
        TYPE_SLICE_END=2,
        TYPE_INSTANT=3,
        TYPE_COUNTER=4,
        debug_annotations=4,
        type=9,
        name_iid=10,
        track_uuid=11,
        categories=22,
        name=23,
        double_counter_value=44,
        flow_ids=47,
        terminating_flow_ids=48,
    ),
    "DebugAnnotation": dict(uint_value=3, string_value=6, name=10),
    "InternedData": dict(event_names=2),
    "EventName": dict(iid=1, name=2),
    "TrackDescriptor": dict(uuid=1, name=2, process=3, thread=4, parent_uuid=5, counter=8),
    "ProcessDescriptor": dict(pid=1, process_name=6),
    "ThreadDescriptor": dict(pid=1, tid=2, thread_name=5),
    "CounterDescriptor": {},
}


def export_chrome(db, *options):
    return json.loads(run_query(db, "export", "--format", "chrome", *options).stdout)["traceEvents"]


def export_perfetto(db, *options):
    """The packets as protoc decodes them: nested dicts, with a list for each field."""
    path = db.with_suffix(".pftrace")
    run_query(db, "export", "-o", path, *options)
    with path.open() as file:
        text = run_command(
            "protoc", "-I", SCHEMA.parent, "--decode=perfetto.Trace", SCHEMA, stdin=file
        )
    stack = [defaultdict(list)]
    for line in map(str.strip, text.stdout.splitlines()):
        name, _, value = line.replace(" {", ": {").partition(": ")
        assert not name.isdigit(), "a field that the schema does not have"
        if value == "{":
            stack[-1][name].append(defaultdict(list))
            stack.append(stack[-1][name][-1])
        elif name == "}":
            stack.pop()
        else:
            stack[-1][name].append(int(value) if value.isdigit() else value.strip('"'))
    return stack[0]["packet"]


def list_chrome_edges(events):
    return [
        ((e["pid"], e["tid"]), round(e["ts"] * 1000), e["ph"] == "B" and e["name"])
        for e in events
        if e["ph"] in "BE"
    ]


def list_perfetto_edges(packets):
    names, threads, edges = {}, set(), []
    assert packets[0]["sequence_flags"] == [1]
    for packet in packets:
        for name in (n for data in packet["interned_data"] for n in data["event_names"]):
            names[name["iid"][0]] = name["name"][0]
        threads |= {track["uuid"][0] for track in packet["track_descriptor"] if track["thread"]}
        for event in packet["track_event"]:
            if event["track_uuid"][0] in threads:
                name = event["type"] == ["TYPE_SLICE_BEGIN"] and names[event["name_iid"][0]]
                edges.append((event["track_uuid"][0], packet["timestamp"][0], name))
    return edges


def compute_self_times(edges):
    """Returns self time by stack. An edge is (track, time, name), with name False for an end."""
    stacks, previous_time, times = defaultdict(list), {}, Counter()
    for track, time, name in edges:
        assert time >= previous_time.get(track, 0)
        if stacks[track]:
            times[";".join(stacks[track])] += time - previous_time[track]
        previous_time[track] = time
        stacks[track].append(name) if name else stacks[track].pop()
    assert not any(stacks.values())
    return +times


def query_self_times(db, *options):
    return +Counter({row["stack"]: row["self_ns"] for row in query_rows(db, "flame", *options)})


@pytest.fixture(scope="module")
def random_db(tmp_path_factory):
    return create_random_store(tmp_path_factory.mktemp("export") / "t.db", seed=4, runs=2).path


@pytest.mark.parametrize(
    "options",
    ["", "--all-runs", "--from 60us --to 150us", "--depth 3", "--function rare --depth 2"],
)
def test_timelines_match_the_self_time_of_every_stack(random_db, options):
    expected = query_self_times(random_db, *options.split())
    assert expected
    assert (
        compute_self_times(list_chrome_edges(export_chrome(random_db, *options.split())))
        == expected
    )
    assert (
        compute_self_times(list_perfetto_edges(export_perfetto(random_db, *options.split())))
        == expected
    )


def test_perfetto_schema_has_the_published_numbers():
    messages = re.findall(r"^message (\w+) {(}|.*?^})", SCHEMA.read_text(), re.M | re.S)
    assert {
        name: {field: int(number) for field, number in re.findall(r"(\w+) = (\d+);", body)}
        for name, body in messages
    } == PERFETTO_NUMBERS


@pytest.fixture(scope="module")
def annotated_db(tmp_path_factory):
    main, add, own = Function("main"), Function("_Z3addii", line=7), Function("instr_mark")
    text = Field("name", STRING, 128)
    mark, begin, end = (
        Site(own, name, fields=(text,)) for name in ["mark", "span_begin", "span_end"]
    )
    counter = Site(own, "counter", fields=(text, Field("value", FLOAT)))
    enter = Site(add, kind=CALL, fields=(Field("arguments.0"),))
    leave = Site(add, kind=RETURN, fields=(Field("result"),))
    store = Store(tmp_path_factory.mktemp("export") / "t.db")
    trace = store.add_run(Module([*make_call_sites(main), enter, leave, mark, begin, end, counter]))
    thread = trace.add_process().add_thread().enter(main).wait(10).add_event(begin, "load")
    thread.add_event(enter, -2).wait(1001).flush().add_event(leave, 5).add_event(enter, 0).wait(
        5
    ).add_event(leave, 0)
    thread.add_event(mark, '"</script>\udcff').add_event(counter, "queue", 2.5)
    thread.add_event(counter, "queue", float("nan")).wait(100).add_event(end, "load").add_event(
        end, "stray"
    )
    thread.add_event(begin, "unfinished").wait(4).leave().add_gap(80, 9)
    trace.add_process(command="./execed").add_thread().wait(2000).call(main, 10)
    return store.write()


def test_chrome_has_values_annotations_and_gaps(annotated_db):
    events = export_chrome(annotated_db)
    first = [(e["ph"], e["name"], e["ts"], e.get("args")) for e in events[2:] if e["pid"] == 1000]
    gap = "gap: collector absent or behind, 9 events lost"
    assert sorted(first, key=lambda event: event[2]) == [
        ("B", "main", 0, None),
        ("b", "load", 0.01, None),
        ("B", "add(int, int)", 0.01, None),
        ("E", "add(int, int)", 1.011, {"arguments.0": -2, "result": 5}),
        ("B", "add(int, int)", 1.011, None),
        ("E", "add(int, int)", 1.016, {"arguments.0": 0, "result": 0}),
        ("i", '"</script>\ufffd', 1.016, None),
        ("C", "queue", 1.016, {"value": 2.5}),
        ("e", "load", 1.116, None),
        ("b", "unfinished", 1.116, None),
        ("E", "main", 1.12, None),
        ("e", "unfinished", 1.12, None),
        ("b", gap, 1.12, None),
        ("e", gap, 1.2, None),
    ]
    processes = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    assert list(processes.values()) == ["./app", "./execed"]
    long = list_chrome_edges(export_chrome(annotated_db, "--min-duration", "1us"))
    assert [name for _, _, name in long] == ["main", "add(int, int)", False, False]


def test_chrome_writes_calls_of_zero_duration_as_instants(tmp_path):
    """speedscope would apply their end events before their begin events."""
    main, outer, leaf = Function("main"), Function("outer"), Function("leaf")
    enter = Site(leaf, kind=CALL, fields=(Field("arguments.0"),))
    leave = Site(leaf, kind=RETURN, fields=(Field("result"),))
    store = Store(tmp_path / "t.db")
    module = Module([*make_call_sites(main), *make_call_sites(outer), enter, leave])
    thread = store.add_run(module).add_process().add_thread().enter(main).wait(1000)
    thread.enter(outer).add_event(enter, 1).add_event(leave, 2).leave().wait(1000)
    thread.enter(outer).add_event(enter, 3).add_event(leave, 4).wait(1000).leave().wait(
        1000
    ).leave()
    events = export_chrome(store.write())[2:]
    assert [(e["ph"], e["name"], e["ts"], e.get("cat"), e.get("args")) for e in events] == [
        ("B", "main", 0, None, None),
        ("i", "leaf", 1, "call", {"arguments.0": 1, "result": 2}),
        ("i", "outer", 1, "call", None),
        ("i", "leaf", 2, "call", {"arguments.0": 3, "result": 4}),
        ("B", "outer", 2, None, None),
        ("E", "outer", 3, None, None),
        ("E", "main", 4, None, None),
    ]


def test_perfetto_has_values_and_annotations(annotated_db):
    packets = export_perfetto(annotated_db)
    tracks = {t["uuid"][0]: t for packet in packets for t in packet["track_descriptor"]}
    events = [event for packet in packets for event in packet["track_event"]]
    (count,) = (event for event in events if event["type"] == ["TYPE_COUNTER"])
    track = tracks[count["track_uuid"][0]]
    assert count["double_counter_value"] == ["2.5"] and track["name"] == ["queue"]
    assert track["counter"] and tracks[track["parent_uuid"][0]]["process"][0]["pid"] == [1000]
    values = [(a["name"], a["string_value"]) for e in events for a in e["debug_annotations"]]
    assert values[:2] == [(["arguments.0"], ["-2"]), (["result"], ["5"])]
    kinds = Counter(event["type"][0] for event in events)
    assert kinds == dict(TYPE_SLICE_BEGIN=7, TYPE_SLICE_END=7, TYPE_INSTANT=1, TYPE_COUNTER=1)


def read_chrome_items(db, *options):
    """Each item is a track, a time, a phase (B, E or i) and a name."""
    return [
        ((e["pid"], e["tid"], e.get("id")), round(e["ts"] * 1000), phase, e["name"])
        for e in export_chrome(db, *options)
        if (phase := dict(B="B", b="B", E="E", e="E", i="i").get(e["ph"]))
    ]


def read_perfetto_items(db, *options):
    phases = dict(TYPE_SLICE_BEGIN="B", TYPE_SLICE_END="E", TYPE_INSTANT="i")
    names, items = {}, []
    for packet in export_perfetto(db, *options):
        for name in (n for data in packet["interned_data"] for n in data["event_names"]):
            names[name["iid"][0]] = name["name"]
        for event in packet["track_event"]:
            (name,) = names[event["name_iid"][0]] if event["name_iid"] else event["name"] or [None]
            phase = phases[event["type"][0]]
            items.append((event["track_uuid"][0], packet["timestamp"][0], phase, name))
    return items


def import_slices(items):
    """Models Perfetto's importer, which drops what begins inside 512 open slices of its track."""
    stacks, slices = defaultdict(list), Counter()
    for track, time, phase, name in sorted(items, key=lambda item: item[1]):
        stack = stacks[track]
        if phase == "E" and stack:
            slices[*stack.pop(), time] += 1
        elif phase == "B" and len(stack) < 512:
            stack.append((name, time))
        elif phase == "i" and len(stack) < 512:
            slices[name, time, time] += 1
    return slices


@pytest.mark.parametrize("read_items", [read_chrome_items, read_perfetto_items])
@pytest.mark.parametrize("depth, from_ns", [(511, 0), (512, 0), (1100, 0), (1100, 10_005)])
def test_perfetto_keeps_deep_calls_spans_and_markers(tmp_path, read_items, depth, from_ns):
    plain, valued, own = Function("plain"), Function("valued"), Function("instr_mark")
    mark, begin, end = (
        Site(own, name, fields=(Field("name", STRING, 128),))
        for name in ["mark", "span_begin", "span_end"]
    )
    enter = Site(valued, kind=CALL, fields=(Field("arguments.0"),))
    store = Store(tmp_path / "t.db")
    module = Module([*make_call_sites(plain), enter, Site(valued, kind=RETURN), mark, begin, end])
    thread, expected = store.add_run(module).add_process().add_thread(), Counter()
    for level in range(depth):
        thread.add_event(enter, level) if level % 3 == 0 else thread.enter(plain)
        thread.add_event(begin, "span").add_event(mark, "marker").wait(10)
        start_ns, end_ns = 10 * level, 10 * (2 * depth - level - 1)
        for name in "span", "plain" if level % 3 else "valued":
            expected[name, max(start_ns, from_ns), end_ns] += 1
        expected["marker", start_ns, start_ns] += start_ns >= from_ns
    thread.flush()
    for _ in range(depth):
        thread.add_event(end, "span").leave().wait(10)
    options = ["--from", f"{from_ns}ns"] if from_ns else []
    assert import_slices(read_items(store.write(), *options)) == +expected
    notes = run_query(store.path, "export", "--format", "chrome").stderr
    assert ("(depth 513 to 1024)" in notes) == (depth >= 512)


class Slice(NamedTuple):
    name: str
    start_ns: int
    end_ns: int
    arguments: dict


def read_chrome_timeline(db, *options):
    """Returns the slices by track name and category, and the flows as pairs of (track name, slice
    name, time)."""
    names, stacks, slices, flows = {}, defaultdict(list), defaultdict(list), defaultdict(dict)
    for event in export_chrome(db, *options):
        if event["name"] == "thread_name":
            names[event["tid"]] = event["args"]["name"]
        if event["ph"] == "M":
            continue
        track, time = names[event["tid"]], round(event["ts"] * 1000)
        if event["ph"] == "B":
            stacks[track].append((event.get("cat"), event["name"], time))
        elif event["ph"] == "E":
            category, *begin = stacks[track].pop()
            slices[track, category].append(Slice(*begin, time, event.get("args", {})))
        elif "bind_id" in event:
            assert (event["ph"], event["dur"]) == ("X", 0)
            flows[event["bind_id"]]["flow_in" in event] = track, event["name"], time
    return slices, [(ends[False], ends[True]) for ends in flows.values()]


def read_perfetto_timeline(db, *options):
    """As read_chrome_timeline."""
    names, interned, stacks = {}, {}, defaultdict(list)
    slices, flows = defaultdict(list), defaultdict(dict)
    for packet in export_perfetto(db, *options):
        for name in (n for data in packet["interned_data"] for n in data["event_names"]):
            interned[name["iid"][0]] = name["name"]
        for track in packet["track_descriptor"]:
            thread_names = [thread["thread_name"][0] for thread in track["thread"]]
            names[track["uuid"][0]] = (track["name"] + thread_names + [None])[0]
            if track["name"]:
                assert track["name"][0].startswith(names[track["parent_uuid"][0]] + " ")
        for event in packet["track_event"]:
            track, time = names[event["track_uuid"][0]], packet["timestamp"][0]
            name = interned[event["name_iid"][0]] if event["name_iid"] else event["name"]
            if event["type"] == ["TYPE_SLICE_BEGIN"]:
                stacks[track].append(((event["categories"] or [None])[0], *name, time))
            elif event["type"] == ["TYPE_SLICE_END"]:
                category, *begin = stacks[track].pop()
                values = {
                    a["name"][0]: (a["uint_value"] + a["string_value"])[0]
                    for a in event["debug_annotations"]
                }
                slices[track, category].append(Slice(*begin, time, values))
            for flow_id in event["flow_ids"] + event["terminating_flow_ids"]:
                flows[flow_id][not event["flow_ids"]] = track, *name, time
    return slices, [(ends[False], ends[True]) for ends in flows.values()]


@pytest.mark.parametrize("read_timeline", [read_chrome_timeline, read_perfetto_timeline])
def test_thread_states_and_library_calls(tmp_path, read_timeline):
    store, (thread, _, _) = create_three_thread_store(tmp_path / "t.db", has_states=True)
    thread.wait(100).enter(HANDLE).wait(50).enter(SYNC)
    thread.wait_in_states(400, blocked_ns=390, page_faults=3).add_op(CLOCK).flush()
    thread.wait_in_states(450, blocked_ns=300, runnable_ns=130).leave().wait(100).leave()
    thread.wait(200).add_op(TRACER).wait_in_states(1000, runnable_ns=100, estimated_ns=100).leave()
    db = store.write()

    def read_states(*options):
        return read_timeline(db, *options)[0]["a 1000 (states)", "state"]

    *states, running, runnable = read_states()
    assert states == [
        ("running", 0, 160, {"page_faults": 3}),
        ("blocked", 160, 850, {"position_error_ns": 20}),
        ("runnable", 850, 980, {"position_error_ns": 20}),
        ("running", 980, 1100, {}),
        ("tracer", 1100, 1300, {}),
    ]
    assert (running[:3], runnable[:3]) == (("running", 1300, 2200), ("runnable", 2200, 2300))
    assert all("estimated duration" in item.arguments for item in (running, runnable))
    assert read_timeline(db)[0]["a", "library"] == [("fdatasync", 150, 1000, {})]
    assert [item[:3] for item in read_states("--from", "200ns", "--to", "900ns")] == [
        ("blocked", 200, 850),
        ("runnable", 850, 900),
    ]
    in_handle = read_states("--function", "handle")
    assert (in_handle[0].start_ns, in_handle[-1].end_ns, len(in_handle)) == (100, 1100, 4)
    assert [item.name for item in read_states("--min-duration", "500ns")] == ["blocked", "running"]


def create_contended_store(path, has_states):
    store, (holder, signaller, waiter) = create_three_thread_store(path, has_states)
    hold_lock(holder, 16, 500)
    waiter.wait(100).add_event(WAIT, 16).wait(410).add_event(ACQUIRE, 16)
    waiter.wait(90).add_event(WAIT_CONDITION, 32).wait(200).add_event(WAKE, 32)
    signaller.wait(750).add_event(SIGNAL, 32)
    holder.wait(400).add_event(WAIT, 16).flush().wait(100).finish()
    waiter.wait(200).add_op(CLOCK).finish()
    return store.write()


@pytest.mark.parametrize("read_timeline", [read_chrome_timeline, read_perfetto_timeline])
def test_lock_waits_have_their_holder_and_a_flow_from_the_release(tmp_path, read_timeline):
    db = create_contended_store(tmp_path / "t.db", has_states=True)
    holder, signaller, waiter = (f"{n} {1000 + i} (lock waits)" for i, n in enumerate("abw"))
    slices, flows = read_timeline(db)
    values = dict(lock="0x10", kind="mutex", outcome="succeeded", holds=1)
    first_values = values | dict(holder="save", holder_tid=1000)
    assert slices[waiter, "lock"] == [("wait for 0x10", 100, 510, first_values)]
    values |= dict(outcome="unfinished", holder="w", holder_tid=1002)
    assert slices[holder, "lock"] == [("wait for 0x10", 900, 1000, values)]
    assert [item.arguments["signaller"] for item in slices[waiter, "condition"]] == ["b"]
    assert flows == [
        ((holder, "release", 500), (waiter, "acquire", 510)),
        ((signaller, "signal", 750), (waiter, "wake", 800)),
    ]
    slices, flows = read_timeline(db, "--thread", "w", "--from", "200ns", "--to", "550ns")
    assert slices[waiter, "lock"] == [("wait for 0x10", 200, 510, first_values)] and not flows
    # No chunk of this thread is in the window.
    slices, _ = read_timeline(db, "--thread", "a", "--from", "950ns")
    assert slices[holder, "lock"] == [("wait for 0x10", 950, 1000, values)]
    slices, flows = read_timeline(create_contended_store(tmp_path / "old.db", has_states=False))
    assert {track for track, _ in slices} == set("abw") and not flows


def test_go_tool_pprof_agrees_with_top(random_db, tmp_path):
    run_query(random_db, "export", "-o", tmp_path / "p.pb.gz")
    top = query_rows(random_db, "top")

    def read_pprof_top(*options):
        arguments = "-top", "-nodefraction=0", *options, tmp_path / "p.pb.gz"
        result = run_command("go", "tool", "pprof", *arguments, env={"HOME": tmp_path})
        assert result.stderr == ""
        rows = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+% +(.*)", result.stdout, re.M)
        return {name: (int(flat), int(total)) for flat, total, name in rows}

    assert read_pprof_top("-unit=ns") == {r["function"]: (r["self_ns"], r["total_ns"]) for r in top}
    calls = {
        name: flat for name, (flat, _) in read_pprof_top("-sample_index=calls", "-lines").items()
    }
    assert calls == {f"{r['function']} {r['file']}:{r['line']}": r["calls"] for r in top}


def test_jsonl_has_a_line_for_every_event(random_db):
    lines = run_query(random_db, "export", "--format", "jsonl").stdout.splitlines()
    assert list(map(json.loads, lines)) == query_rows(random_db, "events", "--limit", "0")
    assert len(lines) == query_rows(random_db, "runs")[-1]["events"]


def test_export_errors_and_closed_pipes(random_db):
    assert "perfetto, chrome" in run_query(random_db, "export", "--format", "csv", status=2).stderr
    assert "--limit" in run_query(random_db, "export", "--limit", "5", status=1).stderr
    assert "No space" in run_query(random_db, "export", "-o", "/dev/full", status=1).stderr
    arguments = BIN / "instr-query", "--db", random_db, "export", "--format", "chrome"
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b"" and process.wait() == 0


def query_all_views(db, *options):
    commands = ["top", "--all-runs"], ["flame", "--all-runs"], ["events", "--all-runs"]
    return [query_rows(db, *command, "--limit", "0", *options) for command in commands]


def test_an_extract_gives_the_same_results_as_its_source(random_db, tmp_path):
    rng = random.Random(5)
    windows = [sorted(rng.sample(range(300_000), 2)) for _ in range(6)]
    choices = [["--from", EPOCH + start, "--to", EPOCH + end] for start, end in windows]
    for i, options in enumerate([[], ["--thread", "worker"], ["--from", "100us"], *choices]):
        small = tmp_path / f"{i}.db"
        run_query(random_db, "extract", "--all-runs", "-o", small, *options)
        assert query_all_views(small) == query_all_views(random_db, *options), options
        assert "damaged" not in run_query(small, "check").stdout
        assert stat.S_IMODE(small.stat().st_mode) == 0o600
    assert query_rows(tmp_path / "0.db", "threads") == query_rows(random_db, "threads")
    assert query_rows(tmp_path / "0.db", "slow", "f") == query_rows(random_db, "slow", "f")
    assert "not extracted" in run_query(tmp_path / "2.db", "gaps", "--run", "1").stdout
    assert {path.suffix for path in tmp_path.iterdir()} == {".db"}


def test_extract_keeps_summaries_without_chunks(tmp_path):
    store, f = Store(tmp_path / "t.db"), Function("f")
    thread = store.add_run(Module(make_call_sites(f))).add_process().add_thread()
    thread.call(f, 10).flush(stored=False).call(f, 20)
    run_query(store.write(), "extract", "-o", tmp_path / "small.db")
    assert query_rows(tmp_path / "small.db", "top")[0]["total_ns"] == 30
    assert "only summarized" in run_query(tmp_path / "small.db", "events").stderr


def test_extract_overwrites_nothing(random_db, tmp_path):
    (tmp_path / "mine").write_text("original")
    assert "exists" in run_query(random_db, "extract", "-o", tmp_path / "mine", status=1).stderr
    assert "needs -o" in run_query(random_db, "extract", status=1).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["original"]
