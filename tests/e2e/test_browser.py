"""The HTML report and the exports for speedscope, opened in a browser."""

import json
from collections import Counter

import pytest
from browser import MODULES, Page
from harness import query_rows, run_query
from random_stacks import create_random_store
from state_stores import create_server_store
from stores import CALL, RETURN, Field, Function, Module, Site, Store, make_call_sites

MARKUP_NAME = "</script><!--<img src=x onerror=alert(1)>\"'&amp;\x1b[31m\udcff"
PRINTABLE_PREFIX = MARKUP_NAME[: MARKUP_NAME.index("\x1b")]


@pytest.fixture(scope="module")
def page():
    with Page() as browser_page:
        yield browser_page


@pytest.fixture(scope="module")
def report_path(tmp_path_factory):
    main, parse, lex, emit, special = map(Function, ["main", "parse", "lex", "emit", MARKUP_NAME])
    directory = tmp_path_factory.mktemp("report")
    store = Store(directory / "t.db")
    module = Module(make_call_sites(main, parse, lex, emit, special))
    process = store.add_run(module, command=MARKUP_NAME[:-1], label="<b>x</b>").add_process()
    thread = process.add_thread().enter(main)
    for i in range(200):
        thread.enter(parse).call(lex, 1000).wait(1000 if i else 101_000).leave()
    thread.call(emit, 300_000).call(special, 100_000).leave()
    process.add_thread("<i>idle</i>").add_gap(200_000, 77).call(emit, 100_000)
    run_query(store.write(), "report", "-o", directory / "r.html")
    return directory / "r.html"


@pytest.fixture
def report_page(page, report_path):
    page.goto(report_path.as_uri())
    yield page
    assert page.takeErrors() == []


def get_box_width(page, name):
    return float(page.getAttribute(f".flame g[name='{name}']", "width"))


def get_column_texts(page, title, section="functions"):
    position = page.getTexts(f"#{section} th").index(title) + 1
    return page.getTexts(f"#{section} td:nth-child({position})")


def test_flame_graph_zooms(report_page):
    full_width = get_box_width(report_page, "all")
    assert get_box_width(report_page, "parse") == pytest.approx(full_width * 0.5)
    assert get_box_width(report_page, "lex") == pytest.approx(full_width * 0.2)
    report_page.click(".flame g[name='parse'] rect")
    assert get_box_width(report_page, "parse") == pytest.approx(full_width)
    assert get_box_width(report_page, "lex") == pytest.approx(full_width * 0.4)
    assert report_page.getTexts(".flame g[name='emit']") == []
    report_page.click("text=Reset zoom")
    assert get_box_width(report_page, "parse") == pytest.approx(full_width * 0.5)


def test_search_filters_every_section(report_page):
    report_page.fill("input[type=search]", "EMI")
    match_selector = ".flame g:has(rect[fill='var(--found)']) title"
    assert [text.split(":")[0] for text in report_page.getTexts(match_selector)] == ["emit", "emit"]
    assert "matching: 400 us (40.0%)" in report_page.textContent(".details")
    assert (
        get_column_texts(report_page, "Function") == report_page.getTexts("figcaption") == ["emit"]
    )
    report_page.fill("input[type=search]", "alert(")
    assert len(get_column_texts(report_page, "Function")) == 1
    report_page.fill("input[type=search]", "")
    assert (
        report_page.getTexts(match_selector) == []
        and len(get_column_texts(report_page, "Function")) == 5
    )


def test_table_sorts_by_value_not_by_text(report_page):
    assert get_column_texts(report_page, "Self") == ["400 us", "300 us", "200 us", "100 us", "0 ns"]
    report_page.click("#functions th button:text-is('Mean')")
    assert get_column_texts(report_page, "Mean") == [
        "900 us",
        "200 us",
        "100 us",
        "2.50 us",
        "1.00 us",
    ]
    report_page.click("#functions th button:text-is('Mean')")
    assert get_column_texts(report_page, "Function")[:2] == ["lex", "parse"]


def test_latencies_activity_and_gaps(report_page):
    bars = report_page.getTexts("figure:has(figcaption:text-is('parse')) rect title")
    assert bars == ["199 calls of 1.79 us to 2.05 us", "1 call of 98.3 us to 115 us"]
    assert report_page.getTexts(".lanes > small") == ["806 events", "2 events"]
    assert len(report_page.getTexts(".lanes svg:nth-of-type(2) .gap")) == pytest.approx(
        240 * 2 / 9, abs=1
    )
    assert get_column_texts(report_page, "Lost", "gaps") == ["77"]
    assert "77 events lost" in report_page.textContent(".notes")


