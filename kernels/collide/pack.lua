-- Circles that only touch don't overlap, and one whose position is NaN or infinite overlaps nothing. A radius is finite
-- and 0 or more, and may be far larger than the index's `cell`. In an index that wraps, a pair is measured the shortest
-- way round.
--
-- Of two circles alike, `a` is the lower id. `depth` is the sum of the radii, less the distance between the centres.
-- The normal is (1, 0) if the centres coincide. A pair is reported only if the system matches its `a`. The system fails
-- on a circle that the index lacks, or has in another place or size.
return {
  name = "collide",
  version = "0.1.0",
  description = "Kernels that find overlaps.",
}
