#include "options.h"

#include <benchmark/benchmark.h>

#include <charconv>
#include <iostream>
#include <optional>
#include <sstream>
#include <stdexcept>

namespace bench {

namespace {

void print_help() {
    std::cout << R"(Times SEAL's API on stock SEAL and on sealjet's backends.

A case is named BACKEND/SCHEME/SET/OPERATION/MODE, as in cuda/ckks/n15/rotate/queued.
  BACKEND    off (stock SEAL), cpu, emulated, cuda
  SCHEME     bfv, bgv, ckks
  SET        n12, n13, n14, n15, n15c, n16, n17, custom
  OPERATION  add, mul, mul_relin, rotate, ntt, intt, multiply_plain, encrypt
             BFV and BGV only: ntt_plain
             CKKS only: mul_relin_rescale, rescale, encode, decode
  MODE       queued      calls back to back on resident operands, with one wait for the batch
             latency     a wait after each call
             cold        operands start on the host and the result is read there; keys stay resident
             threads:N   queued on 1, 2, 4, 8 or 16 host threads; wall time over the calls of all threads

Each time is the median of five batches, or of three if a call takes over 0.1 s.

  --benchmark_filter=REGEX   the cases to run; by default the queued ones at n12 to n15, without the emulator
  --benchmark_list_tests     print the names of the cases
  --benchmark_out=FILE       also write JSON
  --set=N:BITS,BITS,...[:T]  add the set "custom" and run it by default; the last prime is the special one
  --batch_ms=MS              the length of a batch (10)
  --skip_check               do not compare each result with stock SEAL's before timing it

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
T number(const std::string &text) {
    T value{};
    const char *end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, value);
    if (parsed.ec != std::errc() || parsed.ptr != end) {
        throw std::invalid_argument("'" + text + "' is not a number in the range that the option allows");
    }
    return value;
}

fixtures::ParameterSet parse_set(const std::string &text) {
    const auto fields = split(text, ':');
    if (fields.size() != 2 && fields.size() != 3) {
        throw std::invalid_argument("--set takes N:BITS,BITS,...[:T], as in --set=8192:60,40,40,60");
    }
    fixtures::ParameterSet set{"custom", number<std::size_t>(fields[0]), {}};
    for (const auto &bits : split(fields[1], ',')) {
        set.prime_bits.push_back(number<int>(bits));
    }
    if (set.prime_bits.size() < 3) {
        throw std::invalid_argument("--set needs at least three primes, for key switching and rescaling");
    }
    if (fields.size() == 3) {
        set.plain_modulus = number<std::uint64_t>(fields[2]);
    }
    return set;
}

} // namespace

Options parse_options(int argc, char **argv) {
    Options options;
    std::optional<fixtures::ParameterSet> custom;
    std::vector<char *> rest{argv[0]};
    for (int i = 1; i < argc; ++i) {
        const std::string argument = argv[i];
        if (const auto set = after("--set=", argument)) {
            custom = parse_set(*set);
        } else if (const auto milliseconds = after("--batch_ms=", argument)) {
            options.batch_time = std::chrono::milliseconds(number<unsigned>(*milliseconds));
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

    if (custom) {
        options.sets.push_back(*custom);
    }
    options.filter = benchmark::GetBenchmarkFilter();
    if (options.filter == "all" || (options.filter.empty() && options.list)) {
        options.filter = ".";
    } else if (options.filter.empty()) {
        options.filter = std::string("^(off|cpu|cuda)/.*/") + (custom ? "custom" : "n1[2-5]") + "/.*/queued$";
    }
    return options;
}

} // namespace bench
