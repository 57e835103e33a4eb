# The library `support`, with the fixtures and the differential harness, and add_program for the tests that use it.
# Most of a file's compile time goes to SEAL's and GoogleTest's headers, so files are compiled in unity batches.
get_filename_component(cpp_tests "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
include("${cpp_tests}/fixtures/fixtures.cmake")
find_package(GTest REQUIRED)

# These form one batch, so their file-local names must differ. A program may bring its own main.
file(GLOB support_sources CONFIGURE_DEPENDS "${cpp_tests}/support/*.cpp")
add_library(support STATIC ${support_sources})
set_target_properties(support PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties("${cpp_tests}/support/main.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(support PRIVATE sealjet_fixtures PUBLIC SEAL::seal GTest::gtest)
target_include_directories(support PUBLIC "${cpp_tests}")
target_compile_options(support INTERFACE $<TARGET_PROPERTY:sealjet_fixtures,INTERFACE_COMPILE_OPTIONS>)

# Before 3.6.5, the methods of Evaluator and BatchEncoder change nothing but are not const.
if(SEAL_VERSION VERSION_LESS 3.6.5)
    target_compile_options(support PUBLIC -fpermissive -w)
endif()

# Builds the program `name` from the sources that follow. Those named *_test.cpp are compiled in batches.
function(add_program name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE support)

    set(batched ${ARGN})
    list(FILTER batched INCLUDE REGEX "_test[.]cpp$")
    list(LENGTH batched count)
    if(count LESS 2)
        return()
    endif()
    set(others ${ARGN})
    list(REMOVE_ITEM others ${batched})
    set_source_files_properties(${others} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

    # Test files reuse local names, so a macro turns each file's `namespace tests` into a namespace of its own.
    # The headers that declare things in the real one have to come before the macro.
    file(GLOB headers CONFIGURE_DEPENDS "${cpp_tests}/support/*.h" "${CMAKE_CURRENT_SOURCE_DIR}/*.h")
    list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
    string(JOIN "" includes ${headers})
    set_target_properties(${name} PROPERTIES
        UNITY_BUILD ON
        UNITY_BUILD_BATCH_SIZE 12
        UNITY_BUILD_UNIQUE_ID THIS_FILE
        UNITY_BUILD_CODE_BEFORE_INCLUDE
            "${includes}namespace tests::THIS_FILE { using namespace tests; }\n#define tests tests::THIS_FILE"
        UNITY_BUILD_CODE_AFTER_INCLUDE "#undef tests")
endfunction()
