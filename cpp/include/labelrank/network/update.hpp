// The optimizer's arrays, the steps for biases and ramp tables, and the divergence test.
//
// A ramp table holds a learned piecewise linear function of one feature's quantile for each hidden
// unit.
#pragma once

#include "labelrank/math/optimizer.hpp"
#include "labelrank/matrix.hpp"
#include "labelrank/network/settings.hpp"

namespace labelrank::network {

// Non-owning pointers to four arrays with the same layout. Only AdamW changes the moments.
struct OptimizerState {
  float* weights;
  float* gradient;
  float* first_moments;
  float* second_moments;

  // Returns the four pointers advanced by `offset` floats.
  LABELRANK_INLINE OptimizerState offset_by(Index offset) const {
    return {weights + offset, gradient + offset, first_moments + offset, second_moments + offset};
  }
};

// Returns `step` without weight decay, and with a learning rate of 0 if settings.bias is false.
LABELRANK_INLINE math::OptimizerStep make_bias_step(const Settings& settings,
                                                    math::OptimizerStep step) {
  return {step.adaptive, settings.bias ? step.learning_rate : 0, 1};
}

// Returns `step` with its learning rate multiplied by settings.ramp_rate.
LABELRANK_INLINE math::OptimizerStep make_ramp_step(const Settings& settings,
                                                    math::OptimizerStep step) {
  return {step.adaptive, step.learning_rate * settings.ramp_rate, step.decay_factor};
}

// Returns whether `weight` is NaN or at least 1e4 in magnitude. Inputs are standardized, so the
// weights of a converging network are much smaller.
LABELRANK_INLINE bool has_diverged(float weight) { return !(fabsf(weight) < 1e4f); }

}  // namespace labelrank::network
