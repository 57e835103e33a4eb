// Threads that outlive a batch, so that no batch pays for what a thread sets up on its first call.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace bench {

class Team {
public:
    explicit Team(unsigned size);
    Team(const Team &) = delete;
    Team &operator=(const Team &) = delete;
    ~Team();

    /// Has each thread do the work with its number, and waits for them all. They begin together once all are awake,
    /// and that moment is returned. Passes on an exception that one of them threw.
    std::chrono::steady_clock::time_point run(const std::function<void(unsigned)> &work);

private:
    void serve(unsigned thread);
    void await_teammates();
    void dismiss();

    const unsigned size_;
    std::mutex mutex_;
    std::condition_variable changed_;
    /// Null tells the threads to end.
    const std::function<void(unsigned)> *work_ = nullptr;
    unsigned round_ = 0;
    unsigned finished_ = 0;
    std::exception_ptr failure_;
    std::atomic<unsigned> awake_{0};
    std::chrono::steady_clock::time_point start_;
    std::vector<std::thread> threads_;
};

} // namespace bench
