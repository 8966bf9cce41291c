// One extension module for each instruction set. This file is always built for the baseline.
#include "bindings.hpp"
#include "nembed/usage.hpp"

namespace nembed::python {

void bind_distances(py::module_& module);

namespace {

// The same features as the flags in CMakeLists.txt.
std::vector<std::string> supported_instruction_sets() {
  std::vector<std::string> names{"baseline"};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return names;
  names.push_back("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vnni")) {
    names.push_back("avx512");
  }
#endif
  return names;
}

void raise_pending_signal() {
  const py::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

PYBIND11_MODULE(NEMBED_MODULE, module) {
  set_interrupt_check(raise_pending_signal);
  module.def("supported_instruction_sets", supported_instruction_sets);
  module.def("thread_count", thread_count);
  module.def("set_thread_count", set_thread_count);
  module.def("keep_spare_blocks", keep_spare_blocks);
  module.def("usage", [] {
    const Usage& own = usage();
    return std::tuple(own.region_seconds, own.regions, own.fresh_blocks, own.fresh_bytes);
  });
  bind_distances(module);
  bind_fields(module);
  bind_graphs(module);
  bind_neighbors(module);
  bind_placement(module);
  bind_vectors(module);
}

}  // namespace nembed::python
