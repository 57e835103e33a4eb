# Stands in for SEAL's top CMakeLists.txt, for add_subdirectory, FetchContent and `cmake --install`.
# The package is built while CMake configures, because its targets depend on the SEAL tree and its options.
cmake_minimum_required(VERSION 3.22)
project(sealjet LANGUAGES CXX)

set(SEALJET_SEAL_SOURCE "$ENV{SEAL_DIR}" CACHE PATH "SEAL's source tree; empty fetches the default release")
set(SEALJET_SEAL_VERSION "" CACHE STRING "The series of SEAL to fetch instead: 3.7, 4.0 or 4.1")
set(SEALJET_CUDA_ARCHS "$ENV{SEALJET_CUDA_ARCHS}" CACHE STRING "GPU architectures, such as 80;90; empty takes all")
set(SEALJET_CUDA_VERSION "$ENV{SEALJET_CUDA_VERSION}" CACHE STRING "CUDA 12 or 13; empty suits this machine's driver")
set(SEALJET_FEATURES "" CACHE STRING "Further cargo features, such as emulator")
set(SEALJET_DEPS "${PROJECT_BINARY_DIR}/deps" CACHE PATH "Where fetched dependencies go")
set(SEALJET_TARGET_DIR "${PROJECT_BINARY_DIR}/target" CACHE PATH "Cargo's target directory")
option(SEALJET_CUDA "Build the CUDA backend" ON)

set(options "")
get_cmake_property(names VARIABLES)
list(REMOVE_DUPLICATES names)
list(FILTER names INCLUDE REGEX
    "^(BUILD_SHARED_LIBS|SEAL_(USE_.*|BUILD_.*SEAL_C|THROW_ON_.*|DEFAULT_PRNG|AVOID_BRANCHING|SECURE_.*))$")
foreach(name IN LISTS names)
    string(APPEND options " -D${name}=${${name}}")
endforeach()

set(prefix "${PROJECT_BINARY_DIR}/prefix")
string(REPLACE ";" " " architectures "${SEALJET_CUDA_ARCHS}")
set(variables "PREFIX=${prefix}" "SEAL_DIR=${SEALJET_SEAL_SOURCE}" "SEALJET_SEAL_OPTIONS=${options}"
    "FEATURES=${SEALJET_FEATURES}" "SEALJET_CUDA_ARCHS=${architectures}" "SEALJET_DEPS=${SEALJET_DEPS}"
    "SEALJET_CUDA_VERSION=${SEALJET_CUDA_VERSION}" "CARGO_TARGET_DIR=${SEALJET_TARGET_DIR}"
    "SEAL_VERSION=${SEALJET_SEAL_VERSION}" PROGRAMS=off)
if(NOT SEALJET_CUDA)
    list(APPEND variables CUDA=off)
endif()
find_program(default_compiler c++ NO_CACHE)
if(NOT CMAKE_CXX_COMPILER STREQUAL default_compiler)
    list(APPEND variables "CXX=${CMAKE_CXX_COMPILER}")
endif()

# Another SEAL release or other options must not find the previous ones' files.
if(NOT variables STREQUAL SEALJET_INSTALLED_WITH)
    file(REMOVE_RECURSE "${prefix}")
    set(SEALJET_INSTALLED_WITH "${variables}" CACHE INTERNAL "")
endif()
message(STATUS "Building SEAL with sealjet, which takes minutes the first time")
# CMake exports the compilers on its first run only, and cargo would take that for a change.
execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env --unset=CC --unset=CXX make -C "${PROJECT_SOURCE_DIR}" install ${variables}
    COMMAND_ERROR_IS_FATAL ANY)

file(GLOB config "${prefix}/lib/cmake/SEAL-*/SEALConfig.cmake")
include("${config}")
foreach(target IN ITEMS seal seal_shared sealc)
    if(TARGET SEAL::${target})
        set_target_properties(SEAL::${target} PROPERTIES IMPORTED_GLOBAL ON)
        add_library(${target} ALIAS SEAL::${target})
    endif()
endforeach()

install(DIRECTORY "${prefix}/" DESTINATION . USE_SOURCE_PERMISSIONS)
