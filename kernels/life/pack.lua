return {
  name = "life",
  version = "0.1.0",
  description = "Kernels that emit particles and despawn them when their time is up.",
}
