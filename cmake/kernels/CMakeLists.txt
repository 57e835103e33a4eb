# One fatbin for each kernels/*.cu. Driven by build_support/kernels.rs.
cmake_minimum_required(VERSION 3.22)
project(sealjet_kernels LANGUAGES NONE)

# --fmad=false: the FP64 modular products are exact only with the roundings that the source spells out.
set(flags -std=c++17 -O3 --fmad=false -Xfatbin=-compress-all "-I${SEALJET_ROOT}/kernels")
foreach(sm IN LISTS SEALJET_CUDA_ARCHS)
    list(APPEND flags "-gencode=arch=compute_${sm},code=sm_${sm}")
endforeach()
# The driver compiles this PTX for GPUs newer than the list.
list(GET SEALJET_CUDA_ARCHS -1 newest)
list(APPEND flags "-gencode=arch=compute_${newest},code=compute_${newest}")

file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/fatbins")
file(GLOB sources "${SEALJET_ROOT}/kernels/*.cu")
set(fatbins "")
foreach(source IN LISTS sources)
    cmake_path(GET source STEM stem)
    set(fatbin "${PROJECT_BINARY_DIR}/fatbins/${stem}.fatbin")
    add_custom_command(
        OUTPUT "${fatbin}"
        COMMAND "${SEALJET_NVCC}" -fatbin ${flags} -MD -MF "${stem}.d" -o "${fatbin}" "${source}"
        DEPENDS "${source}" "${SEALJET_NVCC}"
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
