// Coroutines that yield in the program's own code, where SEAL calls it: streams, generators, pools and profiles.
#include "support/backends.h"
#include "support/calls.h"

#include <sealjet/detail/tape.h>

#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <future>
#include <map>
#include <memory>
#include <thread>

namespace tests {
namespace {

BACKEND_SUITE(Coroutines, every_backend());

using fixtures::ScopedSetting;

class Coroutine {
public:
    explicit Coroutine(std::function<void()> work) : work_(std::move(work)) {
        getcontext(&inside_);
        inside_.uc_stack.ss_sp = stack_.data();
        inside_.uc_stack.ss_size = stack_.size();
        inside_.uc_link = &outside_;
        makecontext(&inside_, [] { EXPECT_NO_THROW(running->work_()); }, 0);
    }

    /// Returns the place at which it has yielded, or null once it is done.
    const char *resume() {
        place_ = nullptr;
        running = this;
        swapcontext(&outside_, &inside_);
        running = nullptr;
        return place_;
    }

    /// Outside a coroutine this does nothing.
    static void yield(const char *place) {
        if (Coroutine *const self = running) {
            self->place_ = place;
            swapcontext(&self->inside_, &self->outside_);
        }
    }

private:
    static inline Coroutine *running = nullptr;

    std::function<void()> work_;
    std::vector<char> stack_ = std::vector<char>(std::size_t{2} << 20);
    ucontext_t inside_{};
    ucontext_t outside_{};
    const char *place_ = nullptr;
};

struct YieldingBuffer : std::stringbuf {
    using std::stringbuf::stringbuf;

    std::streamsize xsputn(const char *bytes, std::streamsize count) override {
        Coroutine::yield("write");
        return std::stringbuf::xsputn(bytes, count);
    }

    std::streamsize xsgetn(char *bytes, std::streamsize count) override {
        Coroutine::yield("read");
        return std::stringbuf::xsgetn(bytes, count);
    }
};

struct YieldingGenerator : seal::Blake2xbPRNG {
    using seal::Blake2xbPRNG::Blake2xbPRNG;
    ~YieldingGenerator() override { Coroutine::yield("generator's destructor"); }

    void refill_buffer() override {
        Coroutine::yield("generator");
        seal::Blake2xbPRNG::refill_buffer();
    }
};

struct YieldingFactory : seal::UniformRandomGeneratorFactory {
    YieldingFactory() : seal::UniformRandomGeneratorFactory(seal::prng_seed_type{1}) {}

    std::shared_ptr<seal::UniformRandomGenerator> create_impl(seal::prng_seed_type seed) override {
        Coroutine::yield("factory");
        return std::make_shared<YieldingGenerator>(seed);
    }
};

struct YieldingHead : seal::util::MemoryPoolHeadMT {
    using seal::util::MemoryPoolHeadMT::MemoryPoolHeadMT;

    void add(seal::util::MemoryPoolItem *item) noexcept override {
        Coroutine::yield("release");
        seal::util::MemoryPoolHeadMT::add(item);
    }
};

struct YieldingPool : seal::util::MemoryPoolMT {
    ~YieldingPool() override { Coroutine::yield("pool's destructor"); }

    seal::util::Pointer<seal::seal_byte> get_for_byte_count(std::size_t bytes) override {
        Coroutine::yield("pool");
        // SEAL's pool keeps a head for each size, the largest first.
        const auto place = std::find_if(pools_.begin(), pools_.end(),
                                        [&](const auto *head) { return head->item_byte_count() <= bytes; });
        if (bytes != 0 && (place == pools_.end() || (*place)->item_byte_count() != bytes)) {
            pools_.insert(place, new YieldingHead(bytes));
        }
        return seal::util::MemoryPoolMT::get_for_byte_count(bytes);
    }
};

struct YieldingProfile : seal::MMProf {
    seal::MemoryPoolHandle get_pool(seal::mm_prof_opt_t /*option*/) override {
        Coroutine::yield("profile");
        return {std::make_shared<YieldingPool>()};
    }
};

Parameters parameters(scheme_type scheme = scheme_type::bfv) {
    return {scheme, 1024, {50, 40, 55}};
}

/// What the rest of the program does while a coroutine waits.
class Bystander {
public:
    void check(const char *place) {
        SCOPED_TRACE(place);
        EXPECT_EQ(sealjet::detail::current_caller, sealjet::detail::Caller::program);
        EXPECT_EQ(sealjet::detail::current_tape, nullptr);
        if (visits_[place]++ >= 3) {
            return;
        }
        Ciphertext ciphertext = operand_;
        const std::uint64_t *const words = ciphertext.data();
        const std::uint64_t expected = rig_.primes(rig_.top())[0].value() - words[0];
        const std::uint64_t calls = sealjet::statistics().accelerated_calls;
        rig_.evaluator.negate_inplace(ciphertext);
        EXPECT_EQ(words[0], expected);
        EXPECT_EQ(sealjet::statistics().accelerated_calls, calls + 1);
    }

