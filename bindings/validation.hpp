// Argument checks that raise ValueError. The native core does not check sizes or indices, so each
// binding validates them before the call. A message is formatted only if its check fails.
#pragma once

#include <array>
#include <concepts>
#include <cstdio>
#include <map>
#include <string>
#include <string_view>

#include "labelrank/matrix.hpp"
#include "module.hpp"

namespace labelrank::bindings {

// The limit on a column count or layer size. A sum of a few such sizes fits in an int.
constexpr Index kMaxSize = 1 << 24;

// The shape (rows, cols) of a two-dimensional array.
using Shape2D = std::array<Index, 2>;

// Returns the shape of a Matrix or Table.
template <class View>
Shape2D get_shape(const View& view) {
  return {view.rows, view.cols};
}

// These overloads convert one part of an error message to text.
inline std::string format_value(std::string_view text) { return std::string(text); }
inline std::string format_value(std::integral auto value) { return std::to_string(value); }
inline std::string format_value(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%g", value);
  return text;
}
inline std::string format_value(Shape2D shape) {
  char text[48];
  std::snprintf(text, sizeof text, "(%td, %td)", shape[0], shape[1]);
  return text;
}

// Raises ValueError with the concatenation of `message_parts`.
template <class... Parts>
[[noreturn, gnu::cold]] void throw_value_error(Parts... message_parts) {
  std::string message;
  ((message += format_value(message_parts)), ...);
  throw py::value_error(message);
}

// Raises ValueError with the concatenation of `message_parts` unless `condition` is true.
template <class... Parts>
void require(bool condition, Parts... message_parts) {
  if (!condition) throw_value_error(message_parts...);
}

template <class T>
void check_positive(const char* name, T value) {
  require(value > 0, name, " must be positive, got ", value, ".");
}

// Requires min <= value <= max.
inline void check_range(const char* name, Index value, Index min, Index max) {
  require(value >= min && value <= max, name, " must be in [", min, ", ", max, "], got ", value,
          ".");
}

// Requires one element per `unit`, such as "row", of which there are `expected`.
inline void check_length(const char* name, Index actual, Index expected, const char* unit) {
  require(actual == expected, name, " must have length ", expected, " (one per ", unit, "), got ",
          actual, ".");
}

// Requires that two Matrix or Table views have the same shape.
template <class First, class Second>
void check_same_shape(const char* first_name, const First& first, const char* second_name,
                      const Second& second) {
  require(get_shape(first) == get_shape(second), first_name, " and ", second_name,
          " must have the same shape, got ", get_shape(first), " and ", get_shape(second), ".");
}

// Requires that all `indices` are in [0, size).
template <class T>
void check_indices(const char* name, std::span<const T> indices, Index size) {
  for (const T index : indices) {
    require(index >= 0 && index < size, "An index is out of range: ", name, " must be in [0, ",
            size, "), got ", index, ".");
  }
}

// Requires that all `weights` are in [0, limit), which excludes NaN.
template <class T>
void check_weights(std::span<const T> weights, T limit) {
  for (const T weight : weights) {
    require(weight >= 0 && weight < limit, "weights must be in the range [0, ", limit, "), got ",
            weight, ".");
  }
}

// Returns the enumerator that `options` maps the string `value` of the argument `name` to.
template <class Enum>
Enum parse_enum(const char* name, const std::string& value,
                const std::map<std::string, Enum>& options) {
  if (const auto match = options.find(value); match != options.end()) return match->second;
  std::string option_list;
  for (const auto& option : options) {
    option_list.append(option_list.empty() ? "'" : ", '").append(option.first).append("'");
  }
  throw_value_error(name, " must be one of ", option_list, ", got '", value, "'.");
}

}  // namespace labelrank::bindings
