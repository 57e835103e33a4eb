#include "options.h"

#include "selections.h"

#include <benchmark/benchmark.h>

#include <charconv>
#include <iostream>
#include <optional>
#include <sstream>
#include <stdexcept>

namespace bench {

namespace {

void print_help() {
    std::cout << R"(Times SEAL's API on stock SEAL and on sealjet's backends, and published NTT algorithms beside them.

A case is named BACKEND/FAMILY/SET/OPERATION/MODE, as in cuda/ckks/n15/rotate/queued.
  BACKEND  off (stock SEAL), cpu, emulated, cuda, and for SEAL's API auto
  FAMILY   bfv, bgv, ckks       SEAL's API, at the sets n12 to n17, n15c and n15_l16
           bfv_client, bgv_client, ckks_client
                                contexts, keys, symmetric encryption, decryption and batching, in the mode latency;
                                the backends cuda_secrets and emulated_secrets add SEALJET_SECRETS=device
           program              whole queries on operands that stay where they are, in the mode latency
           service              servers from bytes to bytes, at the set full and in the mode threads:N
           plan                 sealjet's transforms and products; n15_l21 is N = 2^15 with 21 primes of 60 bits
           reduce, cyclic, negacyclic, negacyclic_inverse, polymul
                                the published algorithms; n10_q60_x16384 is 16384 polynomials of N = 2^10
                                modulo a 60-bit prime
  SET      n15_l16              for SEAL's API, N = 32768 with 17 primes of 51 bits
  OPERATION, where its name does not say all:
           mul_coeff            a BGV product from and to coefficient form
           ntt, intt, ntt_plain the transform of a ciphertext, its inverse, and the lift and transform of a plaintext
           decode               with SEALJET_SECRETS=device, without which it would stay on the CPU
           context              making a SEALContext and releasing the one before
           load_seeded_key      loading one seeded, uncompressed Galois key, and reading it
           ntt_poly, ntt_1limb, ntt_1GiB
                                a plan on one polynomial, one prime of it, and 2^27 words over up to 32 primes
           ntt_memory, mul_fused, mul_unfused
                                a plan with those twiddles or kernels; mul has two forward transforms and an inverse
  MODE     queued               calls back to back on resident operands, with one wait for the batch
           batch:16             the same, with at least 16 sets of operands, even if they exceed the cache
           latency              a wait after each call
           cold                 SEAL's API from the host to the host; keys stay resident
           prepared             key switches on the CPU, once their key has been used often enough to be prepared
           touched              SEAL's API, with the raw pointers of operands and results taken between all calls
           limbs:N              queued CKKS key switches at the level with N primes
           threads:N            SEAL's API on 1, 2, 4, 8 or 16 host threads; wall time over the calls of all

Each result is checked first. Each time is the median of five batches, or of three if a call takes over 0.1 s.

  --selection=NAME           quick (the default); summary_gpu or summary_cpu for the main figures; papers_gpu or
                             papers_cpu for the papers' experiments; gpu or cpu for those and every operation;
                             programs; services; or custom
  --benchmark_filter=REGEX   the cases to run, from all or from the selection given; a leading - inverts it
  --benchmark_list_tests     print the names of the cases
  --benchmark_out=FILE       also write JSON
  --set=N:BITS,BITS,...[:T]  add the set "custom" and run it by default; the last prime is the special one;
                             plans take all the others, and the published algorithms the width of the first
  --polynomials=COUNT        the batch of that set's plans and published algorithms (1)
  --batch_ms=MS              the length of a batch, which may be a fraction (10)
  --calls=COUNT              for profilers: time one batch of exactly so many calls, or serve so many requests
  --skip_check               do not check the results

Google Benchmark's other options:
)";
    benchmark::PrintDefaultHelp();
}

std::optional<std::string> after(const std::string &prefix, const std::string &argument) {
    if (argument.compare(0, prefix.size(), prefix) != 0) {
        return std::nullopt;
    }
    return argument.substr(prefix.size());
}

std::vector<std::string> split(const std::string &text, char separator) {
    std::vector<std::string> parts;
    std::istringstream stream(text);
    for (std::string part; std::getline(stream, part, separator);) {
        parts.push_back(part);
    }
    return parts;
}

template <typename T>
T number(const std::string &text, T least, T most) {
    T value{};
    const char *end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, value);
    if (parsed.ec != std::errc() || parsed.ptr != end || !(least <= value && value <= most)) {
        std::ostringstream message;
        message << "'" << text << "' is not a number from " << least << " to " << most;
        throw std::invalid_argument(message.str());
    }
    return value;
}

