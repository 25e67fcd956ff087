# Debian 12's CMake 3.25.1 cannot enable C++20 for nvcc.
cmake_minimum_required(VERSION 3.26)

file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9]+(\\.[0-9]+)+" version "${version}")
project(labelrank VERSION ${version} LANGUAGES CXX)

option(LABELRANK_BENCHMARKS "Build the C++ benchmarks (needs Google Benchmark)" OFF)
option(LABELRANK_WERROR "Treat compiler warnings as errors" OFF)
set(LABELRANK_SANITIZE "$ENV{LABELRANK_SANITIZE}" CACHE STRING
  "Value of -fsanitize: 'address,undefined' or 'thread'")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# No -ffast-math: NaN marks an unknown label.
set(cxx_options -Wall -Wextra -fno-math-errno -fno-trapping-math -ffp-contract=fast)
if(LABELRANK_WERROR)
  list(APPEND cxx_options -Werror)
endif()

include(cuda/toolchain.cmake)
if(cuda_mode STREQUAL "EMULATED")
  set(LABELRANK_SANITIZE address,undefined)
endif()
if(LABELRANK_SANITIZE)
  list(APPEND cxx_options -fsanitize=${LABELRANK_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${LABELRANK_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>")

add_subdirectory(cpp)
if(cuda_mode)
  add_subdirectory(cuda)
endif()
if(SKBUILD)
  add_subdirectory(bindings)
elseif(NOT LABELRANK_SANITIZE)
  include(cmake/install.cmake)
endif()
if(LABELRANK_BENCHMARKS)
  add_subdirectory(bench)
endif()
