# The kernels as host code. Driven by build_support/emulator.rs.
cmake_minimum_required(VERSION 3.22)
project(sealjet_emulator LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE -O2)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# A process may load several copies of the library, and each guards `running_thread` with a mutex of its own.
# If that variable were visible, the loader would make them all share it.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

file(GLOB includes RELATIVE "${SEALJET_ROOT}/kernels" "${SEALJET_ROOT}/kernels/*/*.cu")
list(TRANSFORM includes REPLACE "(.+)" "#include \"\\1\"")
list(JOIN includes "\n" includes)
file(CONFIGURE OUTPUT all_kernels.inc CONTENT "${includes}\n")

file(GLOB sources "${SEALJET_ROOT}/kernels/emulator/*.cpp")
add_library(sealjet_emulator STATIC ${sources})
target_include_directories(sealjet_emulator PRIVATE "${SEALJET_ROOT}/kernels" "${PROJECT_BINARY_DIR}")
target_compile_definitions(sealjet_emulator PRIVATE SEALJET_EMULATOR)
# As on the device: no fused roundings, and shared memory may be viewed as several types.
target_compile_options(sealjet_emulator PRIVATE -ffp-contract=off -fno-strict-aliasing)
