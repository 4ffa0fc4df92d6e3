return {
  name = "transform",
  version = "0.1.0",
  description = "Kernels that place children by their parents.",
}
