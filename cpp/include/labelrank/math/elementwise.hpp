// Element-wise math, as templates over scalars and GCC/Clang vectors of float. All headers in math/
// compile for both the host and CUDA devices.
//
// They use __builtin_bit_cast, because std::bit_cast is not callable in device code, and an
// unoptimized build would emit it out of line in files that are compiled for AVX.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

// Forces inlining. Otherwise the linker could pick a copy of the function that was compiled for AVX
// and call it on a CPU without AVX.
#ifdef __CUDACC__
#define LABELRANK_INLINE __host__ __device__ __forceinline__
#else
#define LABELRANK_INLINE inline __attribute__((always_inline))
#endif

namespace labelrank::math {

// Bits<T> has one unsigned 32-bit integer per float in T. Vector types specialize BitsOf.
template <class T>
struct BitsOf {
  using type = std::uint32_t;
};
template <class T>
using Bits = typename BitsOf<T>::type;

// Broadcasts `value` to every lane of T. Subtracting zero compiles to nothing, unlike adding it.
template <class T, class Scalar>
LABELRANK_INLINE T splat(Scalar value) {
  return value - T{};
}

// Returns max(x, low), or NaN if `x` is NaN.
template <class T>
LABELRANK_INLINE T clamp_min(T x, T low) {
  return low > x ? low : x;
}

// Returns min(x, high), or NaN if `x` is NaN.
template <class T>
LABELRANK_INLINE T clamp_max(T x, T high) {
  return high < x ? high : x;
}

// Returns `x` limited to [low, high], or NaN if `x` is NaN.
template <class T, class Scalar>
LABELRANK_INLINE T clamp(T x, Scalar low, Scalar high) {
  return clamp_max(clamp_min(x, splat<T>(low)), splat<T>(high));
}

// Returns the square root of each lane.
template <class T>
LABELRANK_INLINE T sqrt(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::sqrt(x);
  } else {
    T root{};
    for (unsigned lane = 0; lane < sizeof(T) / sizeof(float); ++lane) {
      root[lane] = __builtin_sqrtf(x[lane]);
    }
    return root;
  }
}

// 1.5 * 2^23. Adding it to a float x with |x| < 2^22 puts round(x) in the low mantissa bits.
constexpr float kRoundingShift = 12582912.0f;

// Rounds to the nearest integer, with ties to even. The float versions require |x| < 2^22.
template <class T>
LABELRANK_INLINE T round(T x) {
  return (x + kRoundingShift) - kRoundingShift;
}
LABELRANK_INLINE double round(double x) { return std::rint(x); }

constexpr double kLog2E = std::numbers::log2e;

// Returns 2^x with a relative error below 3e-7. `x` is clamped to [-125, 125].
template <class T>
LABELRANK_INLINE T exp2(T x) {
  x = clamp(x, -125.0f, 125.0f);
  const T shifted = x + kRoundingShift;
  const T fraction = x - (shifted - kRoundingShift);
  // The polynomial is evaluated in pairs of terms, for a shorter dependency chain than Horner's.
  const T square = fraction * fraction;
  const T high_terms = (fraction * 1.32647313e-3f + 9.67151275e-3f) * square +
                       (fraction * 5.55073373e-2f + 2.40222421e-1f);
  const T power = high_terms * square + (fraction * 6.93146978e-1f + 1.0f);
  return power * __builtin_bit_cast(T, (__builtin_bit_cast(Bits<T>, shifted) << 23) + 0x3f800000u);
}
#ifdef __CUDA_ARCH__
// A single GPU instruction. It does not clamp `x`, so callers must accept 0 and infinity.
LABELRANK_INLINE float exp2(float x) { return exp2f(x); }
#endif
LABELRANK_INLINE double exp2(double x) { return std::exp2(clamp(x, -1000.0, 1000.0)); }

// Returns log2(x) for a positive, normal float. The error is below 2e-7 plus the result's rounding.
template <class T>
LABELRANK_INLINE T log2(T x) {
  constexpr std::uint32_t kSqrtHalfBits = 0x3f3504f3u;  // `mantissa` is in [sqrt(0.5), sqrt(2))
  const Bits<T> shifted = __builtin_bit_cast(Bits<T>, x) + (0x3f800000u - kSqrtHalfBits);
  const T exponent = __builtin_bit_cast(T, (shifted >> 23) | 0x4b000000u) - (8388608.0f + 127);
  const T mantissa = __builtin_bit_cast(T, (shifted & 0x7fffffu) + kSqrtHalfBits);
  // log(mantissa) = 2 * atanh(s), by its Taylor series.
  const T s = (mantissa - 1.0f) / (mantissa + 1.0f), square = s * s;
  const T series = ((square * (1.0f / 7) + 0.2f) * square + 1.0f / 3) * square + 1.0f;
  return s * static_cast<float>(2 * kLog2E) * series + exponent;
}

// Returns 1 / (1 + exp(-x)).
template <class T>
LABELRANK_INLINE T sigmoid(T x) {
  return 1.0f / (1.0f + exp2(x * static_cast<float>(-kLog2E)));
}

}  // namespace labelrank::math
