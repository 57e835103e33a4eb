# What ThreadSanitizer needs in order to see all of Rust's synchronisation, with nothing suppressed.
execute_process(COMMAND rustc --print target-libdir
    OUTPUT_VARIABLE rust_libraries OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(GLOB standard_library "${rust_libraries}/libstd-*.rlib")
file(GLOB runtime "${rust_libraries}/librustc-*_rt.tsan.a")
if(NOT runtime OR NOT EXISTS "${rust_libraries}/../bin/rust-lld")
    message(FATAL_ERROR "This Rust toolchain lacks ThreadSanitizer's runtime or rust-lld; rustup's has both")
endif()

# The standard library comes compiled, with the slow paths of its locks. Its bitcode comes too, so it is compiled again
# with its atomic operations instrumented. The linker then has no use for the original.
add_custom_command(OUTPUT std.o DEPENDS ${standard_library}
    COMMAND sh -c "ar p \"$0\" $(ar t \"$0\" | grep '[.]o$') > plain_std.o" ${standard_library}
    COMMAND ${CMAKE_OBJCOPY} --dump-section .llvmbc=std.bc plain_std.o
    COMMAND ${rust_libraries}/../bin/rust-lld -flavor gnu -r "--lto-newpm-passes=function(tsan)" --lto-CGO1 -o std.o std.bc
    COMMAND ${CMAKE_OBJCOPY} --strip-debug std.o
    VERBATIM)
add_library(fences OBJECT fences.cpp)
add_custom_target(instrumented_std DEPENDS std.o)
add_dependencies(fences instrumented_std)

# GCC's runtime is older than the instrumentation that rustc emits.
add_library(thread_runtime INTERFACE)
add_dependencies(thread_runtime fences)
target_sources(thread_runtime INTERFACE $<TARGET_OBJECTS:fences>)
target_link_options(thread_runtime INTERFACE -fno-sanitize=thread ${CMAKE_CURRENT_BINARY_DIR}/std.o
    "LINKER:--whole-archive,${runtime},--no-whole-archive,--export-dynamic"
    "LINKER:--wrap=__tsan_atomic64_load,--wrap=__tsan_atomic64_fetch_sub"
    "LINKER:--wrap=__tsan_atomic64_compare_exchange_val,--wrap=__tsan_atomic_thread_fence")
