# Tests for a package that was built from the fork that make_fork.py makes.
cmake_minimum_required(VERSION 3.22)
project(sealjet_fork LANGUAGES CXX)

# GCC's AddressSanitizer can crash in a position-independent program, where the kernel randomises many address bits.
add_link_options(-no-pie)
include(../safety/support.cmake)
add_subdirectory(../../cli cli)
find_package(Python3 REQUIRED)

add_program(fork_tests fork_test.cpp)
foreach(backend cpu emulated cuda)
    add_group(fork.${backend} fork_tests "*/${backend}")
endforeach()
add_group(fork.package fork_tests "ChangedTreesPackage.*")
if(BUILD_LOG)
    add_test(NAME fork.reports COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/test_reports.py)
    set_tests_properties(fork.reports PROPERTIES ENVIRONMENT "COMMAND_PATH=$<TARGET_FILE:sealjet>;BUILD_LOG=${BUILD_LOG};SEAL_CONFIG=${SEAL_DIR}")
endif()
