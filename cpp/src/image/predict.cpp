// Computes the class scores of a Preference Net on the CPU, with one task per tile of images.
//
// A tile is a block of at most kTileRows images. The scores are a sum over branches. A branch
// correlates filters of one size (scan kernels) with each window of an image, pools the
// correlations, and scores the classes with a one-hidden-layer network.
#include "image/feature_extractor.hpp"
#include "network/workspace.hpp"

namespace labelrank::image {

void predict(const std::vector<Branch>& branches, EqualizedImages images, Matrix<double> scores,
             const Execution& execution) {
  using network::kTileRows;
  std::vector<KernelPanels> kernel_ranks;
  for (const Branch& branch : branches) kernel_ranks.emplace_back(branch).assign_ranks(branch);
  std::fill_n(scores.data, scores.rows * scores.cols, 0.0);

  const Index n_tiles = network::count_tiles(images.count);
  const auto score_tile = [&](Index tile_index, const std::atomic<bool>& cancelled) {
    [[maybe_unused]] const network::FlushSubnormals flush_subnormals;
    const Index first_row = tile_index * kTileRows;
    const int n_rows = static_cast<int>(std::min<Index>(kTileRows, images.count - first_row));
    for (std::size_t b = 0; b < branches.size(); ++b) {
      const Branch& branch = branches[b];
      FeatureExtractor extractor(branch, images.shape);
      network::Workspace workspace(branch.architecture.n_panels(), /*n_tables=*/0, scores.cols,
                                   /*training=*/false);
      const network::Tile tile = workspace.get_tile(n_rows);
      const AlignedBuffer cells(get_cell_buffer_size(branch));
      const AlignedBuffer inputs(n_rows * get_input_stride(branch));
      for (int row = 0; row < n_rows; ++row) {
        if (cancelled) return;
        tile.inputs[row] = &inputs[row * get_input_stride(branch)];
        extractor.forward(images[first_row + row], kernel_ranks[b], cells.data(),
                          &inputs[row * get_input_stride(branch)]);
      }
      network::get_kernels().forward(branch.architecture, branch.weights, tile,
                                     /*straight_through=*/false, network::Dropout{});
      network::accumulate_scores(tile, /*factor=*/1, scores, first_row);
    }
  };
  // A single inexpensive tile runs on the calling thread, which avoids the cost of starting one.
  constexpr double kMaxInlineCycles = 1e7;
  if (n_tiles == 1 &&
      images.count * estimate_forward_cycles(branches, images.shape) < kMaxInlineCycles) {
    return score_tile(0, /*cancelled=*/{false});
  }
  run_tasks(n_tiles, execution, score_tile);
}

}  // namespace labelrank::image
