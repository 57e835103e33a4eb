# Compiles SEAL in unity batches, for the copies that only tests use. It runs after each project(), as
# CMAKE_PROJECT_INCLUDE.
if(PROJECT_NAME STREQUAL "SEAL")
    set(CMAKE_UNITY_BUILD ON)
    set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)
    set_source_files_properties(native/src/seal/util/fips202.c PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
