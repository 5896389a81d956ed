#include "module.hpp"

PyMODINIT_FUNC PyInit_baseline() { return wincli::create_module("baseline"); }
