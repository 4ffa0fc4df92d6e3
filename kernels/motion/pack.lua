return {
  name = "motion",
  version = "0.1.0",
  description = "Kernels that move things.",
}
