# Builds the Python extension module labelrank._core from the CPU core and, if enabled, the CUDA
# back end.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(_core NO_EXTRAS
  image.cpp
  module.cpp
  neighbors.cpp
  network.cpp
  network_grid.cpp
  preference_net.cpp
  rankings.cpp
  tree.cpp)
target_link_libraries(_core PRIVATE labelrank $<TARGET_NAME_IF_EXISTS:labelrank_cuda>)
if(LABELRANK_SANITIZE)
  # Optimizing pybind11's templates under a sanitizer is slow, and they contain no hot loop.
  target_compile_options(_core PRIVATE -O0)
endif()
install(TARGETS _core DESTINATION labelrank)
