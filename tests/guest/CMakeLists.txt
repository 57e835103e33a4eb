# Modules that each link the archive, a program that loads them, and a part of SEAL's C API.
cmake_minimum_required(VERSION 3.22)
project(sealjet_guest LANGUAGES CXX)

find_package(SEAL REQUIRED)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
enable_testing()

# Unoptimized, so that SEAL's inline functions stay functions, for the loader to choose among.
add_library(visible OBJECT module.cpp)
add_library(invisible OBJECT module.cpp)
set_target_properties(invisible PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
foreach(objects IN ITEMS visible invisible)
    target_link_libraries(${objects} PRIVATE SEAL::seal)
    target_compile_options(${objects} PRIVATE -Wall -Wextra)
endforeach()

# Builds NAME.so, and NAME_twin.so, which the loader takes for another module.
function(add_module name objects)
    add_library(${name} MODULE $<TARGET_OBJECTS:${objects}>)
    set_target_properties(${name} PROPERTIES PREFIX "")
    target_link_libraries(${name} PRIVATE SEAL::seal)
    target_link_options(${name} PRIVATE -s ${ARGN})
    add_custom_command(TARGET ${name} POST_BUILD COMMAND "${CMAKE_COMMAND}" -E copy ${name}.so ${name}_twin.so)
endfunction()

add_module(open visible)
# It runs its own archive, but the inline functions of a module that was loaded with RTLD_GLOBAL.
add_module(mixed visible LINKER:--exclude-libs,ALL)
# With no symbol but its entry point, nothing of SEAL's keeps it from being unloaded.
file(CONFIGURE OUTPUT closed.map CONTENT "{ global: guest_module; local: *; };")
add_module(closed invisible "LINKER:--version-script,${PROJECT_BINARY_DIR}/closed.map")

add_executable(host host.cpp)
target_compile_features(host PRIVATE cxx_std_17)
target_compile_options(host PRIVATE -Wall -Wextra)
target_link_options(host PRIVATE -s)
target_link_libraries(host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

configure_file(run.sh run.sh COPYONLY)
foreach(backend IN ITEMS cpu emulated cuda)
    add_test(NAME guest.${backend} COMMAND sh run.sh)
    set_tests_properties(guest.${backend} PROPERTIES ENVIRONMENT SEALJET_BACKEND=${backend} SKIP_RETURN_CODE 77)
endforeach()

# `make test-embedding` builds the whole C API.
set(c_api "${SEAL_DIR}/../../../checks/c_api")
add_executable(c_api c_api.cpp ../../cmake/libraries/c_api_error.cpp
    "${c_api}/ciphertext.cpp" "${c_api}/sealcontext.cpp" "${c_api}/utilities.cpp")
target_link_libraries(c_api PRIVATE SEAL::seal)
set_target_properties(c_api PROPERTIES UNITY_BUILD ON)
add_test(NAME guest.c_api.setting COMMAND c_api setting)
set_tests_properties(guest.c_api.setting PROPERTIES ENVIRONMENT SEALJET_BACKEND=cdua)

add_library(driver SHARED ../safety/driver/mock_cuda.cpp)
set_target_properties(driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY mock)
target_compile_features(driver PRIVATE cxx_std_17)
foreach(case IN ITEMS no_device lost_device)
    add_test(NAME guest.c_api.${case} COMMAND c_api ${case})
    set_tests_properties(guest.c_api.${case} PROPERTIES
        ENVIRONMENT "SEALJET_BACKEND=cuda;LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/mock")
    if(NOT HAS_KERNELS)
        set_tests_properties(guest.c_api.${case} PROPERTIES DISABLED ON)
    endif()
endforeach()
