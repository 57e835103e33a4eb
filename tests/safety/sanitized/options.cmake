# Runs after each project() of a sanitized build, in which compiling takes longer than the tests.
include("${CMAKE_CURRENT_LIST_DIR}/../../unity_seal.cmake")
if(PROJECT_NAME STREQUAL "sealjet_seal")
    add_compile_options(-Og -g1)
elseif(PROJECT_NAME STREQUAL "sealjet_emulator")
    # Kernels run one at a time, as fibers, and stand for a device, whose writes ThreadSanitizer would not see either.
    add_compile_options(-O1 -g1 -fno-sanitize=thread)
endif()
