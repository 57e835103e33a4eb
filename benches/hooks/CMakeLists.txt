# One program, built against the package, or with SEAL_SOURCE against a SEAL that has no hooks. compare.py runs both.
cmake_minimum_required(VERSION 3.22)
project(sealjet_hooks LANGUAGES CXX C)

set(CMAKE_BUILD_TYPE Release)
if(SEAL_SOURCE)
    include(../../cmake/seal/dependencies.cmake)
    add_subdirectory("${SEAL_SOURCE}" seal EXCLUDE_FROM_ALL)
else()
    find_package(SEAL REQUIRED)
endif()

# In a shared module, such as a Python extension, the hooks reach a thread's variables through a call.
add_library(module SHARED hooks.cpp)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_executable(in_module "${PROJECT_BINARY_DIR}/empty.cpp")
target_link_libraries(in_module PRIVATE module)
add_executable(in_program hooks.cpp)
foreach(target module in_program)
    target_compile_options(${target} PRIVATE -Wall -Wextra)
    target_link_libraries(${target} PRIVATE SEAL::seal ${THIRD_PARTY_LIBRARIES})
endforeach()
