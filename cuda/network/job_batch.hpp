// JobBatch, the host loop of both training kernels. It uploads the weights of several jobs,
// launches a kernel until the jobs are complete, and downloads the results.
//
// A job is the training of one network, and a micro-batch is the rows of one forward pass. The
// moments are AdamW's, and a learning curve is the mean Spearman rho of each epoch.
#pragma once

#include <algorithm>
#include <cmath>

#include "network/data_loader.hpp"
#include "runtime/packed_transfer.hpp"

namespace labelrank::cuda {

// A job and its launch parameters. KernelJob derives from DeviceJob, and its assign_buffers(arena)
// allocates the kernel's workspace in global memory.
template <class KernelJob>
struct PlannedJob {
  network::Job* job;
  KernelJob device_job;
  int launch_index;    // consecutive jobs with equal indices share a launch
  int thread_count;    // per block
  Index shared_bytes;  // of dynamic shared memory per block
};

template <class KernelJob>
using TrainingKernel = void (*)(const KernelJob*, JobStatus*, const BlockTask*);

// A set of jobs that are resident in device memory at the same time.
template <class KernelJob>
class JobBatch {
 public:
  JobBatch(DeviceContext& context, std::span<const PlannedJob<KernelJob>> planned)
      : context_(context), statuses_(std::ssize(planned)) {
    std::vector<std::pair<Index, Index>> offsets;  // of the weights and the moments in state_
    for (const PlannedJob<KernelJob>& plan : planned) {
      const network::Job& job = *plan.job;
      const Index count = job.architecture.size(), weights = state_.add_array(job.weights, count);
      offsets.emplace_back(weights, job.moments ? state_.add_array(job.moments, 2 * count) : 0);
      statuses_[size()].next_micro_batch =
          job.first_epoch * plan.device_job.schedule.micro_batches_per_epoch;
      add_blocks(plan);
      jobs_.push_back(plan.job);
      device_jobs_.push_back(plan.device_job);
    }
    allocator_.allocate_workspace([&](Arena& arena) {
      for (Index i = 0; i < size(); ++i) assign_buffers(*jobs_[i], device_jobs_[i], arena);
    });
    state_buffer_ = allocator_.allocate<char>(state_.get_bytes());
    state_.upload(context_, state_buffer_);
    for (Index i = 0; i < size(); ++i) {
      network::OptimizerState& state = device_jobs_[i].state;
      state.weights = reinterpret_cast<float*>(state_buffer_ + offsets[i].first);
      if (jobs_[i]->moments) {
        state.first_moments = reinterpret_cast<float*>(state_buffer_ + offsets[i].second);
      }
      state.second_moments = state.first_moments + device_jobs_[i].net.size();
    }
  }

  // Returns the device memory that a job adds to a batch, excluding its training rows.
  static Index get_device_bytes(PlannedJob<KernelJob> plan) {
    const Index state_bytes =
        plan.device_job.net.size() * sizeof(float) * (plan.job->moments ? 3 : 1);
    return sizeof(KernelJob) + sizeof(JobStatus) + state_bytes +
           measure_workspace(
               [&](Arena& arena) { assign_buffers(*plan.job, plan.device_job, arena); });
  }

  // Runs all jobs to completion, and writes their weights, moments and learning curves to the host.
  // Adds to `trained_row_count` after each launch.
  void train(TrainingKernel<KernelJob> kernel, std::atomic<std::int64_t>& trained_row_count) {
    const KernelJob* device_jobs = allocator_.copy_to_device(device_jobs_);
    const BlockTask* tasks = allocator_.copy_to_device(tasks_);
    JobStatus* statuses = allocator_.allocate<JobStatus>(size());
    std::vector<DataLoader::Consumer> consumers;
    for (Index i = 0; i < size(); ++i)
      consumers.push_back({jobs_[i], &device_jobs_[i], &statuses_[i]});
    DataLoader loader(context_, std::move(consumers));

    constexpr double kFirstLaunchCost = 2e6;
    for (LaunchSizeTuner tuner(kFirstLaunchCost); assign_launch_work(tuner.get_work_size());
         tuner.update_work_size()) {
      loader.prepare_launch();
      const Index rows_before = count_trained_rows();
      context_.upload_async(statuses_.data(), size(), statuses);
      const BlockTask* first_task = tasks;
      for (const LaunchConfig& launch : launches_) {
        context_.launch(kernel, launch, device_jobs, statuses, first_task);
        first_task += launch.blocks.x;
      }
      context_.download_async(statuses, size(), statuses_.data());
      context_.synchronize();
      trained_row_count += count_trained_rows() - rows_before;
      for (Index i = 0; i < size(); ++i) record_epochs(i);
    }
    state_.download(context_, state_buffer_);
  }

 private:
  Index size() const { return std::ssize(jobs_); }

