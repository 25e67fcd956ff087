// The dimensions of a Preference Neural Network, which has one hidden layer, and the layout of its
// weights in a flat float array.
#pragma once

#include "labelrank/math/activation.hpp"
#include "labelrank/matrix.hpp"

namespace labelrank::network {

// The number of hidden units in a panel, a block of weights whose working set fits the L1 cache. It
// is the same for every instruction set, so saved weights are portable.
constexpr int kPanelWidth = 32;

// Returns the smallest multiple of kPanelWidth that is at least `size`.
LABELRANK_INLINE Index round_up_to_panel(Index size) {
  return (size + kPanelWidth - 1) / kPanelWidth * kPanelWidth;
}

// The weight array consists of n_panels() panels, followed by the output biases. A panel consists
// of rows of kPanelWidth floats, with one column per hidden unit:
//   n_inputs rows       input weights; input 0 is the constant 1, so row 0 holds the hidden biases
//   n_labels rows       output weights
//   n_tables() tables   one ramp table per quantile input. Its n_bins + 1 rows hold that input's
//                       contribution to each unit at evenly spaced quantiles, between which the
//                       forward pass interpolates linearly
// Padding entries are always 0. All sizes and offsets are in floats.
struct Architecture {
  int n_inputs = 1;  // the dense inputs, including the constant 1
  int n_ramps = 0;   // the quantile inputs, which follow the dense inputs in an encoded row
  int n_bins = 0;    // the intervals per ramp table; with 0, the quantile inputs are ignored
  int n_hidden = 1;
  int n_labels = 2;
  bool relu = false;               // use ReLU as the hidden activation instead of `staircase`
  math::StaircaseShape staircase;  // the hidden activation

  LABELRANK_INLINE int n_panels() const { return (n_hidden + kPanelWidth - 1) / kPanelWidth; }
  LABELRANK_INLINE int n_tables() const { return n_bins > 0 ? n_ramps : 0; }
  LABELRANK_INLINE Index table_size() const { return Index{n_bins + 1} * kPanelWidth; }
  LABELRANK_INLINE Index panel_size() const { return tables_offset() + n_tables() * table_size(); }

  // The offsets of the output weights and of the tables, from the start of a panel.
  LABELRANK_INLINE Index outputs_offset() const { return Index{n_inputs} * kPanelWidth; }
  LABELRANK_INLINE Index tables_offset() const {
    return (Index{n_inputs} + n_labels) * kPanelWidth;
  }

  // The offset of the output biases, from the start of the weight array.
  LABELRANK_INLINE Index biases_offset() const { return n_panels() * panel_size(); }

  // The length of the weight array, a multiple of kPanelWidth.
  LABELRANK_INLINE Index size() const { return biases_offset() + round_up_to_panel(n_labels); }
};

}  // namespace labelrank::network
