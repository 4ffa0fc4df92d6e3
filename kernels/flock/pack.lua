-- `steer` changes a bird's velocity by these, and moves nothing:
--
--   + cohesion * dt * the mean offset to its neighbours
--   - separation * dt * the sum of the offsets to those nearer than `spacing`
--   + min(alignment * dt, 1) * (their mean velocity - its own)
--
-- Its speed is then brought between `min_speed` and `max_speed`; a bird at rest sets off along +x. Each param is 0 or
-- more, and only `max_speed` may be infinite. The index may wrap, and a neighbour with no Velocity counts with the
-- default. A bird whose position is NaN or infinite sees none and is seen by none. A neighbour's NaN or infinite
-- velocity turns alignment off on that axis, and so doesn't spread.
return {
  name = "flock",
  version = "0.1.0",
  description = "Kernels that steer by neighbours.",
}
