// Preference Neural Network training on a GPU. The sharded kernel trains the jobs that fit in
// shared memory, and the general kernel trains the rest.
//
// A job is the training of one network. A speculative job is optional work for idle CPU threads, so
// the GPU skips it.
#include "network/trainers.hpp"

namespace labelrank::cuda {

void train(std::vector<network::Job>& jobs, const Gpu& gpu,
           std::atomic<std::int64_t>& trained_row_count) {
  std::vector<network::Job*> queue;
  for (network::Job* job : network::sort_by_descending_cost(jobs)) {
    if (!job->is_speculative) queue.push_back(job);
  }
  DeviceContext::run(gpu, [&](DeviceContext& context) {
    train_general_jobs(context, train_sharded_jobs(context, queue, trained_row_count),
                       trained_row_count);
  });
}

}  // namespace labelrank::cuda