    void expect_visits(const std::vector<std::string> &places) {
        for (const std::string &place : places) {
            EXPECT_GT(visits_[place], 0) << place;
        }
    }

private:
    Rig rig_{parameters()};
    Ciphertext operand_ = rig_.ciphertext(rig_.top());
    std::map<std::string, int> visits_;
};

/// Runs `work` in two coroutines that take turns, so that the first to start is also the first to end.
void interleave(const std::function<std::string()> &work, const std::vector<std::string> &places) {
    const std::string expected = (fixtures::stock_seal(), work());
    Bystander bystander;
    std::array<std::string, 2> results;
    Coroutine first([&] { results[0] = work(); });
    Coroutine second([&] { results[1] = work(); });
    for (std::vector<Coroutine *> waiting = {&first, &second}; !waiting.empty();) {
        Coroutine *const next = waiting.front();
        waiting.erase(waiting.begin());
        if (const char *const place = next->resume()) {
            bystander.check(place);
            waiting.push_back(next);
        }
    }
    bystander.check("the end");
    bystander.expect_visits(places);
    EXPECT_TRUE(results[0] == expected && results[1] == expected);
}

template <typename T>
std::string reloaded(const Rig &rig, const T &object, T &target, seal::compr_mode_type mode) {
    YieldingBuffer buffer;
    std::iostream stream(&buffer);
    object.save(stream, mode);
    target.load(rig.context, stream);
    return buffer.str() + saved(target);
}

TEST_P(Coroutines, YieldInStreams) {
    Rig rig(parameters(fixtures::bgv_or_bfv));
    const Ciphertext operand = rig.ciphertext(rig.top());
    const Plaintext plain = rig.plaintext(rig.top());
    for (const auto mode : {seal::compr_mode_type::none, seal::Serialization::compr_mode_default}) {
        const auto work = [&] {
            Ciphertext result;
            rig.evaluator.negate(operand, result);
            Ciphertext loaded;
            Plaintext loaded_plain;
            seal::RelinKeys keys;
            const std::string bytes = reloaded(rig, result, loaded, mode) + reloaded(rig, plain, loaded_plain, mode);
            return bytes + reloaded(rig, rig.relin_keys(), keys, mode);
        };
        interleave(work, {"write", "read"});
    }
}

TEST_P(Coroutines, SavingAndLoadingHoldNothing) {
    Rig rig(parameters(fixtures::bgv_or_bfv));
    Ciphertext source = fixtures::unexposed(rig.ciphertext(rig.top()));
    // From 4.1 on, loading transforms this one.
    source.is_ntt_form() = false;
    Ciphertext loaded;
    reloaded(rig, source, loaded, seal::compr_mode_type::none);
    sealjet::reset_statistics();
    rig.evaluator.negate_inplace(source);
    rig.evaluator.negate_inplace(loaded);
    EXPECT_EQ(sealjet::statistics().accelerated_calls, 2U);
    EXPECT_EQ(sealjet::statistics().coherence_bytes, 0U);
}

TEST_P(Coroutines, YieldInGeneratorsAndFactories) {
    Rig rig(parameters());
    seal::EncryptionParameters yielding = rig.context.key_context_data()->parms();
    yielding.set_random_generator(std::make_shared<YieldingFactory>());
    const seal::SEALContext context(yielding, true, seal::sec_level_type::none);
    const Plaintext plain = rig.plaintext(rig.top());
    const auto work = [&] {
        auto keys = construct<seal::KeyGenerator>(context);
        seal::PublicKey key;
        keys.create_public_key(key);
        Ciphertext result;
        construct<seal::Encryptor>(context, key).encrypt(plain, result);
        return saved(result);
    };
    for (const char *verifies : {"0", "1"}) {
        const ScopedSetting verify("SEALJET_VERIFY", verifies);
        interleave(work, {"factory", "generator", "generator's destructor"});
    }
}

TEST_P(Coroutines, YieldInPoolsAndProfiles) {
    Rig rig(parameters());
    const Ciphertext operand = rig.ciphertext(rig.top());
    const auto work = [&] {
        // The copy and the product each make a backend ask for memory, and SEAL's own code takes the rest.
        Ciphertext result;
        rig.evaluator.square(operand, result);
        rig.evaluator.relinearize_inplace(result, rig.relin_keys());
        rig.evaluator.multiply_many({result, operand}, rig.relin_keys(), result);
        return saved(result);
    };
    rig.relin_keys();
    const seal::MMProfGuard guard(std::make_unique<YieldingProfile>());
    for (const char *verifies : {"0", "1"}) {
        const ScopedSetting verify("SEALJET_VERIFY", verifies);
        interleave(work, {"profile", "pool", "release", "pool's destructor"});
    }
}

/// A fork waits until no other thread is inside sealjet.
bool can_another_thread_fork() {
    std::packaged_task<bool()> task([] {
        const pid_t child = fork();
        if (child == 0) {
            _exit(0);
        }
        return waitpid(child, nullptr, 0) == child;
    });
    std::future<bool> outcome = task.get_future();
    std::thread(std::move(task)).detach();
    return outcome.wait_for(std::chrono::minutes(1)) == std::future_status::ready && outcome.get();
}

TEST_P(Coroutines, YieldWhileATargetGrowsAndHoldNoLock) {
    Rig rig(parameters());
    const Ciphertext operand = fixtures::unexposed(rig.ciphertext(rig.top()));
    Ciphertext expected;
    rig.evaluator.square(operand, expected);
    const seal::MemoryPoolHandle pool(std::make_shared<YieldingPool>());
    Ciphertext result(pool);
    sealjet::reset_statistics();
    Coroutine coroutine([&] { rig.evaluator.square(operand, result); });
    int allocations = 0;
    while (const char *const place = coroutine.resume()) {
        allocations += static_cast<int>(std::string(place) == "pool");
        EXPECT_TRUE(can_another_thread_fork()) << place;
    }
    EXPECT_EQ(allocations, 2) << "one for the copy, and one for the product";
    EXPECT_EQ(sealjet::statistics().accelerated_calls, 1U);
    EXPECT_EQ(pool.alloc_byte_count(),
              sizeof(std::uint64_t) * (operand.dyn_array().size() + result.dyn_array().size()));
    EXPECT_TRUE(saved(result) == saved(expected));
}

TEST_P(Coroutines, APoolThatThrowsLeavesTheTargetAsItWas) {
    struct FullPool : seal::util::MemoryPoolMT {
        seal::util::Pointer<seal::seal_byte> get_for_byte_count(std::size_t bytes) override {
            return pool_count() == 0 ? seal::util::MemoryPoolMT::get_for_byte_count(bytes) : throw std::bad_alloc();
        }
    };
    Rig rig(parameters());
    const Ciphertext operand = fixtures::unexposed(rig.ciphertext(rig.top()));
    Ciphertext expected;
    rig.evaluator.negate(operand, expected);
    Ciphertext target(seal::MemoryPoolHandle(std::make_shared<FullPool>()));
    rig.evaluator.negate(operand, target);
    EXPECT_THROW(rig.evaluator.square_inplace(target), std::bad_alloc);
    EXPECT_TRUE(saved(target) == saved(expected));
}

} // namespace
} // namespace tests
