// Loads modules that each have a copy of the library, as Python does. run.sh has the cases.
#include "module.h"

#include <dlfcn.h>
#include <malloc.h>

#include <filesystem>
#include <iterator>
#include <string>
#include <thread>

namespace {

constexpr int skipped = 77;

struct Loaded {
    Loaded(const char *path, int scope) : handle(dlopen(path, RTLD_NOW | scope)) {
        if (handle == nullptr) {
            (void)std::fprintf(stderr, "%s\n", dlerror());
            std::_Exit(1);
        }
        module = static_cast<const Module *>(dlsym(handle, "guest_module"));
    }

    void *handle;
    const Module *module;
};

struct Usage {
    std::ptrdiff_t threads;
    std::size_t host_bytes;
    std::uint64_t device_bytes;
};

Usage compute_and_unload(const char *path) {
    const Loaded loaded(path, RTLD_LOCAL);
    if (!loaded.module->start()) {
        std::_Exit(skipped);
    }
    std::uint64_t device_bytes = 0;
    std::thread([&] { device_bytes = loaded.module->compute(); }).join();
    CHECK(dlclose(loaded.handle) == 0);
    const auto heap = mallinfo2();
    return {std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}), heap.uordblks + heap.hblkhd,
            device_bytes};
}

void reload(const char *path) {
    // Pools fill in the first rounds.
    Usage early{};
    for (int round = 0; round < 5; round++) {
        early = compute_and_unload(path);
    }
    Usage late{};
    for (int round = 5; round < 20; round++) {
        late = compute_and_unload(path);
    }
    std::printf("after 5 and 20 rounds: %td and %td threads, %zu and %zu bytes of heap, %zu and %zu on the device\n",
                early.threads, late.threads, early.host_bytes, late.host_bytes, early.device_bytes, late.device_bytes);
    (void)std::fflush(stdout);
    // The kernel may still list the thread that was just joined.
    CHECK(late.threads <= early.threads + 1);
    CHECK(late.host_bytes <= early.host_bytes + (std::size_t{128} << 10));
    CHECK(late.device_bytes <= early.device_bytes);
    // The statistics of a fresh load would not show what an earlier one has left on the device.
    CHECK(dlopen(path, RTLD_NOW | RTLD_NOLOAD) != nullptr);
}

} // namespace

int main(int count, char **arguments) { // NOLINT(bugprone-exception-escape): an exception fails the test.
    CHECK(count >= 3);
    const std::string mode = arguments[1];
    if (mode == "reload") {
        reload(arguments[2]);
        return 0;
    }
    CHECK(count == 4);
    const Loaded first(arguments[2], mode == "global" ? RTLD_GLOBAL : RTLD_LOCAL);
    const Loaded second(arguments[3], RTLD_LOCAL);
    if (!first.module->start()) {
        return skipped;
    }
    first.module->exchange(*second.module->calls);
    // Objects that the modules have made are still read at exit.
    CHECK(dlclose(second.handle) == 0 && dlclose(first.handle) == 0);
}
