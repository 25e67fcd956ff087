// Parallel loops on threads that exist for the duration of one call.
#include <algorithm>
#include <chrono>
#include <future>

#include "labelrank/runtime.hpp"

namespace labelrank {

void run_tasks(Index n_tasks, const Execution& execution,
               const std::function<void(Index, const std::atomic<bool>&)>& task) {
  std::atomic<Index> next_task{0};
  std::atomic<bool> cancelled{false};
  const auto run_worker = [&] {
    try {
      for (Index i = next_task++; i < n_tasks && !cancelled; i = next_task++) task(i, cancelled);
    } catch (const TaskCancelled&) {
      // The caller receives the exception that caused the cancellation instead.
    } catch (...) {
      cancelled = true;
      throw;
    }
  };

  // The futures' destructors join the threads, also when an exception propagates.
  std::vector<std::future<void>> workers;
  try {
    const Index n_workers = std::min<Index>(std::max(execution.n_threads, 1), n_tasks);
    for (Index i = 0; i < n_workers; ++i)
      workers.push_back(std::async(std::launch::async, run_worker));
    for (auto& worker : workers) {
      while (worker.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
        if (execution.poll) execution.poll();
      }
      worker.get();
    }
  } catch (...) {
    cancelled = true;
    throw;
  }
}

void parallel_for_rows(Index n_rows, double cycles_per_row, const Execution& execution,
                       const std::function<void(Index, Index)>& process_block) {
  constexpr double kCyclesPerBlock = 2e6;
  const Index block_size = static_cast<Index>(kCyclesPerBlock / std::max(cycles_per_row, 1.0)) + 1;
  if (n_rows <= block_size) return process_block(0, n_rows);
  run_tasks((n_rows + block_size - 1) / block_size, execution,
            [&](Index i, const std::atomic<bool>&) {
              process_block(i * block_size, std::min(n_rows, (i + 1) * block_size));
            });
}

}  // namespace labelrank
