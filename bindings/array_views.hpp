// NumPy argument types, and their conversion to the non-owning views of the native core. An array
// must outlive its views. A `name` parameter identifies the argument in error messages.
//
// A Matrix views a C-contiguous two-dimensional array, and a Table views one with any strides.
#pragma once

#include "validation.hpp"

namespace labelrank::bindings {

// With these flags, pybind11 copies an argument that has a different dtype or is not aligned. An
// array can be unaligned after deserialization, for example in a worker of a compute cluster.
constexpr int kConversionFlags =
    int{py::array::forcecast} | int{py::detail::npy_api::NPY_ARRAY_ALIGNED_};
// A C-contiguous array. An argument with any other layout is copied.
template <class T>
using Array = py::array_t<T, py::array::c_style | kConversionFlags>;
// An array with arbitrary strides.
template <class T>
using StridedArray = py::array_t<T, kConversionFlags>;

// Returns a pointer to the first element, or null if the array is empty.
template <class T>
const T* get_aligned_data(const py::array& array) {
  if (array.size() == 0) return nullptr;  // NumPy does not align empty arrays.
  require(reinterpret_cast<std::uintptr_t>(array.data()) % alignof(T) == 0,
          "An array argument is not aligned to ", alignof(T), " bytes. Pass a copy of it.");
  return static_cast<const T*>(array.data());
}

inline void check_two_dimensional(const char* name, const py::array& array) {
  require(array.ndim() == 2, name, " must have 2 dimensions, got ", array.ndim(), ".");
  require(array.shape(1) <= kMaxSize, name, " must have at most ", kMaxSize, " columns, got ",
          array.shape(1), ".");
}

// Returns a flat view of an array with any number of dimensions.
template <class T>
std::span<const T> as_span(const Array<T>& array) {
  return std::span(get_aligned_data<T>(array), array.size());
}

template <class T>
Matrix<const T> as_matrix(const char* name, const Array<T>& array) {
  check_two_dimensional(name, array);
  return {get_aligned_data<T>(array), array.shape(0), array.shape(1)};
}

// `array` must already be known to have two dimensions.
template <class T>
Matrix<T> as_mutable_matrix(Array<T>& array) {
  return {array.mutable_data(), array.shape(0), array.shape(1)};
}

template <class T>
Table<T> as_table(const char* name, const StridedArray<T>& array) {
  check_two_dimensional(name, array);
  const auto get_stride = [&](int axis) { return array.strides(axis) / Index{sizeof(T)}; };
  return {get_aligned_data<T>(array), array.shape(0), array.shape(1), get_stride(0), get_stride(1)};
}

// Returns `object` as an array to write to in place. Raises ValueError if that requires a copy,
// because the caller would not see the writes.
template <class T>
Array<T> as_output_array(const char* name, const py::object& object) {
  Array<T> array(object);
  if (!array.is(object)) {
    throw_value_error(name,
                      " is written in place, so it must be a C-contiguous, aligned array of dtype ",
                      std::string(py::str(array.dtype())), ".");
  }
  return array;
}

// Returns function(table), where `table` is a Table<float> for float32 features, and otherwise a
// Table<double> of the features converted to float64.
template <class Function>
auto dispatch_feature_type(const py::array& features, Function function) {
  if (py::isinstance<StridedArray<float>>(features)) {
    const StridedArray<float> array(features);
    return function(as_table("features", array));
  }
  const StridedArray<double> array(features);
  return function(as_table("features", array));
}

}  // namespace labelrank::bindings
