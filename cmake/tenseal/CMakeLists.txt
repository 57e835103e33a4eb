# Takes the place of TenSEAL's top CMakeLists.txt, which clones its dependencies and links a SEAL into each module.
# scripts/bindings.py puts the packages on CMAKE_PREFIX_PATH.
cmake_minimum_required(VERSION 3.22)
project(tenseal_on_sealjet LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(SEAL REQUIRED)
find_package(pybind11 CONFIG REQUIRED)
find_path(headers xtensor/xarray.hpp REQUIRED)
find_library(protobuf protobuf REQUIRED)
find_program(protoc protoc REQUIRED)

# The sources include the generated headers as tenseal/proto/*.pb.h.
set(generated "${PROJECT_BINARY_DIR}/tenseal/proto")
file(MAKE_DIRECTORY "${generated}")
file(GLOB schemas tenseal/proto/*.proto)
execute_process(COMMAND "${protoc}" "--proto_path=${PROJECT_SOURCE_DIR}/tenseal/proto" "--cpp_out=${generated}" ${schemas}
    COMMAND_ERROR_IS_FATAL ANY)
include_directories(. "${PROJECT_BINARY_DIR}")
include_directories(SYSTEM "${headers}")
link_libraries(SEAL::seal_shared)

# Both modules bind SEAL's own classes. Most of a file's compile time goes to headers, hence the unity batches.
file(GLOB sealapi_sources tenseal/sealapi/*.cpp)
add_library(sealapi OBJECT ${sealapi_sources})
set_target_properties(sealapi PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 4)
target_link_libraries(sealapi PRIVATE pybind11::module)
pybind11_add_module(_sealapi_cpp $<TARGET_OBJECTS:sealapi>)

file(GLOB_RECURSE core_sources tenseal/cpp/*.cpp "${generated}/*.cc")
pybind11_add_module(_tenseal_cpp tenseal/binding.cpp ${core_sources} $<TARGET_OBJECTS:sealapi>)
target_link_libraries(_tenseal_cpp PRIVATE "${protobuf}")
