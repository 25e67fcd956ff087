// The forward and backward pass over one tile of data rows, one panel of hidden units at a time.
// The functions without a comment are KernelTable entries, which network/kernels.hpp documents.
//
// A tile has at most kTileRows rows, and a panel has kPanelWidth units. A ramp table holds a
// learned piecewise linear function of one feature's quantile for each hidden unit. grad_x denotes
// the gradient of the loss with respect to x.
#pragma once

#include "network/kernels/gemm.hpp"
#include "network/kernels/ramp_tables.hpp"

namespace labelrank::network {
namespace {

// The distance in floats between consecutive panels of Tile::hidden and Tile::derivatives.
constexpr Index kTilePanelStride = kTileRows * kPanelWidth;

// Applies the hidden activation to `values` in place, and writes `derivatives` if Training is true.
template <bool Training>
void activate_values(const Architecture& architecture, bool straight_through, float* values,
                     float* derivatives, Index count) {
  constexpr int kUnroll = kLanes < 16 ? 4 : 8;  // vectors per iteration, limited by the registers
  const math::Staircase<float> staircase(architecture.staircase);
  const bool relu = architecture.relu;
  for (Index offset = 0; offset < count; offset += kUnroll * kLanes) {
    Vector x[kUnroll];
    math::ActivationResult<Vector> out[kUnroll];
    for (int i = 0; i < kUnroll; ++i) x[i] = load(values + offset + i * kLanes);
    if (relu) {
      for (int i = 0; i < kUnroll; ++i) out[i] = math::relu(x[i]);
    } else {
      staircase.evaluate<kUnroll>(x, out);
    }
    if (Training && straight_through) {
      for (int i = 0; i < kUnroll; ++i) {
        out[i].derivative = staircase.get_local_mean_derivative(load(values + offset + i * kLanes));
      }
    }
    for (int i = 0; i < kUnroll; ++i) {
      store(values + offset + i * kLanes, out[i].value);
      if (Training) store(derivatives + offset + i * kLanes, out[i].derivative);
    }
  }
}

void activate(const Architecture& architecture, bool straight_through, float* values,
              float* derivatives, Index count) {
  (derivatives ? activate_values<true> : activate_values<false>)(architecture, straight_through,
                                                                 values, derivatives, count);
}

// Calls apply(offset, mask) for each vector offset in [begin, end). A lane of `mask` is 0 if its
// element is dropped, and 1 / (1 - dropout.rate) otherwise. It depends only on the element's index.
template <class Apply>
LABELRANK_INLINE void for_each_dropout_mask(Dropout dropout, Index begin, Index end, Apply apply) {
  VectorBits counter = make_lane_indices() + static_cast<std::uint32_t>(begin);
  for (Index offset = begin; offset < end; offset += kLanes, counter += kLanes) {
    apply(offset, dropout.random.dropout_factor<Vector>(counter, dropout.rate));
  }
}

void apply_dropout(Dropout dropout, const float* source, float* destination, Index begin,
                   Index end) {
  for_each_dropout_mask(dropout, begin, end, [=](Index offset, Vector mask) {
    store(destination + offset, mask * load(source + offset));
  });
}

void forward_hidden(const Architecture& architecture, const float* weights, const Tile& tile,
                    int panel, bool straight_through, Dropout dropout) {
  const Index count = Index{tile.rows} * kPanelWidth;
  const float** inputs = tile.inputs;
  const float* panel_weights = weights + panel * architecture.panel_size();
  float* hidden = tile.hidden + panel * kTilePanelStride;
  float* derivatives = tile.derivatives ? tile.derivatives + panel * kTilePanelStride : nullptr;
  gemm_panel(
      tile.rows, architecture.n_inputs, [=](Index row, Index input) { return inputs[row][input]; },
      panel_weights, StoreEpilogue{hidden});
  if (architecture.n_tables() > 0) {
    add_ramp_values(architecture.n_tables(), panel_weights + architecture.tables_offset(), tile,
                    hidden);
  }
  activate(architecture, straight_through, hidden, derivatives, count);
  if (dropout.rate > 0) {
    for_each_dropout_mask(dropout.fork_for_panel(panel), 0, count, [=](Index offset, Vector mask) {
      store(hidden + offset, mask * load(hidden + offset));
      store(derivatives + offset, mask * load(derivatives + offset));
    });
  }
}

void forward_output(const Architecture& architecture, const float* weights, const Tile& tile,
                    int first_panel, int end_panel) {
  const float* output_weights =
      weights + first_panel * architecture.panel_size() + architecture.outputs_offset();
  const float* biases =
      end_panel == architecture.n_panels() ? weights + architecture.biases_offset() : nullptr;
  float* scores = tile.scores;
  gemm_transposed(
      {output_weights, architecture.n_labels, kPanelWidth, architecture.panel_size()},
      {tile.hidden + first_panel * kTilePanelStride, tile.rows, kPanelWidth, kTilePanelStride},
      end_panel - first_panel, [=](Index label, Index row, Vector4 sums) {
        store(scores + label * kTileRows + row, biases ? sums + biases[label] : sums);
      });
}

void forward(const Architecture& architecture, const float* weights, const Tile& tile,
             bool straight_through, Dropout dropout) {
  if (architecture.n_tables() > 0) compute_lookups(architecture, tile);
  for (int panel = 0; panel < architecture.n_panels(); ++panel) {
    forward_hidden(architecture, weights, tile, panel, straight_through, dropout);
  }
  forward_output(architecture, weights, tile, 0, architecture.n_panels());
}

void backward_hidden(const Architecture& architecture, const float* weights, const Tile& tile,
                     int panel) {
  const float* grad_scores = tile.grad_scores;
  gemm_panel(
      tile.rows, architecture.n_labels,
      [=](Index row, Index label) { return grad_scores[label * kTileRows + row]; },
      weights + panel * architecture.panel_size() + architecture.outputs_offset(),
      [derivatives = tile.derivatives + panel * kTilePanelStride](Index row, int unit,
                                                                  Vector grad_hidden) {
        float* address = derivatives + row * kPanelWidth + unit;
        store(address, load(address) * grad_hidden);
      });
}

void backward_input(const Architecture& architecture, const float* weights, const Tile& tile,
                    Index begin, Index end, Matrix<float> grad_inputs) {
  gemm_transposed(
      {tile.derivatives, tile.rows, kPanelWidth, kTilePanelStride},
      {weights + begin * kPanelWidth, end - begin, kPanelWidth, architecture.panel_size()},
      architecture.n_panels(), [=](Index row, Index input, Vector4 sums) {
        store(grad_inputs.data + row * grad_inputs.cols + begin + input, sums);
      });
}

void add_panel_gradient(const Architecture& architecture, const Tile& tile, int panel,
                        float* panel_gradient) {
  const float* grad_scores = tile.grad_scores;
  const float** inputs = tile.inputs;
  const float* grad_preactivations = tile.derivatives + panel * kTilePanelStride;
  float* grad_output_weights = panel_gradient + architecture.outputs_offset();
  gemm_panel(
      architecture.n_labels, tile.rows,
      [=](Index label, Index row) { return grad_scores[label * kTileRows + row]; },
      tile.hidden + panel * kTilePanelStride, AccumulateEpilogue{grad_output_weights});
  gemm_panel(
      architecture.n_inputs, tile.rows, [=](Index input, Index row) { return inputs[row][input]; },
      grad_preactivations, AccumulateEpilogue{panel_gradient});
  if (architecture.n_tables() > 0) {
    add_ramp_gradient(architecture.n_tables(), tile, grad_preactivations,
                      panel_gradient + architecture.tables_offset());
  }
  // The output weights of the units that pad the last panel must stay 0. The gradient of their
  // input weights is then also 0.
  for (int unit = architecture.n_hidden - panel * kPanelWidth; unit < kPanelWidth; ++unit) {
    for (Index label = 0; label < architecture.n_labels; ++label) {
      grad_output_weights[label * kPanelWidth + unit] = 0;
    }
  }
}

void add_bias_gradient(const Architecture& architecture, const Tile& tile, float* bias_gradient) {
  for (Index label = 0; label < architecture.n_labels; ++label) {
    const float* grad_scores = tile.grad_scores + label * kTileRows;
    Vector sum{};
    for (int row = 0; row < tile.rows; row += kLanes) sum += load(grad_scores + row);
    bias_gradient[label] += sum_lanes(sum);
  }
}

}  // namespace
}  // namespace labelrank::network
