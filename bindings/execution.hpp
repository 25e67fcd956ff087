// Runs native code without the GIL, while still handling signals and cancellation from Python.
#pragma once

#include "array_views.hpp"
#include "labelrank/runtime.hpp"

namespace labelrank::bindings {

// The stack of Python callables that native calls on this thread poll. A callable cancels the call
// by raising an exception. The handles are borrowed: the code that pushes one keeps it alive.
inline thread_local std::vector<py::handle> interrupt_checks;

inline void run_interrupt_checks() {
  for (const py::handle check : interrupt_checks) check();
}

// Returns function(execution), which runs without the GIL and must not use Python objects. While it
// waits for worker threads, Execution::poll reacquires the GIL to run signal handlers, the
// interrupt checks and `report_progress`. An exception from those, such as KeyboardInterrupt,
// cancels the call.
template <class Function>
auto run_without_gil(int n_threads, Function function,
                     const std::function<void()>& report_progress = {}) {
  run_interrupt_checks();
  const Execution execution{n_threads, [&] {
                              const py::gil_scoped_acquire acquire_gil;
                              if (PyErr_CheckSignals() != 0) throw py::error_already_set();
                              run_interrupt_checks();
                              if (report_progress) report_progress();
                            }};
  const py::gil_scoped_release release_gil;
  return function(execution);
}

// Returns a new array of `shape`, which fill(T* data, execution) writes without the GIL.
template <class T, class Fill>
Array<T> compute_array(const std::vector<Index>& shape, int n_threads, Fill fill) {
  Array<T> result(shape);
  T* out = result.mutable_data();
  run_without_gil(n_threads, [&](const Execution& execution) { fill(out, execution); });
  return result;
}

// Returns a new array of shape (rows, cols), which fill(Matrix<T>, execution) writes without the
// GIL.
template <class T, class Fill>
Array<T> compute_matrix(Index rows, Index cols, int n_threads, Fill fill) {
  return compute_array<T>({rows, cols}, n_threads, [&](T* out, const Execution& execution) {
    fill(Matrix<T>{out, rows, cols}, execution);
  });
}

}  // namespace labelrank::bindings
