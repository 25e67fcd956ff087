// The two SIMD methods that rank the pixels of a window: pairwise comparison, and lookup in a
// cumulative histogram. Both define a pixel's rank as the number of smaller pixels in the window
// minus the number of larger ones.
//
// A panel is a block of kPanelWidth windows. A level is a pixel's bin in the histogram.
#pragma once

#include "image/kernels.hpp"
#include "runtime/simd.hpp"

namespace labelrank::image {
namespace {

// Calls sum_block(begin, end) for consecutive blocks of [0, size). Callers sum within a block in
// float and across blocks in double, which bounds the rounding error for large windows.
template <class SumBlock>
LABELRANK_INLINE void for_each_summation_block(Index size, SumBlock sum_block) {
  constexpr Index kBlockSize = 64 * kLanes;
  for (Index begin = 0; begin < size; begin += kBlockSize) {
    sum_block(begin, size - begin < kBlockSize ? size : begin + kBlockSize);
  }
}

// Ranks at most kPairwiseBatchSize windows by comparing all pairs of their pixels. Each SIMD lane
// holds one window. Ranks are integers of the same size as the pixel type T, so that the mask of a
// comparison can be added to them directly. Call the three methods in order.
template <class T>
class PairwiseRanker {
 public:
  // Copies the pixels of the windows [first, first + count) of `image` to pixels_. The windows of
  // one output row form a run in which each pixel position is contiguous in the image.
  LABELRANK_INLINE void gather_pixels(const T* image, Shape image_shape, Shape window, Index first,
                                      int count) {
    const Index output_width = image_shape.get_output_shape(window).width;
    const T* image_end = image + image_shape.size();
    for (Index lane = 0, y = first / output_width, x = first % output_width; lane < count;
         x = 0, ++y) {
      const Index run_length = output_width - x < count - lane ? output_width - x : count - lane;
      for (Index pixel = 0, dy = 0; dy < window.height; ++dy) {
        for (Index dx = 0; dx < window.width; ++dx, ++pixel) {
          const T* source = image + (y + dy) * image_shape.width + x + dx;
          T* destination = pixels_[pixel] + lane;
          // Whole vectors are copied unless that would read beyond the image. The excess elements
          // are overwritten by the next run, or lie in unused lanes.
          if (image_end - source < run_length + kPixelLanes) {
            memcpy(destination, source, run_length * sizeof(T));
          } else {
            for (Index i = 0; i < run_length; i += kPixelLanes) {
              memcpy(destination + i, source + i, sizeof(PixelVector));
            }
          }
        }
      }
      lane += run_length;
    }
  }

  // Sets each pixel's rank to the sum of sign(pixel - other) over the other pixels of its window.
  LABELRANK_INLINE void compute_ranks(Index n_pixels, int count) {
    for (Index i = 0; i < n_pixels; ++i) memset(ranks_[i], 0, sizeof ranks_[i]);
    for (int lane = 0; lane < count; lane += kPixelLanes) {
      const auto get_pixel = [&](Index i) {
        return *reinterpret_cast<PixelVector*>(pixels_[i] + lane);
      };
      const auto get_rank = [&](Index i) -> RankVector& {
        return *reinterpret_cast<RankVector*>(ranks_[i] + lane);
      };
      // Returns sign(a - b). A vector comparison yields -1 where it is true.
      const auto compare = [](PixelVector a, PixelVector b) {
        return RankVector((a < b) - (a > b));
      };
      // Each pair is compared once. Unrolling i by 2 halves the inner loop's memory accesses.
      for (Index i = 0; i + 1 < n_pixels; i += 2) {
        const PixelVector a = get_pixel(i), b = get_pixel(i + 1);
        RankVector a_rank = get_rank(i) + compare(a, b), b_rank = get_rank(i + 1) - compare(a, b);
        for (Index j = i + 2; j < n_pixels; ++j) {
          const RankVector a_sign = compare(a, get_pixel(j)), b_sign = compare(b, get_pixel(j));
          a_rank += a_sign;
          b_rank += b_sign;
          get_rank(j) -= a_sign + b_sign;
        }
        get_rank(i) = a_rank;
        get_rank(i + 1) = b_rank;
      }
    }
  }

