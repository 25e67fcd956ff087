// The host code of Ensemble: buffer allocation and kernel launches.
#include "network/ensemble.cuh"

namespace labelrank::cuda {

Ensemble::Ensemble(DeviceContext& context, const std::vector<network::EnsembleMember>& members,
                   const DeviceWeights& weights)
    : context_(context) {
  for (std::size_t i = 0; i < members.size(); ++i) {
    members_.push_back(
        {Layers(members[i].architecture), weights.networks[i], members[i].score_factor});
  }
}

void Ensemble::assign_buffers(Arena& arena, int max_rows) {
  for (Member& member : members_) member.layers.assign_buffers(arena, max_rows, false);
  device_members_ = arena.allocate<Member>(members_.size());
  score_sums_ = arena.allocate<double>(Index{max_rows} * members_[0].layers.net.n_labels);
}

void Ensemble::upload_descriptors(const std::function<DeviceMatrixView(Index)>& get_inputs) {
  for (std::size_t i = 0; i < members_.size(); ++i) members_[i].layers.inputs = get_inputs(i);
  context_.upload_async(members_.data(), members_.size(), device_members_);
}

void Ensemble::compute_scores(Matrix<double> scores) {
  const int rows = static_cast<int>(scores.rows), n_members = static_cast<int>(members_.size());
  launch_grid_stride(context_, predict_hidden, n_members, device_members_, rows);
  launch_grid_stride(context_, predict_scores, n_members, device_members_, rows);
  launch_grid_stride(context_, sum_member_scores, 1, device_members_, n_members,
                     Matrix<double>{score_sums_, rows, scores.cols});
  context_.download_async(score_sums_, rows * scores.cols, scores.data);
  context_.synchronize();
}

}  // namespace labelrank::cuda
