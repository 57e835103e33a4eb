# The comparison algorithms. They need neither SEAL nor the library, only its kernels' platform header.
set(root "${CMAKE_CURRENT_SOURCE_DIR}/../..")

add_library(algorithms STATIC algorithms.cpp machine.cpp numbers.cpp problem.cpp reference.cpp
    targets/cpu.cpp targets/emulated.cpp targets/fibers.cpp)
target_include_directories(algorithms PUBLIC .. "${root}/kernels" "${root}/tests/cpp")
target_compile_definitions(algorithms PUBLIC SEALJET_EMULATOR)
# As on the device: no fused roundings.
target_compile_options(algorithms PRIVATE -ffp-contract=off)
set_source_files_properties(targets/emulated.cpp PROPERTIES COMPILE_OPTIONS "-O1;-fno-strict-aliasing")

if(SEALJET_NVCC)
    # The driver compiles the PTX for any other GPU, so one pass of the slow front end serves them all.
    set(object "${CMAKE_CURRENT_BINARY_DIR}/cuda.o")
    add_custom_command(
        OUTPUT "${object}"
        COMMAND "${SEALJET_NVCC}" -c --options-file "${root}/kernels/nvcc.options" -O1 -Werror=all-warnings
            -Xcompiler=-fPIC -arch=compute_75 -code=compute_75,sm_90 "-I${root}/kernels"
            -MD -MF cuda.d -o "${object}" "${CMAKE_CURRENT_SOURCE_DIR}/targets/cuda.cu"
        DEPENDS targets/cuda.cu "${root}/kernels/nvcc.options" "${SEALJET_NVCC}"
        DEPFILE cuda.d
        VERBATIM)

    file(REAL_PATH "${SEALJET_NVCC}" nvcc)
    cmake_path(GET nvcc PARENT_PATH bin)
    find_library(cudart cudart_static HINTS "${bin}/../lib64" "${bin}/../lib" NO_CACHE REQUIRED)
    target_sources(algorithms PRIVATE "${object}")
    target_link_libraries(algorithms PRIVATE "${cudart}" Threads::Threads ${CMAKE_DL_LIBS} rt)
    set_source_files_properties(algorithms.cpp PROPERTIES COMPILE_DEFINITIONS SEALJET_BENCH_CUDA)
endif()
