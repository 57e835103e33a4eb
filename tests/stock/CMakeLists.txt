# One program, built against the package, or with SEAL_SOURCE against a SEAL that has no hooks.
# Driven by test_files.py.
cmake_minimum_required(VERSION 3.22)
project(sealjet_stock LANGUAGES CXX C)

# Unoptimized, SEAL compiles several times faster. Its Debug type would add checks that the package lacks.
set(CMAKE_BUILD_TYPE Release)
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -DNDEBUG")

if(SEAL_SOURCE)
    include(../../cmake/seal/dependencies.cmake)
    add_subdirectory("${SEAL_SOURCE}" seal EXCLUDE_FROM_ALL)
else()
    find_package(SEAL REQUIRED)
endif()

add_executable(exchange exchange.cpp)
target_compile_options(exchange PRIVATE -Wall -Wextra)
target_link_libraries(exchange PRIVATE SEAL::seal ${THIRD_PARTY_LIBRARIES})
