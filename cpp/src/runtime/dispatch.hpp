// Runtime selection between the copies of a kernel table that are compiled per instruction set.
#pragma once

#include "labelrank/runtime.hpp"

// Evaluates to the table for get_active_isa(). The comma expression validates LABELRANK_ISA on
// platforms that have only the baseline table.
#ifdef __x86_64__
#define LABELRANK_ACTIVE_KERNELS                 \
  (get_active_isa() == "avx512" ? avx512_kernels \
   : get_active_isa() == "avx2" ? avx2_kernels   \
                                : baseline_kernels)
#else
#define LABELRANK_ACTIVE_KERNELS (get_active_isa(), baseline_kernels)
#endif

// Declares one KernelTable, a struct of function pointers, per instruction set, and defines
// get_kernels(), which returns the active one.
#define LABELRANK_DISPATCH(KernelTable)                                    \
  extern const KernelTable baseline_kernels, avx2_kernels, avx512_kernels; \
  inline const KernelTable& get_kernels() {                                \
    static const KernelTable& active_table = LABELRANK_ACTIVE_KERNELS;     \
    return active_table;                                                   \
  }
