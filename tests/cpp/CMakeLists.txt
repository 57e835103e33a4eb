cmake_minimum_required(VERSION 3.22)
project(sealjet_tests LANGUAGES CXX)

include(support/support.cmake)
# The harness fills and compares every word. The tests themselves only make calls, and stay unoptimized.
target_compile_options(support PRIVATE -O1)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
set(ONLY "" CACHE STRING "Build only these tests, such as `evaluator plain` for evaluator_test.cpp and plain_test.cpp")
if(ONLY)
    string(REPLACE " " "|" names "${ONLY}")
    list(FILTER sources INCLUDE REGEX "/(${names})_test[.]cpp$")
endif()
add_program(sealjet_tests ${sources})

add_subdirectory(short_programs)
target_compile_options(short_programs PRIVATE -O1)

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

add_group(common cpu "-*cpu*:*emulated*:*cuda*:*/auto*")
add_group(cpu cpu "*cpu*-*/auto*")
add_group(emulated emulated "*emulated*-*emulated_*:*/auto*:*/two_*:*/four_*")
add_group(devices emulated "*/two_emulated:*/four_emulated")
foreach(variant performance memory integer)
    add_group(emulated_${variant} emulated "*emulated_${variant}-*/auto*")
endforeach()
add_group(cuda cuda "*cuda*-Full.*:*/auto*")
add_group(cuda_full cuda "Full.*")
add_group(auto auto "*/auto*")
