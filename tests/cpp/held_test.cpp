// Calls that only read an array which the program has a pointer into are recorded, and notice any write through that.
#include "support/backends.h"
#include "support/calls.h"
#include "support/process.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <numeric>

namespace tests {
namespace {

BACKEND_SUITE(Held, every_route());
BACKEND_SUITE(HeldOnDevice, device_backends());

Parameters parameters(scheme_type scheme) {
    return {scheme, 1024, {50, 40, 55}};
}

using Write = std::function<void(std::uint64_t *word, std::uint64_t value)>;

std::vector<Write> ways_to_write() {
    return {
        [](std::uint64_t *word, std::uint64_t value) { *word = value; },
        [](std::uint64_t *word, std::uint64_t value) { std::async(std::launch::async, [&] { *word = value; }).get(); },
        [](std::uint64_t *word, std::uint64_t value) {
            std::array<int, 2> ends{};
            ASSERT_EQ(pipe(ends.data()), 0);
            ASSERT_EQ(write(ends[1], &value, sizeof value) + read(ends[0], word, sizeof value), 16);
            close(ends[0]), close(ends[1]);
        },
        // This one goes through the kernel's own mapping of the page, as direct I/O does.
        [](std::uint64_t *word, std::uint64_t value) {
            const iovec from{&value, sizeof value};
            const iovec to{word, sizeof value};
            if (process_vm_writev(getpid(), &from, 1, &to, 1, 0) < 0) {
                *word = value;
            }
        },
    };
}

TEST_P(Held, EachCallSeesTheWordsOfItsOwnTime) {
    for (const auto scheme : fixtures::schemes) {
        Rig rig(parameters(scheme));
        const auto &ev = rig.evaluator;
        for (const Write &write : ways_to_write()) {
            const Call scan = CALL({
                seal::GaloisKeys keys = rig.conjugation_key();
                Ciphertext &entry = keys.data()[seal::GaloisKeys::get_index(rig.conjugation_element())][1].data();
                const std::array words{s.a.data(), s.a.data() + s.a.dyn_array().size() - 1, s.b.data() + 1500,
                                       s.plain.data() + 1023, entry.data() + 77};
                Ciphertext term;
                for (std::size_t turn = 0; turn < 4 * words.size(); turn++) {
                    ev.multiply_plain(s.a, s.plain, term);
                    term.scale() = s.b.scale();
                    ev.add_inplace(term, s.b);
                    ev.apply_galois_inplace(term, rig.conjugation_element(), keys);
                    turn == 0 ? void(s.out = term) : ev.add_inplace(s.out, term);
                    if (turn % 4 == 3) {
                        write(words.at(turn / 4), turn);
                    }
                }
            });
            expect_same_as_stock(rig, make_state(rig, rig.top()), {scan}, Start::on_host);
            EXPECT_GE(count_of("unchanged_operand"), 30U);
        }
    }
}

/// Whether the kernel protects pages with no handler, and no filter of system calls keeps sealjet from asking.
bool kernel_tracks_writes() {
    if (prctl(PR_GET_SECCOMP) != 0) {
        return false;
    }
    constexpr unsigned without_a_handler = 1U << 15;
    const auto faults = static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY));
    uffdio_api api{UFFD_API, without_a_handler, 0};
    const bool has_feature = ioctl(faults, UFFDIO_API, &api) == 0;
    close(faults);
    return has_feature;
}

/// A held plaintext that has been used so often that its pages are watched, wherever they can be.
struct WellUsed {
    explicit WellUsed(bool is_watched) {
        for (int use = 0; use < 16; use++) {
            rig.evaluator.multiply_plain(operand, plain, product);
        }
        sealjet::reset_statistics();
        expect_stocks_product();
        EXPECT_EQ(count_of("unchanged_operand"), 1U);
        EXPECT_EQ(count_of("unwritten_pages"), is_watched ? 1U : 0U);
    }

    void expect_stocks_product() {
        rig.evaluator.multiply_plain(operand, plain, product);
        Ciphertext expected;
        (fixtures::stock_seal(), rig.evaluator.multiply_plain(operand, plain, expected));
        EXPECT_TRUE(saved(product) == saved(expected));
    }

    std::uint64_t *middle_page() const {
        const std::size_t into_page = reinterpret_cast<std::uintptr_t>(words + 4096) % page / 8;
        return words + 4096 - into_page;
    }

    const std::size_t page = static_cast<std::size_t>(getpagesize());
    Rig rig{{scheme_type::ckks, 8192, {50, 40, 55}}};
    const Ciphertext operand = rig.ciphertext(rig.top());
    Plaintext plain = rig.plaintext(rig.top());
    std::uint64_t *const words = plain.data();
    Ciphertext product;
};