  static void assign_buffers(const network::Job& job, KernelJob& device_job, Arena& arena) {
    device_job.state.gradient = arena.allocate<float>(device_job.net.size());
    if (!job.moments)
      device_job.state.first_moments = arena.allocate<float>(2 * device_job.net.size());
    device_job.assign_buffers(arena);
  }

  // Appends the blocks of `plan` to the last launch, or to a new one if launch_index differs.
  void add_blocks(const PlannedJob<KernelJob>& plan) {
    if (plan.launch_index != launch_index_) launches_.push_back({dim3(0), plan.thread_count});
    launch_index_ = plan.launch_index;
    const int block_count = plan.device_job.block_count;
    LaunchConfig& launch = launches_.back();
    launch.blocks.x += block_count;
    launch.shared_bytes = std::max(launch.shared_bytes, plan.shared_bytes);
    launch.cooperative |= block_count > 1;
    for (int i = 0; i < block_count; ++i) tasks_.push_back({static_cast<int>(size()), i});
  }

  Index count_remaining_micro_batches(Index i) const {
    if (statuses_[i].stopped) return 0;
    return device_jobs_[i].schedule.get_micro_batch_count() - statuses_[i].next_micro_batch;
  }

  // Sets each job's micro_batch_count to the same fraction of its schedule, so that all jobs finish
  // together. `cost` is the total work, in units of network::estimate_cost(). Returns false if all
  // jobs have finished.
  bool assign_launch_work(double cost) {
    constexpr double kMaxMicroBatches = 1e6;
    double total_cost = 0;
    for (Index i = 0; i < size(); ++i) {
      if (count_remaining_micro_batches(i) > 0) total_cost += network::estimate_cost(*jobs_[i]);
    }
    if (total_cost == 0) return false;
    for (Index i = 0; i < size(); ++i) {
      const double count = cost / total_cost * device_jobs_[i].schedule.get_micro_batch_count();
      statuses_[i].micro_batch_count = static_cast<int>(std::min<double>(
          {std::ceil(count), 1.0 * count_remaining_micro_batches(i), kMaxMicroBatches}));
    }
    return true;
  }

  Index count_trained_rows() const {
    Index total = 0;
    for (Index i = 0; i < size(); ++i) {
      total += device_jobs_[i].schedule.count_trained_rows(statuses_[i].next_micro_batch);
    }
    return total;
  }

  // Appends the completed epochs' rhos to job `i`, and resets its status for the next launch. The
  // sums of an incomplete epoch move to index 0, where that launch continues them.
  void record_epochs(Index i) {
    network::Job& job = *jobs_[i];
    JobStatus& status = statuses_[i];
    for (int epoch = 0; epoch < status.epoch_count; ++epoch) {
      const EpochSums sums = std::exchange(status.epochs[epoch], {});
      job.training_rho.push_back(sums.training.get_mean());
      if (!job.validation_rows.empty()) job.validation_rho.push_back(sums.validation.get_mean());
      job.n_steps += device_jobs_[i].schedule.batches.count;
    }
    if (status.epoch_count < JobStatus::kMaxEpochs) {
      std::swap(status.epochs[0], status.epochs[status.epoch_count]);
    }
    job.diverged = status.diverged;
    status.epoch_count = status.barrier_count = 0;
  }

  DeviceContext& context_;
  std::vector<network::Job*> jobs_;
  std::vector<KernelJob> device_jobs_;
  std::vector<JobStatus> statuses_;
  std::vector<BlockTask> tasks_;
  std::vector<LaunchConfig> launches_;
  int launch_index_ = -1;
  PackedTransfer state_;  // the weights, and the moments of jobs that have Job::moments
  char* state_buffer_ = nullptr;
  // Declared last, because its destructor waits for the copies that use the vectors above.
  DeviceAllocator allocator_{context_};
};

// Trains the `planned` jobs in consecutive batches. A batch of several jobs uses at most half of
// the free device memory, which leaves the rest for the training rows.
template <class KernelJob>
void train_in_batches(DeviceContext& context, TrainingKernel<KernelJob> kernel,
                      const std::vector<PlannedJob<KernelJob>>& planned,
                      std::atomic<std::int64_t>& trained_row_count) {
  const Index count = std::ssize(planned);
  for (Index begin = 0, end = 0; begin < count; begin = end) {
    Index bytes = JobBatch<KernelJob>::get_device_bytes(planned[end++]);
    for (; end < count; ++end) {
      bytes += JobBatch<KernelJob>::get_device_bytes(planned[end]);
      if (!context.has_free_bytes(2 * bytes)) break;
    }
    JobBatch<KernelJob>(context, std::span(planned).subspan(begin, end - begin))
        .train(kernel, trained_row_count);
  }
}

}  // namespace labelrank::cuda
