// The ways to draw a section. All text goes in as text nodes, never as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent
 * @param {Tag} tag
 * @param {Record<string, string | boolean>} [properties]
 */
function addElement(parent, tag, properties) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  return parent.appendChild(element);
}

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} [tooltip]
 */
function addSvgElement(parent, tag, attributes, tooltip) {
  const shape = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, `${value}`);
  if (tooltip) addSvgElement(shape, "title", {}).textContent = tooltip;
  return shape;
}

/** @type {(parent: Element, text: string) => HTMLElement} */
const addRemark = (parent, text) =>
  addElement(parent, "p", { className: "remark", textContent: text });

/** @type {(number: number, noun: string) => string} */
const formatCount = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number == 1 ? "" : "s"}`;

/** @type {(numbers: number[]) => number} */
const getMaximum = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);

/** @type {(numbers: number[]) => number} */
const getSum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** @type {(step: number, units: string[]) => (amount: number, digits?: number) => string} */
const createUnitFormatter =
  (step, units) =>
  (amount, digits = 3) => {
    let unit = 0;
    for (; amount >= step - 0.5 && unit + 1 < units.length; unit++) amount /= step;
    return `${+amount.toPrecision(digits)} ${units[unit]}`;
  };

const UNITS = {
  ns: createUnitFormatter(1000, ["ns", "us", "ms", "s"]),
  bytes: createUnitFormatter(1024, ["B", "KiB", "MiB", "GiB", "TiB"]),
};

/** @param {Flame} flame */
function buildFrameTree(flame) {
  /** @type {Frame[]} */
  const path = [];
  const libraryNames = new Set(flame.libraryNames);
  for (const [name, depth, value, calls, isEstimate] of flame.nodes) {
    const isLibrary = libraryNames.has(name);
    path[depth] = { name: flame.names[name], value, calls, isEstimate, isLibrary, children: [] };
    path[depth - 1]?.children.push(path[depth]);
  }
  return path[0];
}

/**
 * A function has the same colour wherever it is: a warm one, or a green one if it is a library's.
 * @param {FrameNode} node
 */
function getFrameColour(node) {
  if (node.highlight) return "var(--found)";
  if (!node.depth) return "#cfd4dc";
  let hash = 0;
  for (const character of node.data.name) hash = (hash * 31 + character.charCodeAt(0)) % 9973;
  if (node.data.isLibrary) return `hsl(${130 + (hash % 38)} 50% 72%)`;
  return `hsl(${10 + (hash % 38)} 92% ${66 + ((hash >> 5) % 10)}%)`;
}

/** Nested matches count once. @type {(frame: Frame, search: Search) => number} */
const sumMatchingFrames = (frame, search) =>
  getSum(
    frame.children.map((f) => (search.isMatch(f.name) ? f.value : sumMatchingFrames(f, search))),
  );

/** @param {HTMLElement} parent @param {Flame} flame */
function renderFlameGraph(parent, flame) {
  const root = buildFrameTree(flame);
  if (!root.children.length) return void addRemark(parent, "None.");
  const formatAmount = UNITS[flame.unit];
  /** @type {(part: number, isEstimate: 0 | 1) => string} */
  const formatShare = (part, isEstimate) =>
    `${isEstimate ? "~" : ""}${formatAmount(part)} (${((100 * part) / root.value).toFixed(1)}%)`;
  const bar = addElement(parent, "div", { className: "toolbar" });
  const details = addElement(bar, "span", { className: "details" });
  const reset = addElement(bar, "button", { textContent: "Reset zoom", disabled: true });
  const canvas = addElement(parent, "div", { className: "flame" });
  const total = `${root.isEstimate ? "~" : ""}${formatAmount(root.value)} in all`;
  let defaultDetails = total;
  const chart = flamegraph
    .default()
    .width(canvas.clientWidth)
    .cellHeight(20)
    .minFrameSize(1)
    .inverted(true)
    .resetHeightOnZoom(true)
    .transitionDuration(0)
    .setColorMapper(getFrameColour)
    .setLabelHandler(({ data, depth }) => {
      const calls = depth && data.calls ? `, ${formatCount(data.calls, "call")}` : "";
      return `${data.name}: ${formatShare(data.value, data.isEstimate)}${calls}`;
    })
    .setDetailsHandler((label) => (details.textContent = label ?? defaultDetails))
    .setSearchMatch(
      (node, search) => !!(search.text && node.depth) && search.isMatch(node.data.name),
    )
    .setSearchHandler(() => (details.textContent = defaultDetails))
    .onClick((node) => (reset.disabled = !node.depth));
  d3.select(canvas).datum(root).call(chart);
  reset.onclick = () => chart.resetZoom();
  new ResizeObserver(() => parent.hidden || chart.width(canvas.clientWidth).update()).observe(
    parent,
  );
  const omitted = formatCount(flame.omittedCount, "small or deep stack");
  if (flame.omittedCount) addRemark(parent, `${omitted} count as their callers' own.`);
  return (/** @type {Search} */ search) => {
    defaultDetails = total;
    if (search.text)
      defaultDetails += `; matching: ${formatShare(sumMatchingFrames(root, search), root.isEstimate)}`;
    chart.search(search);
  };
}

