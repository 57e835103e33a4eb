// The CUDA driver, as a program's own code would use it.
#pragma once

#include <dlfcn.h>

namespace tests {

/// Returns the function's status, which is zero for success.
template <typename... Arguments>
int call_driver(const char *name, Arguments... arguments) {
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name))(arguments...);
}

} // namespace tests
