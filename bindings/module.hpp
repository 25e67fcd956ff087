// The pybind11 headers that every binding needs, and the functions that populate labelrank._core.
// Each bind_* function is defined in the source file of the same name.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace labelrank::bindings {

namespace py = pybind11;
using namespace py::literals;

void bind_rankings(py::module_& module);
void bind_network(py::module_& module);
void bind_network_grid(py::module_& module);
void bind_neighbors(py::module_& module);
void bind_tree(py::module_& module);
void bind_image(py::module_& module);
void bind_preference_net(py::module_& module);

}  // namespace labelrank::bindings
