// The CUDA kernels that compute the scores of an ensemble of networks, in launch order.
#pragma once

#include "network/ensemble.hpp"
#include "network/passes.cuh"
#include "thread_groups/multi_block_group.cuh"

namespace labelrank::cuda {

// Writes each member's layers.hidden for the first `rows` rows of its layers.inputs, without
// dropout.
// Launch: blockIdx.y indexes `members`, and the gridDim.x blocks of a grid row share its work.
// Requires kBlockThreads threads per block and sizeof(TileStorage) bytes of dynamic shared memory,
// but no cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    predict_hidden(const Ensemble::Member* members, int rows) {
  const Ensemble::Member& member = members[blockIdx.y];
  forward_hidden(MultiBlockGroup::this_group(), member.layers, member.weights, rows, 0,
                 [](int) { return math::Random{}; });
}

// Writes the first `rows` rows of each member's layers.scores. Reads the results of predict_hidden.
// Launch: blockIdx.y indexes `members`, and the gridDim.x blocks of a grid row share its work.
// Requires kBlockThreads threads per block and sizeof(TileStorage) bytes of dynamic shared memory,
// but no cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    predict_scores(const Ensemble::Member* members, int rows) {
  const Ensemble::Member& member = members[blockIdx.y];
  forward_output(MultiBlockGroup::this_group(), member.layers, member.weights, rows);
}

// Writes the sum of the members' scores, weighted by score_factor, to `score_sums`, a device array
// of shape (rows, n_labels). Reads the results of predict_scores.
// Launch: gridDim.y is 1, and the gridDim.x blocks share the work. Requires kBlockThreads threads
// per block, but no shared memory or cooperative launch.
__global__ void __launch_bounds__(kBlockThreads)
    sum_member_scores(const Ensemble::Member* members, int n_members, Matrix<double> score_sums) {
  const int n_labels = static_cast<int>(score_sums.cols);
  MultiBlockGroup::this_group().for_each(
      static_cast<int>(score_sums.rows), n_labels, [&](int row, int label) {
        double sum = 0;
        for (int i = 0; i < n_members; ++i)
          sum += members[i].score_factor * members[i].layers.scores(row, label);
        score_sums.data[row * n_labels + label] = sum;
      });
}

}  // namespace labelrank::cuda
