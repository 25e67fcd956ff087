// The SIMD vector type and helpers for the instruction set of this translation unit.
//
// Each kernels/ directory is compiled once per instruction set, with LABELRANK_LANES set to the
// number of floats per vector. That code must use raw pointers and internal linkage: a standard
// library template could be emitted as a weak symbol with AVX instructions, which the linker could
// then select for callers on a CPU without AVX.
#pragma once

#include <cstring>
#include <utility>

#include "labelrank/math/elementwise.hpp"

#ifdef __SSE__
#include <immintrin.h>
#endif

namespace labelrank {
namespace {

constexpr int kLanes = LABELRANK_LANES;

// kLanes floats, kLanes 32-bit integers, and 4 floats.
using Vector = float __attribute__((vector_size(4 * kLanes)));
using VectorBits = std::uint32_t __attribute__((vector_size(4 * kLanes)));
using Vector4 = float __attribute__((vector_size(16)));

// Loads a vector from `source`, which needs only the alignment of a float.
template <class T = Vector>
LABELRANK_INLINE T load(const float* source) {
  typedef T Unaligned __attribute__((aligned(4)));
  return *reinterpret_cast<const Unaligned*>(source);
}

// Stores a vector at `destination`, which needs only the alignment of a float.
template <class T>
LABELRANK_INLINE void store(float* destination, T value) {
  typedef T Unaligned __attribute__((aligned(4)));
  *reinterpret_cast<Unaligned*>(destination) = value;
}

// Returns {0, 1, ..., kLanes - 1}.
LABELRANK_INLINE VectorBits make_lane_indices() {
  VectorBits indices{};
  for (int lane = 0; lane < kLanes; ++lane) indices[lane] = lane;
  return indices;
}

// Returns the element-wise sum of the groups of 4 consecutive lanes of `v`.
LABELRANK_INLINE Vector4 reduce_to_vector4(Vector v) {
  Vector4 sum{v[0], v[1], v[2], v[3]};
  for (int i = 4; i < kLanes; i += 4) sum += Vector4{v[i], v[i + 1], v[i + 2], v[i + 3]};
  return sum;
}

// Returns the sum of all lanes of `v`.
LABELRANK_INLINE float sum_lanes(Vector v) {
  const Vector4 sums = reduce_to_vector4(v);
  return sums[0] + sums[1] + sums[2] + sums[3];
}

// Within each group of 4 lanes, returns {a[i], b[i], a[i + 1], b[i + 1]} for i = First, or
// {a[i], a[i + 1], b[i], b[i + 1]} if Pairs is true. Either compiles to one shuffle instruction.
template <int First, bool Pairs, int... Lane>
LABELRANK_INLINE Vector interleave(Vector a, Vector b, std::integer_sequence<int, Lane...>) {
  return Vector{
      (Lane & (Pairs ? 2 : 1) ? b : a)[Lane / 4 * 4 + First + (Pairs ? Lane : Lane / 2) % 2]...};
}

// Adds the upper 2 lanes of each group of 4 to the lower 2, and interleaves the sums of `a` and
// `b`.
template <bool Pairs>
LABELRANK_INLINE Vector add_halves(Vector a, Vector b) {
  constexpr std::make_integer_sequence<int, kLanes> lanes;
  return interleave<0, Pairs>(a, b, lanes) + interleave<2, Pairs>(a, b, lanes);
}

// Returns the sum of the lanes of each of the four arguments.
LABELRANK_INLINE Vector4 sum_lanes(Vector a, Vector b, Vector c, Vector d) {
  return reduce_to_vector4(add_halves<true>(add_halves<false>(a, b), add_halves<false>(c, d)));
}

}  // namespace
}  // namespace labelrank

namespace labelrank::math {

template <>
struct BitsOf<Vector> {
  using type = VectorBits;
};

// With a constant bound, GCC compiles the generic clamp_min and clamp_max to a comparison and a
// blend, which is slow without the mask registers of AVX-512. These intrinsics return their second
// operand if either is NaN, so they also propagate a NaN in `x`.
#if defined(__AVX__) && LABELRANK_LANES == 8
#define LABELRANK_INTRINSIC(name) _mm256_##name##_ps
#elif defined(__SSE__) && LABELRANK_LANES == 4
#define LABELRANK_INTRINSIC(name) _mm_##name##_ps
#endif
#ifdef LABELRANK_INTRINSIC
template <>
LABELRANK_INLINE Vector clamp_min(Vector x, Vector low) {
  return LABELRANK_INTRINSIC(max)(low, x);
}
template <>
LABELRANK_INLINE Vector clamp_max(Vector x, Vector high) {
  return LABELRANK_INTRINSIC(min)(high, x);
}
#endif

}  // namespace labelrank::math
