# The environment can name a toolchain file, which is the one way into the CMake projects that cargo drives.
set(CMAKE_PROJECT_INCLUDE "${CMAKE_CURRENT_LIST_DIR}/options.cmake")
