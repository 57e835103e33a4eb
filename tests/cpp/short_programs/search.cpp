#include "search.h"

#include "interpreter.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <iostream>
#include <list>
#include <system_error>
#include <thread>

namespace tests::short_programs {

namespace {

using Clock = std::chrono::steady_clock;
using Counter = std::atomic<std::uint64_t>;

/// A race may show in one run of hundreds.
constexpr int trials_with_threads = 500;

/// Counters that the children of a fork share with their parent. They last as long as the process.
Counter *shared_counters(std::size_t count) {
    void *pages = mmap(nullptr, count * sizeof(Counter), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) {
        throw std::system_error(errno, std::generic_category(), "mmap");
    }
    return static_cast<Counter *>(pages);
}

/// A process that runs `work`, which returns whether it has passed and changes `progress` as it goes.
class Child {
public:
    enum class State : std::uint8_t { running, passed, failed };

    template <typename Work>
    Child(Counter &progress, const Work &work) : progress(progress), process_(fork()) {
        if (process_ < 0) {
            throw std::system_error(errno, std::generic_category(), "fork");
        }
        if (process_ == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            bool has_passed = false;
            std::cerr << exception_from([&] { has_passed = work(); });
            _exit(has_passed ? EXIT_SUCCESS : EXIT_FAILURE);
        }
    }

    Child(const Child &) = delete;
    Child &operator=(const Child &) = delete;

    ~Child() {
        if (state_ == State::running) {
            kill(process_, SIGKILL);
            waitpid(process_, nullptr, 0);
        }
    }

    State poll(std::chrono::seconds patience) {
        if (progress != seen_) {
            seen_ = progress;
            seen_at_ = Clock::now();
        }
        if (int status = 0; state_ == State::running && waitpid(process_, &status, WNOHANG) == process_) {
            state_ = status == 0 ? State::passed : State::failed;
            fate = WIFSIGNALED(status) ? "It ended with signal " + std::to_string(WTERMSIG(status)) + ".\n" : "";
        } else if (state_ == State::running && Clock::now() - seen_at_ > patience) {
            fate = "It hangs.\n";
            return State::failed;
        }
        return state_;
    }

    Counter &progress;
    /// A line on a failure that the child could not report by itself.
    std::string fate;

private:
    pid_t process_;
    State state_ = State::running;
    std::uint64_t seen_ = 0;
    Clock::time_point seen_at_ = Clock::now();
};

/// Returns the first child that fails, or null once all have passed.
const Child *await(std::list<Child> &children, std::chrono::seconds patience) {
    for (bool is_any_running = true; is_any_running; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
        is_any_running = false;
        for (Child &child : children) {
            const Child::State state = child.poll(patience);
            if (state == Child::State::failed) {
                return &child;
            }
            is_any_running = is_any_running || state == Child::State::running;
        }
    }
    return nullptr;
}

bool passes(Interpreter &interpreter, const Program &program) {
    const std::string difference = interpreter.check(program);
    std::cerr << (difference.empty() ? "" : difference + '\n');
    return difference.empty();
}

bool fails_alone(const Program &program, std::chrono::seconds patience, bool is_quiet) {
    static Counter &trial = *shared_counters(1);
    std::list<Child> children;
    children.emplace_back(trial, [&] {
        if (is_quiet) {
            close(STDERR_FILENO);
        }
        Interpreter interpreter;
        for (trial = 0; trial < (program.threads > 0 ? trials_with_threads : 1); trial++) {
            if (!passes(interpreter, program)) {
                return false;
            }
        }
        return true;
    });
    const Child *failed = await(children, patience);
    std::cerr << (failed == nullptr || is_quiet ? "" : failed->fate);
    return failed != nullptr;
}

void shrink_and_show(Program program, std::chrono::seconds patience) {
    const auto fails = [&](const Program &candidate) { return fails_alone(candidate, patience, true); };
    if (!fails(program)) {
        std::cerr << "It passes by itself, so it depends on timing or on the programs before it:\n"
                  << describe(program) << '\n';
        return;
    }
    for (bool has_shrunk = true; has_shrunk;) {
        const std::vector<Program> candidates = simpler_than(program);
        const auto simpler = std::find_if(candidates.begin(), candidates.end(), fails);
        has_shrunk = simpler != candidates.end();
        program = has_shrunk ? *simpler : program;
    }
    std::cerr << "It shrinks to:\n" << describe(program) << '\n';
    fails_alone(program, patience, false);
}

} // namespace

bool run(const Search &search) {
    Counter &taken = *shared_counters(1);
    Counter *const current = shared_counters(search.jobs);
    Counter *const totals = shared_counters(search.expected.size() + 1);
    const auto start = Clock::now();
    std::list<Child> children;
    for (unsigned job = 0; job < search.jobs; job++) {
        current[job] = search.first;
        children.emplace_back(current[job], [&] {
            Interpreter interpreter;
            for (std::uint64_t index = taken++; index < search.count; index = taken++) {
                current[job] = search.first + index;
                if (!passes(interpreter, generate(search.family, current[job]))) {
                    return false;
                }
            }
            for (std::size_t index = 0; index < search.expected.size(); index++) {
                totals[index] += count_of(search.expected[index]);
            }
            return true;
        });
    }
    if (const Child *failed = await(children, search.patience)) {
        const std::uint64_t number = failed->progress;
        std::cerr << failed->fate << "Program " << number << " fails; --first=" << number << " --count=1 runs it.\n";
        children.clear();
        // One program by itself is quick, and each candidate that hangs costs the whole wait.
        shrink_and_show(generate(search.family, number), std::min(search.patience, std::chrono::seconds(10)));
        return false;
    }
    std::cout << search.count << " programs passed in " << std::chrono::duration<double>(Clock::now() - start).count()
              << " s\n";
    bool have_all_risen = true;
    for (std::size_t index = 0; index < search.expected.size(); index++) {
        std::cout << "  " << search.expected[index] << ": " << totals[index]
                  << (totals[index] > 0 ? "\n" : ", FAILED\n");
        have_all_risen = have_all_risen && totals[index] > 0;
    }
    return have_all_risen;
}

} // namespace tests::short_programs
