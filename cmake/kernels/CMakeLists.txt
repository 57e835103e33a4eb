# One fatbin for each kernels/*/*.cu. Driven by build_support/kernels.rs.
cmake_minimum_required(VERSION 3.22)
project(sealjet_kernels LANGUAGES NONE)

# The options that the benchmarks and the PTX analysis use too. docs/internals/kernels.md gives their reasons.
set(options "${SEALJET_ROOT}/kernels/nvcc.options")
set(flags --options-file "${options}" "-I${SEALJET_ROOT}/kernels")

# The source tells four generations apart by __CUDA_ARCH__. Those of one generation share their PTX, and so one run of
# nvcc's front end.
foreach(sm IN LISTS SEALJET_CUDA_ARCHS)
    foreach(first_of_generation 70 75 80 90)
        if(sm GREATER_EQUAL first_of_generation)
            set(virtual compute_${first_of_generation})
        endif()
    endforeach()
    list(APPEND flags "-gencode=arch=${virtual},code=sm_${sm}")
    # The driver compiles this PTX for a GPU that the list lacks, whether that is newer or lies between its entries.
    list(APPEND flags "-gencode=arch=${virtual},code=${virtual}")
endforeach()
list(REMOVE_DUPLICATES flags)

# tests/constant_time analyses the PTX that nvcc leaves here.
list(APPEND flags --keep --keep-dir=intermediates)

file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/fatbins" "${PROJECT_BINARY_DIR}/intermediates")
file(GLOB sources "${SEALJET_ROOT}/kernels/*/*.cu")
set(fatbins "")
foreach(source IN LISTS sources)
    cmake_path(GET source STEM stem)
    set(fatbin "${PROJECT_BINARY_DIR}/fatbins/${stem}.fatbin")
    add_custom_command(
        OUTPUT "${fatbin}"
        COMMAND "${SEALJET_NVCC}" -fatbin ${flags} -MD -MF "${stem}.d" -o "${fatbin}" "${source}"
        DEPENDS "${source}" "${options}" "${SEALJET_NVCC}"
        DEPFILE "${stem}.d"
        VERBATIM)
    list(APPEND fatbins "${fatbin}")
endforeach()
add_custom_target(kernels ALL DEPENDS ${fatbins})

# The fatbin of a deleted source must not satisfy an include_bytes! that a fresh build would fail.
file(GLOB existing "${PROJECT_BINARY_DIR}/fatbins/*")
foreach(fatbin IN LISTS existing)
    if(NOT fatbin IN_LIST fatbins)
        file(REMOVE "${fatbin}")
    endif()
endforeach()
