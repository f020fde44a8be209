// The data that instr-query puts in the page, and the little that the page uses of its libraries.
// Times and durations are nanoseconds.

interface RunReport {
  title: string;
  facts: [name: string, value: string][];
  notes: string[];
  sections: { title: string; caption: string; view: string; data: any }[];
}

/** Draws `data` into `parent`, and returns what narrows it to a search, if anything does. */
type View = (parent: HTMLElement, data: any) => ((search: Search) => void) | void;
type Search = { text: string; isMatch(name: string): boolean };

interface Flame {
  unit: "ns" | "bytes";
  names: string[];
  /** Depth first, from the root. */
  nodes: [name: number, depth: number, total: number, calls: number, isEstimate: 0 | 1][];
  /** The indexes in `names` of library functions. */
  libraryNames: number[];
  omittedCount: number;
}
interface StateFlame extends Flame {
  state: string;
}
/** The graph that is shown first, and the same stacks in the other thread states. */
interface StateFlames extends StateFlame {
  alternatives: StateFlame[];
}

type Cell = [text: string, magnitude?: number];
interface Column {
  title: string;
  kind: "text" | "path" | "amount" | "id";
  bar: boolean;
  ifVaried: boolean;
}
interface Rows {
  columns: Column[];
  rows: Cell[][];
  isTruncated: boolean;
}

interface Latency {
  name: string;
  p50: number;
  p99: number;
  max: number;
  bars: [from: number, to: number, calls: number][];
  /** The calls that are not in `bars`, because they were untimed or only counted. */
  untimedCount: number;
}

interface ThreadActivity {
  name: string;
  thread: number;
  pid: number;
  events: number[];
  gaps: (0 | 1)[];
}
interface Activity {
  start: number;
  step: number;
  threads: ThreadActivity[];
  omittedCount: number;
}

type Frame = {
  name: string;
  value: number;
  calls: number;
  isEstimate: 0 | 1;
  isLibrary: boolean;
  children: Frame[];
};
type FrameNode = { data: Frame; depth: number; highlight?: boolean };
interface FlameChart {
  (selection: unknown): void;
  width(pixels: number): this;
  cellHeight(pixels: number): this;
  minFrameSize(pixels: number): this;
  inverted(rootOnTop: boolean): this;
  resetHeightOnZoom(reset: boolean): this;
  transitionDuration(ms: number): this;
  setColorMapper(colour: (node: FrameNode) => string): this;
  setLabelHandler(label: (node: FrameNode) => string): this;
  setDetailsHandler(show: (label: string | null) => void): this;
  setSearchMatch(isMatch: (node: FrameNode, search: Search) => boolean): this;
  setSearchHandler(show: (found: FrameNode[]) => void): this;
  onClick(zoomed: (node: FrameNode) => void): this;
  search(search: Search): void;
  resetZoom(): void;
  update(): void;
}
declare const flamegraph: { default(): FlameChart };
declare const d3: {
  select(element: Element): { datum(data: Frame): { call(chart: FlameChart): void } };
};
