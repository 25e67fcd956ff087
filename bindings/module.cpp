// The entry point of the extension module labelrank._core, and its functions for instruction sets,
// GPUs and interrupt checks. python/labelrank/_core.pyi documents the module's interface.
#include "module.hpp"

#include "devices.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace labelrank::bindings;
  module.doc() = "The native core of labelrank. This module is private; use the labelrank package.";
  module.def("get_active_isa", &labelrank::get_active_isa);
  module.def("get_supported_isas", &labelrank::get_supported_isas);
  module.def("describe_gpus", &describe_gpus);
  module.def("require_gpu", &require_gpu);
  module.def("push_interrupt_check",
             [](pybind11::handle check) { interrupt_checks.push_back(check); });
  module.def("pop_interrupt_check", [] { interrupt_checks.pop_back(); });
  bind_rankings(module);
  bind_network(module);
  bind_network_grid(module);
  bind_neighbors(module);
  bind_tree(module);
  bind_image(module);
  bind_preference_net(module);
}