void write_in_every_way(bool is_watched) {
    for (const Write &write : ways_to_write()) {
        for (const std::size_t place : {0, 511, 512, 9000, 16383 - 512, 16383}) {
            WellUsed held(is_watched);
            write(held.words + place, 7);
            held.expect_stocks_product();
        }
    }
    WellUsed discarded(is_watched);
    ASSERT_EQ(madvise(discarded.middle_page(), discarded.page, MADV_DONTNEED), 0);
    discarded.expect_stocks_product();

    WellUsed replaced(is_watched);
    constexpr int anew = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    ASSERT_NE(mmap(replaced.middle_page(), replaced.page, PROT_READ | PROT_WRITE, anew, -1, 0), MAP_FAILED);
    replaced.expect_stocks_product();
}

TEST_P(HeldOnDevice, TheKernelTellsOfEveryWrite) {
    if (!kernel_tracks_writes()) {
        GTEST_SKIP() << "this kernel or container does not track writes";
    }
    write_in_every_way(true);
}

TEST_P(HeldOnDevice, TheChildOfAForkDoesNotGoByItsParentsPages) {
    WellUsed held(kernel_tracks_writes());
    const pid_t child = fork();
    if (child == 0) {
        held.words[9000] = 7;
        held.expect_stocks_product();
        _exit(HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    held.words[9001] = 7;
    held.expect_stocks_product();
}

void write_under_a_filter_that_kills() {
    std::array<sock_filter, 4> rules{{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    const sock_fprog filter{rules.size(), rules.data()};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    write_in_every_way(false);
}

TEST_P(HeldOnDevice, EveryWriteIsNoticedWithoutTheKernelsHelp) {
    EXPECT_PASSES_IN_A_FRESH_PROCESS(write_under_a_filter_that_kills());
}

TEST_P(Held, FactorsKeepTheirTransformsUntilTheyAreWritten) {
    Rig rig(parameters(scheme_type::bfv));
    const Call layer = CALL({
        std::uint64_t *const words = s.plain.data();
        Plaintext other = s.plain;
        for (std::uint64_t request = 0; request < 12; request++) {
            rig.evaluator.multiply_plain(s.a, s.plain, s.out);
            Ciphertext term;
            rig.evaluator.multiply_plain(s.b, other, term);
            rig.evaluator.add_inplace(s.out, term);
            term.release();
            s.see(saved(s.out));
            if (request == 5) {
                words[600] = request;
            } else if (request == 9) {
                // SEAL multiplies by a monomial in another way.
                std::fill_n(words, s.plain.coeff_count(), 0);
                words[600] = rig.context.first_context_data()->parms().plain_modulus().value() - 1;
            }
        }
    });
    expect_same_as_stock(rig, fixtures::unexposed(make_state(rig, rig.top())), {layer}, Start::on_host);
    EXPECT_GE(count_of("kept_transform"), GetParam().backend == "cpu" ? 2U : 4U);
    EXPECT_GE(count_of("shared_transform"), 14U);
}

TEST_P(HeldOnDevice, PlaintextsThatWereWrittenByHandAreTransformedTogether) {
    Rig rig(parameters(scheme_type::bfv));
    const Call lifts = CALL({
        std::vector<Plaintext> digits(20, Plaintext(1024));
        for (Plaintext &digit : digits) {
            std::iota(digit.data(), digit.data() + 1024, &digit - digits.data());
            rig.evaluator.transform_to_ntt_inplace(digit, rig.top());
        }
        for (const Plaintext &digit : digits) {
            s.see(saved(digit));
        }
    });
    expect_same_as_stock(rig, {}, {lifts}, Start::on_host);
    EXPECT_EQ(count_of("batched_step"), 20U);
}

TEST_P(Held, AWordThatIsNoLongerReducedGoesToSeal) {
    Rig rig(parameters(scheme_type::ckks));
    Call products = CALL({
        std::uint64_t *const words = s.b.data();
        for (int turn = 0; turn < 5; turn++) {
            words[9] = turn == 3 ? UINT64_MAX : 9;
            rig.evaluator.multiply(s.a, s.b, s.out);
            s.see(saved(s.out));
        }
    });
    products.expect = Expect::returns;
    expect_same_as_stock(rig, make_state(rig, rig.top()), {products}, Start::on_host);
    EXPECT_EQ(calls_declined(), 1U);
}

TEST_P(HeldOnDevice, AnUnchangedOperandStaysThereWithinTheHostCache) {
    Rig rig(parameters(scheme_type::bfv));
    const State s = fixtures::unexposed(make_state(rig, rig.top()));
    for (const bool has_cache : {true, false}) {
        const fixtures::ScopedSetting cache("SEALJET_HOST_CACHE", has_cache ? "auto" : "0");
        Plaintext filter = s.plain;
        ASSERT_NE(filter.data(), nullptr);
        Ciphertext product;
        for (int request = 0; request < 3; request++) {
            sealjet::reset_statistics();
            rig.evaluator.multiply_plain(s.a, filter, product);
        }
        EXPECT_EQ(count_of("bytes_uploaded"), has_cache ? 0 : sizeof(std::uint64_t) * 1024);
        EXPECT_EQ(count_of("host_cache_bytes"), has_cache ? sizeof(std::uint64_t) * 1024 : 0);
        filter.release();
        EXPECT_EQ(count_of("host_cache_bytes"), 0U);
    }
}

} // namespace
} // namespace tests
