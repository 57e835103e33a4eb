# The generator of short programs. The project that adds this folder has the library `support`.
add_executable(short_programs
    cancellations.cpp entropy.cpp interpreter.cpp kinds.cpp main.cpp operands.cpp program.cpp search.cpp)
target_link_libraries(short_programs PRIVATE support)
set_target_properties(short_programs PROPERTIES UNITY_BUILD ON RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
