// Encodes raw features as network inputs: standardized values, missing-value flags and quantiles.
// Encoding::ramp_columns lists the features whose quantiles are inputs.
#include "labelrank/network/encoding.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "labelrank/math/elementwise.hpp"

namespace labelrank::network {
namespace {

// The number of values per call to interpolate_quantiles().
constexpr Index kSearchBatchSize = 8;

// Replaces each of the kSearchBatchSize values in `x` with its quantile, interpolated linearly
// between the points (knots[i], levels[i]), or with 0.5 if it is NaN. The binary searches are
// branchless and have the same number of steps, so they are interleaved to overlap their memory
// accesses.
void interpolate_quantiles(double* x, const double* knots, const double* levels, Index n_knots) {
  Index left_knots[kSearchBatchSize] = {};
  for (Index length = n_knots - 1; length > 1; length -= length / 2) {
    for (Index i = 0; i < kSearchBatchSize; ++i) {
      left_knots[i] += (knots[left_knots[i] + length / 2] <= x[i]) * (length / 2);
    }
  }
  for (Index i = 0; i < kSearchBatchSize; ++i) {
    const Index left = left_knots[i];
    const double fraction =
        x[i] > knots[left] ? (x[i] - knots[left]) / (knots[left + 1] - knots[left]) : 0;
    const double quantile =
        levels[left] + (fraction < 1 ? fraction : 1) * (levels[left + 1] - levels[left]);
    x[i] = std::isnan(x[i]) ? 0.5 : quantile;
  }
}

// Writes the centered, scaled and clamped values of encoding.columns to `out`, starting at
// column 1. It processes 4 columns at a time, so that their centers and scales stay in registers
// and each row needs one vector store. If fewer than 4 columns remain, the unused lanes repeat the
// last one.
template <class T>
void standardize_columns(const Encoding& encoding, Table<T> features, Index first_row,
                         Matrix<float> out) {
  using Double2 = double __attribute__((vector_size(16)));
  using Float4 = float __attribute__((vector_size(16)));
  const Index n_columns = std::ssize(encoding.columns);
  const Float4 high = math::splat<Float4>(static_cast<float>(encoding.limit)), low = -high;
  for (Index first = 0; first < n_columns; first += 4) {
    Index indices[4];
    const T* column_data[4];
    for (Index lane = 0; lane < 4; ++lane) {
      indices[lane] = std::min(first + lane, n_columns - 1);
      column_data[lane] = features.data + encoding.columns[indices[lane]] * features.col_stride;
    }
    const auto gather_pair = [&](std::span<const double> values, int i) {
      return Double2{values[indices[i]], values[indices[i + 1]]};
    };
    const Double2 centers[] = {gather_pair(encoding.centers, 0), gather_pair(encoding.centers, 2)};
    const Double2 scales[] = {gather_pair(encoding.scales, 0), gather_pair(encoding.scales, 2)};
    for (Index row = 0; row < out.rows; ++row) {
      const Index offset = (first_row + row) * features.row_stride;
      const Double2 a =
          (Double2{column_data[0][offset], column_data[1][offset]} - centers[0]) * scales[0];
      const Double2 b =
          (Double2{column_data[2][offset], column_data[3][offset]} - centers[1]) * scales[1];
      const Float4 scaled{static_cast<float>(a[0]), static_cast<float>(a[1]),
                          static_cast<float>(b[0]), static_cast<float>(b[1])};
      // NaN is unequal to itself, so a missing value becomes 0.
      const Float4 clamped =
          scaled == scaled ? math::clamp_max(math::clamp_min(scaled, low), high) : Float4{};
      if (first + 4 <= n_columns) {
        std::memcpy(&out[row][1 + first], &clamped, sizeof clamped);
      } else {
        for (Index i = first; i < n_columns; ++i) out[row][1 + i] = clamped[i - first];
      }
    }
  }
}

}  // namespace

template <class T>
void encode_rows(const Encoding& encoding, Table<T> features, Index first_row, bool with_ramps,
                 Matrix<float> out) {
  for (Index row = 0; row < out.rows; ++row) out[row][0] = 1;
  standardize_columns(encoding, features, first_row, out);
  Index out_column = 1 + std::ssize(encoding.columns);
  for (const Index column : encoding.flag_columns) {
    for (Index row = 0; row < out.rows; ++row) {
      out[row][out_column] = std::isnan(features(first_row + row, column));
    }
    ++out_column;
  }
  for (Index i = 0; with_ramps && i < std::ssize(encoding.ramp_columns); ++i, ++out_column) {
    for (Index row = 0; row < out.rows; row += kSearchBatchSize) {
      const Index count = std::min(kSearchBatchSize, out.rows - row);
      double x[kSearchBatchSize] = {};
      for (Index k = 0; k < count; ++k) {
        x[k] = features(first_row + row + k, encoding.ramp_columns[i]);
      }
      interpolate_quantiles(x, encoding.knots[i], encoding.levels[i], encoding.knots.cols);
      for (Index k = 0; k < count; ++k) out[row + k][out_column] = static_cast<float>(x[k]);
    }
  }
}

template <class T>
void encode(const Encoding& encoding, Table<T> features, Matrix<float> out,
            const Execution& execution) {
  // encode_rows() iterates over columns, so each call gets a block of rows that fits in cache.
  constexpr Index kRowsPerBlock = 128;
  const double cycles_per_row = 20.0 * out.cols;
  parallel_for_rows(features.rows, cycles_per_row, execution, [&](Index begin, Index end) {
    for (Index row = begin; row < end; row += kRowsPerBlock) {
      encode_rows(encoding, features, row, /*with_ramps=*/true,
                  {out[row], std::min(kRowsPerBlock, end - row), out.cols});
    }
  });
}

template void encode_rows(const Encoding&, Table<float>, Index, bool, Matrix<float>);
template void encode_rows(const Encoding&, Table<double>, Index, bool, Matrix<float>);
template void encode(const Encoding&, Table<float>, Matrix<float>, const Execution&);
template void encode(const Encoding&, Table<double>, Matrix<float>, const Execution&);

}  // namespace labelrank::network
