# The CPU backend's checks, on the machine code of the staged package. Part of the project in tests/safety.
add_program(timing_leaks timing_leaks.cpp)
set_target_properties(timing_leaks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Only the deliberate leak decides this test, since timing is noisy.
add_test(NAME constant_time.timing COMMAND timing_leaks --samples=300 --report-only)

find_program(VALGRIND valgrind)
find_path(VALGRIND_INCLUDE valgrind/memcheck.h)
if(VALGRIND AND VALGRIND_INCLUDE)
    add_program(taint_tests taint_test.cpp)
    target_include_directories(taint_tests SYSTEM PRIVATE ${VALGRIND_INCLUDE})
endif()
foreach(level scalar avx2)
    if(TARGET taint_tests)
        add_test(NAME constant_time.${level} COMMAND ${VALGRIND} --quiet --error-limit=no --read-inline-info=no
            --suppressions=${CMAKE_CURRENT_SOURCE_DIR}/decisions.supp
            $<TARGET_FILE:taint_tests> --gtest_brief=1 --gtest_filter=*/cpu_${level})
    else()
        add_test(NAME constant_time.${level} COMMAND sh -c "echo 'This needs valgrind and its headers.'; exit 77")
    endif()
endforeach()
set_tests_properties(constant_time.timing constant_time.scalar constant_time.avx2 PROPERTIES
    LABELS constant_time SKIP_RETURN_CODE 77)
