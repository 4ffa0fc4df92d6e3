-- `expire` despawns an entity unless more than 0 seconds are left, so math.huge lives for ever and NaN expires at once.
-- Rounding doesn't move the tick on which a life ends: 3,600 s at a dt of 1/60 is 216,000 ticks. An f32 counts up to
-- 4,194,304 ticks exactly, and a longer life to within a few units in its last place. For an f64 Life.seconds, the
-- kernels become `expire_f64` and `emit_f64`.
--
-- `emit` is 2D. Every field of an Emitter is finite, and only `angle` may be negative. It goes from +x towards +y, and
-- a `spread` of 2 pi or more is every direction. `speed` and `life` are means, with an even spread by the variations,
-- which are from 0 to 1. The kernel keeps the fraction of a particle in `carry`. The prefab `Particle`, or the one that
-- `bind` gives for that name, must exist when the system is declared. The emitter's values replace its position,
-- velocity and life.
return {
  name = "life",
  version = "0.1.0",
  description = "Kernels that emit particles and despawn them when their time is up.",
}