  // Converts the ranks of the kPanelWidth windows that start at `first_lane` to float, and writes
  // them to `ranks`, of shape (n_pixels, kPanelWidth). Writes 1 / the L2 norm of each window's
  // ranks to `inverse_norms`, or 0 if the window is constant.
  LABELRANK_INLINE void store_panel(Index n_pixels, int first_lane, float* __restrict ranks,
                                    float* __restrict inverse_norms) const {
    Vector squared_norms[kPanelWidth / kLanes] = {};
    for (Index i = 0; i < n_pixels; ++i, ranks += kPanelWidth) {
      const Rank* integer_ranks = ranks_[i] + first_lane;
#pragma GCC unroll 1
      for (int lane = 0; lane < kPanelWidth; ++lane) {
        ranks[lane] = static_cast<float>(integer_ranks[lane]);
      }
      for (int v = 0; v < kPanelWidth / kLanes; ++v) {
        squared_norms[v] += load(ranks + v * kLanes) * load(ranks + v * kLanes);
      }
    }
    for (int v = 0; v < kPanelWidth / kLanes; ++v) {
      store(inverse_norms + v * kLanes,
            squared_norms[v] > 0.0f ? 1.0f / math::sqrt(squared_norms[v]) : Vector{});
    }
  }

 private:
  using Rank = std::conditional_t<sizeof(T) <= 2,
                                  std::conditional_t<sizeof(T) == 1, std::int8_t, std::int16_t>,
                                  std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>>;
  typedef T PixelVector __attribute__((vector_size(sizeof(Vector))));
  typedef Rank RankVector __attribute__((vector_size(sizeof(Vector))));
  static constexpr int kPixelLanes = sizeof(PixelVector) / sizeof(T);

  // Both are indexed as [pixel][window]. Each row of pixels_ has one vector of padding for the
  // excess elements that gather_pixels() copies.
  alignas(PixelVector) T pixels_[kMaxPairwisePixels][kPairwiseBatchSize + kPixelLanes];
  alignas(RankVector) Rank ranks_[kMaxPairwisePixels][kPairwiseBatchSize];
};

// Ranks the windows [first, first + count) of `image`, and writes one panel of `ranks` and
// `inverse_norms` per kPanelWidth windows.
template <class T>
void rank_pairwise(const T* image, Shape image_shape, Shape window, Index first, int count,
                   float* ranks, float* inverse_norms) {
  const Index n_pixels = window.size();
  PairwiseRanker<T> ranker;
  ranker.gather_pixels(image, image_shape, window, first, count);
  ranker.compute_ranks(n_pixels, count);
  for (int lane = 0; lane < count; lane += kPanelWidth) {
    ranker.store_panel(n_pixels, lane, ranks + lane * n_pixels, inverse_norms + lane);
  }
}

using IntVector = std::int32_t __attribute__((vector_size(sizeof(Vector))));

// Moves lane i of `v` to lane i + Shift, and fills the first Shift lanes with 0.
template <int Shift, int... Lane>
LABELRANK_INLINE IntVector shift_lanes_up(IntVector v, std::integer_sequence<int, Lane...>) {
  return IntVector{(Lane < Shift ? IntVector{} : v)[(kLanes + Lane - Shift) % kLanes]...};
}

// Returns the inclusive prefix sum of the lanes of `v`, in log2(kLanes) steps.
template <int Shift = 1>
LABELRANK_INLINE IntVector compute_prefix_sum(IntVector v) {
  if constexpr (Shift == kLanes) {
    return v;
  } else {
    return compute_prefix_sum<2 * Shift>(
        v + shift_lanes_up<Shift>(v, std::make_integer_sequence<int, kLanes>()));
  }
}

// Writes the ranks of one window, and returns 1 / their L2 norm, or 0 if the window is constant.
float rank_by_histogram(const WindowHistogram& window, float* __restrict ranks) {
  const Index n_pixels = window.shape.size(), width = window.shape.width;
  float* __restrict level_ranks = window.scratch;
  // The rank of a level is 2 * its inclusive cumulative count - its count - n_pixels. `carry` holds
  // twice the cumulative count of all previous vectors, minus n_pixels.
  IntVector carry = static_cast<std::int32_t>(-n_pixels) - IntVector{};
  for (Index level = 0; level < window.n_levels; level += kLanes) {
    IntVector counts;
    memcpy(&counts, window.counts + level, sizeof counts);
    const IntVector doubled_sums = compute_prefix_sum(counts + counts);
    store(level_ranks + level, __builtin_convertvector(carry + doubled_sums - counts, Vector));
    carry += doubled_sums[kLanes - 1];
  }
  for (Index y = 0; y < window.shape.height; ++y) {
    const std::int32_t* levels = window.levels + y * window.row_stride;
    for (Index x = 0; x < width; ++x) ranks[y * width + x] = level_ranks[levels[x]];
  }
  double squared_norm = 0;
  for_each_summation_block(round_up_to_panel(n_pixels), [&](Index begin, Index end) {
    Vector sum{};
    for (Index i = begin; i < end; i += kLanes) sum += load(ranks + i) * load(ranks + i);
    squared_norm += sum_lanes(sum);
  });
  return squared_norm > 0 ? static_cast<float>(1 / __builtin_sqrt(squared_norm)) : 0;
}

}  // namespace
}  // namespace labelrank::image