def test_names_are_escaped(report_page):
    assert report_page.getTexts("img, b, i") == []
    for selector in "h1", "#functions td", "figcaption", ".flame title":
        assert any(
            PRINTABLE_PREFIX in text and "\x1b" not in text
            for text in report_page.getTexts(selector)
        )
    assert PRINTABLE_PREFIX in report_page.title() and "<b>x</b>" in report_page.getTexts("dd")


def test_an_empty_report_states_the_reason(page, tmp_path):
    store = Store(tmp_path / "t.db")
    store.add_run()
    run_query(store.write(), "report", "-o", tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    assert "nothing was recorded" in page.textContent(".notes") and page.takeErrors() == []


def compute_self_times(profile):
    """Returns self time by stack for a `profile` in speedscope's format, in its unit."""
    names, times = [frame["name"] for frame in profile["shared"]["frames"]], Counter()
    for thread in profile["profiles"]:
        stack, previous_time = [], 0
        for event in thread["events"]:
            times[";".join(stack)] += event["at"] - previous_time
            previous_time = event["at"]
            stack = stack + [names[event["frame"]]] if event["type"] == "O" else stack[:-1]
    return times


def read_in_speedscope(page, path, unit_ns):
    """Self time in nanoseconds by stack, as speedscope imports the file at `path`."""
    page.goto((MODULES / "speedscope/dist/release/index.html").as_uri())
    page.setInputFiles("#file", path)
    page.waitForFunction("document.title.includes(' - speedscope')")
    page.downloadFile("Control+s", path.parent / "read.json")
    page.takeErrors()
    read = compute_self_times(json.loads((path.parent / "read.json").read_text()))
    return {stack: round(time * unit_ns) for stack, time in read.items() if stack}


@pytest.mark.parametrize(
    "arguments, name, unit_ns",
    [(["export"], "t.json", 1000), (["flame", "--format", "folded"], "t.txt", 1)],
)
def test_speedscope_reads_the_same_stacks(page, tmp_path, arguments, name, unit_ns):
    db = create_random_store(tmp_path / "t.db", seed=3, steps=100, shortest_ns=1).path
    run_query(db, *arguments, "-o", tmp_path / name)
    self_times = read_in_speedscope(page, tmp_path / name, unit_ns)
    expected = {row["stack"]: row["self_ns"] for row in query_rows(db, "flame")}
    assert +Counter(self_times) == +Counter(expected) and len(expected) > 50


def test_speedscope_has_one_frame_for_all_argument_values(page, tmp_path):
    main, square = Function("main"), Function("square")
    enter = Site(square, kind=CALL, fields=(Field("arguments.0"),))
    leave = Site(square, kind=RETURN, fields=(Field("result"),))
    store = Store(tmp_path / "t.db")
    thread = (
        store.add_run(Module([*make_call_sites(main), enter, leave]))
        .add_process()
        .add_thread()
        .enter(main)
    )
    for i in range(20):
        thread.add_event(enter, i).wait(1000).add_event(enter, -i).wait(500)
        thread.add_event(leave, i * i).add_event(leave, i * i).wait(i % 2 * 100)
    thread.leave()
    run_query(store.write(), "export", "-o", tmp_path / "t.json")
    expected = {"main": 1000, "main;square": 20_000, "main;square;square": 10_000}
    assert read_in_speedscope(page, tmp_path / "t.json", 1000) == expected


def test_flame_graph_opens_on_active_time_and_switches_state(page, tmp_path):
    run_query(create_server_store(tmp_path / "t.db"), "report", "-o", tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    labels = ["active 120 ms", "wall 3 s", "CPU 60 ms", "blocked 2.85 s", "runnable 90 ms"]
    assert page.getTexts(".states button") == labels
    assert get_box_width(page, "fsync") == pytest.approx(get_box_width(page, "all") / 2)
    assert get_column_texts(page, "Function")[:2] == ["fsync [library]", "handle"]
    page.fill("input[type=search]", "usleep")
    page.click(".states button:has-text('wall')")
    assert "matching: 2 s (66.7%)" in page.textContent("div:not([hidden]) > .toolbar > .details")
    assert page.takeErrors() == []
