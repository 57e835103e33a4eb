#include "fibers.h"

#include "common/platform.cuh"

#include <ucontext.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <vector>

namespace algorithms {

namespace {

void check(int status) {
    if (status != 0) {
        throw std::system_error(errno, std::generic_category(), "switching fibers");
    }
}

/// Runs its thread of one block after another.
class Fiber {
public:
    void start(const std::function<void()> &kernel) {
        kernel_ = &kernel;
        check(getcontext(&context_));
        context_.uc_stack.ss_sp = stack_.get();
        context_.uc_stack.ss_size = stack_bytes;
        makecontext(&context_, run, 0);
    }

    /// Whether the thread stopped at a barrier, and not at the kernel's end.
    bool resume() {
        running_thread.fiber = this;
        check(swapcontext(&scheduler_, &context_));
        return at_barrier_;
    }

    static void barrier(void *fiber, u32 /*is_whole_block*/) { static_cast<Fiber *>(fiber)->suspend(true); }

private:
    static constexpr std::size_t stack_bytes = 64 << 10;

    static void run() {
        for (auto *self = static_cast<Fiber *>(running_thread.fiber);; self->suspend(false)) {
            (*self->kernel_)();
        }
    }

    void suspend(bool at_barrier) {
        at_barrier_ = at_barrier;
        check(swapcontext(&context_, &scheduler_));
    }

    // Not value-initialized, so that only the pages in use are ever touched.
    std::unique_ptr<char[]> stack_{new char[stack_bytes]};
    const std::function<void()> *kernel_ = nullptr;
    ucontext_t context_{};
    ucontext_t scheduler_{};
    bool at_barrier_ = false;
};

void run_block(std::vector<Fiber> &fibers, u32 threads, bool is_reversed) {
    for (u32 waiting = threads; waiting > 0;) {
        waiting = 0;
        for (u32 position = 0; position < threads; ++position) {
            running_thread.thread = {is_reversed ? threads - 1 - position : position, 0, 0};
            waiting += fibers[running_thread.thread.x].resume() ? 1 : 0;
        }
        if (waiting != 0 && waiting != threads) {
            throw std::logic_error("some of a block's threads end while others wait at a barrier");
        }
    }
}

} // namespace

void run_on_fibers(const Shape &shape, std::uint32_t max_threads, const std::function<void()> &kernel) {
    constexpr u32 cuda_max_threads = 1024;
    if (shape.blocks == 0 || shape.threads == 0 || shape.threads > std::min(max_threads, cuda_max_threads) ||
        shape.shared_bytes > emulated_shared_bytes) {
        throw std::logic_error("a kernel was launched in a shape that CUDA refuses");
    }
    static std::vector<Fiber> fibers(cuda_max_threads);
    std::for_each_n(fibers.begin(), shape.threads, [&](Fiber &fiber) { fiber.start(kernel); });

    constexpr u64 rubbish_word = rubbish * 0x0101010101010101ULL;
    constexpr std::ptrdiff_t guard_words = 64;
    std::vector<u64> shared((shape.shared_bytes + 7) / 8 + guard_words);
    running_thread.block_size = {shape.threads, 1, 1};
    running_thread.grid_size = {shape.blocks, 1, 1};
    running_thread.shared = shared.data();
    running_thread.barrier = Fiber::barrier;
    for (u32 block = 0; block < shape.blocks; ++block) {
        std::fill(shared.begin(), shared.end(), rubbish_word);
        running_thread.block = {block, 0, 0};
        run_block(fibers, shape.threads, block % 2 == 1);
        if (std::count(shared.end() - guard_words, shared.end(), rubbish_word) != guard_words) {
            throw std::logic_error("a kernel wrote past its shared memory");
        }
    }
}

} // namespace algorithms
