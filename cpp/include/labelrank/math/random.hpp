// Counter-based random numbers. Each value is a pure function of a key and a counter, so it does
// not depend on the SIMD lane, thread or device that computes it, nor on the order of evaluation.
#pragma once

#include "labelrank/math/elementwise.hpp"

namespace labelrank::math {

// MurmurHash3's finalizer, a bijection on 32-bit integers. U is std::uint32_t or a vector of it.
template <class U>
LABELRANK_INLINE U mix_bits(U x) {
  x = (x ^ (x >> 16)) * 0x85ebca6bu;
  x = (x ^ (x >> 13)) * 0xc2b2ae35u;
  return x ^ (x >> 16);
}

// A stateless generator. Equal counters give equal values.
struct Random {
  std::uint32_t key;

  // Returns 32 random bits per lane of `counter`.
  template <class U>
  LABELRANK_INLINE U bits(U counter) const {
    return mix_bits((counter * 0x9e3779b9u) ^ key);
  }

  // Returns an independent generator for each `stream_id`.
  LABELRANK_INLINE Random fork(std::uint32_t stream_id) const {
    return {mix_bits(bits(stream_id) + 1)};
  }

  // Returns a uniform value in [0, 1). T is float or a vector of float.
  template <class T>
  LABELRANK_INLINE T uniform(Bits<T> counter) const {
    return __builtin_bit_cast(T, (bits(counter) >> 9) | 0x3f800000u) - 1.0f;
  }

  // Returns a uniform integer in [0, n).
  LABELRANK_INLINE std::uint32_t uniform_int(std::uint32_t n, std::uint32_t counter) const {
    return static_cast<std::uint32_t>((std::uint64_t{bits(counter)} * n) >> 32);
  }

  // Returns the inverted dropout factor: 0 with probability `rate`, and otherwise 1 / (1 - rate).
  template <class T>
  LABELRANK_INLINE T dropout_factor(Bits<T> counter, float rate) const {
    return uniform<T>(counter) < rate ? T{} : splat<T>(1 / (1 - rate));
  }
};

// A random permutation of [0, n), for n >= 1, that is evaluated on demand in O(1) memory.
class RandomPermutation {
 public:
  LABELRANK_INLINE RandomPermutation(std::uint32_t n, Random random) : n_(n) {
    int bit_width = 0;
    while (bit_width < 32 && (n - 1) >> bit_width) ++bit_width;
    mask_ = static_cast<std::uint32_t>((std::uint64_t{1} << bit_width) - 1);
    shift_ = bit_width / 2 + 1;
    for (std::uint32_t round = 0; round < kRoundCount; ++round) keys_[round] = random.bits(round);
  }

  // Returns the element at `index`, which must be in [0, n).
  LABELRANK_INLINE std::uint32_t operator()(std::uint32_t index) const {
    // Cycle walking: repeats a bijection on [0, mask_] until the result is below n.
    do {
      for (const std::uint32_t key : keys_) {
        index = (index * (key | 1) + (key >> 11)) & mask_;
        index ^= index >> shift_;
      }
    } while (index >= n_);
    return index;
  }

 private:
  static constexpr std::uint32_t kRoundCount = 3;
  std::uint32_t n_, mask_, keys_[kRoundCount];
  int shift_;
};

}  // namespace labelrank::math
