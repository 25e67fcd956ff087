// The host entry points of the two training kernels. Both require `jobs` to be sorted by descending
// cost, and add to `trained_row_count` as they progress.
//
// A job is the training of one network. A shard is the range of hidden units that one block keeps
// in shared memory.
#pragma once

#include "labelrank/network/train.hpp"
#include "runtime/device_context.hpp"

namespace labelrank::cuda {

// Trains the jobs whose shards fit in shared memory, and returns the others.
std::vector<network::Job*> train_sharded_jobs(DeviceContext& context,
                                              const std::vector<network::Job*>& jobs,
                                              std::atomic<std::int64_t>& trained_row_count);

// Trains jobs of any size in global memory.
void train_general_jobs(DeviceContext& context, const std::vector<network::Job*>& jobs,
                        std::atomic<std::int64_t>& trained_row_count);

}  // namespace labelrank::cuda