CustomSet parse_set(const std::string &text) {
    const auto fields = split(text, ':');
    if (fields.size() != 2 && fields.size() != 3) {
        throw std::invalid_argument("--set takes N:BITS,BITS,...[:T], as in --set=8192:60,40,40,60");
    }
    const unsigned degree = number(fields[0], 2U, 1U << 17);
    if ((degree & (degree - 1)) != 0) {
        throw std::invalid_argument("the degree " + fields[0] + " is not a power of two");
    }
    CustomSet set{static_cast<unsigned>(__builtin_ctz(degree)), {}};
    for (const auto &bits : split(fields[1], ',')) {
        set.prime_bits.push_back(number(bits, 2, 60));
    }
    if (set.prime_bits.size() < 3) {
        throw std::invalid_argument("--set needs at least three primes, for key switching and rescaling");
    }
    if (fields.size() == 3) {
        set.plain_modulus = number<std::uint64_t>(fields[2], 2, (std::uint64_t{1} << 60) - 1);
    }
    return set;
}

/// A filter alone picks from all cases, and so does a list.
std::vector<std::string> choose_filters(const std::optional<std::string> &selection, const Options &options) {
    std::vector<std::string> filters;
    const std::string filter = benchmark::GetBenchmarkFilter();
    if (selection || (filter.empty() && !options.list)) {
        filters.push_back(selection_filter(selection.value_or(options.custom ? "custom" : "quick")));
    }
    if (!filter.empty() && filter != "all") {
        filters.push_back(filter);
    }
    return filters;
}

} // namespace

Options parse_options(int argc, char **argv) {
    Options options;
    std::optional<std::string> selection;
    std::optional<std::uint32_t> polynomials;
    std::vector<char *> rest{argv[0]};
    for (int i = 1; i < argc; ++i) {
        const std::string argument = argv[i];
        if (!after("--benchmark_out", argument)) {
            options.arguments += (options.arguments.empty() ? "" : " ") + argument;
        }
        if (const auto set = after("--set=", argument)) {
            options.custom = parse_set(*set);
        } else if (const auto count = after("--polynomials=", argument)) {
            polynomials = number(*count, 1U, 1U << 20);
        } else if (const auto name = after("--selection=", argument)) {
            selection = name;
        } else if (const auto milliseconds = after("--batch_ms=", argument)) {
            options.pace.batch_time = Seconds(number(*milliseconds, 0.0, 600000.0) / 1000);
        } else if (const auto calls = after("--calls=", argument)) {
            options.pace.calls = number(*calls, 1U, 1000000000U);
        } else if (argument == "--skip_check") {
            options.check = false;
        } else if (argument == "--benchmark_list_tests" || argument == "--benchmark_list_tests=true") {
            options.list = true;
        } else {
            options.compact = options.compact && !after("--benchmark_format=", argument);
            rest.push_back(argv[i]);
        }
    }

    auto unknown = static_cast<int>(rest.size());
    rest.push_back(nullptr);
    benchmark::Initialize(&unknown, rest.data(), print_help);
    if (unknown > 1) {
        throw std::invalid_argument(std::string("unknown option ") + rest[1] + "; see --help");
    }

    if (options.custom) {
        options.custom->polynomials = polynomials.value_or(1);
    } else if (polynomials) {
        throw std::invalid_argument("--polynomials needs --set");
    }
    options.filters = choose_filters(selection, options);
    return options;
}

} // namespace bench
