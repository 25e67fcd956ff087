// Prediction with an ensemble of trained networks.
#pragma once

#include <vector>

#include "labelrank/network/architecture.hpp"
#include "labelrank/network/encoding.hpp"

namespace labelrank::network {

// One trained network of an ensemble.
struct EnsembleMember {
  Architecture architecture;
  const float* weights = nullptr;  // (architecture.size()), owned by the caller
  double score_factor = 1;         // the multiplier of this network's scores
};

// Encodes `features` and writes the sum of each member's scores times its score_factor to `scores`,
// of shape (features.rows, n_labels). A higher score is a better label. All members must have the
// same n_labels, and the numbers of dense and quantile inputs that `encoding` produces. Temporary
// memory does not grow with the row count. T is float or double.
template <class T>
void predict(const Encoding& encoding, const std::vector<EnsembleMember>& members,
             Table<T> features, Matrix<double> scores, const Execution& execution);

}  // namespace labelrank::network
