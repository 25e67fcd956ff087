// The SIMD kernels of the network, as a table of function pointers with one instance per
// instruction set, and the views of the buffers on which they operate.
//
// The kernels process one tile, of at most kTileRows data rows, and one panel, of kPanelWidth
// hidden units, at a time. grad_x denotes the gradient of the loss with respect to x. A ramp table
// holds a learned piecewise linear function of one feature's quantile for each hidden unit.
#pragma once

#include "labelrank/network/losses.hpp"
#include "labelrank/network/ramps.hpp"
#include "labelrank/network/schedule.hpp"
#include "labelrank/network/update.hpp"
#include "runtime/dispatch.hpp"

namespace labelrank::network {

// Non-owning pointers to the activations and gradients of one tile. The last axis of each float
// array maps to the SIMD lanes: hidden units for the layers, and data rows for the loss. These
// arrays are 64-byte aligned and always have kTileRows rows, so a kernel may access unused rows.
struct Tile {
  int rows;              // the number of rows in use
  const float** inputs;  // (kTileRows): a pointer to each encoded row
  TableLookup* lookups;  // (kTileRows, n_tables): each row's position in each ramp table
  float* hidden;         // (n_panels, kTileRows, kPanelWidth): the hidden activations
  // Has the shape of `hidden`, and is null at inference. The forward pass writes the derivatives of
  // the activation function, and the backward pass replaces them with the gradient of the loss with
  // respect to the pre-activations.
  float* derivatives;
  float* scores;       // (n_labels, kTileRows)
  float* grad_scores;  // (n_labels, kTileRows)
};

// The inputs and the output of the loss for a group of a tile's labels. For Spearman's rho and the
// losses on label pairs, n_labels must not exceed math::kMaxGroupSize.
struct LossTile {
  int rows;  // the number of rows in use
  int n_labels;
  const float* scores;   // (n_labels, kTileRows)
  const float* targets;  // (n_labels, kTileRows): the true positions, with NaN for unknown
  const float* weights;  // (kTileRows): the sample weights
  float* grad_scores;    // (n_labels, kTileRows)
};

// The stages of a training step, in execution order. They are separate functions so that several
// threads can train one network, each on different panels. `weights` is the whole weight array.
struct Stages {
  // Writes tile.lookups from the quantile inputs.
  void (*compute_lookups)(const Architecture& architecture, const Tile& tile);

  // Writes one panel of tile.hidden and, in training, of tile.derivatives, with `dropout` applied.
  // `straight_through` selects the straight-through estimator of the activation's derivative.
  void (*forward_hidden)(const Architecture& architecture, const float* weights, const Tile& tile,
                         int panel, bool straight_through, Dropout dropout);

  // Writes the contribution of the panels [first_panel, end_panel) to tile.scores. It includes the
  // output biases if the range includes the last panel.
  void (*forward_output)(const Architecture& architecture, const float* weights, const Tile& tile,
                         int first_panel, int end_panel);

  // Writes the element-wise sum of `array_count` arrays, which start `stride` floats apart, to
  // `sums`. `size` is the length of each array, and must be a multiple of kPanelWidth.
  void (*sum_arrays)(const float* arrays, int array_count, Index stride, Index size, float* sums);

  // Backpropagates tile.grad_scores through the output layer and the activation function, into one
  // panel of tile.derivatives.
  void (*backward_hidden)(const Architecture& architecture, const float* weights, const Tile& tile,
                          int panel);

  // Writes the columns [begin, end) of `grad_inputs`, which has one row per row of the tile, and up
  // to 3 columns after them. Requires backward_hidden() to have run on all panels.
  void (*backward_input)(const Architecture& architecture, const float* weights, const Tile& tile,
                         Index begin, Index end, Matrix<float> grad_inputs);

  // Adds the tile's gradient with respect to the weights of `panel` to `panel_gradient`, which has
  // the layout of one panel. Requires backward_hidden() to have run on that panel.
  void (*add_panel_gradient)(const Architecture& architecture, const Tile& tile, int panel,
                             float* panel_gradient);

  // Adds the tile's gradient with respect to the n_labels output biases to `bias_gradient`.
  void (*add_bias_gradient)(const Architecture& architecture, const Tile& tile,
                            float* bias_gradient);

  // Each of these three applies `step` to the weights at which `state` starts, and zeroes their
  // gradient. They update one panel, the output biases, and `count` weights, respectively. `count`
  // must be a multiple of kPanelWidth.
  void (*update_panel)(const Architecture& architecture, const Settings& settings,
                       math::OptimizerStep step, const OptimizerState& state);
  void (*update_biases)(const Architecture& architecture, const Settings& settings,
                        math::OptimizerStep step, const OptimizerState& state);
  void (*update_range)(math::OptimizerStep step, OptimizerState state, Index count);
};

// The kernels of one instruction set. get_kernels() returns the table of the active one.
struct KernelTable {
  // Applies the hidden activation to `count` values in place, and writes its derivatives unless
  // `derivatives` is null. Both arrays must be padded to a multiple of 4 * kPanelWidth floats.
  void (*activate)(const Architecture& architecture, bool straight_through, float* values,
                   float* derivatives, Index count);

  // Runs the whole forward pass: compute_lookups(), forward_hidden() and forward_output().
  void (*forward)(const Architecture& architecture, const float* weights, const Tile& tile,
                  bool straight_through, Dropout dropout);

  // Writes tile.grad_scores for settings.loss. Unused rows must have weight 0. `discount` is the
  // weight of the pairwise loss's bounded term, and `total_labels` is the label count of a whole
  // row.
  void (*backward_loss)(const Settings& settings, float discount, int total_labels,
                        const LossTile& tile);

  // Writes Spearman's rho between each row's scores and targets to `rhos`, of length kTileRows.
  void (*compute_rhos)(const LossTile& tile, float* rhos);

  // Copies the range [begin, end) of `source` to `destination` with `dropout` applied. The arrays
  // may be the same, and both bounds must be multiples of kPanelWidth.
  void (*apply_dropout)(Dropout dropout, const float* source, float* destination, Index begin,
                        Index end);

  // Returns whether any of the `count` weights is NaN or too large in magnitude.
  bool (*has_diverged)(const float* weights, Index count);

  Stages stages;
};

LABELRANK_DISPATCH(KernelTable)

}  // namespace labelrank::network
