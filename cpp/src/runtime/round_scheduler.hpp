// Lock-free scheduling of a sequence of rounds, each of which runs the same set of tasks and ends
// in a barrier. The barrier counts completed tasks instead of threads, so threads may join and
// leave at any time.
#pragma once

#include <atomic>
#include <vector>

#include "labelrank/matrix.hpp"

namespace labelrank {

// A flag that exactly one thread can acquire per round. It is aligned to avoid false sharing.
class alignas(64) RoundClaim {
 public:
  // Returns true for the first caller with this `round`. Rounds must be claimed in ascending order.
  bool try_claim(Index round) {
    Index next = next_round_.load(std::memory_order_relaxed);
    return next <= round && next_round_.compare_exchange_strong(next, round + 1);
  }

 private:
  std::atomic<Index> next_round_{0};
};

// Distributes the tasks [0, task_count) of each round among the threads that call run_tasks().
class RoundScheduler {
 public:
  explicit RoundScheduler(int task_count) : claims_(task_count) {}

  // Returns the index of the current round, starting at 0, or -1 after the last round.
  Index get_round() const { return round_.load(std::memory_order_acquire); }
  bool is_finished() const { return get_round() == kFinished; }

  // Calls run_task(round, task) for each task of the current round that this thread can claim, and
  // returns that round's index. The thread that completes the round calls end_round(round), which
  // returns whether another round follows. `task_order` is this thread's permutation of the tasks,
  // in the order in which to claim them. Claimed tasks move to its front, so that a thread tends to
  // run the same tasks in each round and their data stays in its cache.
  template <class RunTask, class EndRound>
  Index run_tasks(std::vector<int>& task_order, RunTask run_task, EndRound end_round) {
    const Index round = get_round(), task_count = std::ssize(claims_);
    if (round == kFinished) return round;
    int claimed_count = 0;
    for (int& task : task_order) {
      if (!claims_[task].try_claim(round)) continue;
      run_task(round, task);
      std::swap(task, task_order[claimed_count++]);
    }
    if (claimed_count > 0 && (completed_count_ += claimed_count) == (round + 1) * task_count) {
      round_.store(end_round(round) ? round + 1 : kFinished, std::memory_order_release);
    }
    return round;
  }

  // Busy-waits until `round` is complete or `cancelled` is set.
  void wait_for_round(Index round, const std::atomic<bool>& cancelled) const;

 private:
  static constexpr Index kFinished = -1;

  std::vector<RoundClaim> claims_;
  alignas(64) std::atomic<Index> completed_count_{0};
  alignas(64) std::atomic<Index> round_{0};
};

}  // namespace labelrank
