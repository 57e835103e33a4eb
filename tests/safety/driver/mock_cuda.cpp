#include "mock_cuda.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

namespace {

struct Driver {
    MockCuda controls;
    std::mutex mutex;
    bool has_exited = false;
    std::unordered_map<void *, std::size_t> blocks;
    /// The page-locked memory in which the host waits for the leading words of results.
    std::vector<std::pair<std::uint64_t *, std::size_t>> reports;
};

Driver &driver() {
    // Exit handlers still call the driver.
    static auto *const instance = new Driver;
    return *instance;
}

thread_local int entered_contexts = 0;

bool starves(const char *function) {
    MockCuda &controls = driver().controls;
    const bool is_starved = controls.starved_calls > 0 && controls.starved_function == function;
    controls.starved_calls -= is_starved ? 1 : 0;
    return is_starved;
}

/// Like the real driver, this starts a thread that never ends, and stops working in an exit handler.
Status initialize() {
    if (driver().controls.on_init != nullptr) {
        driver().controls.on_init();
    }
    static std::once_flag once;
    std::call_once(once, [] {
        std::thread events([] {
            while (pause() != 0) {
            }
        });
        pthread_setname_np(events.native_handle(), "cuda-EvtHandlr");
        events.detach();
        (void)std::atexit([] { driver().has_exited = true; });
    });
    return Status::success;
}

template <typename Work>
Status in_context(Work work, const char *function = __builtin_FUNCTION()) {
    const std::lock_guard lock(driver().mutex);
    if (driver().has_exited) {
        return Status::deinitialized;
    }
    if (starves(function)) {
        return driver().controls.starved_status;
    }
    if (driver().controls.device_status != Status::success) {
        return driver().controls.device_status;
    }
    return entered_contexts > 0 ? work() : Status::invalid_context;
}

Status no_work() {
    return in_context([] { return Status::success; });
}

Status wait() {
    if (const auto announce = std::exchange(driver().controls.on_endless_wait, nullptr)) {
        for (announce(); pause() != 0;) {
        }
    }
    return no_work();
}

Status new_handle(void **handle, const char *function = __builtin_FUNCTION()) {
    return in_context(
        [&] {
            driver().controls.handles++;
            *handle = &driver();
            return Status::success;
        },
        function);
}

template <typename T>
Status give(T *place, T value) {
    *place = value;
    return Status::success;
}

int attribute_value(int attribute) {
    constexpr int capability_major = 75;
    constexpr int capability_minor = 76;
    constexpr int compute_mode = 20;
    if (attribute == compute_mode) {
        return driver().controls.is_exclusive ? 3 : 0;
    }
    constexpr int integrated = 18;
    constexpr int concurrent_managed_access = 89;
    if (attribute == integrated || attribute == concurrent_managed_access) {
        return attribute == integrated || driver().controls.is_under_windows ? 0 : 1;
    }
    const int architecture = driver().controls.architecture;
    return attribute == capability_major ? architecture / 10 : attribute == capability_minor ? architecture % 10 : 2;
}

Status describe(Status status, const char **text) {
    // As with the stub library of the CUDA toolkit, which fails every call.
    if (status == Status::stub_library) {
        return status;
    }
    if (status == Status::of_a_later_release) {
        return Status::invalid_value;
    }
    return give(text, status == Status::no_device           ? "CUDA_ERROR_NO_DEVICE"
                      : status == Status::no_binary_for_gpu ? "CUDA_ERROR_NO_BINARY_FOR_GPU"
                      : status == Status::launch_failed     ? "CUDA_ERROR_LAUNCH_FAILED"
                                                            : "CUDA_ERROR_UNKNOWN");
}

} // namespace

