// The element-wise AdamW and SGD updates, and the annealing curves of their hyperparameters.
#pragma once

#include "labelrank/math/elementwise.hpp"

namespace labelrank::math {

constexpr float kAdamBeta1 = 0.9f;
constexpr float kAdamBeta2 = 0.99f;
constexpr float kAdamEpsilon = 1e-8f;

// The coefficients of one optimizer step, which are the same for every weight.
struct OptimizerStep {
  bool adaptive;        // AdamW if true, and SGD without momentum if false
  float learning_rate;  // for AdamW, including the bias correction
  float decay_factor;   // decoupled weight decay multiplies each weight by this factor

  // Returns the value to subtract from a weight. AdamW also updates the two moments in place.
  template <class T>
  LABELRANK_INLINE T compute_update(T gradient, T& first_moment, T& second_moment) const {
    if (!adaptive) return gradient * learning_rate;
    first_moment += (gradient - first_moment) * (1 - kAdamBeta1);
    second_moment += (gradient * gradient - second_moment) * (1 - kAdamBeta2);
    return first_moment * learning_rate / (sqrt(second_moment) + kAdamEpsilon);
  }

  // Returns `weight` after weight decay and compute_update().
  template <class T>
  LABELRANK_INLINE T update_weight(T weight, T gradient, T& first_moment, T& second_moment) const {
    const T update = compute_update(gradient, first_moment, second_moment);
    return decay_factor * weight - update;
  }
};

// Returns the coefficients of step `step_number`, which starts at 1.
LABELRANK_INLINE OptimizerStep make_optimizer_step(bool adaptive, float learning_rate,
                                                   float weight_decay, std::int64_t step_number) {
  OptimizerStep step{adaptive, learning_rate, 1 - learning_rate * weight_decay};
  if (adaptive) {
    const float t = static_cast<float>(step_number);
    step.learning_rate *= sqrtf(1 - powf(kAdamBeta2, t)) / (1 - powf(kAdamBeta1, t));
  }
  return step;
}

// Returns the multiplier of the learning rate when the fraction `progress` of training is complete:
// a linear warmup from 0 to 1, then a linear decay to 0.
LABELRANK_INLINE float get_learning_rate_factor(float progress) {
  constexpr float kWarmupFraction = 0.05f;
  return progress < kWarmupFraction ? progress / kWarmupFraction
                                    : (1 - progress) / (1 - kWarmupFraction);
}

// Returns the multiplier of the discount, which is the weight of the pairwise loss's bounded,
// outlier-resistant term. The multiplier rises linearly from 0 to 1 over the first half of
// training.
LABELRANK_INLINE float get_discount_factor(float progress) {
  return clamp(2 * progress, 0.0f, 1.0f);
}

}  // namespace labelrank::math
