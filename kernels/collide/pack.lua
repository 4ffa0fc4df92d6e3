return {
  name = "collide",
  version = "0.1.0",
  description = "Kernels that find overlaps.",
}
