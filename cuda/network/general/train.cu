// The host code of the general training kernel. It divides the blocks that can be resident at once
// among the jobs.
//
// The general kernel trains networks of any size in global memory. A job is the training of one
// network, and a micro-batch is the rows of one forward pass.
#include "network/general/kernel.cuh"
#include "network/job_batch.hpp"
#include "network/trainers.hpp"

namespace labelrank::cuda {
namespace {

// Returns the micro-batch size: at most kMaxTiles tiles of kTileRows rows, and fewer if their
// inputs and activations would exceed kMaxValues floats.
int choose_max_rows(const network::Job& job) {
  constexpr Index kMaxTiles = 16, kMaxValues = 1 << 22;
  const network::Architecture& net = job.architecture;
  const Index values_per_tile =
      kTileRows * (Index{net.n_inputs} + net.n_ramps + net.n_hidden + net.n_labels);
  const Index tile_count = std::clamp<Index>(kMaxValues / values_per_tile, 1, kMaxTiles);
  return static_cast<int>(std::min(get_max_useful_rows(job), tile_count * kTileRows));
}

// Returns the number of blocks for `job`. With less than kCostPerBlock of work per step, a block
// would spend most of its time in barriers.
int choose_block_count(const network::Job& job, int max_count) {
  constexpr double kCostPerBlock = 8000;
  return static_cast<int>(
      std::clamp<double>(network::estimate_step_cost(job) / kCostPerBlock, 1, max_count));
}

}  // namespace

void train_general_jobs(DeviceContext& context, const std::vector<network::Job*>& jobs,
                        std::atomic<std::int64_t>& trained_row_count) {
  if (jobs.empty()) return;
  constexpr Index kSharedBytes = sizeof(GeneralSharedStorage);
  const int max_active_blocks =
      context.get_max_active_blocks(train_general, kBlockThreads, kSharedBytes);
  const int max_blocks = std::max(max_active_blocks / static_cast<int>(jobs.size()), 1);
  std::vector<PlannedJob<GeneralJob>> planned;
  for (network::Job* job : jobs) {
    check_array_length(job->architecture.size());
    const GeneralJob device_job(*job, choose_max_rows(*job), choose_block_count(*job, max_blocks));
    planned.push_back({job, device_job, 0, kBlockThreads, kSharedBytes});
  }
  train_in_batches(context, train_general, planned, trained_row_count);
}

}  // namespace labelrank::cuda
