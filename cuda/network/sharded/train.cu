// The host code of the sharded training kernel, which plans the jobs and trains those that fit.
//
// A job is the training of one network. The kernel splits its hidden units into shards, each of
// which must fit in one block's shared memory.
#include "network/sharded/kernel.cuh"
#include "network/sharded/planner.hpp"
#include "network/trainers.hpp"

namespace labelrank::cuda {

std::vector<network::Job*> train_sharded_jobs(DeviceContext& context,
                                              const std::vector<network::Job*>& jobs,
                                              std::atomic<std::int64_t>& trained_row_count) {
  const ShardPlan plan = plan_shards(jobs, context.n_multiprocessors(), context.max_shared_bytes());
  train_in_batches(context, train_sharded, plan.planned, trained_row_count);
  return plan.oversized;
}

}  // namespace labelrank::cuda
