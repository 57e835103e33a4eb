# Tests for a package that tests/safety.mk has built with a sanitizer.
cmake_minimum_required(VERSION 3.22)
project(sealjet_sanitized LANGUAGES CXX)

include(../support.cmake)
set(sources ../crowd_test.cpp ${cpp_tests}/jobs_test.cpp ${cpp_tests}/lifetime_test.cpp ${cpp_tests}/pending_test.cpp
    ${cpp_tests}/switching_test.cpp)
add_executable(faults faults.cpp)
target_link_libraries(faults PRIVATE SEAL::seal)

# A sanitizer has to report this fault, in code that matches `report`.
function(add_fault name report)
    add_test(NAME ${SANITIZER}.catches_${name} COMMAND faults ${name})
    set_tests_properties(${SANITIZER}.catches_${name} PROPERTIES
        PASS_REGULAR_EXPRESSION "${report}" ENVIRONMENT "${options}")
endfunction()

if(SANITIZER STREQUAL "thread")
    include(thread_runtime.cmake)
    add_program(sanitized_tests ${sources})
    target_link_libraries(sanitized_tests PRIVATE thread_runtime)
    target_link_libraries(faults PRIVATE thread_runtime)
    set(options "TSAN_OPTIONS=halt_on_error=1 allow_addr2line=1")
    add_fault(race_in_adapter "data race.*sealjet::detail::")
    add_fault(race_in_rust "data race.*src/backend/cpu")
    # The reported call stack has to reach `main` within 30 frames. More would be left-overs of the emulator's fibers.
    add_fault(race_after_kernels "data race.*#[0-9]+ main .*Location")
    set_property(TEST thread.catches_race_after_kernels PROPERTY FAIL_REGULAR_EXPRESSION "#30 ")
else()
    # GCC's runtime can crash in a position-independent program, where the kernel randomises many bits of addresses.
    add_link_options(-no-pie)
    target_link_options(faults PRIVATE -no-pie)
    add_program(sanitized_tests ${sources} ../destruction_test.cpp ../unsafe_load_test.cpp
        ${cpp_tests}/bad_input_test.cpp ${cpp_tests}/fuzz_test.cpp ${cpp_tests}/inflation_test.cpp
        ${cpp_tests}/fusion_test.cpp ${cpp_tests}/memory_test.cpp ${cpp_tests}/storage_test.cpp)
    set(options "UBSAN_OPTIONS=print_stacktrace=1")
    add_group(address.loaders sanitized_tests "Inflat*:FuzzParameters.*" ENVIRONMENT "${options}")
    add_fault(overflow_in_rust "use-after-poison.*src/backend/cpu")
    add_fault(overflow_in_kernel "heap-buffer-overflow.*kernels/")
    add_fault(undefined_in_adapter "runtime error: load of value 2.*sealjet::detail::")
endif()

foreach(backend cpu emulated)
    add_group(${SANITIZER}.${backend} sanitized_tests "*/${backend}" ENVIRONMENT "${options}")
    # ThreadSanitizer lets the child of a fork start no helpers. The test of the helpers asks for them itself.
    set_property(TEST ${SANITIZER}.${backend} APPEND PROPERTY ENVIRONMENT SEALJET_THREADS=1)
endforeach()
