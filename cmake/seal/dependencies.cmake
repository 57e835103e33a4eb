# Answers SEAL's find_package calls with the headers in THIRD_PARTY_HEADERS, whatever the system has.
# The targets carry no code: rustc adds zlib and zstd to the staticlib.
include(CMakePackageConfigHelpers)

set(SEAL_BUILD_DEPS OFF CACHE BOOL "" FORCE)
set(CMAKE_FIND_PACKAGE_PREFER_CONFIG ON)

function(provide package version target)
    add_library(${target} INTERFACE IMPORTED)
    target_include_directories(${target} INTERFACE ${THIRD_PARTY_HEADERS})
    set(directory "${PROJECT_BINARY_DIR}/provided")
    file(CONFIGURE OUTPUT "${directory}/${package}Config.cmake" CONTENT "")
    write_basic_package_version_file("${directory}/${package}ConfigVersion.cmake"
        VERSION ${version} COMPATIBILITY AnyNewerVersion)
    set(${package}_DIR "${directory}" CACHE PATH "" FORCE)
endfunction()

provide(Microsoft.GSL 4.0.0 Microsoft.GSL::GSL)
provide(ZLIB 1.3.1 ZLIB::ZLIB)
provide(zstd 1.5.7 zstd::libzstd_static)
