find_package(GTest REQUIRED)
include(GoogleTest)

add_executable(bench_tests algorithms_test.cpp tools_test.cpp)
target_compile_options(bench_tests PRIVATE -O0)
target_link_libraries(bench_tests PRIVATE algorithms timing GTest::gtest_main)
gtest_discover_tests(bench_tests TEST_PREFIX bench. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST)

add_test(NAME bench.smoke COMMAND sealjet-bench --set=1024:40,40,41 --batch_ms=0
    "--benchmark_filter=/(bfv|bgv|ckks)/custom/.*/(queued|latency|cold|threads:2)$")

find_package(Python3 REQUIRED)
foreach(suite CommandLine Cases Report)
    add_test(NAME bench.${suite} COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/test_bench.py" ${suite})
    set_tests_properties(bench.${suite} PROPERTIES
        ENVIRONMENT "SEALJET_BENCH=$<TARGET_FILE:sealjet-bench>;PYTHONPATH=${PROJECT_SOURCE_DIR}/report")
endforeach()
