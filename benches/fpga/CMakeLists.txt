# The simulator of the FPGA cores. It needs neither SEAL nor the library.
cmake_minimum_required(VERSION 3.22)
project(sealjet_fpga LANGUAGES CXX)

set(DESIGNS "" CACHE STRING "The designs to simulate, between spaces, as in pease_n12_q32_u16")

set(CMAKE_CXX_STANDARD 17)
# Higher levels take longer to compile the models than they save in running them.
add_compile_options(-O1)

add_library(checks STATIC testbench/checks.cpp testbench/host.cpp ../algorithms/numbers.cpp ../algorithms/reference.cpp)
target_include_directories(checks PRIVATE .. ../../tests/cpp)
target_compile_options(checks PRIVATE -Wall -Wextra)

# A machine without Verilator stops here, with the flags that clang-tidy needs for the files above.
if(NOT DESIGNS)
    return()
endif()

execute_process(COMMAND verilator --getenv VERILATOR_ROOT OUTPUT_VARIABLE verilator_root
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
# Verilator's package asks for a CMake so old that ours would warn of it.
set(CMAKE_WARN_DEPRECATED OFF CACHE BOOL "" FORCE)
find_package(verilator REQUIRED HINTS "${verilator_root}")

add_library(models STATIC)
# Verilator writes many short files, each of which would parse its headers again.
set_target_properties(models PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 24)

set(unit_counts 1 2 4 8 16 32 64)
separate_arguments(DESIGNS)
foreach(design IN LISTS DESIGNS)
    string(REGEX MATCH "^(pease|dit)_n([0-9]+)_q([0-9]+)_u([0-9]+)$" matched "${design}")
    list(FIND unit_counts "${CMAKE_MATCH_4}" log_units)
    if(NOT matched OR log_units EQUAL -1 OR CMAKE_MATCH_3 GREATER 63)
        message(FATAL_ERROR "${design} is no design. A name is like pease_n12_q32_u16 or dit_n12_q60_u4, "
            "with words of up to 63 bits and a power of two of up to 64 units.")
    endif()
    string(COMPARE EQUAL "${CMAKE_MATCH_1}" dit in_place)
    set(log_size ${CMAKE_MATCH_2})
    set(width ${CMAKE_MATCH_3})

    # -Wall is the lint: any warning stops the build.
    verilate(models PREFIX ${design} TOP_MODULE ntt_core SOURCES rtl/cycles.sv rtl/ntt_core.sv INCLUDE_DIRS rtl
        VERILATOR_ARGS -Wall -GInPlace=${in_place} -GLogSize=${log_size} -GLogUnits=${log_units} -GWidth=${width})
    string(APPEND includes "#include <${design}.h>\n")
    string(APPEND entries " X(${design}, ${in_place}, ${log_size}, ${log_units}, ${width})")
endforeach()
file(CONFIGURE OUTPUT generated/designs.h CONTENT "${includes}#define FOR_EACH_DESIGN(X)${entries}\n")

add_executable(simulate testbench/main.cpp)
target_link_libraries(simulate PRIVATE checks models)
target_compile_options(simulate PRIVATE -Wall -Wextra)
# As system headers, the generated ones are spared our warnings and clang-tidy's.
target_include_directories(simulate SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated"
    $<TARGET_PROPERTY:models,INTERFACE_INCLUDE_DIRECTORIES>)
