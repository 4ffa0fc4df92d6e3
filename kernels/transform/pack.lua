-- Rotations go from +x towards +y. They add up and are not wrapped, and scales multiply. A `scale_x` of -1 mirrors an
-- entity and all below it, whose rotations then go the other way. A turned child of a stretched parent is placed
-- exactly, but is not sheared: its own axes take the parent's scales.
--
-- An entity with no WorldTransform is passed over. One that has no ancestor with a WorldTransform gets its
-- LocalTransform as that.
return {
  name = "transform",
  version = "0.1.0",
  description = "Kernels that place children by their parents.",
}
