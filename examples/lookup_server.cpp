// A small server for private look-ups with BFV. A client fetches one record of a table, and the server does not learn
// which. Requests and replies are bytes and are served by a pool of threads, so only the transport is left to add.
//
//   request                                          reply
//   'K', saved Galois keys                           '+', one byte that is the client's number from now on
//   'Q', the client's number, a saved ciphertext     '+', a saved ciphertext with the record in its slots
//   anything that the server cannot use              '-', the reason as text
//
// The clients run in this process and check every answer. A real transport also has to authenticate the clients, and
// to limit how many requests may wait.
#include "example.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr std::size_t degree = 4096;
constexpr std::uint64_t plain_modulus = 65537;
/// The count divides the length of a row of slots, so a pattern that repeats with this period survives a rotation.
constexpr std::size_t record_count = 128;

constexpr char keys_request = 'K';
constexpr char query_request = 'Q';
constexpr char success = '+';
constexpr char failure = '-';

/// A record has one value for each slot.
using Record = std::vector<std::uint64_t>;

seal::EncryptionParameters agreed_parameters() {
    seal::EncryptionParameters parameters(seal::scheme_type::bfv);
    parameters.set_poly_modulus_degree(degree);
    parameters.set_coeff_modulus(seal::CoeffModulus::BFVDefault(degree));
    parameters.set_plain_modulus(plain_modulus);
    return parameters;
}

void require(bool condition, const char *complaint) {
    if (!condition) {
        throw std::runtime_error(complaint);
    }
}

template <typename Object>
std::string saved(const Object &object, seal::compr_mode_type mode = seal::Serialization::compr_mode_default) {
    std::ostringstream bytes;
    object.save(bytes, mode);
    return bytes.str();
}

/// `load` checks the object's sizes and coefficients against the context. `unsafe_load` is not for another's bytes.
template <typename Object>
Object loaded(const seal::SEALContext &context, std::string_view bytes) {
    Object object;
    const std::streamoff used =
        object.load(context, reinterpret_cast<const seal::seal_byte *>(bytes.data()), bytes.size());
    require(static_cast<std::size_t>(used) == bytes.size(), "more bytes follow the saved object");
    return object;
}

char take_byte(std::string_view &bytes) {
    require(!bytes.empty(), "the message is too short");
    const char first = bytes.front();
    bytes.remove_prefix(1);
    return first;
}

/// The server has no secret key. Any number of threads may call serve() at once.
class Server {
public:
    explicit Server(const std::vector<Record> &table)
        : context_(agreed_parameters()), evaluator_(context_), diagonals_(record_count) {
        // The table is encoded and transformed once, so that a query only has to multiply by it.
        const seal::BatchEncoder encoder(context_);
        Record slots(degree);
        for (std::size_t shift = 0; shift < record_count; ++shift) {
            for (std::size_t slot = 0; slot < degree; ++slot) {
                slots[slot] = table[(slot + shift) % record_count][slot];
            }
            encoder.encode(slots, diagonals_[shift]);
            evaluator_.transform_to_ntt_inplace(diagonals_[shift], context_.first_parms_id());
        }
    }

    /// Loading, computing and saving can all throw on a bad request, so one `try` surrounds the three.
    std::string serve(std::string_view request) {
        try {
            require(request.size() <= most_request_bytes, "the request is too long");
            switch (take_byte(request)) {
            case keys_request:
                return {success, admit(request)};
            case query_request:
                return success + answer(request);
            default:
                throw std::runtime_error("the kind of request is unknown");
            }
        } catch (const std::exception &error) {
            return failure + std::string(error.what());
        }
    }

private:
    static constexpr std::size_t most_request_bytes = 1 << 20;
    /// A client's number has to fit in a byte. The limit also bounds the memory that keys take.
    static constexpr std::size_t most_clients = 256;

    /// Keeps a new client's keys, so that its queries need not bring them again, and returns its number.
    char admit(std::string_view request) {
        auto keys = loaded<seal::GaloisKeys>(context_, request);
        const std::uint32_t one_step = context_.key_context_data()->galois_tool()->get_elt_from_step(1);
        require(keys.size() == 1 && keys.has_key(one_step), "the only key has to be that for a rotation by one step");

        const std::lock_guard lock(clients_mutex_);
        require(clients_.size() < most_clients, "the server is full");
        clients_.push_back(std::move(keys));
        return static_cast<char>(clients_.size() - 1);
    }

