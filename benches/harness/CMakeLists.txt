include(../../tests/cpp/fixtures/fixtures.cmake)
find_package(benchmark REQUIRED)

add_library(timing STATIC team.cpp timing.cpp)
target_link_libraries(timing PUBLIC Threads::Threads)

add_executable(sealjet-bench client_cases.cpp client_operations.cpp evaluator_cases.cpp operations.cpp plan_cases.cpp
    program_cases.cpp programs.cpp service_cases.cpp services/bfv.cpp services/ckks.cpp services/roles.cpp
    services/service.cpp)
target_include_directories(sealjet-bench PRIVATE .)
target_link_libraries(sealjet-bench PRIVATE sealjet_fixtures harness)

# Apart from SEAL's precompiled header, which these do not need. None of their code is timed.
add_library(harness OBJECT algorithm_cases.cpp cases.cpp main.cpp options.cpp reporter.cpp selections.cpp)
target_compile_options(harness PRIVATE -O1)
target_include_directories(harness PRIVATE . ../../tests/cpp)
target_link_libraries(harness PUBLIC algorithms timing SEAL::seal benchmark::benchmark)

set_target_properties(sealjet-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
if(CMAKE_BUILD_TYPE STREQUAL Release)
    target_link_options(sealjet-bench PRIVATE -s)
endif()
install(TARGETS sealjet-bench DESTINATION bin)