// clang-format off
extern "C" {

MockCuda *mock_cuda() { return &driver().controls; }

Status cuGetErrorName(Status status, const char **text) { return describe(status, text); }
Status cuGetErrorString(Status status, const char **text) { return describe(status, text); }
Status cuDriverGetVersion(int *version) { *version = mock_cuda()->version; return mock_cuda()->version_status; }
Status cuInit(unsigned) { return mock_cuda()->init_status == Status::success ? initialize() : mock_cuda()->init_status; }
Status cuDeviceGetCount(int *count) { return give(count, mock_cuda()->gpus); }
Status cuDeviceGet(int *device, int ordinal) { return give(device, ordinal); }
Status cuDeviceGetName(char *name, int, int) { std::memcpy(name, "Mock", 5); return Status::success; }
Status cuDeviceTotalMem_v2(std::size_t *bytes, int) { return give(bytes, mock_cuda()->card_bytes); }
Status cuDeviceGetAttribute(int *value, int attribute, int) { return give(value, attribute_value(attribute)); }
Status cuDevicePrimaryCtxRetain(void **context, int) { if (starves(__func__)) { return mock_cuda()->starved_status; } mock_cuda()->retained_contexts++; return give<void *>(context, &driver()); }
Status cuDevicePrimaryCtxRelease_v2(int) { mock_cuda()->retained_contexts--; return Status::success; }
Status cuCtxCreate_v3(void **context, void *, int, unsigned, int) { if (starves(__func__)) { return mock_cuda()->starved_status; } mock_cuda()->retained_contexts++; entered_contexts++; return give<void *>(context, &entered_contexts); }
Status cuCtxDestroy_v2(void *) { mock_cuda()->retained_contexts--; return Status::success; }
Status cuCtxGetId(void *, unsigned long long *id) { return give(id, mock_cuda()->context_id); }
Status cuCtxPushCurrent_v2(void *) { entered_contexts++; return Status::success; }
Status cuCtxPopCurrent_v2(void **) { entered_contexts--; return Status::success; }

Status cuModuleGetFunction(void **function, void *module, const char *) { return in_context([&] { return give(function, module); }); }
Status cuFuncGetAttribute(int *value, int, void *) { return give(value, 90); }
Status cuStreamCreate(void **stream, unsigned) { return new_handle(stream); }
Status cuEventCreate(void **event, unsigned) { return new_handle(event); }
Status cuDeviceCanAccessPeer(int *is_possible, int device, int peer) { return give(is_possible, device != peer ? 1 : 0); }
Status cuCtxEnablePeerAccess(void *, unsigned) { return Status::invalid_value; }
Status cuMemcpyPeerAsync(void *to, void *, const void *from, void *, std::size_t bytes, void *) { mock_cuda()->peer_copies++; std::memcpy(to, from, bytes); return no_work(); }
Status cuStreamWaitEvent(void *, void *, unsigned) { return no_work(); }
Status cuStreamSynchronize(void *) { return wait(); }
Status cuStreamQuery(void *) { return no_work(); }
Status cuEventRecord(void *, void *) { return no_work(); }
Status cuEventSynchronize(void *) { return wait(); }
// clang-format on

Status cuModuleLoadData(void **module, const void * /*image*/) {
    return mock_cuda()->module_status == Status::success ? new_handle(module) : mock_cuda()->module_status;
}

Status cuMemAlloc_v2(void **address, std::size_t bytes) {
    return in_context([&] {
        if (mock_cuda()->held_bytes + bytes > mock_cuda()->card_bytes && !mock_cuda()->is_under_windows) {
            return Status::out_of_memory;
        }
        mock_cuda()->held_bytes += bytes;
        return give(address, driver().blocks.emplace(std::calloc(bytes, 1), bytes).first->first);
    });
}

Status cuMemGetInfo_v2(std::size_t *free, std::size_t *total) {
    return in_context([&] {
        *total = mock_cuda()->card_bytes;
        return give(free, *total - std::min<std::size_t>(*total, mock_cuda()->held_bytes));
    });
}

Status cuMemFree_v2(void *address) {
    return in_context([&] {
        const auto block = driver().blocks.extract(address);
        if (block.empty()) {
            return Status::invalid_value;
        }
        mock_cuda()->held_bytes -= block.mapped();
        std::free(address);
        return Status::success;
    });
}

Status cuMemHostAlloc(void **address, std::size_t bytes, unsigned /*flags*/) {
    return in_context([&] {
        mock_cuda()->handles++;
        auto *const words = new std::uint64_t[bytes / 8];
        // The larger blocks carry transfers.
        if (bytes <= (64 << 10)) {
            driver().reports.emplace_back(words, bytes / 8);
        }
        return give<void *>(address, words);
    });
}

Status cuMemcpyAsync(void *to, const void *from, std::size_t bytes, void * /*stream*/) {
    return in_context([&] {
        std::memcpy(to, from, bytes);
        return Status::success;
    });
}

Status cuMemsetD8Async(void *address, unsigned char value, std::size_t bytes, void * /*stream*/) {
    return in_context([&] {
        std::memset(address, value, bytes);
        return Status::success;
    });
}

#ifndef LACKS_A_SYMBOL
Status cuLaunchKernelEx(const void * /*shape*/, void * /*function*/, void ** /*parameters*/, void ** /*extra*/) {
    // Nothing is computed, but a result that the host waits for is said not to be zero.
    return in_context([] {
        constexpr std::uint64_t awaited_word = std::numeric_limits<std::uint64_t>::max();
        constexpr std::size_t slot_words = 64;
        for (const auto &[words, count] : driver().reports) {
            for (std::uint64_t *slot = words; slot < words + count; slot += slot_words) {
                if (*slot == awaited_word) {
                    std::replace(slot, slot + slot_words, awaited_word, std::uint64_t{1});
                }
            }
        }
        return Status::success;
    });
}
#endif

} // extern "C"
