# Runs after each project() of a sanitized build, in which compiling takes longer than the tests.
if(PROJECT_NAME STREQUAL "sealjet_seal")
    set(CMAKE_UNITY_BUILD ON)
    set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)
    add_compile_options(-O1 -g1)
elseif(PROJECT_NAME STREQUAL "SEAL")
    set_source_files_properties(native/src/seal/util/fips202.c PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
elseif(PROJECT_NAME STREQUAL "sealjet_emulator")
    # Kernels run one at a time, as fibers, and stand for a device, whose writes ThreadSanitizer would not see either.
    add_compile_options(-O1 -g1 -fno-sanitize=thread)
endif()
