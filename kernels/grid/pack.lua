-- The grids may wrap.
--
-- `diffuse` shares among 4 neighbours, or 6 in 3D. What would go into a wall or over an edge stays, so the total is
-- kept but for `decay`. A value below 1e-30, or 1e-290 in an f64, becomes 0.
--
-- `distance` is 0 at a goal, which may be a wall, and math.huge in any other wall. `cost` is what a step out of a cell
-- costs for each unit of its length, from 0 up, and by default 1. With `diagonal = 1` a path may step diagonally, but
-- not past the corner of a wall. `dx`, `dy` and `dz` are 0 where there is no step.
return {
  name = "grid",
  version = "0.1.0",
  description = "Kernels that spread values over a grid, and find paths on one.",
}
