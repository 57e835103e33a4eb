cmake_minimum_required(VERSION 3.16)
project(sealjet_tests LANGUAGES CXX)

include(fixtures/fixtures.cmake)
find_package(GTest REQUIRED)

add_executable(sealjet_tests
    support/backends.cpp
    support/calls.cpp
    support/differential.cpp
    support/main.cpp
    support/random_program.cpp
    support/subprocess.cpp
    encoder_test.cpp
    evaluator_test.cpp
    fallback_test.cpp
    host_code_test.cpp
    invalid_call_test.cpp
    large_test.cpp
    lifetime_test.cpp
    memory_test.cpp
    parameters_test.cpp
    plain_test.cpp
    prefetch_test.cpp
    random_program_test.cpp
    release_test.cpp
    sanitizer_test.cpp
    sealy_test.cpp
    settings_test.cpp
    snapshot_test.cpp
    statistics_test.cpp
    storage_test.cpp
    threads_test.cpp
    transfer_test.cpp
    transparent_test.cpp)
target_link_libraries(sealjet_tests PRIVATE sealjet_fixtures GTest::gtest)
target_precompile_headers(sealjet_tests PRIVATE <gtest/gtest.h>)
# The time goes to the library, so more optimization would only lengthen the build.
target_compile_options(sealjet_tests PRIVATE -O1)

option(SEALY_FORK "The package was built from the fork in the crate sealy, whose own methods are tested too" OFF)
if(SEALY_FORK)
    target_compile_definitions(sealjet_tests PRIVATE SEALY_FORK)
endif()

enable_testing()

# One process for each group and not for each test, since the GPU takes long to start.
function(add_group name label filter)
    add_test(NAME tests.${name} COMMAND sealjet_tests --gtest_brief=1 --gtest_filter=${filter})
    set_tests_properties(tests.${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77)
endfunction()

add_group(common cpu "-*cpu*:*emulated*:*cuda*")
add_group(cpu cpu "*cpu*")
add_group(emulated emulated "*emulated*-*emulated_*")
foreach(variant performance memory integer)
    add_group(emulated_${variant} emulated "*emulated_${variant}")
endforeach()
add_group(cuda cuda "*cuda*-Full.*")
add_group(cuda_full cuda "Full.*")
