// Activation functions, each of which computes its value and its derivative together.
#pragma once

#include "labelrank/math/elementwise.hpp"

namespace labelrank::math {

// The value of an activation function, and its derivative with respect to the input.
template <class T>
struct ActivationResult {
  T value;
  T derivative;
};

// The parameters of a smooth staircase function, which is a sum of shifted sigmoids:
//   base + height * sum(sigmoid(steepness * (x - first - i * width)) for i in [0, n_steps))
// The smooth staircase (SS) and positive smooth staircase (PSS) activations have this form, as do
// sigmoid and tanh with n_steps = 1. `n_steps`, `width` and `steepness` must be positive.
struct StaircaseShape {
  int n_steps = 1;
  double first = 0;
  double width = 1;
  double steepness = 1;
  double height = 1;
  double base = 0;
};

// Evaluates a staircase function in the precision of Scalar. It sums only the window of unsaturated
// steps around x, and needs one exponential per input. T is Scalar or a vector of Scalar.
template <class Scalar>
class Staircase {
 public:
  LABELRANK_INLINE explicit Staircase(const StaircaseShape& shape) {
    // Beyond this argument, a sigmoid is within rounding error of 0 or 1.
    const double saturation_limit = sizeof(Scalar) == sizeof(float) ? 16 : 37;
    const double gain = shape.steepness * shape.width;
    const double unsaturated_steps = 2 * saturation_limit / gain;
    window_size_ =
        unsaturated_steps < shape.n_steps ? static_cast<int>(unsaturated_steps) + 1 : shape.n_steps;
    max_window_start_ = static_cast<Scalar>(shape.n_steps - window_size_);
    half_window_ = static_cast<Scalar>(0.5 * (window_size_ - 1));
    first_ = static_cast<Scalar>(shape.first);
    inverse_width_ = static_cast<Scalar>(1 / shape.width);
    exponent_scale_ = static_cast<Scalar>(-gain * kLog2E);
    odds_ratio_ = exp2(-exponent_scale_);
    height_ = static_cast<Scalar>(shape.height);
    base_ = static_cast<Scalar>(shape.base);
    derivative_scale_ = static_cast<Scalar>(shape.height * shape.steepness);
  }

  // Evaluates the N inputs in `x` into `out`. Interleaving them overlaps their dependency chains.
  template <int N, class T>
  LABELRANK_INLINE void evaluate(const T* x, ActivationResult<T>* out) const {
    // odds[i] first holds x[i] in units of steps, and then exp(-argument) of the current sigmoid.
    T odds[N], value_sum[N], derivative_sum[N];
    for (int i = 0; i < N; ++i) {
      odds[i] = (x[i] - first_) * inverse_width_;
      value_sum[i] = derivative_sum[i] = T{};
    }
    if (max_window_start_ > 0) {
      // Each step before the window is saturated and contributes 1.
      for (int i = 0; i < N; ++i) {
        value_sum[i] = round(clamp(odds[i] - half_window_, Scalar{0}, max_window_start_));
        odds[i] -= value_sum[i];
      }
    }
    for (int i = 0; i < N; ++i) odds[i] = exp2(odds[i] * exponent_scale_);
    for (int step = 0; step < window_size_; ++step) {
      for (int i = 0; i < N; ++i) {
        const T term = Scalar{1} / (Scalar{1} + odds[i]);
        value_sum[i] += term;
        derivative_sum[i] += term - term * term;
        odds[i] *= odds_ratio_;
      }
    }
    for (int i = 0; i < N; ++i) {
      out[i] = {value_sum[i] * height_ + base_, derivative_sum[i] * derivative_scale_};
    }
  }

  // Evaluates a single input.
  template <class T>
  LABELRANK_INLINE ActivationResult<T> operator()(T x) const {
    ActivationResult<T> out;
    evaluate<1>(&x, &out);
    return out;
  }

  // Returns height / width, the derivative that the straight-through estimator uses.
  LABELRANK_INLINE Scalar get_mean_derivative() const { return height_ * inverse_width_; }

  // Returns get_mean_derivative() if `x` is in (first - width, first + n_steps * width), and
  // otherwise 0, so that a unit can saturate.
  template <class T>
  LABELRANK_INLINE T get_local_mean_derivative(T x) const {
    const T steps = (x - first_) * inverse_width_;
    const T derivative = steps > Scalar{-1} ? splat<T>(get_mean_derivative()) : T{};
    return steps < max_window_start_ + static_cast<Scalar>(window_size_) ? derivative : T{};
  }

 private:
  int window_size_;  // in steps
  Scalar max_window_start_, half_window_, first_, inverse_width_, exponent_scale_, odds_ratio_;
  Scalar height_, base_, derivative_scale_;
};

// Returns max(x, 0) and its derivative.
template <class T>
LABELRANK_INLINE ActivationResult<T> relu(T x) {
  return {clamp_min(x, T{}), x > 0.0f ? splat<T>(1.0f) : T{}};
}

}  // namespace labelrank::math
