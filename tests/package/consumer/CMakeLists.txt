# A user's project, which gets SEAL in whichever way the test asks for.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(REPOSITORY)
    include(FetchContent)
    FetchContent_Declare(SEAL GIT_REPOSITORY "${REPOSITORY}" GIT_TAG "${COMMIT}")
    FetchContent_MakeAvailable(SEAL)
elseif(CHECKOUT)
    add_subdirectory("${CHECKOUT}" seal)
else()
    find_package(SEAL ${SERIES} REQUIRED)
    # Projects such as APSI check how SEAL was built.
    message(STATUS "transparent check: ${SEAL_THROW_ON_TRANSPARENT_CIPHERTEXT}, C++17: ${SEAL_USE_CXX17}")
endif()

add_library(square OBJECT square.cpp)
target_link_libraries(square PRIVATE SEAL::seal)
set_target_properties(square PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_executable(static main.cpp $<TARGET_OBJECTS:square>)
target_link_libraries(static PRIVATE SEAL::seal)

# The archive inside a user's own shared object, as in a Python extension.
add_library(plugin SHARED $<TARGET_OBJECTS:square>)
target_link_libraries(plugin PRIVATE SEAL::seal)
add_executable(plugin_host main.cpp)
target_link_libraries(plugin_host PRIVATE plugin)

if(REPOSITORY OR CHECKOUT)
    # The name that the target has in SEAL's own build.
    add_executable(unqualified main.cpp $<TARGET_OBJECTS:square>)
    target_link_libraries(unqualified PRIVATE seal)
endif()
if(TARGET SEAL::seal_shared)
    add_executable(shared main.cpp $<TARGET_OBJECTS:square>)
    target_link_libraries(shared PRIVATE SEAL::seal_shared)
endif()
if(TARGET SEAL::sealc)
    add_executable(c_api main.cpp square_c_api.cpp)
    target_link_libraries(c_api PRIVATE SEAL::sealc)
endif()
