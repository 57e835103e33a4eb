# The cuda backend against stand-ins for the driver, which LD_LIBRARY_PATH puts before any real one.
foreach(driver working incomplete)
    add_library(${driver} SHARED mock_cuda.cpp)
    set_target_properties(${driver} PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${driver})
    target_compile_features(${driver} PRIVATE cxx_std_17)
    target_compile_options(${driver} PRIVATE -O2 -Wall -Wextra)
endforeach()
target_compile_definitions(incomplete PRIVATE LACKS_A_SYMBOL)
# The loader gives up at a file that is no library.
file(CONFIGURE OUTPUT absent/libcuda.so.1 CONTENT "")
# The toolkit's stub has the name that programs link with, and none with a version.
add_library(stub SHARED mock_cuda.cpp)
set_target_properties(stub PROPERTIES OUTPUT_NAME cuda NO_SONAME ON LIBRARY_OUTPUT_DIRECTORY stub)
target_compile_features(stub PRIVATE cxx_std_17)
target_compile_definitions(stub PRIVATE LACKS_A_SYMBOL)

add_program(driver_tests driver_test.cpp)
target_link_libraries(driver_tests PRIVATE soak)

function(add_driver_group name driver filter)
    add_group(driver.${name} driver_tests ${filter} ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/${driver})
    if(NOT HAS_KERNELS)
        set_tests_properties(driver.${name} PROPERTIES DISABLED ON)
    endif()
endfunction()

add_driver_group(absent absent "AbsentDriver.*")
add_driver_group(incomplete incomplete "IncompleteDriver.*")
add_driver_group(refusing working "RefusingDriver.*")
add_driver_group(windows working "UnderWindows.*")
add_driver_group(working working "DeviceMemory.*:WorkingDriver.*:WrongBackend.*")
add_driver_group(behind_a_stub "stub:${CMAKE_CURRENT_BINARY_DIR}/working" "WorkingDriver.IsListedWithItsGpu")
add_driver_group(lost working "LostDevice.*")
add_driver_group(starved working "StarvedDriver.*:BusyGpu.*")
add_driver_group(several working "SeveralGpus.*")
add_driver_group(slow working "SlowDriver.*")
add_driver_group(only_copy working "OnlyCopy.*")
add_driver_group(soak working "DriverSoak.*")

# These do not look at results, and the mock has a thread and an exit handler like the real driver's.
add_group(driver.guest safety_tests "GuestThreads.*/cuda" ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/working)
if(NOT HAS_KERNELS)
    set_tests_properties(driver.guest PROPERTIES DISABLED ON)
endif()
