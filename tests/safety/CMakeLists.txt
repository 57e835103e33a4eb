# The safety checks that run against the staged package. sanitized/ has those that need a build of their own.
cmake_minimum_required(VERSION 3.22)
project(sealjet_safety LANGUAGES CXX)

option(HAS_KERNELS "The package has the cuda backend" ON)
include(support.cmake)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_library(soak OBJECT soak.cpp)
target_link_libraries(soak PRIVATE support)
add_program(safety_tests ${sources})
target_link_libraries(safety_tests PRIVATE soak ${CMAKE_DL_LIBS})
set_source_files_properties(wiping_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
foreach(backend cpu emulated cuda)
    add_group(safety.${backend} safety_tests "*/${backend}-Soak.*:Wiping.*")
    add_group(soak.${backend} safety_tests "Soak.*/${backend}")
    add_group(wiping.${backend} safety_tests "Wiping.*/${backend}")
endforeach()

add_group(safety.report safety_tests "GuestReport.*")

# A user's own ThreadSanitizer, with a package that is not instrumented. Its runtime needs fixed addresses.
add_executable(watched watched.cpp)
target_link_libraries(watched PRIVATE SEAL::seal)
target_compile_options(watched PRIVATE -fsanitize=thread)
target_link_options(watched PRIVATE -fsanitize=thread)
add_test(NAME safety.watched COMMAND setarch -R $<TARGET_FILE:watched>)
add_test(NAME safety.watched_race COMMAND setarch -R $<TARGET_FILE:watched> race)
set_tests_properties(safety.watched_race PROPERTIES PASS_REGULAR_EXPRESSION "data race")

add_subdirectory(driver)
add_subdirectory(../constant_time/cpu constant_time)
