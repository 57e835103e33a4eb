# The shared library and SEAL's C API, linked from the finished staticlib. Driven by scripts/install.py.
cmake_minimum_required(VERSION 3.22)
set(package "${SEALJET_OUT_DIR}/package")
file(READ "${package}/version" version)
project(sealjet_libraries VERSION ${version} LANGUAGES CXX)

set(series "${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}")
set(CMAKE_BUILD_TYPE Release)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_INSTALL_MESSAGE NEVER)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)
include("${package}/cmake/SEALTreeOptions.cmake")
add_compile_options("${_sealjet_tree_compile_options}")

function(add_shared_library target name suffix)
    add_library(${target} SHARED ${ARGN})
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME ${name} VERSION ${version}${suffix} SOVERSION ${series}${suffix})
    target_link_libraries(${target} PRIVATE "${SEALJET_STATICLIB}" Threads::Threads ${CMAKE_DL_LIBS}
        ${_sealjet_tree_libraries})
    # What comes from the staticlib stays private. Worker threads outlive a dlclose, so the code must too.
    cmake_path(GET SEALJET_STATICLIB FILENAME private)
    target_link_options(${target} PRIVATE "LINKER:--exclude-libs,${private},--gc-sections,-z,defs,-z,nodelete")
    install(TARGETS ${target} DESTINATION lib)
endfunction()

if(BUILD_SHARED_LIBS)
    # SEAL and the adapter are exported whole. Its classes are larger than stock's, so the loader must never take one
    # library for the other. The C API below has stock's binary interface, and keeps its name.
    set(exported "${SEALJET_OUT_DIR}/libsealjet_seal.a")
    add_shared_library(seal_shared seal -sealjet stock_names.cpp)
    target_link_options(seal_shared PRIVATE "LINKER:--whole-archive,${exported},--no-whole-archive")
    set_target_properties(seal_shared PROPERTIES LINK_DEPENDS "${exported}")
    install(FILES "${package}/shared/seal_shared.pc" DESTINATION lib/pkgconfig)
endif()

if(SEAL_BUILD_SEAL_C)
    file(GLOB sources "${package}/c_api/*.cpp")
    add_library(c_api OBJECT ${sources} c_api_error.cpp)
    target_include_directories(c_api PRIVATE "${package}/include")
    if(SEAL_BUILD_STATIC_SEAL_C)
        add_library(sealc-${series} STATIC $<TARGET_OBJECTS:c_api>)
        install(TARGETS sealc-${series} DESTINATION lib)
    else()
        add_shared_library(sealc sealc "" $<TARGET_OBJECTS:c_api>)
    endif()
endif()
