// A module without kernels, which any processor can load to learn which of the others it can.
#include "../cpu/runtime/processor.hpp"

#include <Python.h>

PyMODINIT_FUNC PyInit__processor() {
  static PyMethodDef methods[] = {
      {"instruction_sets",
       [](PyObject*, PyObject*) {
         return PyUnicode_FromString(nembed::supported_instruction_sets());
       },
       METH_NOARGS, nullptr},
      {}};
  static PyModuleDef module = {
      PyModuleDef_HEAD_INIT, "_processor", nullptr, 0, methods, nullptr, nullptr, nullptr, nullptr};
  return PyModuleDef_Init(&module);
}
