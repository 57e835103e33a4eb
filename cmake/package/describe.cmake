# Writes the files by which CMake and pkg-config find the installed package, under package/ in the build tree.
# A function keeps SEAL's variables, copied from its directory, out of the caller's scope.
function(describe_package)
    set(SEAL_SETTINGS "")
    foreach(name IN ITEMS
            VERSION VERSION_MAJOR VERSION_MINOR VERSION_PATCH DEBUG DEFAULT_PRNG AVOID_BRANCHING
            THROW_ON_TRANSPARENT_CIPHERTEXT USE_GAUSSIAN_NOISE USE_MSGSL USE_ZLIB USE_ZSTD USE_INTEL_HEXL
            USE_CXX17 USE_STD_BYTE USE_STD_FOR_EACH_N USE_IF_CONSTEXPR USE_MAYBE_UNUSED USE_NODISCARD)
        get_directory_property(SEAL_${name} DIRECTORY "${SEALJET_INPUTS}/source" DEFINITION SEAL_${name})
        string(APPEND SEAL_SETTINGS "set(SEAL_${name} \"${SEAL_${name}}\")\n")
    endforeach()
    set(SEAL_SERIES "${SEAL_VERSION_MAJOR}.${SEAL_VERSION_MINOR}")

    set(templates "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
    set(package "${PROJECT_BINARY_DIR}/package")
    file(REMOVE_RECURSE "${package}")
    file(WRITE "${package}/version" "${SEAL_VERSION}")
    configure_file("${templates}/SEALConfig.cmake.in" "${package}/cmake/SEALConfig.cmake" @ONLY)
    file(COPY "${templates}/SEALTreeOptions.cmake" DESTINATION "${package}/cmake")
    write_basic_package_version_file("${package}/cmake/SEALConfigVersion.cmake"
        VERSION ${SEAL_VERSION} COMPATIBILITY SameMinorVersion)
    file(READ "${templates}/refused_version.cmake" refusal)
    file(APPEND "${package}/cmake/SEALConfigVersion.cmake" "${refusal}")
    set(libraries "-lseal-${SEAL_SERIES} -pthread -ldl -Wl,--gc-sections")
    configure_file("${templates}/seal.pc.in" "${package}/pkgconfig/seal.pc" @ONLY)
    set(libraries "-lseal -pthread")
    configure_file("${templates}/seal.pc.in" "${package}/shared/seal_shared.pc" @ONLY)
endfunction()

describe_package()
