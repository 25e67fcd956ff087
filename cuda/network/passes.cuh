// The stages of the forward and backward pass over matrices in global memory. The caller must
// synchronize the thread group between stages. `rows` is the number of data rows to process.
//
// A ramp table is a piecewise linear function of one feature's quantile for each hidden unit. Its
// value is added to the unit's pre-activation.
#pragma once

#include "network/hidden_units.cuh"

namespace labelrank::cuda {

// Writes layers.hidden and, if it is allocated, the derivatives in layers.grad_hidden. `dropout` is
// the dropout probability, and get_dropout_rng(tile) returns the generator of each kTileRows rows.
template <class Group, class GetDropoutRng>
LABELRANK_DEVICE void forward_hidden(const Group& group, const Layers& layers, float* weights,
                                     int rows, float dropout, GetDropoutRng get_dropout_rng) {
  const auto epilogue = [&](int row, int unit, Float4 sums) {
    const network::Architecture& net = layers.net;
    const RampTables tables{&layers.get_tables(weights)(0, unit),
                            static_cast<int>(net.table_size()), kPanelWidth, net.n_tables(),
                            net.n_bins};
    math::ActivationResult<Float4> units =
        layers.activation(sums += tables.interpolate(&layers.inputs(row, net.n_inputs), row));
    if (dropout > 0)
      apply_unit_dropout({dropout, get_dropout_rng(row / kTileRows)}, row, unit, units);
    layers.hidden.float4(row, unit) = units.value;
    if (layers.grad_hidden.data) layers.grad_hidden.float4(row, unit) = units.derivative;
  };
  group.gemm(view_rows(layers.inputs), view_columns(layers.get_input_layer(weights)), rows,
             layers.net.n_hidden, layers.net.n_inputs, epilogue, layers.precision);
}

// Writes layers.scores from layers.hidden.
template <class Group>
LABELRANK_DEVICE void forward_output(const Group& group, const Layers& layers, float* weights,
                                     int rows) {
  float* biases = weights + layers.net.biases_offset();
  group.gemm(
      view_rows(layers.hidden), view_rows(layers.get_output_layer(weights)), rows,
      layers.net.n_labels, layers.net.n_hidden,
      [&](int row, int label, Float4 sums) {
        layers.scores.float4(row, label) = sums += float4_at(biases + label);
      },
      layers.precision);
}

// Multiplies the derivatives in layers.grad_hidden by the backpropagated layers.grad_scores.
template <class Group>
LABELRANK_DEVICE void backward_hidden(const Group& group, const Layers& layers, float* weights,
                                      int rows) {
  const DeviceMatrixView grad_hidden = layers.grad_hidden;
  group.gemm(
      view_rows(layers.grad_scores), view_columns(layers.get_output_layer(weights)), rows,
      layers.net.n_hidden, layers.net.n_labels,
      [&](int row, int unit, Float4 sums) {
        grad_hidden.float4(row, unit) = grad_hidden.float4(row, unit) * sums;
      },
      layers.precision);
}

// Adds the gradient of the ramp tables to `gradient`. One thread processes four columns of a table,
// so the rows are summed in a fixed order.
LABELRANK_DEVICE void add_ramp_gradient(const ThreadGroup& threads, const Layers& layers, int rows,
                                        float* gradient) {
  const network::Architecture& net = layers.net;
  const DeviceMatrixView inputs = layers.inputs, grad_hidden = layers.grad_hidden;
  threads.for_each_float4(net.n_tables(), net.n_hidden, [&](int table, int unit) {
    float* tables = &layers.get_tables(gradient)(0, unit);
    const int column = net.n_inputs + table, n_bins = net.n_bins;
    for (int row = 0; row < rows; ++row) {
      const network::TableLookup lookup =
          network::make_table_lookup(inputs(row, column), table, n_bins);
      const Float4 row_gradient = grad_hidden.float4(row, unit);
      Float4* lower = &float4_at(tables + lookup.offset);
      Float4 lower_sum = lower[0], upper_sum = lower[kPanelWidth / 4];
      lower[0] = lower_sum += row_gradient * (1 - lookup.fraction);
      lower[kPanelWidth / 4] = upper_sum += row_gradient * lookup.fraction;
    }
  });
}

// Adds the gradient of all weights to `gradient`, which has the layout of network::Architecture.
template <class Group>
LABELRANK_DEVICE void add_gradient(const Group& group, const Layers& layers, int rows,
                                   float* gradient) {
  const int n_hidden = layers.net.n_hidden;
  // The units that pad n_hidden to a multiple of four get no gradient, so their weights stay 0.
  const auto make_accumulator = [n_hidden](PanelMatrixView layer) {
    return [=](int row, int unit, Float4 sums) {
      layer.float4(row, unit) += sums.zero_from(n_hidden - unit);
    };
  };
  group.gemm(view_columns(layers.inputs), view_columns(layers.grad_hidden), layers.net.n_inputs,
             n_hidden, rows, make_accumulator(layers.get_input_layer(gradient)), layers.precision);
  group.reverse_ranks().gemm(view_columns(layers.grad_scores), view_columns(layers.hidden),
                             layers.net.n_labels, n_hidden, rows,
                             make_accumulator(layers.get_output_layer(gradient)), layers.precision);
  add_ramp_gradient(group, layers, rows, gradient);
  group.reverse_ranks().warp_for_each(layers.net.n_labels, [&](int label) {
    const float sum = warp_sum_column(layers.grad_scores, rows, label);
    if (group.lane() == 0) gradient[layers.net.biases_offset() + label] += sum;
  });
}

}  // namespace labelrank::cuda
