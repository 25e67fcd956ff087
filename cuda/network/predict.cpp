// Preference Neural Network prediction on a GPU. Host threads encode chunks of rows, upload them
// and download their scores.
#include <algorithm>

#include "network/ensemble.hpp"

namespace labelrank::cuda {
namespace {

// Writes the scores of `features` in chunks. The host encodes the rows, because it can read the
// caller's table without a copy and in double precision.
template <class T>
void predict_rows(DeviceContext& context, const network::Encoding& encoding, Ensemble ensemble,
                  Table<T> features, Matrix<double> scores) {
  constexpr Index kMaxChunkRows = 4096;
  const Index width = encoding.width();
  const Index row_bytes = width * sizeof(float) + scores.cols * sizeof(double);
  DeviceMatrixView inputs{nullptr, static_cast<int>(width)};
  DeviceAllocator allocator(context);
  const int max_rows = allocator.allocate_chunk_workspace(
      std::min({features.rows, kMaxChunkRows, Stream::kPinnedBytes / row_bytes}),
      [&](Arena& arena, int rows) {
        inputs.data = arena.allocate<float>(rows * width);
        ensemble.assign_buffers(arena, rows);
      });
  ensemble.upload_descriptors([&](Index) { return inputs; });

  auto* pinned_scores = reinterpret_cast<double*>(context.get_pinned_buffer(max_rows * row_bytes));
  auto* pinned_inputs = reinterpret_cast<float*>(pinned_scores + max_rows * scores.cols);
  for (Index first = 0; first < features.rows; first += max_rows) {
    const Index row_count = std::min<Index>(max_rows, features.rows - first);
    network::encode(encoding, features.slice_rows(first, row_count),
                    {pinned_inputs, row_count, width}, context.host());
    context.upload_async(pinned_inputs, row_count * width, inputs.data);
    ensemble.compute_scores({pinned_scores, row_count, scores.cols});
    std::copy_n(pinned_scores, row_count * scores.cols, scores[first]);
  }
}

}  // namespace

template <class T>
void predict(const network::Encoding& full_encoding,
             const std::vector<network::EnsembleMember>& members, Table<T> features,
             Matrix<double> scores, const Gpu& gpu) {
  network::Encoding encoding = full_encoding;
  // Skip the quantile inputs unless a member has ramp tables, the piecewise linear functions that
  // read them.
  const auto has_ramps = [](const auto& member) { return member.architecture.n_tables() > 0; };
  if (std::none_of(members.begin(), members.end(), has_ramps)) encoding.ramp_columns = {};
  DeviceContext::run(gpu, [&](DeviceContext& context) {
    const auto weights = get_device_weights(context, gpu, members);
    const Index bytes =
        features.rows * (encoding.width() * sizeof(float) + scores.cols * sizeof(double));
    context.run_workers(bytes, [&](DeviceContext& worker, int index, int worker_count) {
      const Index begin = features.rows * index / worker_count;
      const Index row_count = features.rows * (index + 1) / worker_count - begin;
      predict_rows(worker, encoding, Ensemble(worker, members, *weights),
                   features.slice_rows(begin, row_count), {scores[begin], row_count, scores.cols});
    });
  });
}

template void predict(const network::Encoding&, const std::vector<network::EnsembleMember>&,
                      Table<float>, Matrix<double>, const Gpu&);
template void predict(const network::Encoding&, const std::vector<network::EnsembleMember>&,
                      Table<double>, Matrix<double>, const Gpu&);

}  // namespace labelrank::cuda
