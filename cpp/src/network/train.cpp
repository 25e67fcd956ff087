// Implements train(), which schedules training jobs on threads.
//
// A job trains one network. Its hidden units are split into shards that can run in parallel, in
// rounds that each end in a barrier. One thread runs a required job to completion, whereas a
// speculative job stops when all required jobs have finished. Once all required jobs have started,
// idle threads do optional work: they run shards of a required job, or else of a speculative job.
#include <condition_variable>
#include <deque>
#include <mutex>
#include <numeric>

#include "network/sharded_trainer.hpp"
#include "runtime/preemption.hpp"

namespace labelrank::network {
namespace {

using Clock = PreemptionMonitor::Clock;

// A job and its scheduling state. The first thread to run the job creates `trainer`, and the last
// thread to leave the finished job destroys it, so only running jobs hold buffers.
struct ScheduledJob {
  explicit ScheduledJob(Job& job) : job(job) {}

  // Returns the estimated remaining cost per assigned thread.
  double get_load() const {
    const Index round = rounds.get_round();
    return cost * (round > 0 ? 1 - 1.0 * round / trainer->get_round_count() : 1) / thread_count;
  }

  Job& job;
  const int shard_count = choose_shard_count(job);
  const double cost = estimate_cost(job);
  RoundScheduler rounds{shard_count};
  std::once_flag trainer_created;
  std::unique_ptr<ShardedTrainer> trainer;
  int thread_count = 0;  // the number of threads that are currently assigned to the job
};

// Assigns worker threads to the jobs of one call to train().
class JobScheduler {
 public:
  JobScheduler(std::vector<Job>& jobs, int max_threads,
               std::atomic<std::int64_t>& trained_row_count)
      : trained_row_count_(trained_row_count) {
    for (Job* job : sort_by_descending_cost(jobs)) {
      if (!job->is_speculative) required_jobs_.emplace_back(*job);
    }
    for (Job& job : jobs) {
      if (job.is_speculative && job.has_epochs_left()) speculative_jobs_.emplace_back(job);
    }
    unfinished_count_ = std::ssize(required_jobs_);
    Index shard_count = 0;
    for (const ScheduledJob& entry : required_jobs_) shard_count += entry.shard_count;
    for (const ScheduledJob& entry : speculative_jobs_) shard_count += entry.shard_count;
    thread_count_ = std::min<Index>(std::max(max_threads, 1), shard_count);
  }

  // Returns the number of threads that should call run_worker(), at most one per shard.
  Index get_thread_count() const { return thread_count_; }

  // Runs jobs on the calling thread until no work is available for it or `cancelled` is set.
  void run_worker(const std::atomic<bool>& cancelled) {
    [[maybe_unused]] const FlushSubnormals flush_subnormals;
    std::unique_lock lock(mutex_);
    while (!cancelled && unfinished_count_ > 0) {
      const bool is_optional = started_count_ == required_jobs_.size();
      if (is_optional && Clock::now() < pause_end_.load()) {
        all_finished_.wait_until(lock, pause_end_.load());
        continue;
      }
      ScheduledJob* entry = is_optional ? find_optional_work() : &required_jobs_[started_count_++];
      if (!entry) return;
      const bool is_first_thread = entry->thread_count++ == 0;
      lock.unlock();
      run_rounds(*entry, is_first_thread, is_optional, cancelled);
      lock.lock();
      if (--entry->thread_count == 0 && entry->rounds.is_finished()) entry->trainer.reset();
      if (!is_optional && --unfinished_count_ == 0) all_finished_.notify_all();
    }
  }

 private:
  // Returns the required job with the highest load, or else the speculative job with the lowest
  // thread count, among unfinished jobs with more shards than threads. Returns null if none exists.
  ScheduledJob* find_optional_work() {
    const auto has_free_shard = [](const ScheduledJob& entry) {
      return !entry.rounds.is_finished() && entry.thread_count < entry.shard_count;
    };
    ScheduledJob* best_job = nullptr;
    for (ScheduledJob& entry : required_jobs_) {
      if (has_free_shard(entry) && (!best_job || entry.get_load() > best_job->get_load())) {
        best_job = &entry;
      }
    }
    if (best_job) return best_job;
    for (ScheduledJob& entry : speculative_jobs_) {
      if (has_free_shard(entry) && (!best_job || entry.thread_count < best_job->thread_count)) {
        best_job = &entry;
      }
    }
    return best_job;
  }