    const seal::GaloisKeys &keys_of(unsigned char client) const {
        const std::lock_guard lock(clients_mutex_);
        require(client < clients_.size(), "the client is unknown");
        return clients_[client];
    }

    std::string answer(std::string_view request) const {
        const seal::GaloisKeys &keys = keys_of(static_cast<unsigned char>(take_byte(request)));
        auto query = loaded<seal::Ciphertext>(context_, request);
        // `load` accepts any ciphertext of this context, and the protocol allows fewer.
        require(query.size() == 2 && query.parms_id() == context_.first_parms_id() && !query.is_ntt_form(),
                "the query does not have the shape of a fresh ciphertext");
        return saved(look_up(std::move(query), keys));
    }

    /// The query is 1 in the slots whose index is the wanted record's modulo record_count, and 0 elsewhere. So exactly
    /// one shift brings a 1 to each slot, and that shift's diagonal has the wanted record's value there.
    seal::Ciphertext look_up(seal::Ciphertext query, const seal::GaloisKeys &keys) const {
        seal::Ciphertext sum;
        seal::Ciphertext term;
        evaluator_.transform_to_ntt(query, sum);
        evaluator_.multiply_plain_inplace(sum, diagonals_[0]);
        for (std::size_t shift = 1; shift < record_count; ++shift) {
            evaluator_.rotate_rows_inplace(query, 1, keys);
            evaluator_.transform_to_ntt(query, term);
            evaluator_.multiply_plain_inplace(term, diagonals_[shift]);
            evaluator_.add_inplace(sum, term);
        }
        evaluator_.transform_from_ntt_inplace(sum);
        // One prime is enough to decrypt, and halves the reply.
        evaluator_.mod_switch_to_inplace(sum, context_.last_parms_id());
        return sum;
    }

    // All threads share these three, and only read them.
    seal::SEALContext context_;
    seal::Evaluator evaluator_;
    std::vector<seal::Plaintext> diagonals_;

    mutable std::mutex clients_mutex_;
    /// A deque leaves its elements in place as it grows, so a thread can use a client's keys without the lock.
    std::deque<seal::GaloisKeys> clients_;
};

/// Threads that take requests from one queue. The destructor lets them finish those that are waiting.
class ThreadPool {
public:
    ThreadPool(Server &server, unsigned threads) : server_(server) {
        try {
            while (threads_.size() < threads) {
                threads_.emplace_back([this] { work(); });
            }
        } catch (...) {
            stop();
            throw;
        }
    }

    ~ThreadPool() { stop(); }

    std::future<std::string> submit(std::string request) {
        Task task([this, request = std::move(request)] { return server_.serve(request); });
        std::future<std::string> reply = task.get_future();
        const std::lock_guard lock(mutex_);
        waiting_.push_back(std::move(task));
        changed_.notify_one();
        return reply;
    }

private:
    using Task = std::packaged_task<std::string()>;

    void work() {
        for (;;) {
            std::unique_lock lock(mutex_);
            changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
            if (waiting_.empty()) {
                return;
            }
            Task task = std::move(waiting_.front());
            waiting_.pop_front();
            lock.unlock();
            task();
        }
    }

    void stop() {
        std::unique_lock lock(mutex_);
        stopping_ = true;
        lock.unlock();
        changed_.notify_all();
        for (std::thread &thread : threads_) {
            thread.join();
        }
    }

    Server &server_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Task> waiting_;
    bool stopping_ = false;
    std::vector<std::thread> threads_;
};

/// What follows the status of a reply. An error reply becomes an exception.
std::string_view payload(std::string_view reply) {
    if (take_byte(reply) != success) {
        throw std::runtime_error("the server refused a request: " + std::string(reply));
    }
    return reply;
}

/// Each seed gives another secret key, so an answer that was computed with another client's keys decrypts wrongly.
class Client {
public:
    explicit Client(std::uint64_t seed)
        : context_(example::repeatable_context(agreed_parameters(), seed)), generator_(context_), encoder_(context_),
          encryptor_(context_, generator_.secret_key()), decryptor_(context_, generator_.secret_key()) {}

    /// Keys and symmetric encryptions that are saved straight away have a seed in place of half their bytes.
    std::string introduction(int rotation_step = 1) {
        return keys_request + saved(generator_.create_galois_keys(std::vector<int>{rotation_step}));
    }

