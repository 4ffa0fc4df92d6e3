// The plotting library, which index.html loads as a global.
declare const Dygraph: typeof import("dygraphs").default;
type Dygraph = import("dygraphs").default;
