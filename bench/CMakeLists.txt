find_package(benchmark REQUIRED)

add_executable(labelrank_bench
  default_fit_bench.cpp learner_bench.cpp network_bench.cpp scan_bench.cpp)
target_include_directories(labelrank_bench PRIVATE ../cpp/src)
target_link_libraries(labelrank_bench PRIVATE labelrank benchmark::benchmark)
if(TARGET labelrank_cuda)
  target_sources(labelrank_bench PRIVATE gpu_bench.cpp)
  target_link_libraries(labelrank_bench PRIVATE labelrank_cuda)
endif()

add_custom_target(run_benchmarks COMMAND labelrank_bench USES_TERMINAL)
