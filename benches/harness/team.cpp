#include "team.h"

#include <utility>

namespace bench {

Team::Team(unsigned size) : size_(size) {
    try {
        for (unsigned thread = 0; thread < size; ++thread) {
            threads_.emplace_back(&Team::serve, this, thread);
        }
    } catch (...) {
        dismiss();
        throw;
    }
}

Team::~Team() {
    dismiss();
}

std::chrono::steady_clock::time_point Team::run(const std::function<void(unsigned)> &work) {
    std::unique_lock lock(mutex_);
    work_ = &work;
    finished_ = 0;
    awake_ = 0;
    ++round_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return finished_ == size_; });
    if (failure_) {
        std::rethrow_exception(std::exchange(failure_, nullptr));
    }
    return start_;
}

void Team::serve(unsigned thread) {
    std::unique_lock lock(mutex_);
    for (unsigned served = 0;; ++served) {
        changed_.wait(lock, [&] { return round_ != served; });
        if (work_ == nullptr) {
            return;
        }
        lock.unlock();
        await_teammates();
        std::exception_ptr failure;
        try {
            (*work_)(thread);
        } catch (...) {
            failure = std::current_exception();
        }
        lock.lock();
        failure_ = failure ? failure : failure_;
        if (++finished_ == size_) {
            changed_.notify_all();
        }
    }
}

/// The last to arrive reads the clock, and only then lets the others go.
void Team::await_teammates() {
    if (++awake_ == size_) {
        start_ = std::chrono::steady_clock::now();
        ++awake_;
    }
    while (awake_ <= size_) {
        std::this_thread::yield();
    }
}

void Team::dismiss() {
    {
        const std::lock_guard lock(mutex_);
        work_ = nullptr;
        ++round_;
    }
    changed_.notify_all();
    for (std::thread &thread : threads_) {
        thread.join();
    }
}

} // namespace bench
