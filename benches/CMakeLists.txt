cmake_minimum_required(VERSION 3.22)
project(sealjet_bench LANGUAGES CXX)

# Without it, the comparison algorithms have no kernels for a GPU.
set(SEALJET_NVCC "$ENV{SEALJET_BENCH_NVCC}")
option(BUILD_TESTING "Also build the tests, which need GoogleTest" OFF)

# SEAL's CKKS encoder is a template, so the stock baseline depends on this program's optimization level.
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
add_compile_options(-Wall -Wextra)
find_package(Threads REQUIRED)

add_subdirectory(algorithms)
add_subdirectory(harness)
target_precompile_headers(sealjet-bench PRIVATE <seal/seal.h> <future> <sstream>)
# clang-tidy takes its flags from this build, and would object to GCC's precompiled header.
target_compile_options(sealjet-bench PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-ignored-gch>)
if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
