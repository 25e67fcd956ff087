// The optimizer step on weights in global memory, weight dropout and the divergence test.
//
// A ramp table is a piecewise linear function of one feature's quantile for each hidden unit. The
// weight array consists of one panel per kPanelWidth hidden units, followed by the output biases.
// Row 0 of a panel holds the hidden biases.
#pragma once

#include "labelrank/network/update.hpp"
#include "network/hidden_units.cuh"

namespace labelrank::cuda {

using network::OptimizerState;

// Writes `source` times its dropout mask to `destination`, which may be the same array. `count`
// must be a multiple of four.
LABELRANK_DEVICE void apply_dropout(const ThreadGroup& threads, Dropout dropout, float* source,
                                    float* destination, int count) {
  threads.for_each(count / 4, [&](int i) {
    float4_at(destination + 4 * i) =
        float4_at(source + 4 * i) * get_dropout_factors(dropout, 4 * i);
  });
}

// Updates four adjacent weights and their moments.
LABELRANK_DEVICE void update_float4(math::OptimizerStep step, Float4 gradient, float* weights,
                                    float* first_moments, float* second_moments) {
  Float4 weight = float4_at(weights), first_moment = float4_at(first_moments),
         second_moment = float4_at(second_moments);
#pragma unroll
  for (int i = 0; i < 4; ++i)
    weight[i] = step.update_weight(weight[i], gradient[i], first_moment[i], second_moment[i]);
  float4_at(weights) = weight;
  float4_at(first_moments) = first_moment;
  float4_at(second_moments) = second_moment;
}

// Applies `step` to the ramp tables and zeroes their gradient. It reads the gradient of the hidden
// biases, so it must complete before update_dense() starts.
LABELRANK_DEVICE void update_tables(const ThreadGroup& threads, const network::Architecture& net,
                                    math::OptimizerStep step, const OptimizerState& state) {
  threads.for_each(net.n_tables(), net.n_hidden, [&](int table_index, int unit) {
    const OptimizerState column =
        state.offset_by(unit / kPanelWidth * net.panel_size() + unit % kPanelWidth);
    const OptimizerState table =
        column.offset_by(net.tables_offset() + table_index * net.table_size());
    const float total_gradient = *column.gradient;
    network::update_ramp_table<1>(net.n_bins, step, &total_gradient, table.weights, table.gradient,
                                  table.first_moments, table.second_moments);
  });
}

// Applies `step` to all weights except the ramp tables, and zeroes their gradient. The output
// biases are indexed as one more, partial panel.
LABELRANK_DEVICE void update_dense(const ThreadGroup& threads, const network::Architecture& net,
                                   const network::Settings& settings, math::OptimizerStep step,
                                   const OptimizerState& state) {
  const int n_panels = net.n_panels(), dense_size = static_cast<int>(net.tables_offset());
  threads.for_each(ceil_div(n_panels * dense_size + net.n_labels, 4), [&](int i) {
    const int panel = 4 * i / dense_size, panel_offset = 4 * i % dense_size;
    const bool is_bias = panel_offset < kPanelWidth || panel == n_panels;
    const OptimizerState values = state.offset_by(panel * net.panel_size() + panel_offset);
    update_float4(is_bias ? network::make_bias_step(settings, step) : step,
                  float4_at(values.gradient), values.weights, values.first_moments,
                  values.second_moments);
    float4_at(values.gradient) = {};
  });
}

// Sets *diverged to 1 if any of `count` weights is NaN or too large. `count` must be a multiple of
// four.
LABELRANK_DEVICE void flag_divergence(const ThreadGroup& threads, float* weights, int count,
                                      unsigned* diverged) {
  threads.for_each(count / 4, [&](int i) {
    const Float4 vector = float4_at(weights + 4 * i);
    for (const float weight : vector.values) {
      if (network::has_diverged(weight)) atomicOr(diverged, 1u);
    }
  });
}

}  // namespace labelrank::cuda
