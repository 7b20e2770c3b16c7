"""Builds a folder that checks and times CUDA kernels on a machine with only a GPU and its driver."""
