// Detects the SIMD instruction sets of the CPU, and selects the one that the kernels use.
#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "labelrank/runtime.hpp"

namespace labelrank {

std::vector<std::string> get_supported_isas() {
  std::vector<std::string> names{"baseline"};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    names.emplace_back("avx2");
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq")) {
      names.emplace_back("avx512");
    }
  }
#endif
  return names;
}

const std::string& get_active_isa() {
  static const std::string active_isa = [] {
    const std::vector<std::string> names = get_supported_isas();
    const char* requested = std::getenv("LABELRANK_ISA");
    if (!requested || !*requested) return names.back();
    if (std::find(names.begin(), names.end(), requested) != names.end())
      return std::string(requested);
    std::string message = std::string("LABELRANK_ISA=") + requested +
                          " is unknown or unsupported on this CPU. Unset it, or use one of:";
    for (const std::string& name : names) message += " " + name;
    throw std::invalid_argument(message);
  }();
  return active_isa;
}

}  // namespace labelrank
