// Ensemble, which computes the weighted sum of trained networks' scores on the device.
#pragma once

#include "network/device_weights.hpp"
#include "network/layers.hpp"

namespace labelrank::cuda {

class Ensemble {
 public:
  struct Member {
    Layers layers;
    float* weights;
    double score_factor;
  };

  Ensemble(DeviceContext& context, const std::vector<network::EnsembleMember>& members,
           const DeviceWeights& weights);

  // Allocates the activations and scores for up to `max_rows` rows.
  void assign_buffers(Arena& arena, int max_rows);
  // Sets each member's input matrix to get_inputs(member_index), and queues a copy of the members
  // to the device. Call it after the last assign_buffers(). The ensemble must outlive the allocator
  // of its buffers, whose destructor waits for this copy.
  void upload_descriptors(const std::function<DeviceMatrixView(Index member_index)>& get_inputs);

  // Writes the scores of the first scores.rows input rows to host memory, and synchronizes.
  void compute_scores(Matrix<double> scores);

 private:
  DeviceContext& context_;
  std::vector<Member> members_;
  Member* device_members_ = nullptr;
  double* score_sums_ = nullptr;
};

}  // namespace labelrank::cuda
