# Builds the CPU emulator of the CUDA runtime, which replaces nvcc if LABELRANK_CUDA is EMULATED.
#
# The emulator switches stacks, which the sanitizers cannot track, so it is compiled without them.
# Code that links to it is still instrumented.
add_library(cuda_emulator STATIC device.cpp grid.cpp)
target_include_directories(cuda_emulator PUBLIC .)
target_compile_definitions(cuda_emulator PRIVATE __SANITIZE_ADDRESS__)
target_compile_options(cuda_emulator
  PRIVATE -fno-sanitize=all -O2 -U_FORTIFY_SOURCE -fcf-protection=none
  INTERFACE -fno-strict-aliasing -Wno-unknown-pragmas)
