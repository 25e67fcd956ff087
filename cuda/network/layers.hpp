// Layers, which holds a network's architecture and the device buffers of its activations and
// gradients, and the hidden layer's activation function.
#pragma once

#include "thread_groups/matrix_view.hpp"

namespace labelrank::cuda {

// Evaluates ReLU or the staircase function (a sum of shifted sigmoids), and its derivative, for
// four pre-activations. With `straight_through`, the derivative is the staircase's mean derivative
// within the range of its steps, and 0 outside it.
struct HiddenActivation {
  HiddenActivation(const network::Architecture& net, bool straight_through)
      : staircase(net.staircase), relu(net.relu), straight_through(straight_through) {}

  LABELRANK_INLINE math::ActivationResult<Float4> operator()(Float4 sums) const {
    math::ActivationResult<float> units[4];
    if (relu) {
      for (int i = 0; i < 4; ++i) units[i] = math::relu(sums[i]);
    } else {
      staircase.evaluate<4>(sums.values, units);
    }
    if (straight_through) {
      for (int i = 0; i < 4; ++i)
        units[i].derivative = staircase.get_local_mean_derivative(sums[i]);
    }
    math::ActivationResult<Float4> result;
    for (int i = 0; i < 4; ++i)
      result.value[i] = units[i].value, result.derivative[i] = units[i].derivative;
    return result;
  }

  math::Staircase<float> staircase;
  bool relu, straight_through;
};

// Returns TF32 if the network has at least kMinWideWeights input and output weights, so that matrix
// products dominate a training step. Prediction always uses float32.
inline Precision choose_training_precision(const network::Architecture& net) {
  constexpr Index kMinWideWeights = 1 << 15;
  const Index weight_count = Index{net.n_hidden} * (net.n_inputs + net.n_labels);
  return weight_count >= kMinWideWeights ? Precision::tf32 : Precision::float32;
}

// The activations and gradients of a network with one hidden layer. Each matrix has one row per
// data row.
struct Layers {
  explicit Layers(const network::Architecture& net, bool straight_through = false,
                  Precision precision = Precision::float32)
      : net(net), activation(net, straight_through), precision(precision) {}

  // Allocates all matrices except `inputs` and `grad_scores`, which several networks may share.
  LABELRANK_INLINE void assign_buffers(Arena& arena, int rows, bool training) {
    hidden = DeviceMatrixView::allocate(arena, rows, net.n_hidden);
    if (training) grad_hidden = DeviceMatrixView::allocate(arena, rows, net.n_hidden);
    scores = DeviceMatrixView::allocate(arena, rows, net.n_labels);
  }

  // These return views into `weights`, or into a gradient array with the same layout. The tables
  // hold a piecewise linear function of each quantile input for each hidden unit.
  LABELRANK_INLINE PanelMatrixView get_input_layer(float* weights) const {
    return {weights, static_cast<int>(net.panel_size())};
  }
  LABELRANK_INLINE PanelMatrixView get_output_layer(float* weights) const {
    return get_input_layer(weights + net.outputs_offset());
  }
  LABELRANK_INLINE PanelMatrixView get_tables(float* weights) const {
    return get_input_layer(weights + net.tables_offset());
  }

  network::Architecture net;
  HiddenActivation activation;
  Precision precision;
  DeviceMatrixView inputs, hidden;
  // The forward pass stores the activation's derivatives here. The backward pass replaces them with
  // the gradient of the loss with respect to the pre-activations. It is null in prediction.
  DeviceMatrixView grad_hidden;
  DeviceMatrixView scores;
  DeviceMatrixView grad_scores;  // the gradient of the loss with respect to the scores
};

}  // namespace labelrank::cuda
