#include "module.hpp"

PyMODINIT_FUNC PyInit_avx2() { return wincli::create_module("avx2"); }
