# The sealjet command. It uses the package as any other program does.
cmake_minimum_required(VERSION 3.16)
project(sealjet_cli LANGUAGES CXX)

find_package(SEAL REQUIRED)

add_executable(sealjet main.cpp self_test.cpp)
target_link_libraries(sealjet PRIVATE SEAL::seal)
target_link_options(sealjet PRIVATE -s LINKER:--gc-sections)
install(TARGETS sealjet DESTINATION bin)
