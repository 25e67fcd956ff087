// An owning float array with the alignment that SIMD kernels require.
#pragma once

#include <algorithm>
#include <memory>
#include <new>

#include "labelrank/matrix.hpp"

namespace labelrank {

// A zero-initialized array of `size` floats, aligned to a 64-byte cache line. As with
// std::unique_ptr, it is move-only, and the elements of a const buffer are mutable.
class AlignedBuffer {
 public:
  explicit AlignedBuffer(Index size)
      : data_(static_cast<float*>(::operator new(size * sizeof(float), kAlignment))) {
    std::fill_n(data(), size, 0.0f);
  }
  float* data() const { return data_.get(); }
  float& operator[](Index index) const { return data()[index]; }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Deleter {
    void operator()(float* data) const { ::operator delete(data, kAlignment); }
  };
  std::unique_ptr<float, Deleter> data_;
};

}  // namespace labelrank
