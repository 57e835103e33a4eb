# Patched SEAL, built by its own CMake files, with the adapter added to its archive.
# Driven by build_support/seal.rs, which lays out source/, third_party/ and bridge/ under SEALJET_INPUTS.
cmake_minimum_required(VERSION 3.22)
project(sealjet_seal LANGUAGES CXX C)

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(THIRD_PARTY_HEADERS "${SEALJET_INPUTS}/third_party")
include(dependencies.cmake)

if(SEAL_USE_INTEL_HEXL)
    message(FATAL_ERROR "SEAL_USE_INTEL_HEXL is not supported: sealjet's cpu backend takes its place")
elseif(DEFINED SEAL_USE_CXX17 AND NOT SEAL_USE_CXX17)
    message(FATAL_ERROR "SEAL_USE_CXX17=OFF is not supported: the hooks need C++17")
elseif(BUILD_SHARED_LIBS OR SEAL_BUILD_SEAL_C)
    message(FATAL_ERROR "The shared library and the C API come from `make install`, not from cargo alone")
endif()

add_subdirectory("${SEALJET_INPUTS}/source" seal)
target_include_directories(seal PUBLIC "$<BUILD_INTERFACE:${SEALJET_ROOT}/cpp/include>")

# A Python wheel takes the place of one that may have another release of SEAL. seal_patch/wheels.toml has the hooks.
if(DEFINED SEALJET_SAVED_MINOR)
    target_compile_definitions(seal PUBLIC SEALJET_SAVED_MINOR=${SEALJET_SAVED_MINOR})
endif()

# The package has one archive, so the static libraries that a fork builds for itself go into that.
function(absorb_libraries target)
    get_target_property(libraries ${target} LINK_LIBRARIES)
    foreach(library IN LISTS libraries)
        if(TARGET "${library}")
            get_target_property(type ${library} TYPE)
            get_target_property(is_imported ${library} IMPORTED)
            if(type STREQUAL "STATIC_LIBRARY" AND NOT is_imported)
                target_sources(seal PRIVATE $<TARGET_OBJECTS:${library}>)
                absorb_libraries(${library})
            endif()
        endif()
    endforeach()
endfunction()
absorb_libraries(seal)

# These are never built. build_support/usage.rs compares their commands, to find what the tree gives its users.
find_package(Threads REQUIRED)
foreach(program IN ITEMS with_tree without_tree)
    add_executable(${program} EXCLUDE_FROM_ALL "${SEALJET_INPUTS}/bridge/bridge.cc")
    target_compile_features(${program} PRIVATE cxx_std_17)
    target_link_libraries(${program} PRIVATE Threads::Threads)
endforeach()
target_link_libraries(with_tree PRIVATE seal)

# Cargo would hide CMake's own warning about a misspelt option.
get_cmake_property(names CACHE_VARIABLES)
foreach(name IN LISTS names)
    get_property(type CACHE "${name}" PROPERTY TYPE)
    get_property(help CACHE "${name}" PROPERTY HELPSTRING)
    if(name MATCHES "^SEAL_" AND type STREQUAL "UNINITIALIZED" AND help MATCHES "command line")
        message(FATAL_ERROR "This SEAL has no option ${name}")
    endif()
endforeach()

# SEAL and the adapter call each other, so they share an archive.
set(portable "${SEALJET_ROOT}/cpp/src/client/portable.cpp")
file(GLOB sources "${SEALJET_ROOT}/cpp/src/*/*.cpp" "${SEALJET_INPUTS}/bridge/bridge.cc")
list(REMOVE_ITEM sources "${portable}")
add_library(adapter OBJECT ${sources})
# Most of a file's compile time goes to SEAL's headers.
set_target_properties(adapter PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 14)
add_library(portable OBJECT "${portable}")
set_target_properties(portable PROPERTIES UNITY_BUILD OFF DISABLE_PRECOMPILE_HEADERS ON)
foreach(target IN ITEMS adapter portable)
    target_compile_features(${target} PRIVATE cxx_std_17)
    target_include_directories(${target} PRIVATE "${SEALJET_ROOT}/cpp/include" "${SEALJET_ROOT}/cpp/src")
    target_include_directories(${target} SYSTEM PRIVATE
        "${SEALJET_INPUTS}/bridge"
        "${SEALJET_INPUTS}/source/native/src"
        "${PROJECT_BINARY_DIR}/seal/native/src"
        "${SEALJET_INPUTS}/third_party")
    # The adapter includes the tree's headers as any user does. It cannot link the tree, of which it is a part.
    target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:seal,INTERFACE_COMPILE_DEFINITIONS>)
    target_compile_options(${target} PRIVATE $<TARGET_PROPERTY:seal,INTERFACE_COMPILE_OPTIONS>)
    target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:seal,INTERFACE_INCLUDE_DIRECTORIES>)
    target_sources(seal PRIVATE $<TARGET_OBJECTS:${target}>)
endforeach()

# Each copy of the library in a process has to run its own adapter with its own Rust code. So the adapter is hidden from
# the loader, but for what the package's headers declare. SEAL's variables and classes have to stay visible too.
file(GLOB_RECURSE visible RELATIVE "${SEALJET_ROOT}/cpp/include" "${SEALJET_ROOT}/cpp/include/*.h")
list(REMOVE_ITEM visible sealjet/detail/construct.h)
list(APPEND visible seal/ciphertext.h seal/kswitchkeys.h seal/plaintext.h)
list(TRANSFORM visible REPLACE ".+" "#include <\\0>\n")
string(JOIN "" visible ${visible})
file(CONFIGURE OUTPUT visible.h CONTENT "#pragma GCC visibility push(default)\n${visible}#pragma GCC visibility pop\n")
target_compile_options(adapter PRIVATE -fvisibility=hidden "SHELL:-include \"${PROJECT_BINARY_DIR}/visible.h\"")

# GCC's vectoriser fuses complex products whatever -ffp-contract says.
set(strict_floats -fno-fast-math -ffp-contract=off -fno-tree-vectorize -fno-lto)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    list(APPEND strict_floats -mfpmath=sse)
endif()
set_source_files_properties("${portable}" PROPERTIES COMPILE_OPTIONS "${strict_floats}")
set_target_properties(seal PROPERTIES OUTPUT_NAME sealjet_seal ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

include(../package/describe.cmake)
