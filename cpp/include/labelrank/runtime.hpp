// Parallel execution, cancellation and selection of the SIMD instruction set (ISA).
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "labelrank/matrix.hpp"

namespace labelrank {

// The CPU resources of one call.
struct Execution {
  // The maximum number of worker threads. Values below 1 count as 1.
  int n_threads = 1;
  // An optional callback that runs on the calling thread every 50 ms while it waits for workers. If
  // it throws, the work is cancelled and the exception propagates to the caller.
  std::function<void()> poll;
};

// A task of run_tasks() may throw this exception to return early once its `cancelled` flag is set.
struct TaskCancelled {};

// Returns an Execution::poll callback for parallel work nested in a task. It throws TaskCancelled
// once `cancelled` is set. `cancelled` must outlive the callback.
inline std::function<void()> make_cancellation_poll(const std::atomic<bool>& cancelled) {
  return [&cancelled] {
    if (cancelled) throw TaskCancelled{};
  };
}

// Calls task(i, cancelled) on worker threads for each i in [0, n_tasks), starting in ascending
// order, and waits for all calls. An exception from a task or from execution.poll sets `cancelled`
// and is rethrown; a long task should check that flag regularly. No thread outlives the call, so
// the process may fork between calls.
void run_tasks(
    Index n_tasks, const Execution& execution,
    const std::function<void(Index task_index, const std::atomic<bool>& cancelled)>& task);

// Splits [0, n_rows) into blocks of about 1 ms of work, and calls process_block(begin, end) for
// each block in parallel. `cycles_per_row` estimates the CPU cycles per row. The blocks do not
// depend on the thread count. A single block runs on the calling thread.
void parallel_for_rows(Index n_rows, double cycles_per_row, const Execution& execution,
                       const std::function<void(Index begin, Index end)>& process_block);

// Returns the instruction sets that both this build and this CPU support, slowest first, out of
// "baseline", "avx2" and "avx512".
std::vector<std::string> get_supported_isas();

// Returns the instruction set that the kernels use: the value of the environment variable
// LABELRANK_ISA if it is set, and otherwise the fastest supported one. The first result is cached.
// Throws std::invalid_argument if LABELRANK_ISA is not supported.
const std::string& get_active_isa();

}  // namespace labelrank