/**
 * Draws each state's graph when its button is first pressed.
 * @param {HTMLElement} parent
 * @param {StateFlames} first
 */
function renderStateFlames(parent, first) {
  if (!first.alternatives.length) return renderFlameGraph(parent, first);
  const buttonBar = addElement(parent, "div", { className: "toolbar states" });
  /** @type {Search | undefined} */
  let currentSearch;
  const panels = [first, ...first.alternatives].map((flame) => {
    const [, , total, , isEstimate] = flame.nodes[0];
    const label = `${flame.state} ${isEstimate ? "~" : ""}${UNITS.ns(total)}`;
    return {
      flame,
      button: addElement(buttonBar, "button", { textContent: label }),
      container: addElement(parent, "div"),
      /** @type {ReturnType<View>} */
      handleSearch: undefined,
    };
  });
  /** @param {(typeof panels)[number]} selected */
  function selectPanel(selected) {
    for (const panel of panels) {
      panel.container.hidden = panel != selected;
      panel.button.ariaPressed = `${panel == selected}`;
    }
    if (!selected.container.firstChild)
      selected.handleSearch = renderFlameGraph(selected.container, selected.flame);
    if (currentSearch) selected.handleSearch?.(currentSearch);
  }
  for (const panel of panels) panel.button.onclick = () => selectPanel(panel);
  selectPanel(panels[0]);
  return (/** @type {Search} */ search) => {
    currentSearch = search;
    panels.find((panel) => !panel.container.hidden)?.handleSearch?.(search);
  };
}

/** Blank cells come last either way. @type {(a: Cell, b: Cell, sign: number) => number} */
function compareCells(a, b, sign) {
  if (!a[0] || !b[0]) return +!a[0] - +!b[0];
  return sign * (a[1] === undefined ? a[0].localeCompare(b[0]) : a[1] - (b[1] ?? 0));
}

/** @param {HTMLElement} parent @param {Rows} data */
function renderTable(parent, { columns, rows, isTruncated }) {
  if (!rows.length) return void addRemark(parent, "None.");
  const PAGE = 100;
  const scroller = addElement(parent, "div", { className: "scroller" });
  const table = addElement(scroller, "table");
  const heading = addElement(addElement(table, "thead"), "tr");
  const body = addElement(table, "tbody");
  const count = addRemark(parent, "");
  const maxValues = columns.map((_, index) => getMaximum(rows.map((row) => row[index][1] ?? 0)));
  const visibleColumns = [...columns.keys()].filter((index) =>
    rows.some((row) => row[index][0] != (columns[index].ifVaried ? rows[0][index][0] : "")),
  );
  /** @type {(row: Cell[]) => boolean} */
  let isRowVisible = () => true;
  let shown = rows;

  function appendNextPage() {
    for (const row of shown.slice(body.rows.length, body.rows.length + PAGE)) {
      const line = addElement(body, "tr");
      for (const index of visibleColumns) {
        const [text, magnitude = 0] = row[index];
        const { kind, bar } = columns[index];
        const cell = addElement(line, "td", { className: kind + (bar ? " bar" : ""), title: text });
        cell.textContent = kind == "path" ? text.replace(/.*\//, "") : text;
        if (bar) cell.style.setProperty("--share", `${(100 * magnitude) / maxValues[index]}%`);
      }
    }
  }
  function renderRows() {
    shown = rows.filter(isRowVisible);
    body.replaceChildren();
    appendNextPage();
    count.textContent =
      (shown.length < rows.length ? `${shown.length} of ` : "") +
      formatCount(rows.length, "row") +
      (isTruncated ? "; --limit 0 puts in all" : "");
  }

  for (const index of visibleColumns) {
    const title = addElement(heading, "th", { className: columns[index].kind });
    addElement(title, "button", { textContent: columns[index].title }).onclick = () => {
      const down = title.ariaSort ? title.ariaSort == "ascending" : columns[index].kind == "amount";
      for (const other of Array.from(heading.cells)) other.ariaSort = null;
      title.ariaSort = down ? "descending" : "ascending";
      rows.sort((a, b) => compareCells(a[index], b[index], down ? -1 : 1));
      renderRows();
    };
  }
  scroller.onscroll = () => {
    if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) appendNextPage();
  };
  return (/** @type {Search} */ search) => {
    isRowVisible = (row) =>
      !search.text || row.some(([text, number]) => number === undefined && search.isMatch(text));
    renderRows();
  };
}

