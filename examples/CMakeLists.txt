cmake_minimum_required(VERSION 3.19)
project(sealjet_examples LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()

# SEAL's package accepts a request for its own minor version only, and the later ones serve as well.
find_package(SEAL 4.1 QUIET)
if(NOT SEAL_FOUND)
    find_package(SEAL REQUIRED)
endif()

foreach(example bfv_lookup bgv_polynomial ckks_inference)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE SEAL::seal)
    target_compile_options(${example} PRIVATE -Wall -Wextra)
endforeach()

# Only these checks need sealjet. With -DBUILD_TESTING=OFF the examples build against stock SEAL too.
option(BUILD_TESTING "Compare the examples on each backend with stock SEAL" ON)
if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(check)
endif()
