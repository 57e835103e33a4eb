#include "roles.h"

#include "service.h"

#include <sealjet/sealjet.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace bench::services {

namespace {

// Both ends of a file are the same program on the same machine, so numbers go as their bytes.
template <typename Item>
void put(std::FILE *file, const Item *items, std::size_t count = 1) {
    if (std::fwrite(items, sizeof(Item), count, file) != count) {
        throw std::runtime_error("cannot write a service's temporary file");
    }
}

template <typename Item>
void get(std::FILE *file, Item *items, std::size_t count = 1) {
    if (std::fread(items, sizeof(Item), count, file) != count) {
        throw std::runtime_error("a service's temporary file ends early");
    }
}

void put_message(const Message &message) {
    const std::size_t count = message.size();
    put(stdout, &count);
    for (const Bytes &bytes : message) {
        const std::size_t size = bytes.size();
        put(stdout, &size);
        put(stdout, bytes.data(), size);
    }
}

Message get_message() {
    std::size_t size = 0;
    get(stdin, &size);
    Message message(size);
    for (Bytes &bytes : message) {
        get(stdin, &size);
        bytes.resize(size);
        get(stdin, bytes.data(), size);
    }
    return message;
}

/// Applies `transfer`, which is put or get, to each field.
template <typename Transfer>
void for_each_field(ServerReport &report, const Transfer &transfer) {
    transfer(&report.preparation, 1);
    transfer(report.times.data(), report.times.size());
    transfer(report.digests.data(), report.digests.size());
    transfer(&report.peak_mib, 1);
    for (std::uint64_t *count : {&report.accelerated_calls, &report.device_calls, &report.declined_calls}) {
        transfer(count, 1);
    }
}

double peak_resident_mib() {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "VmHWM:") {
    }
    double kib = 0;
    status >> kib;
    return kib / 1024;
}

void play_clients(Service &service, std::size_t requests) {
    put_message(service.greeting());
    for (std::size_t request = 0; request < requests; request++) {
        put_message(service.request());
    }
}

void play_server(const std::function<std::unique_ptr<Service>()> &start, std::size_t requests) {
    ServerReport report;
    Message message = get_message();
    auto begin = Clock::now();
    const std::unique_ptr<Service> service = start();
    service->prepare(message);
    report.preparation = Clock::now() - begin;

    // This resets the peak, which would otherwise count the bytes of the greeting.
    message.clear();
    std::ofstream("/proc/self/clear_refs") << 5;
    for (std::size_t request = 0; request < requests; request++) {
        message = get_message();
        begin = Clock::now();
        const Message replies = service->serve(message);
        report.times.emplace_back(Clock::now() - begin);
        // The later requests are those of a server that has been up for a while, so its GPU has started.
        sealjet::synchronize();
        std::size_t &digest = report.digests.emplace_back(0);
        for (const Bytes &reply : replies) {
            digest = 31 * digest + std::hash<Bytes>()(reply);
        }
    }
    report.peak_mib = peak_resident_mib();
    const sealjet::Statistics counts = sealjet::statistics();
    report.accelerated_calls = counts.accelerated_calls;
    report.device_calls = counts.device_calls;
    report.declined_calls = counts.declined_calls;
    for_each_field(report, [](const auto *items, std::size_t count) { put(stdout, items, count); });
}

/// Returns what the process has written. `input` may be null.
File run_role(const std::string &role, const std::string &backend, const Task &task, std::FILE *input) {
    std::vector<std::string> words{"sealjet-bench",
                                   role_flag,
                                   role,
                                   backend,
                                   task.service,
                                   std::to_string(task.threads),
                                   std::to_string(task.requests)};
    if (task.custom) {
        words.push_back(std::to_string(task.custom->degree));
        for (const int bits : task.custom->prime_bits) {
            words.push_back(std::to_string(bits));
        }
    }
    std::vector<char *> arguments(words.size() + 1);
    std::transform(words.begin(), words.end(), arguments.begin(), [](std::string &word) { return word.data(); });

    File output(std::tmpfile(), std::fclose);
    if (output == nullptr) {
        throw std::runtime_error("cannot make a service's temporary file");
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), STDOUT_FILENO);
    if (input != nullptr) {
        lseek(fileno(input), 0, SEEK_SET);
        posix_spawn_file_actions_adddup2(&actions, fileno(input), STDIN_FILENO);
    }
    pid_t child = 0;
    const int error = posix_spawn(&child, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (int status = 0; error != 0 || waitpid(child, &status, 0) != child || status != 0) {
        throw std::runtime_error("the process of the " + role + " has failed");
    }
    lseek(fileno(output.get()), 0, SEEK_SET);
    return output;
}

} // namespace

File run_clients(const Task &task) {
    return run_role("clients", "cpu", task, nullptr);
}

ServerReport run_server(const Task &task, const std::string &backend, const File &messages) {
    const File output = run_role("server", backend, task, messages.get());
    ServerReport report;
    report.times.resize(task.requests);
    report.digests.resize(task.requests);
    for_each_field(report, [&](auto *items, std::size_t count) { get(output.get(), items, count); });
    return report;
}

void play_role(const std::vector<std::string> &arguments) {
    const std::string &role = arguments.at(0);
    const std::string &backend = arguments.at(1);
    const std::vector<Listing> all = all_services();
    const auto is_named = [&](const Listing &listing) { return listing.name == arguments.at(2); };
    const Listing &listing =
        all.at(static_cast<std::size_t>(std::find_if(all.begin(), all.end(), is_named) - all.begin()));
    Setting setting;
    setting.threads = static_cast<unsigned>(std::stoul(arguments.at(3)));
    const std::size_t requests = std::stoul(arguments.at(4));
    if (arguments.size() > 5) {
        std::vector<int> bits(arguments.size() - 6);
        std::transform(arguments.begin() + 6, arguments.end(), bits.begin(),
                       [](const auto &text) { return std::stoi(text); });
        setting.custom = {"custom", std::stoul(arguments[5]), bits};
    }
    const auto team = setting.threads > 1 ? std::make_unique<Team>(setting.threads) : nullptr;
    setting.team = team.get();
    // Naming a device starts it, which has to count towards the server's first request.
    const auto start = [&] {
        sealjet::configure("SEALJET_BACKEND", backend);
        return listing.make(setting);
    };
    role == "clients" ? play_clients(*start(), requests) : play_server(start, requests);
    if (std::fflush(stdout) != 0) {
        throw std::runtime_error("cannot write a service's temporary file");
    }
}

} // namespace bench::services
