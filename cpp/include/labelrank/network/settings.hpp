// The hyperparameters for initializing and training one network.
//
// A staircase is a sum of shifted sigmoids. A ramp table holds a learned piecewise linear function
// of one feature's quantile for each hidden unit.
#pragma once

#include <cstdint>

#include "labelrank/math/activation.hpp"

namespace labelrank::network {

// The training objective. math/loss.hpp has the formulas.
enum class Loss {
  pairwise,      // logistic loss on each pair of labels
  spearman,      // 1 - Spearman's rho between the true ranks and soft ranks of the scores
  staircase,     // 1 - Spearman's rho between the true positions and a staircase of the scores
  first_choice,  // softmax cross-entropy of the label at position 1
};

// The hyperparameters of training.
struct Settings {
  Loss loss = Loss::pairwise;
  float discount = 0;  // for Loss::pairwise: the weight in [0, 1] of its bounded, robust term
  math::StaircaseShape output_staircase;  // for Loss::staircase: maps -score to a position
  // Backpropagate through the hidden or output staircase with its mean derivative.
  bool straight_through_hidden = false;
  bool straight_through_output = false;
  bool adaptive = true;  // AdamW if true, and SGD without momentum if false
  bool anneal = true;    // vary learning_rate and discount over the epochs; constant if false
  bool bias = true;      // update the biases; if false, they keep their initial values
  float learning_rate = 0.01f;
  float ramp_rate = 1;       // the multiplier of learning_rate for the ramp tables
  float weight_decay = 0;    // decoupled, and not applied to biases
  float dropout = 0;         // the dropout probability of a hidden unit
  float weight_dropout = 0;  // the dropout probability of a weight (DropConnect)
  int batch_size = 64;       // the maximum number of rows per step; must be positive
  int n_epochs = 1;
  // Training stops after the first epoch whose mean training rho reaches this value. A value above
  // 1 disables the check.
  float stop_at_rho = 2;
  std::uint32_t seed = 0;
};

// The initial weights are uniform in [-range, range).
struct Initialization {
  float input_range = 0;   // for the input-to-hidden weights
  float output_range = 0;  // for the hidden-to-output weights
  float bias_range = 0;    // for the hidden biases
};

}  // namespace labelrank::network
