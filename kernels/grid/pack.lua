return {
  name = "grid",
  version = "0.1.0",
  description = "Kernels that spread values over a grid, and find paths on one.",
}
