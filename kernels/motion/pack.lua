-- The extents have no default. Each must be above 0, and within the range of the position's type. `rate` and
-- `restitution` are 0 or more.
--
-- `wrap` handles any finite position, however far outside. One that would round up to the extent, such as -1e-17,
-- becomes 0. Infinities and NaN are left as they are. For an f64 Position it becomes `wrap_f64` or `wrap3_f64`.
--
-- `bounce` puts a body that has passed a wall back inside by `restitution` times as far, and no further than the
-- opposite wall. If the body is still heading out, its velocity on that axis is reversed and multiplied by
-- `restitution`. A NaN position is left as it is.
return {
  name = "motion",
  version = "0.1.0",
  description = "Kernels that move things.",
}