/** @param {Element} parent @param {Latency} latency */
function drawHistogram(parent, { name, p50, p99, max, bars, untimedCount }) {
  const [WIDTH, HEIGHT] = [300, 60];
  const card = addElement(parent, "figure");
  addElement(card, "figcaption", { textContent: name, title: name });
  const svg = addSvgElement(card, "svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT + 16}` });
  /** @type {(ns: number) => number} */
  const getExponent = (ns) => Math.log10(Math.max(ns, 1));
  const first = Math.floor(getExponent(bars[0][0]));
  const last = Math.max(Math.ceil(getExponent(bars[bars.length - 1][1])), first + 1);
  /** @type {(ns: number) => number} */
  const getX = (ns) => (WIDTH * (getExponent(ns) - first)) / (last - first);
  for (let power = first; power <= last; power += Math.ceil((last - first) / 5)) {
    const x = getX(10 ** power);
    const anchor = power == first ? "start" : power == last ? "end" : "middle";
    addSvgElement(svg, "line", { x1: x, x2: x, y1: 0, y2: HEIGHT });
    const label = addSvgElement(svg, "text", { x, y: HEIGHT + 13, "text-anchor": anchor });
    label.textContent = UNITS.ns(10 ** power);
  }
  const maxLogCount = Math.log1p(getMaximum(bars.map((bar) => bar[2])));
  for (const [from, to, calls] of bars) {
    const height = (HEIGHT * Math.log1p(calls)) / maxLogCount;
    const width = Math.max(getX(to) - getX(from) - 0.6, 1);
    const box = { x: getX(from), y: HEIGHT - height, width, height };
    const tooltip = `${formatCount(calls, "call")} of ${UNITS.ns(from)} to ${UNITS.ns(to)}`;
    addSvgElement(svg, "rect", { ...box, class: from > p99 ? "tail" : "" }, tooltip);
  }
  const percentiles = Object.entries({ p50, p99, max }).map(
    ([key, ns]) => `${key} ${untimedCount ? "~" : ""}${UNITS.ns(ns)}`,
  );
  const callCount = getSum(bars.map((bar) => bar[2]));
  const calls = untimedCount
    ? `${callCount.toLocaleString("en")} timed of ${formatCount(callCount + untimedCount, "call")}`
    : formatCount(callCount, "call");
  addRemark(card, [calls, ...percentiles].join(" \u00b7 "));
}

/** @param {HTMLElement} parent @param {Latency[]} latencies */
function renderLatencies(parent, latencies) {
  const SHOWN = 12;
  const grid = addElement(parent, "div", { className: "cards" });
  const rest = addRemark(parent, "");
  return (/** @type {Search} */ search) => {
    const found = latencies.filter((latency) => search.isMatch(latency.name));
    grid.replaceChildren();
    for (const latency of found.slice(0, SHOWN)) drawHistogram(grid, latency);
    rest.textContent = found.length > SHOWN ? "Search for other functions." : "";
    if (!found.length) rest.textContent = "None.";
  };
}

/** @param {HTMLElement} parent @param {Activity} activity */
function renderActivity(parent, { start, step, threads, omittedCount }) {
  if (!threads.length) return void addRemark(parent, "None.");
  const grid = addElement(parent, "div", { className: "lanes" });
  const maxCount = getMaximum(threads.flatMap((thread) => thread.events));
  const bins = threads[0].events.length;
  const digits = 3 + Math.ceil(Math.log10(1 + start / (step * bins)));
  /** @type {(bin: number) => string} */
  const formatBinTime = (bin) => UNITS.ns(start + bin * step, digits);
  for (const { name, thread, pid, events, gaps } of threads) {
    const label = addElement(grid, "div", { textContent: name, title: `pid ${pid}` });
    addElement(label, "small", { textContent: `thread ${thread}` });
    const svg = addSvgElement(grid, "svg", {
      viewBox: `0 0 ${bins} 1`,
      preserveAspectRatio: "none",
    });
    events.forEach((count, x) => {
      const height = Math.max(count / maxCount, 0.05);
      const gapBox = { x, width: 1, height: 1, class: "gap" };
      if (gaps[x]) addSvgElement(svg, "rect", gapBox, `gap at ${formatBinTime(x)}`);
      const tooltip = `${formatCount(count, "event")} at ${formatBinTime(x)}`;
      if (count) addSvgElement(svg, "rect", { x, y: 1 - height, width: 0.85, height }, tooltip);
    });
    addElement(grid, "small", { textContent: formatCount(getSum(events), "event") });
  }
  const axis = addElement(grid, "div", { className: "axis" });
  for (let i = 0; i <= 4; i++)
    addElement(axis, "small", { textContent: formatBinTime((i * bins) / 4) });
  if (omittedCount) addRemark(parent, `Not shown: ${formatCount(omittedCount, "quieter thread")}.`);
}

/** @type {Record<string, View>} */
const VIEWS = {
  flame: renderFlameGraph,
  stateFlames: renderStateFlames,
  table: renderTable,
  latencies: renderLatencies,
  activity: renderActivity,
};
