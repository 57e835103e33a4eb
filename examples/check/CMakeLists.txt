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

# The launcher's options are Open MPI's.
if(TARGET mpi_queries AND MPIEXEC_EXECUTABLE)
    execute_process(COMMAND ${MPIEXEC_EXECUTABLE} --version OUTPUT_VARIABLE launcher ERROR_QUIET)
    if(launcher MATCHES "Open ?(MPI|RTE)")
        set(mpi_example $<TARGET_FILE:mpi_queries>)
    endif()
endif()

function(add_mpi_test backend)
    set(name examples.mpi_queries.${backend})
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND}
        -DHAS_BACKEND=$<TARGET_FILE:has_backend> -DBACKEND=${backend}
        -DMPIEXEC=${MPIEXEC_EXECUTABLE} -DEXAMPLE=${mpi_example}
        -P ${CMAKE_CURRENT_SOURCE_DIR}/check_mpi.cmake)
    set_tests_properties(${name} PROPERTIES LABELS ${backend} PROCESSORS 2 SKIP_REGULAR_EXPRESSION "This machine lacks")
endfunction()

foreach(backend cpu emulated cuda)
    add_mpi_test(${backend})
    add_example_test(bfv_lookup ${backend})
    if(TARGET bgv_polynomial)
        add_example_test(bgv_polynomial ${backend})
    endif()
    add_example_test(ckks_inference ${backend} n13c)
    add_example_test(lookup_server ${backend})
endforeach()
