# One program, compiled with each set of flags that changes SEAL's CKKS encoder or only seems to. Part of tests/tools.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    return()
endif()

add_library(floats_main OBJECT main.cpp)
target_link_libraries(floats_main PUBLIC SEAL::seal)

function(add_variant name)
    add_executable(floats_${name} encoder.cpp)
    target_compile_options(floats_${name} PRIVATE ${ARGN})
    target_link_libraries(floats_${name} PRIVATE floats_main)
endfunction()

add_variant(default -O2)
add_variant(native -O2 -march=native)
add_variant(pragma -O2 -DTARGET_PRAGMA)
add_variant(x87 -O2 -mfpmath=387)
add_variant(fast -Ofast -fno-finite-math-only)
add_variant(unfused -O2 -mavx2 -mfma -ffp-contract=off -fno-tree-vectorize)

add_test(NAME floats COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_flags.py)
set_tests_properties(floats PROPERTIES ENVIRONMENT "PROGRAMS=${CMAKE_CURRENT_BINARY_DIR}")
