// The loss and optimizer kernels, and the network's KernelTable, whose entries network/kernels.hpp
// documents. This file is compiled once per instruction set, with LABELRANK_KERNELS defined as the
// name of that instruction set's table.
//
// A tile is a block of at most kTileRows data rows, and a panel is a block of kPanelWidth hidden
// units. A ramp table holds a learned piecewise linear function of one feature's quantile for each
// hidden unit.
#include "network/kernels/forward_backward.hpp"

namespace labelrank::network {
namespace {

// Returns a view of the kLanes rows of `tile` that start at `first_row`, with one row per lane.
LABELRANK_INLINE math::LabelGroup<Vector> make_label_group(const LossTile& tile, int first_row) {
  return {reinterpret_cast<const Vector*>(tile.scores + first_row),
          reinterpret_cast<const Vector*>(tile.targets + first_row),
          reinterpret_cast<Vector*>(tile.grad_scores + first_row), tile.n_labels,
          kTileRows / kLanes};
}

void backward_loss(const Settings& settings, float discount, int total_labels,
                   const LossTile& tile) {
  const math::Staircase<float> staircase(settings.output_staircase);
  for (int row = 0; row < tile.rows; row += kLanes) {
    compute_loss_gradient(settings, staircase, make_label_group(tile, row),
                          load(tile.weights + row), discount, total_labels);
  }
}

void compute_rhos(const LossTile& tile, float* rhos) {
  for (int row = 0; row < tile.rows; row += kLanes) {
    store(rhos + row, math::compute_spearman_rho(make_label_group(tile, row)));
  }
}

void update_range(math::OptimizerStep step, OptimizerState state, Index count) {
  for (Index i = 0; i < count; i += kLanes) {
    Vector first_moment = load(state.first_moments + i);
    Vector second_moment = load(state.second_moments + i);
    const Vector weight = step.update_weight(load(state.weights + i), load(state.gradient + i),
                                             first_moment, second_moment);
    store(state.first_moments + i, first_moment);
    store(state.second_moments + i, second_moment);
    store(state.weights + i, weight);
    store(state.gradient + i, Vector{});
  }
}

void update_panel(const Architecture& architecture, const Settings& settings,
                  math::OptimizerStep step, const OptimizerState& state) {
  const auto as_vectors = [](float* values) { return reinterpret_cast<Vector*>(values); };
  // A ramp table's gradient, summed over its rows, equals that of the hidden biases in row 0 of
  // the panel. The tables are therefore updated first, before update_range() zeroes that row.
  for (int i = 0; i < architecture.n_tables(); ++i) {
    const OptimizerState table =
        state.offset_by(architecture.tables_offset() + i * architecture.table_size());
    update_ramp_table<kPanelVectors>(architecture.n_bins, make_ramp_step(settings, step),
                                     as_vectors(state.gradient), as_vectors(table.weights),
                                     as_vectors(table.gradient), as_vectors(table.first_moments),
                                     as_vectors(table.second_moments));
  }
  update_range(make_bias_step(settings, step), state, kPanelWidth);
  update_range(step, state.offset_by(kPanelWidth), architecture.tables_offset() - kPanelWidth);
}

void update_biases(const Architecture& architecture, const Settings& settings,
                   math::OptimizerStep step, const OptimizerState& state) {
  update_range(make_bias_step(settings, step), state,
               architecture.size() - architecture.biases_offset());
}

bool has_any_diverged(const float* weights, Index count) {
  int diverged = 0;  // an int and no early exit, so that the loop vectorizes
  for (Index i = 0; i < count; ++i) diverged |= has_diverged(weights[i]);
  return diverged != 0;
}

void sum_arrays(const float* arrays, int array_count, Index stride, Index size, float* sums) {
  for (Index i = 0; i < size; i += kLanes) {
    Vector sum = load(arrays + i);
    for (int array = 1; array < array_count; ++array) sum += load(arrays + array * stride + i);
    store(sums + i, sum);
  }
}

}  // namespace

extern const KernelTable LABELRANK_KERNELS{
    .activate = activate,
    .forward = forward,
    .backward_loss = backward_loss,
    .compute_rhos = compute_rhos,
    .apply_dropout = apply_dropout,
    .has_diverged = has_any_diverged,
    .stages = {.compute_lookups = compute_lookups,
               .forward_hidden = forward_hidden,
               .forward_output = forward_output,
               .sum_arrays = sum_arrays,
               .backward_hidden = backward_hidden,
               .backward_input = backward_input,
               .add_panel_gradient = add_panel_gradient,
               .add_bias_gradient = add_bias_gradient,
               .update_panel = update_panel,
               .update_biases = update_biases,
               .update_range = update_range},
};

}  // namespace labelrank::network
