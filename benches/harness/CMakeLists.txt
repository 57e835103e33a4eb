cmake_minimum_required(VERSION 3.16)
project(sealjet_bench LANGUAGES CXX)

# SEAL's CKKS encoder is a template, so the stock baseline depends on this program's optimization level.
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()

include(../../tests/cpp/fixtures/fixtures.cmake)
find_package(benchmark REQUIRED)

add_executable(sealjet-bench cases.cpp main.cpp operations.cpp options.cpp reporter.cpp timing.cpp workload.cpp)
target_link_libraries(sealjet-bench PRIVATE sealjet_fixtures benchmark::benchmark)
install(TARGETS sealjet-bench)

enable_testing()
add_test(NAME bench.smoke COMMAND sealjet-bench --set=1024:40,40,41 --batch_ms=0
    "--benchmark_filter=/custom/.*/(queued|latency|cold|threads:2)$")
add_test(NAME bench.list COMMAND sealjet-bench --benchmark_list_tests)
set_tests_properties(bench.list PROPERTIES PASS_REGULAR_EXPRESSION "\ncuda/ckks/n15/rotate/queued\n")
add_test(NAME bench.malformed_set COMMAND sealjet-bench --set=1024:forty)
set_tests_properties(bench.malformed_set PROPERTIES PASS_REGULAR_EXPRESSION "'forty' is not a number")
