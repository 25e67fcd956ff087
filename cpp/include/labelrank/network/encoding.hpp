// Encodes raw feature tables as network inputs.
//
// A ramp column is a feature that is also encoded as its quantile, from which the network learns a
// piecewise linear function (a sum of ramps). Knots are the feature values at which the quantile is
// tabulated.
#pragma once

#include <cstdint>

#include "labelrank/runtime.hpp"

namespace labelrank::network {

// The parameters of the encoding, as views of the caller's arrays. For a feature value x, an
// encoded row holds, in order:
//   the constant 1
//   for each of `columns`, (x - center) * scale clamped to [-limit, limit], or 0 if x is NaN
//   for each of `flag_columns`, 1 if x is NaN and otherwise 0
//   for each of `ramp_columns`, the quantile of x, interpolated linearly, or 0.5 if x is NaN
struct Encoding {
  std::span<const std::int64_t> columns;  // indices of feature columns, like the other two lists
  std::span<const double> centers;        // (columns.size())
  std::span<const double> scales;         // (columns.size())
  double limit = 0;
  std::span<const std::int64_t> flag_columns;
  std::span<const std::int64_t> ramp_columns;
  Matrix<const double> knots;   // (ramp_columns.size(), n_knots >= 2), ascending in each row
  Matrix<const double> levels;  // the quantile at each knot, with the shape of `knots`

  // Returns the number of dense inputs, which excludes the quantiles.
  Index n_inputs() const { return 1 + std::ssize(columns) + std::ssize(flag_columns); }

  // Returns the length of an encoded row.
  Index width() const { return n_inputs() + std::ssize(ramp_columns); }
};

// Encodes the rows [first_row, first_row + out.rows) of `features` on the calling thread. out.cols
// must equal encoding.width(). If `with_ramps` is false, the quantile columns are not written.
template <class T>
void encode_rows(const Encoding& encoding, Table<T> features, Index first_row, bool with_ramps,
                 Matrix<float> out);

// Encodes all rows into `out`, of shape (features.rows, encoding.width()). T is float or double.
template <class T>
void encode(const Encoding& encoding, Table<T> features, Matrix<float> out,
            const Execution& execution);

}  // namespace labelrank::network
