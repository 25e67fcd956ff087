cmake_minimum_required(VERSION 3.20)
project(network_example LANGUAGES CXX)

find_package(labelrank REQUIRED)
add_executable(network network.cpp)
target_link_libraries(network PRIVATE labelrank::labelrank)
