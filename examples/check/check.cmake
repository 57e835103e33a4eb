# Checks that EXAMPLE saves stock SEAL's bytes on BACKEND, and that BACKEND did the work.
cmake_minimum_required(VERSION 3.19)

execute_process(COMMAND ${HAS_BACKEND} ${BACKEND} RESULT_VARIABLE status)
if(status EQUAL 77)
    message("This machine lacks the backend ${BACKEND}.")
    return()
endif()

set(report ${BUILD_DIR}/${EXAMPLE}.${BACKEND}.json)
file(REMOVE ${report})
set(ENV{SEALJET_BACKEND} ${BACKEND})
set(ENV{SEALJET_STATS} ${report})
execute_process(COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/../demo.sh ${BUILD_DIR} ${EXAMPLE} ${ARGUMENTS}
    COMMAND_ERROR_IS_FATAL ANY)

file(READ ${report} json)
foreach(field backend accelerated_calls declined_calls bytes_uploaded bytes_downloaded)
    string(JSON ${field} GET "${json}" ${field})
endforeach()

if(NOT backend STREQUAL BACKEND OR accelerated_calls EQUAL 0 OR NOT declined_calls EQUAL 0)
    message(FATAL_ERROR "${BACKEND} did not take every call:\n${json}")
endif()

# Only a few small results are read, so far less comes down than the keys and inputs that went up.
math(EXPR download_limit "${bytes_uploaded} / 10")
if(BACKEND STREQUAL "cpu" AND NOT bytes_uploaded EQUAL 0)
    message(FATAL_ERROR "The CPU backend used a device:\n${json}")
elseif(NOT BACKEND STREQUAL "cpu" AND NOT bytes_downloaded LESS download_limit)
    message(FATAL_ERROR "Intermediate results did not stay on the device:\n${json}")
endif()
