"""The C++ kernels, built once for each instruction set: `baseline` and, on x86-64, `avx2`."""
