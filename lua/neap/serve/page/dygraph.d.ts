// The plotting library, which index.html loads as a global.
declare const Dygraph: typeof import("dygraphs").default & { PLUGINS: unknown[]; Plugins: { Legend: unknown } };
type Dygraph = import("dygraphs").default;
