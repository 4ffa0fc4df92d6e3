return {
  name = "flock",
  version = "0.1.0",
  description = "Kernels that steer by neighbours.",
}
