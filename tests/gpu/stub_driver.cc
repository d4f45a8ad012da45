// A library that can be loaded under the name of NVIDIA's driver, and does nothing.
