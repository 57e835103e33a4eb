# The fixtures and the differential harness of tests/cpp, compiled once for all programs of a project.
set(cpp_tests "${CMAKE_CURRENT_LIST_DIR}/../cpp")
include("${cpp_tests}/fixtures/fixtures.cmake")
find_package(GTest REQUIRED)

add_library(support STATIC
    ${cpp_tests}/support/backends.cpp
    ${cpp_tests}/support/calls.cpp
    ${cpp_tests}/support/differential.cpp
    ${cpp_tests}/support/main.cpp
    ${cpp_tests}/support/subprocess.cpp)
target_link_libraries(support PRIVATE sealjet_fixtures PUBLIC SEAL::seal GTest::gtest)
target_include_directories(support PUBLIC ${cpp_tests} ${CMAKE_CURRENT_LIST_DIR})
target_precompile_headers(support PRIVATE <gtest/gtest.h>)
target_compile_options(support INTERFACE $<TARGET_PROPERTY:sealjet_fixtures,INTERFACE_COMPILE_OPTIONS>)

function(add_program name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE support)
    target_precompile_headers(${name} REUSE_FROM support)
endfunction()

enable_testing()

# Runs the tests of `program` that match `filter`, in one process. Further arguments are properties.
function(add_group name program filter)
    add_test(NAME ${name} COMMAND ${program} --gtest_brief=1 --gtest_filter=${filter})
    set_tests_properties(${name} PROPERTIES
        SKIP_RETURN_CODE 77 FAIL_REGULAR_EXPRESSION "panicked; 0 tests from" TIMEOUT 600 ${ARGN})
endfunction()
