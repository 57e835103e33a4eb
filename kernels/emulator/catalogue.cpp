// Every kernel, compiled for the host, and the way for the emulator to find one.
#include "common/platform.cuh"

#include <cstring>

// The kernels' short names stay out of the program that links them.
namespace {
using ::load_constant;
// cmake/emulator writes this file, which includes each kernels/*/*.cu.
#include "all_kernels.inc"
} // namespace

extern "C" const EmulatedKernel *sealjet_emulator_find(const char *name) {
    const EmulatedKernel *kernel = emulated_kernels;
    while (kernel != nullptr && std::strcmp(kernel->name, name) != 0) {
        kernel = kernel->next;
    }
    return kernel;
}

extern "C" EmulatedThread *sealjet_emulator_thread() {
    return &running_thread;
}
