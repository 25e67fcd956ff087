// Seeded random input for the benchmarks.
#pragma once

#include <vector>

#include "labelrank/math/random.hpp"
#include "labelrank/matrix.hpp"

namespace labelrank {

// Returns `size` random 32-bit integers, each converted to T.
template <class T>
std::vector<T> make_random_values(Index size) {
  std::vector<T> values(size);
  std::uint32_t counter = 0;
  for (T& value : values) value = static_cast<T>(math::Random{1}.bits(counter++));
  return values;
}

}  // namespace labelrank
