// A work-stealing thread pool for a sequence of parallel loops that are each too short to amortize
// starting threads.
#pragma once

#include <exception>

#include "labelrank/runtime.hpp"

namespace labelrank {

// The pool's threads exist only during run(), and busy-wait between loops.
class ScopedThreadPool {
 public:
  using Task = std::function<void(Index task_index, Index thread_index)>;

  // Starts execution.n_threads threads and calls body(pool) on the one with index 0. The others run
  // the tasks that `body` submits with parallel_for(). Returns when `body` returns.
  static void run(const Execution& execution, const std::function<void(ScopedThreadPool&)>& body);

  // Calls task(task_index, thread_index) for each task_index in [0, n_tasks), waits for all calls,
  // and rethrows the first exception. Only `body` may call it. thread_index, in [0, n_threads),
  // identifies the executing thread. A task index runs on the same thread in every loop unless an
  // idle thread steals it, so its data stays in cache. After cancellation, tasks are skipped.
  void parallel_for(Index n_tasks, const Task& task);

  // Returns whether execution.poll has cancelled the work.
  bool is_cancelled() const { return *cancelled_; }

 private:
  explicit ScopedThreadPool(Index thread_count);

  // Runs one pending task, preferably from this thread's queue, or yields if there is none.
  void run_pending_task(Index thread_index);

  const std::atomic<bool>* cancelled_ = nullptr;
  const Task* task_ = nullptr;
  // Task IDs increase across loops, so a delayed thread cannot claim a task of an earlier loop. The
  // current loop has the IDs in [first_id_, end_id_), padded to a multiple of the thread count.
  Index first_id_ = 0, task_count_ = 0;
  std::atomic<Index> end_id_{0}, completed_count_{0};
  // The queue of a thread holds the IDs for which id % thread_count == thread_index.
  struct alignas(64) Queue {
    std::atomic<Index> next_id;
  };
  std::vector<Queue> queues_;
  std::atomic<bool> has_exception_{false};
  std::exception_ptr first_exception_;
};

}  // namespace labelrank
