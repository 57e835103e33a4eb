# The Python package that goes into each wheel, on the shared library. Driven by scripts/bundle.py.
cmake_minimum_required(VERSION 3.22)
project(sealjet_python LANGUAGES CXX)

find_package(SEAL REQUIRED)

add_library(control MODULE control.cpp)
add_executable(sealjet ../cli/main.cpp ../cli/self_test.cpp)
foreach(target IN ITEMS control sealjet)
    target_link_libraries(${target} PRIVATE SEAL::seal_shared)
    install(TARGETS ${target} DESTINATION .)
endforeach()
install(FILES sealjet/__init__.py sealjet/__main__.py DESTINATION .)
