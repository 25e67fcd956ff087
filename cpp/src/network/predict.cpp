// Prediction with an ensemble of networks. Each thread encodes one tile of rows at a time and runs
// all members on it, so the encoded inputs stay in cache and are never stored for all rows.
//
// A tile is a block of at most kTileRows data rows, and a panel is a block of kPanelWidth hidden
// units. A ramp table holds a learned piecewise linear function of one feature's quantile for each
// hidden unit.
#include "labelrank/network/predict.hpp"

#include "network/workspace.hpp"

namespace labelrank::network {

template <class T>
void predict(const Encoding& encoding, const std::vector<EnsembleMember>& members,
             Table<T> features, Matrix<double> scores, const Execution& execution) {
  const KernelTable& kernels = get_kernels();
  int max_panels = 0, max_tables = 0;
  double cycles_per_tile = 0;
  for (const EnsembleMember& member : members) {
    const Architecture& architecture = member.architecture;
    max_panels = std::max(max_panels, architecture.n_panels());
    max_tables = std::max(max_tables, architecture.n_tables());
    // Per row and panel, a ramp table costs about as much as 3 inputs, and the activation as 20.
    cycles_per_tile +=
        2.0 * kTileRows * architecture.n_panels() *
        (architecture.n_inputs + 3.0 * architecture.n_tables() + architecture.n_labels + 20);
  }

  const Index n_tiles = count_tiles(features.rows);
  parallel_for_rows(n_tiles, cycles_per_tile, execution, [&](Index first_tile, Index end_tile) {
    [[maybe_unused]] const FlushSubnormals flush_subnormals;
    Workspace workspace(max_panels, max_tables, scores.cols, /*training=*/false);
    const AlignedBuffer encoded(std::min<Index>(kTileRows, features.rows) * encoding.width());
    for (Index first_row = first_tile * kTileRows; first_row < end_tile * kTileRows;
         first_row += kTileRows) {
      const Tile tile = workspace.get_tile(
          static_cast<int>(std::min<Index>(kTileRows, features.rows - first_row)));
      const Matrix<float> inputs{encoded.data(), tile.rows, encoding.width()};
      encode_rows(encoding, features, first_row, max_tables > 0, inputs);
      for (int row = 0; row < tile.rows; ++row) tile.inputs[row] = inputs[row];
      std::fill_n(scores[first_row], tile.rows * scores.cols, 0.0);
      for (const EnsembleMember& member : members) {
        kernels.forward(member.architecture, member.weights, tile, /*straight_through=*/false,
                        Dropout{});
        accumulate_scores(tile, member.score_factor, scores, first_row);
      }
    }
  });
}

template void predict(const Encoding&, const std::vector<EnsembleMember>&, Table<float>,
                      Matrix<double>, const Execution&);
template void predict(const Encoding&, const std::vector<EnsembleMember>&, Table<double>,
                      Matrix<double>, const Execution&);

}  // namespace labelrank::network
