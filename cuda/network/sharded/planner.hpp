// The planner of the sharded training kernel. It chooses each job's shard count and layout, and
// groups the jobs into launches.
//
// A job is the training of one network. A shard is the range of hidden units that one block keeps
// in shared memory.
#pragma once

#include "network/job_batch.hpp"
#include "network/sharded/job.hpp"

namespace labelrank::cuda {

struct ShardPlan {
  std::vector<PlannedJob<ShardedJob>> planned;
  std::vector<network::Job*> oversized;  // the jobs for which no shard fits in shared memory
};

// Plans `jobs`, which must be sorted by descending cost. A cooperative launch gets at most
// `multiprocessor_count` blocks, and a block at most `max_shared_bytes` of shared memory.
ShardPlan plan_shards(const std::vector<network::Job*>& jobs, int multiprocessor_count,
                      Index max_shared_bytes);

}  // namespace labelrank::cuda
