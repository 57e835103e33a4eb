// What a module offers to the program that loads it, which knows nothing of SEAL.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>

// SEAL's calls, as this module's copy of the library runs them.
struct Calls;

struct Module {
    const Calls *calls;
    /// Returns whether the backend has started, or else prints why not.
    bool (*start)();
    /// Passes objects back and forth between the module and another, also through a fork and the process's exit.
    void (*exchange)(const Calls &other);
    /// Returns the device memory that is held afterwards.
    std::uint64_t (*compute)();
};

#define CHECK(condition)                                                                                               \
    ((condition) ? void() : ((void)std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), std::_Exit(1)))