    void accept_number(std::string_view reply) {
        reply = payload(reply);
        number_ = take_byte(reply);
    }

    std::string query(std::size_t record) const {
        return query_header() + saved(encryptor_.encrypt_symmetric(selector(record)));
    }

    Record read(std::string_view reply, example::Digest &digest) {
        const auto answer = loaded<seal::Ciphertext>(context_, payload(reply));
        digest.add(answer);
        seal::Plaintext plain;
        decryptor_.decrypt(answer, plain);
        Record record;
        encoder_.decode(plain, record);
        return record;
    }

    /// Requests that the server has to refuse, each with a description of its fault.
    std::vector<std::pair<std::string, std::string>> malformed_requests() {
        const std::string good = query(0);
        seal::Ciphertext fresh;
        encryptor_.encrypt_symmetric(selector(0), fresh);
        std::string unreduced = saved(fresh, seal::compr_mode_type::none);
        unreduced.back() = '\xff';
        seal::Ciphertext lowered;
        encryptor_.encrypt_zero_symmetric(context_.last_parms_id(), lowered);
        return {
            {"no bytes", ""},
            {"an unknown kind", "?"},
            {"two megabytes", good + std::string(2 << 20, 'x')},
            {"text in place of keys", keys_request + std::string(100, 'x')},
            {"the wrong key", introduction(2)},
            {"a stranger's number", std::string{query_request, '\x7f'} + saved(fresh)},
            {"half a query", good.substr(0, good.size() / 2)},
            {"a byte too many", good + 'x'},
            {"a coefficient out of range", query_header() + unreduced},
            {"too few primes", query_header() + saved(lowered)},
        };
    }

private:
    std::string query_header() const { return {query_request, number_}; }

    seal::Plaintext selector(std::size_t record) const {
        Record slots(degree);
        for (std::size_t slot = record; slot < degree; slot += record_count) {
            slots[slot] = 1;
        }
        seal::Plaintext plain;
        encoder_.encode(slots, plain);
        return plain;
    }

    seal::SEALContext context_;
    seal::KeyGenerator generator_;
    seal::BatchEncoder encoder_;
    seal::Encryptor encryptor_;
    seal::Decryptor decryptor_;
    char number_ = 0;
};

std::vector<Record> make_table() {
    std::vector<Record> table(record_count, Record(degree));
    for (std::uint64_t record = 0; record < record_count; ++record) {
        for (std::uint64_t slot = 0; slot < degree; ++slot) {
            table[record][slot] = (record + 1) * (slot * slot + 7) % plain_modulus;
        }
    }
    return table;
}

void run() {
    constexpr std::size_t client_count = 3;
    const unsigned threads = std::clamp(std::thread::hardware_concurrency(), 2U, 16U);
    std::cout << "BFV server with " << record_count << " records of " << degree << " values, " << threads
              << " threads and " << client_count << " clients\n";
    const std::vector<Record> table = make_table();

    const example::Stopwatch start_up;
    Server server(table);
    ThreadPool pool(server, threads);
    std::deque<Client> clients;
    for (std::uint64_t seed = 1; seed <= client_count; ++seed) {
        Client &client = clients.emplace_back(seed);
        client.accept_number(pool.submit(client.introduction()).get());
    }
    start_up.print("start-up and key generation");

    // All clients send their queries before any waits, so the threads serve them side by side.
    example::Digest digest;
    const auto ask_for = [&](const std::vector<std::size_t> &records, const char *phase) {
        const example::Stopwatch round;
        std::vector<std::future<std::string>> replies(client_count);
        for (std::size_t i = 0; i < client_count; ++i) {
            replies[i] = pool.submit(clients[i].query(records[i]));
        }
        for (std::size_t i = 0; i < client_count; ++i) {
            require(clients[i].read(replies[i].get(), digest) == table[records[i]], "an answer is wrong");
        }
        round.print(phase);
    };

    ask_for({0, 41, record_count - 1}, "first round, with one-time set-up");
    for (const auto &[fault, request] : clients.front().malformed_requests()) {
        const std::string reply = pool.submit(request).get();
        require(reply.front() == failure, "the server accepted a malformed request");
        std::cout << "  refused " << fault << " (" << reply.substr(1) << ")\n";
    }
    ask_for({100, 1, 1}, "later round");
    std::cout << "Every client got its records, before and after the malformed requests.\n";
    digest.print();
}

} // namespace

int main() {
    return example::timed_exit_status(run);
}
