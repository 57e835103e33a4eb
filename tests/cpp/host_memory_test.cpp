// The memory that SEAL's pools get, and what loading leaves in it.
#include "support/backends.h"
#include "support/differential.h"

#include <fstream>

namespace tests {
namespace {

constexpr std::size_t huge_page = 2 << 20;
constexpr std::uint64_t junk = 0xdeadbeefdeadbeef;

/// Whether the mapping around `address` has asked for huge pages.
bool wants_huge_pages(const void *address) {
    std::ifstream maps("/proc/self/smaps");
    const auto wanted = reinterpret_cast<std::uintptr_t>(address);
    bool is_inside = false;
    for (std::string line; std::getline(maps, line);) {
        std::istringstream range(line);
        std::uintptr_t start = 0;
        std::uintptr_t end = 0;
        char dash = 0;
        if (range >> std::hex >> start >> dash >> end && dash == '-') {
            is_inside = start <= wanted && wanted < end;
        } else if (is_inside && line.rfind("VmFlags:", 0) == 0) {
            return line.find(" hg") != std::string::npos;
        }
    }
    return false;
}

TEST(HostMemory, ThePoolsLargeBlocksStartOnHugePagesAndAskForThem) {
    const bool has_huge_pages = std::ifstream("/sys/kernel/mm/transparent_hugepage/enabled").good();
    seal::util::MemoryPoolMT shared;
    seal::util::MemoryPoolST unshared;
    for (seal::util::MemoryPool *pool : std::initializer_list<seal::util::MemoryPool *>{&shared, &unshared}) {
        for (const std::size_t bytes : {huge_page, 4 * huge_page - 4096}) {
            // A pool's first block of a size and its later ones come from different functions.
            const auto first = seal::util::allocate<seal::seal_byte>(bytes, *pool);
            const auto second = seal::util::allocate<seal::seal_byte>(bytes, *pool);
            for (const seal::seal_byte *block : {first.get(), second.get()}) {
                EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block) % huge_page, 0U);
                EXPECT_TRUE(!has_huge_pages || (wants_huge_pages(block) && wants_huge_pages(block + bytes - 1)));
            }
        }
    }
}

/// A pool whose next array of this many words is full of junk.
seal::MemoryPoolHandle dirty_pool(std::size_t words) {
    auto pool = seal::MemoryPoolHandle::New();
    std::fill_n(seal::util::allocate_uint(words, pool).get(), words, junk);
    return pool;
}

/// Looks at where the bytes of each long read are about to go.
struct Watcher : std::stringbuf {
    using std::stringbuf::stringbuf;

    std::streamsize xsgetn(char *target, std::streamsize count) override {
        if (count > 512) {
            std::copy_n(target + count - sizeof last_word, sizeof last_word, reinterpret_cast<char *>(&last_word));
        }
        return std::stringbuf::xsgetn(target, count);
    }

    std::uint64_t last_word = 0;
};

TEST(HostMemory, LoadingZeroesOnlyTheNewWordsThatAShortReadLeaves) {
    constexpr std::size_t words = 100;
    seal::DynArray<std::uint64_t> source(words);
    std::fill(source.begin(), source.end(), 1);
    const std::string bytes = saved(source);
    for (const std::size_t kept : {0, 70}) {
        for (const std::size_t arrived : {0, 50, 80, 100}) {
            seal::DynArray<std::uint64_t> target(words, kept, dirty_pool(words));
            std::fill(target.begin(), target.end(), 2);
            Watcher watcher(bytes.substr(0, bytes.size() - 8 * (words - arrived)));
            std::istream stream(&watcher);
            EXPECT_EQ(exception_from([&] { target.load(stream); }).empty(), arrived == words);
            // Later releases refuse a short stream before they read its words.
            if (arrived == words || target.size() == words) {
                std::vector<std::uint64_t> expected(words);
                std::fill_n(expected.begin(), kept, 2);
                std::fill_n(expected.begin(), arrived, 1);
                EXPECT_EQ(std::vector(target.cbegin(), target.cend()), expected) << kept << " kept, " << arrived;
                EXPECT_EQ(watcher.last_word, junk) << "the array was zeroed beforehand";
            }
        }
    }
}

BACKEND_SUITE(HostMemoryOf, every_backend());

TEST_P(HostMemoryOf, ASeedIsExpandedOverWhateverThePoolHeld) {
    Rig rig({scheme_type::bfv, 1024, {40, 50, 55}});
    const auto generator = construct<seal::KeyGenerator>(rig.context);
    const auto encryptor = construct<seal::Encryptor>(rig.context, generator.secret_key());
    const std::string bytes = saved(encryptor.encrypt_zero_symmetric());
    Ciphertext clean(seal::MemoryPoolHandle::New());
    {
        const auto stock = fixtures::stock_seal();
        load(clean, rig, bytes);
    }
    Ciphertext dirty(dirty_pool(clean.dyn_array().size()));
    sealjet::reset_statistics();
    load(dirty, rig, bytes);
    EXPECT_EQ(sealjet::statistics().accelerated_calls, 1U);
    EXPECT_TRUE(saved(dirty) == saved(clean));

    // Only the expanded polynomial is sure to be reduced. The other one ends just before the seed.
    const auto seed_bytes = seal::UniformRandomGeneratorInfo::SaveSize(seal::compr_mode_type::none);
    std::string unreduced = bytes;
    unreduced.end()[-seed_bytes - 1] = 1;
    EXPECT_THROW(load(dirty, rig, unreduced), std::logic_error);
}

} // namespace
} // namespace tests
