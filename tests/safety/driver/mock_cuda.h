// The controls of a stand-in for the CUDA driver. It copies memory, but its kernels compute nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

/// The driver's status codes, as far as the tests use them.
enum class Status : std::uint32_t {
    success = 0,
    invalid_value = 1,
    out_of_memory = 2,
    deinitialized = 4,
    stub_library = 34,
    device_unavailable = 46,
    no_device = 100,
    invalid_context = 201,
    no_binary_for_gpu = 209,
    launch_failed = 719,
    mps_max_clients_reached = 808,
    /// No release of CUDA has this one yet.
    of_a_later_release = 12345,
};

struct MockCuda {
    int version = 13000;
    /// The compute capability, as in 90 for 9.0.
    int architecture = 90;
    int gpus = 1;
    Status version_status = Status::success;
    Status init_status = Status::success;
    Status module_status = Status::success;
    /// Of every call that needs a context.
    Status device_status = Status::success;
    std::size_t card_bytes = std::size_t{80} << 30;
    /// This function runs out of memory, or fails in another way, on its next so many calls.
    std::string starved_function;
    std::size_t starved_calls = 0;
    Status starved_status = Status::out_of_memory;
    /// `cuInit` calls this first.
    void (*on_init)() = nullptr;
    /// The next wait for a stream or an event never ends, and calls this first.
    void (*on_endless_wait)() = nullptr;
    /// The GPU is in the compute mode that allows only one context.
    bool is_exclusive = false;
    /// The driver grants more memory than the card has.
    bool is_under_windows = false;
    /// A reset of the primary context changes it.
    unsigned long long context_id = 1;

    std::size_t held_bytes = 0;
    /// Streams, events, modules and blocks of page-locked memory.
    std::size_t handles = 0;
    int retained_contexts = 0;
    std::size_t peer_copies = 0;
};

extern "C" MockCuda *mock_cuda();
