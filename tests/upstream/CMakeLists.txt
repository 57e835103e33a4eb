# SEAL's own unit tests and examples, built by their own CMake files against the installed package.
# run.py runs them.
cmake_minimum_required(VERSION 3.22)
project(sealjet_upstream LANGUAGES CXX C)

set(SEAL_SOURCE "" CACHE PATH "The unpatched tree that the package was built from")
# No build type: unoptimized, these files compile several times faster, and the work is in the library.
set(SEAL_BUILD_DEPS OFF)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)
add_subdirectory("${SEAL_SOURCE}/native/tests" tests)
add_subdirectory("${SEAL_SOURCE}/native/examples" examples)
set_target_properties(sealtest sealexamples PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
target_sources(sealtest PRIVATE seeded_entropy.cpp)
set_source_files_properties(seeded_entropy.cpp TARGET_DIRECTORY sealtest PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
