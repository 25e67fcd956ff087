// Maps pixel values of any type to small non-negative integers, which can index a histogram.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <vector>

#include "labelrank/image/images.hpp"

namespace labelrank::image {

// The gray level of each pixel in a rectangle of an image. Levels preserve the order of the pixels,
// including ties. The level of an 8-bit pixel is its value minus the minimum value. For wider
// types, it is the pixel's dense rank: the number of distinct smaller values.
template <class T>
class GrayLevels {
 public:
  // Computes the levels of a non-empty rectangle whose rows start `row_stride` pixels apart.
  void assign(const T* pixels, Index row_stride, Shape shape) {
    levels_.resize(shape.size());
    if constexpr (sizeof(T) == 1) {
      assign_byte_levels(pixels, row_stride, shape);
    } else {
      items_.resize(shape.size());
      for (Index y = 0, index = 0; y < shape.height; ++y) {
        for (Index x = 0; x < shape.width; ++x, ++index) {
          items_[index] = {make_sort_key(pixels[y * row_stride + x]),
                           static_cast<std::int32_t>(index)};
        }
      }
      radix_sort_items();
      assign_dense_ranks();
    }
  }

  // Returns the levels in row-major order without padding. Each is in [0, get_level_count()).
  const std::int32_t* data() const { return levels_.data(); }
  Index get_level_count() const { return level_count_; }

 private:
  using Key = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  struct SortItem {
    Key key;
    std::int32_t pixel_index;
  };

  // Returns an unsigned integer with the same order as `value`. -0.0 and +0.0 have the same key.
  static Key make_sort_key(T value) {
    if constexpr (std::is_integral_v<T>) {
      return value;
    } else {
      constexpr Key kSignBit = Key{1} << (8 * sizeof(Key) - 1);
      const Key bits = std::bit_cast<Key>(value);
      return bits & kSignBit ? Key{0} - bits : bits | kSignBit;
    }
  }

  void assign_byte_levels(const T* pixels, Index row_stride, Shape shape) {
    for (Index y = 0; y < shape.height; ++y) {
      std::copy_n(pixels + y * row_stride, shape.width, &levels_[y * shape.width]);
    }
    std::int32_t min_value = 255, max_value = 0;
    for (const std::int32_t level : levels_) {
      min_value = std::min(min_value, level);
      max_value = std::max(max_value, level);
    }
    for (std::int32_t& level : levels_) level -= min_value;
    level_count_ = max_value - min_value + 1;
  }

  // Sorts items_ by key with a least-significant-digit radix sort, which avoids the branch
  // mispredictions of a comparison sort. It skips each byte that is equal in all keys.
  void radix_sort_items() {
    // Each row first holds the histogram of one byte, and then each bucket's next output index.
    std::array<std::array<std::int32_t, 256>, sizeof(T)> buckets{};
    const auto get_digit = [](const SortItem& item, unsigned byte) {
      return item.key >> 8 * byte & 255;
    };
    for (const SortItem& item : items_) {
      for (unsigned byte = 0; byte < sizeof(T); ++byte) ++buckets[byte][get_digit(item, byte)];
    }
    scratch_.resize(items_.size());
    for (unsigned byte = 0; byte < sizeof(T); ++byte) {
      auto& byte_buckets = buckets[byte];
      if (byte_buckets[get_digit(items_[0], byte)] == std::ssize(items_)) continue;
      std::exclusive_scan(byte_buckets.begin(), byte_buckets.end(), byte_buckets.begin(), 0);
      for (const SortItem& item : items_) scratch_[byte_buckets[get_digit(item, byte)]++] = item;
      items_.swap(scratch_);
    }
  }

  // Sets each pixel's level to the dense rank of its key. Requires items_ to be sorted.
  void assign_dense_ranks() {
    std::int32_t level = 0;
    Key previous_key = items_[0].key;
    for (const SortItem& item : items_) {
      level += item.key != previous_key;
      previous_key = item.key;
      levels_[item.pixel_index] = level;
    }
    level_count_ = level + 1;
  }

  std::vector<SortItem> items_, scratch_;
  std::vector<std::int32_t> levels_;
  Index level_count_ = 0;
};

}  // namespace labelrank::image
