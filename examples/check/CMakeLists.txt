add_executable(has_backend has_backend.cpp)
target_link_libraries(has_backend PRIVATE SEAL::seal)

function(add_example_test example backend)
    set(name examples.${example}.${backend})
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND}
        -DBUILD_DIR=${PROJECT_BINARY_DIR} -DHAS_BACKEND=$<TARGET_FILE:has_backend>
        -DBACKEND=${backend} -DEXAMPLE=${example} -DARGUMENTS=${ARGN}
        -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
    set_tests_properties(${name} PROPERTIES LABELS ${backend} SKIP_REGULAR_EXPRESSION "This machine lacks the backend")
endfunction()

foreach(backend cpu emulated cuda)
    add_example_test(bfv_lookup ${backend})
    add_example_test(bgv_polynomial ${backend})
    add_example_test(ckks_inference ${backend} n13c)
endforeach()
