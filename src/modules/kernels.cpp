// Gives the bindings, which are compiled once, the name of one instruction set's module.
#include <Python.h>

extern "C" PyObject* PyInit_kernels();

PyMODINIT_FUNC NEMBED_INIT() { return PyInit_kernels(); }
