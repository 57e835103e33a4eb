# The harness of tests/cpp, and how the safety checks group their tests.
include("${CMAKE_CURRENT_LIST_DIR}/../cpp/support/support.cmake")
target_include_directories(support INTERFACE ${CMAKE_CURRENT_LIST_DIR})

enable_testing()

# Runs the tests of `program` that match `filter`, in one process. Further arguments are properties.
function(add_group name program filter)
    add_test(NAME ${name} COMMAND ${program} --gtest_brief=1 --gtest_filter=${filter})
    set_tests_properties(${name} PROPERTIES
        SKIP_RETURN_CODE 77 FAIL_REGULAR_EXPRESSION "panicked; 0 tests from" TIMEOUT 600 ${ARGN})
endfunction()
