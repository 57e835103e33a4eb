# Checks that two local ranks on BACKEND share the table, and save what one rank saves with SEAL's own code.
cmake_minimum_required(VERSION 3.19)

if(NOT EXAMPLE)
    message("This machine lacks Open MPI.")
    return()
endif()
execute_process(COMMAND ${HAS_BACKEND} ${BACKEND} RESULT_VARIABLE status)
if(status EQUAL 77)
    message("This machine lacks the backend ${BACKEND}.")
    return()
endif()

# Shared memory between the ranks and loopback to the launcher, with no ssh, no fabric and no need for ptrace.
set(options --oversubscribe --bind-to none --mca plm isolated --mca oob_tcp_if_include lo
    --mca pml ob1 --mca osc sm --mca btl self,vader --mca btl_vader_single_copy_mechanism none)
execute_process(COMMAND id -u OUTPUT_VARIABLE user OUTPUT_STRIP_TRAILING_WHITESPACE)
if(user EQUAL 0)
    list(APPEND options --allow-run-as-root)
endif()

# Sets `output`, and fails unless the run ends as `outcome` says.
function(launch outcome backend ranks queries pages)
    set(ENV{SEALJET_BACKEND} ${backend})
    execute_process(COMMAND ${MPIEXEC} ${options} -n ${ranks} ${EXAMPLE} ${queries} ${pages} TIMEOUT 600
        RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
    if(NOT status STREQUAL outcome)
        message(FATAL_ERROR "${ranks} ranks on ${backend} ended with ${status}:\n${output}")
    endif()
    set(output "${output}" PARENT_SCOPE)
endfunction()

function(expect)
    foreach(pattern IN LISTS ARGN)
        if(NOT output MATCHES "${pattern}")
            message(FATAL_ERROR "No `${pattern}` in:\n${output}")
        endif()
    endforeach()
endfunction()

unset(ENV{SEALJET_STATS})
unset(ENV{SEALJET_DEVICE})
set(second_device 1)
if(BACKEND STREQUAL "cuda")
    # The machine may have one GPU only.
    set(second_device 0)
    set(ENV{SEALJET_DEVICE} 0)
endif()

launch(0 off 1 2 3)
expect("digest: [0-9a-f]+ ")
string(REGEX MATCH "digest: [0-9a-f]+ " digest "${output}")

# A rank takes 15 calls to load the keys, 1 for each query and page, and 13 for each pair. Rank 0 is also the client, with 6.
launch(0 ${BACKEND} 2 2 3)
expect("${digest}" "Right answers: 2\n" "rank 0, device 0: 77 calls on ${BACKEND}, 0 declined"
    "rank 1, device ${second_device}: 44 calls on ${BACKEND}, 0 declined")

if(BACKEND STREQUAL "cpu")
    # A rank without work, and a device that the user names.
    set(ENV{SEALJET_DEVICE} 5)
    launch(0 cpu 2 1 1)
    expect("Right answers: 1\n" "rank 1, device 5: 16 calls")
    # An error ends every rank, with its cause.
    launch(1 no_such_backend 2 1 1)
    expect("SEALJET_BACKEND")
endif()
