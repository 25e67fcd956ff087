// Implements ScopedThreadPool. Task IDs increase across parallel loops, and thread i's queue holds
// the IDs with id % thread_count == i. A thread whose queue is empty steals from the others.
#include "runtime/thread_pool.hpp"

#include <algorithm>
#include <thread>

namespace labelrank {

ScopedThreadPool::ScopedThreadPool(Index thread_count) : queues_(thread_count) {
  for (Index i = 0; i < thread_count; ++i) queues_[i].next_id = i;
}

void ScopedThreadPool::run(const Execution& execution,
                           const std::function<void(ScopedThreadPool&)>& body) {
  const Index thread_count = std::max(execution.n_threads, 1);
  ScopedThreadPool pool(thread_count);
  std::atomic<bool> finished{false};
  run_tasks(thread_count, execution, [&](Index thread_index, const std::atomic<bool>& cancelled) {
    if (thread_index == 0) {
      pool.cancelled_ = &cancelled;
      body(pool);
      finished = true;
    }
    while (!finished && !cancelled) pool.run_pending_task(thread_index);
  });
}

void ScopedThreadPool::parallel_for(Index n_tasks, const Task& task) {
  const Index thread_count = std::ssize(queues_);
  task_ = &task;
  task_count_ = n_tasks;
  first_id_ = end_id_;
  end_id_ += (n_tasks + thread_count - 1) / thread_count * thread_count;
  while (completed_count_ < end_id_) run_pending_task(0);
  if (has_exception_) std::rethrow_exception(first_exception_);
}

void ScopedThreadPool::run_pending_task(Index thread_index) {
  const Index thread_count = std::ssize(queues_);
  for (Index offset = 0; offset < thread_count; ++offset) {
    std::atomic<Index>& next_id = queues_[(thread_index + offset) % thread_count].next_id;
    Index id = next_id;
    if (id >= end_id_ || !next_id.compare_exchange_strong(id, id + thread_count)) continue;
    try {
      if (id - first_id_ < task_count_ && !is_cancelled()) (*task_)(id - first_id_, thread_index);
    } catch (...) {
      if (!has_exception_.exchange(true)) first_exception_ = std::current_exception();
    }
    ++completed_count_;
    return;
  }
  std::this_thread::yield();
}

}  // namespace labelrank
