cmake_minimum_required(VERSION 3.19)
project(sealjet_examples LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()

# SEAL's package accepts a request for its own minor version only, and the other ones serve as well.
find_package(SEAL 4.1 QUIET)
if(NOT SEAL_FOUND)
    find_package(SEAL REQUIRED)
endif()

set(examples bfv_lookup ckks_inference lookup_server)
if(SEAL_VERSION VERSION_GREATER_EQUAL 4)
    list(APPEND examples bgv_polynomial)
endif()
foreach(example IN LISTS examples)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE SEAL::seal)
    target_compile_options(${example} PRIVATE -Wall -Wextra)
endforeach()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND AND SEAL_SEALJET)
    add_executable(mpi_queries mpi_queries.cpp)
    target_link_libraries(mpi_queries PRIVATE SEAL::seal MPI::MPI_CXX)
    target_compile_options(mpi_queries PRIVATE -Wall -Wextra)
endif()

# Only that example and these checks need sealjet. With -DBUILD_TESTING=OFF the others build against stock SEAL too.
option(BUILD_TESTING "Compare the examples on each backend with stock SEAL" ON)
if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(check)
endif()