  // Runs shards of `entry` until the job finishes or is cancelled. If `is_optional` is true, it
  // also returns when optional work is paused or all required jobs have finished.
  void run_rounds(ScheduledJob& entry, bool is_first_thread, bool is_optional,
                  const std::atomic<bool>& cancelled) {
    std::call_once(entry.trainer_created, [&] {
      entry.trainer = std::make_unique<ShardedTrainer>(entry.job, trained_row_count_);
    });
    ShardedTrainer& trainer = *entry.trainer;
    ShardedTrainer::ThreadState thread_state(trainer);
    std::vector<int> shard_order(entry.shard_count);
    std::iota(shard_order.begin(), shard_order.end(), 0);
    // Additional threads claim shards in reverse order, so that they rarely collide with the first.
    if (!is_first_thread) std::reverse(shard_order.begin(), shard_order.end());

    // The shortest rounds take only 30 times as long as reading the clock, so the check for
    // preemption runs once per kCostPerCheck units of estimate_step_cost().
    constexpr double kCostPerCheck = 20'000;
    const int rounds_per_check =
        1 + static_cast<int>(kCostPerCheck / estimate_step_cost(entry.job));
    PreemptionMonitor monitor;
    for (int countdown = 1; !entry.rounds.is_finished() && !cancelled && unfinished_count_ > 0;) {
      if (--countdown == 0) {
        countdown = rounds_per_check;
        const Clock::time_point now = Clock::now();
        const Clock::duration lost_time = monitor.measure_lost_time(now);
        if (lost_time.count() > 0) pause_optional_work(now, lost_time);
        if (is_optional && now < pause_end_.load()) return;
      }
      const Index round = entry.rounds.run_tasks(
          shard_order,
          [&](Index current_round, int shard) {
            trainer.run_shard(current_round, shard, thread_state);
          },
          [&](Index current_round) { return trainer.end_round(current_round, thread_state); });
      entry.rounds.wait_for_round(round, cancelled);
    }
  }

  // Pauses all optional work after a thread was descheduled for `lost_time`. If threads outnumber
  // free cores, a descheduled thread stalls its job at the barrier, and speculative jobs take CPU
  // time from required jobs. The pause includes the duration of the contention so far, which gives
  // an exponential backoff. The backoff resets after kBackoffResetTime without contention.
  void pause_optional_work(Clock::time_point now, Clock::duration lost_time) {
    constexpr std::chrono::milliseconds kBackoffResetTime{30}, kMaxPause{300};
    const std::lock_guard lock(mutex_);
    if (now > pause_end_.load() + kBackoffResetTime) contention_start_ = now;
    const auto pause =
        std::min<Clock::duration>(10 * lost_time + (now - contention_start_), kMaxPause);
    pause_end_ = std::max(pause_end_.load(), now + pause);
  }

  std::atomic<std::int64_t>& trained_row_count_;
  std::deque<ScheduledJob> required_jobs_, speculative_jobs_;
  Index thread_count_;
  std::mutex mutex_;  // guards started_count_, contention_start_ and each job's thread_count
  std::size_t started_count_ = 0;  // the number of required jobs that have started
  Clock::time_point contention_start_;
  std::condition_variable all_finished_;
  alignas(64) std::atomic<Index> unfinished_count_;  // the number of unfinished required jobs
  std::atomic<Clock::time_point> pause_end_{Clock::time_point{}};
};

}  // namespace

void train(std::vector<Job>& jobs, const Execution& execution,
           std::atomic<std::int64_t>& trained_row_count) {
  JobScheduler scheduler(jobs, execution.n_threads, trained_row_count);
  run_tasks(scheduler.get_thread_count(), execution,
            [&](Index, const std::atomic<bool>& cancelled) { scheduler.run_worker(cancelled); });
}

}  // namespace labelrank::network
