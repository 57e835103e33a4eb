#include "interpreter.h"

#include "fixtures/scoped_setting.h"
#include "kinds.h"

#include <atomic>
#include <future>
#include <thread>

namespace tests::short_programs {

namespace {

using fixtures::Snapshot;

class Run {
public:
    Run(const Program &program, Parties &parties) : program_(program), parties_(parties), objects_(program.seed) {
        const std::size_t first_threaded = program.steps.size() - program.threaded_steps;
        run_steps(objects_, 0, first_threaded);
        if (program.threads > 0) {
            run_threads(first_threaded);
        }
        read_survivors(objects_);
    }

    const std::vector<Snapshot> &observations() const { return objects_.observations; }

private:
    void run_steps(Objects &objects, std::size_t first, std::size_t end) {
        for (std::size_t index = first; index < end; index++) {
            if (program_.steps[index].is_handed_over) {
                std::thread([&] { run_step(objects, index); }).join();
            } else {
                run_step(objects, index);
            }
        }
    }

    void run_step(Objects &objects, std::size_t index) {
        const Step &step = program_.steps[index];
        Operands operands(program_, step, parties_, objects);
        const std::string exception = exception_from([&] { kinds()[step.kind].run(operands); });
        // Without this, a sum would soon find its operands at different scales.
        if (Ciphertext *written = operands.written(); written != nullptr && operands.rig().is(scheme_type::ckks)) {
            written->scale() = Rig::scale;
        }
        objects.observations.push_back({"the exception of step " + std::to_string(index), exception, {}});
        objects.term.release();
    }

    /// The threads start together, and each shares the pending values of all the others.
    void run_threads(std::size_t first_step) {
        release_all_but(objects_, program_.threaded_steps > 0 ? ~0U : program_.survivors);
        std::atomic<unsigned> ready{0};
        std::vector<std::future<std::vector<Snapshot>>> threads;
        threads.reserve(program_.threads);
        for (unsigned thread = 0; thread < program_.threads; thread++) {
            threads.push_back(std::async(std::launch::async, [&, thread] {
                for (ready++; ready < program_.threads;) {
                    std::this_thread::yield();
                }
                Objects own(program_.seed + thread);
                for (unsigned index = 0; index < program_.ciphertexts; index++) {
                    own.ciphertexts[index] = objects_.ciphertexts[(index + thread / 2) % program_.ciphertexts];
                }
                own.plains = objects_.plains;
                run_steps(own, first_step, program_.steps.size());
                read_survivors(own);
                return std::move(own.observations);
            }));
        }
        for (auto &thread : threads) {
            const std::vector<Snapshot> seen = thread.get();
            objects_.observations.insert(objects_.observations.end(), seen.begin(), seen.end());
        }
    }

    static void release_all_but(Objects &objects, unsigned survivors) {
        for_each(objects, ~survivors, [](auto &object) { object.release(); });
    }

    void read_survivors(Objects &objects) const {
        release_all_but(objects, program_.survivors);
        for_each(objects, program_.survivors, [&](const auto &object) {
            // A read that fails ends the process, unless it is one that can throw.
            objects.observations.push_back({"the exception of a read", exception_from([&] { saved(object); }), {}});
            if (objects.observations.back().metadata.empty()) {
                objects.observations.push_back(fixtures::snapshot("an object at the end", object));
            }
        });
    }

    /// `chosen` has bits like those of Program::survivors.
    template <typename Use>
    static void for_each(Objects &objects, unsigned chosen, const Use &use) {
        for (unsigned object = 0; object < most_ciphertexts + plaintexts; object++) {
            if ((chosen >> object & 1) != 0) {
                object < most_ciphertexts ? use(objects.ciphertexts[object])
                                          : use(objects.plains[object - most_ciphertexts]);
            }
        }
    }

    const Program &program_;
    Parties &parties_;
    Objects objects_;
};

} // namespace

std::string Interpreter::check(const Program &program) {
    // The tables of earlier programs' contexts would take a part of the cap.
    if (program.cap_kib > 0) {
        parties_.clear();
    }
    std::unique_ptr<Parties> &parties = parties_[{program.scheme, program.degree, program.primes}];
    std::optional<Run> stock;
    {
        const auto off = fixtures::stock_seal();
        parties = parties == nullptr ? std::make_unique<Parties>(program) : std::move(parties);
        stock.emplace(program, *parties);
    }
    sealjet::configure("SEALJET_TRANSPARENCY", program.is_late ? "late" : "immediate");
    sealjet::configure("SEALJET_THREADS", std::to_string(program.workers));
    sealjet::configure("SEALJET_DEVICE_MEMORY", program.cap_kib > 0 ? std::to_string(program.cap_kib) + "K" : "auto");
    return first_difference(stock->observations(), Run(program, *parties).observations());
}

} // namespace tests::short_programs
