# Builds the CUDA back end as the static library labelrank_cuda, with nvcc or on the CPU emulator.

set(training_sources network/general/train.cu network/sharded/train.cu)
set(device_sources
  ${training_sources}
  image/train.cu
  image/feature_maps.cu
  image/scan.cu
  network/ensemble.cu
  runtime/device_query.cu)
add_library(labelrank_cuda STATIC
  ${device_sources}
  image/image_loader.cpp
  image/predict.cpp
  network/data_loader.cpp
  network/device_weights.cpp
  network/predict.cpp
  network/sharded/job.cpp
  network/sharded/planner.cpp
  network/train.cpp
  runtime/allocator.cpp
  runtime/device_context.cpp
  runtime/errors.cpp
  runtime/packed_transfer.cpp
  runtime/stream.cpp)
target_include_directories(labelrank_cuda
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE .)
set_target_properties(labelrank_cuda PROPERTIES EXPORT_NAME cuda)
target_compile_definitions(labelrank_cuda PUBLIC LABELRANK_WITH_CUDA)
target_link_libraries(labelrank_cuda PUBLIC labelrank)

if(cuda_mode STREQUAL "EMULATED")
  set_source_files_properties(${device_sources} PROPERTIES LANGUAGE CXX)
  add_subdirectory(../tests/emulator emulator)
  target_link_libraries(labelrank_cuda PRIVATE cuda_emulator)
else()
  # IEEE-exact division and sqrt would add a branch to every activation and weight update.
  set(nvcc_options --prec-div=false --prec-sqrt=false --threads=2 -Xptxas=--warn-on-spills)
  if(LABELRANK_WERROR)
    list(APPEND nvcc_options --Werror=all-warnings -Xptxas=--warning-as-error)
  endif()
  target_compile_options(labelrank_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")
  # As on the CPU, training flushes subnormals. Scans must not, since they compare pixel values.
  set_source_files_properties(${training_sources} PROPERTIES COMPILE_OPTIONS --ftz=true)
  target_link_libraries(labelrank_cuda INTERFACE $<INSTALL_INTERFACE:CUDA::cudart_static>)
  target_include_directories(labelrank_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
endif()
