# What the package offers besides SEAL: the sealjet command, the C plan API and NVTX ranges. Compiler flags too.
cmake_minimum_required(VERSION 3.16)
project(sealjet_tools_tests LANGUAGES C CXX)

add_compile_options(-Wall -Wextra)
add_subdirectory(../../cli cli)
find_package(SEAL REQUIRED)
find_package(Python3 REQUIRED)

add_executable(plan_test plan_test.c)
set_target_properties(plan_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX)
target_link_libraries(plan_test PRIVATE SEAL::seal)

add_library(range_printer MODULE range_printer.c)

enable_testing()
add_subdirectory(../floats floats)
foreach(backend cpu emulated cuda)
    add_test(NAME plan.${backend} COMMAND plan_test ${backend})
    set_tests_properties(plan.${backend} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
add_test(NAME command COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/test_command.py)
set_tests_properties(command PROPERTIES
    ENVIRONMENT "COMMAND_PATH=$<TARGET_FILE:sealjet>;RANGE_PRINTER=$<TARGET_FILE:range_printer>")
