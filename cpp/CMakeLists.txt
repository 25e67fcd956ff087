find_package(Threads REQUIRED)

add_library(labelrank STATIC
  src/image/branch_trainer.cpp
  src/image/feature_extractor.cpp
  src/image/pixels.cpp
  src/image/pooling.cpp
  src/image/predict.cpp
  src/image/scan.cpp
  src/image/train.cpp
  src/neighbors/completion.cpp
  src/neighbors/local_models.cpp
  src/network/column_summary.cpp
  src/network/encoding.cpp
  src/network/job.cpp
  src/network/objective.cpp
  src/network/predict.cpp
  src/network/sharded_trainer.cpp
  src/network/train.cpp
  src/rankings/agreement.cpp
  src/rankings/kemeny.cpp
  src/rankings/plackett_luce.cpp
  src/rankings/positions.cpp
  src/rankings/ties.cpp
  src/rankings/top_k_metrics.cpp
  src/rankings/wins.cpp
  src/runtime/isa.cpp
  src/runtime/parallel.cpp
  src/runtime/round_scheduler.cpp
  src/runtime/thread_pool.cpp
  src/tree/grow.cpp
  src/tree/predict.cpp
  src/tree/splitters.cpp
  src/tree/training_data.cpp)
target_include_directories(labelrank
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE src)
target_compile_features(labelrank PUBLIC cxx_std_20)
target_link_libraries(labelrank PUBLIC Threads::Threads)

# Compiles the kernels for the instruction set `isa`, whose vectors hold `lane_count` floats.
# The remaining arguments are its compiler flags.
function(add_kernels isa lane_count)
  add_library(kernels_${isa} OBJECT
    src/image/kernels/kernels.cpp src/network/kernels/kernels.cpp src/tree/kernels/kernels.cpp)
  target_include_directories(kernels_${isa} PRIVATE include src)
  target_compile_definitions(kernels_${isa} PRIVATE
    LABELRANK_KERNELS=${isa}_kernels LABELRANK_LANES=${lane_count})
  target_compile_options(kernels_${isa} PRIVATE ${ARGN})
  target_sources(labelrank PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

add_kernels(baseline 4)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" LABELRANK_X86)
if(LABELRANK_X86)
  add_kernels(avx2 8 -mavx2 -mfma)
  add_kernels(avx512 16 -mavx512f -mavx512bw -mavx512dq -mfma)
endif()
