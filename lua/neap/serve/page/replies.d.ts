// The replies of the server, which lua/neap/serve makes. A status other than 200 comes with { error: string }.

/** NaN and the infinities are the strings "nan", "inf" and "-inf". */
type Scalar = number | string | boolean;

/** api/state, and the reply to every POST. */
interface State {
  script: string;
  version: string;
  /** A game called world:serve, so there is no restart or reload. */
  hosted: boolean;
  /** False until the script has loaded once. */
  started: boolean;
  tick: number;
  time: number;
  dt: number;
  seed: number;
  entities: number;
  running: boolean;
  /** Paused by ctx:stop. */
  stopped: boolean;
  /** Times real time, or 0 for no limit. */
  speed: number;
  /** Measured ticks a second. */
  rate: number;
  /** In the middle of a tick, what has just run. */
  within?: string;
  /** Moves on whenever anything visible may have changed. */
  change: number;
  /** Moves on when api/outline has changed. */
  outline: number;
  history: {
    first: number;
    last: number;
    bytes: number;
    budget: number;
    snapshots: number;
    seeking?: number;
    note?: string;
  };
  problem?: Problem;
  notes: { id: number; text: string }[];
}

interface Problem {
  kind: "load" | "tick";
  message: string;
  file?: string;
  line?: number;
  excerpt?: { line: number; text: string }[];
}

/** api/outline: what the script declared. */
interface Outline {
  params: Param[];
  components: Schema[];
  resources: Schema[];
  relations: Schema[];
  grids: Schema[];
  views: View[];
  default_view: boolean;
}

interface Param {
  name: string;
  type: "number" | "string" | "boolean" | "other";
  value: Scalar;
  default?: Scalar;
  min?: number;
  max?: number;
  step?: number;
  choices?: Scalar[];
}

interface Schema {
  name: string;
  pack?: string;
  fields: { name: string; type: string }[];
  size?: number[];
}

interface View {
  label: string;
  kind: "entities" | "grid" | "links";
  /** The field that colours it. */
  color?: string;
  /** The palette's stops, or a colour for each choice, which is "" for one that is not drawn. */
  colors: string[];
  choices?: string[];
}

/** The point of the world in the middle of a picture, and its pixels to a unit. y is up. */
interface Camera {
  x: number;
  y: number;
  scale: number;
}

/** api/frame is the length of this as JSON, in 4 little-endian bytes; the JSON; a mask, of a byte for each 128 pixels
 * and one more; and RGB. The pixels go by rows from the top, in runs of 16. Each run has a bit of the mask, lowest
 * first; one whose bit is clear is background, and has no RGB. */
interface FrameInfo extends Camera {
  width: number;
  height: number;
  background: string;
  tick: number;
  change: number;
  marks: number;
  /** Fewer than the marks if a running world's crowd was thinned. */
  drawn: number;
  /** For each view, the values at its palette's ends. */
  ranges: [number, number][];
  selected?: { x: number; y: number; size: number };
}

/** api/pick: an entity, a cell, or neither. */
interface Picked {
  id?: number;
  grid?: string;
  at?: number[];
}

/** api/metrics: all rows if the era is not the one asked for, or else the new rows. */
interface Metrics {
  era: number;
  ticks: number[];
  series: Series[];
}

interface Series {
  /** The column's: its metric's name, with an ending such as _ill if that has several. */
  name: string;
  metric: string;
  values: (number | null)[];
  last?: Scalar;
}

/** api/entities */
interface Entities {
  total: number;
  offset: number;
  columns: string[];
  rows: (Picked & { cells: string[] })[];
}

/** api/entity */
interface Entity {
  id: number;
  alive: boolean;
  components: Fields[];
  links: Links[];
}

interface Links {
  relation: string;
  direction: "out" | "in";
  total: number;
  ends: { id: number; text?: string }[];
}

/** A component, a resource or a cell. */
interface Fields {
  name: string;
  fields: Field[];
}

interface Field {
  name: string;
  type: string;
  text: string;
  editable: boolean;
  choices?: string[];
  /** The living entity that it refers to. */
  entity?: number;
}

/** Whose field api/set and api/blame are about. */
type Subject = { id: number; component: string } | { resource: string } | { grid: string; at: number[] };

/** api/blame: what last changed a field. */
interface Blame {
  found: boolean;
  since: number;
  tick?: number;
  by?: string;
  system?: string;
  from?: string;
  to?: string;
}

/** api/plan: the systems, and the timing of one recent tick. */
interface Plan {
  threads: string[];
  tick?: number;
  seconds: number;
  spans: Span[];
  systems: System[];
}

interface Span {
  thread: number;
  name: string;
  /** Absent for the engine's own work. */
  system?: string;
  start: number;
  seconds: number;
}

interface System {
  name: string;
  phase?: string;
  stage?: number;
  group?: number;
  pack?: string;
  source?: string;
  enabled: boolean;
  where: string;
  why?: string;
  body: "kernel" | "compiled" | "parallel" | "lua" | "other";
  not_compiled?: string;
  will_compile?: boolean;
  runs: number;
  rows: number;
  seconds: number;
  uses: Record<string, string[]>;
  waits: { system: string; cause: string }[];
}

/** What each GET replies with. */
interface Replies {
  state: State;
  outline: Outline;
  pick: Picked;
  metrics: Metrics;
  entities: Entities;
  entity: Entity;
  resources: { resources: Fields[] };
  cell: Fields;
  blame: Blame;
  plan: Plan;
}
