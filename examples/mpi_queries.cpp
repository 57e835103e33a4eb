// Answers encrypted queries from a table that is sharded over MPI ranks, one device each. Only SEAL's saved bytes
// travel.
//
//   mpirun -n RANKS mpi_queries [QUERIES [PAGES]]
//
// A query is a point, and its answer is the squared distance to each point of the table, with BFV. A page is as many
// points as a plaintext holds, and the ranks take the pages in turn. Rank 0 is also the client, and alone has the
// secret key.
#include "example.h"

#include <mpi.h>
#include <sealjet/sealjet.h>

#include <limits>
#include <vector>

namespace {

constexpr std::size_t degree = 8192;
constexpr std::uint64_t plain_modulus = 65537;
/// A point takes this many neighbouring slots. Coordinates are below 64, so a distance is below the plain modulus.
constexpr std::size_t dimensions = 16;
constexpr int client = 0;

using Slots = std::vector<std::uint64_t>;

struct Workload {
    std::size_t queries = 16;
    std::size_t pages = 8;
};

class Ranks {
public:
    Ranks() {
        MPI_Comm_rank(MPI_COMM_WORLD, &own);
        MPI_Comm_size(MPI_COMM_WORLD, &count);
        MPI_Comm machine = MPI_COMM_NULL;
        MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, own, MPI_INFO_NULL, &machine);
        MPI_Comm_rank(machine, &local);
        MPI_Comm_free(&machine);
    }

    int own = 0;
    int count = 0;
    /// Among the ranks on this machine.
    int local = 0;

    /// The client's bytes, on every rank.
    static std::string broadcast(std::string bytes) {
        int size = size_of(bytes);
        MPI_Bcast(&size, 1, MPI_INT, client, MPI_COMM_WORLD);
        bytes.resize(size);
        MPI_Bcast(bytes.data(), size, MPI_BYTE, client, MPI_COMM_WORLD);
        return bytes;
    }

    /// Every rank's bytes, on the client.
    std::vector<std::string> gather(const std::string &bytes) const {
        if (own != client) {
            send(client, bytes);
            return {};
        }
        std::vector<std::string> all = {bytes};
        for (int rank = 1; rank < count; ++rank) {
            all.push_back(receive(rank));
        }
        return all;
    }

private:
    static int size_of(const std::string &bytes) {
        if (bytes.size() > std::numeric_limits<int>::max()) {
            throw std::length_error("a message exceeds MPI's 2 GiB; use fewer queries");
        }
        return static_cast<int>(bytes.size());
    }

    static void send(int rank, const std::string &bytes) {
        MPI_Send(bytes.data(), size_of(bytes), MPI_BYTE, rank, 0, MPI_COMM_WORLD);
    }

    static std::string receive(int rank) {
        MPI_Status status;
        int size = 0;
        MPI_Probe(rank, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, &size);
        std::string bytes(size, '\0');
        MPI_Recv(bytes.data(), size, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return bytes;
    }
};

template <typename T>
std::string saved(const T &object) {
    std::ostringstream stream;
    object.save(stream);
    return stream.str();
}

Slots table_page(std::size_t page) {
    Slots slots(degree);
    for (std::size_t slot = 0; slot < degree; ++slot) {
        slots[slot] = (slot * slot + page) % 61;
    }
    return slots;
}

/// The point, once for each point of a page.
Slots query(std::size_t number) {
    Slots slots(degree);
    for (std::size_t slot = 0; slot < degree; ++slot) {
        slots[slot] = (number + 1) * (slot % dimensions + 3) % 64;
    }
    return slots;
}

class Client {
public:
    Client() : context_(make_context()), generator_(context_), encoder_(context_) {}

    /// The parameters and the evaluation keys. Seeds stand for half of each key.
    std::string introduction() {
        std::vector<int> steps;
        for (std::size_t step = 1; step < dimensions; step *= 2) {
            steps.push_back(static_cast<int>(step));
        }
        return saved(context_.key_context_data()->parms()) + saved(generator_.create_relin_keys()) +
               saved(generator_.create_galois_keys(steps));
    }

    /// A saved object carries its size, so they are simply one after another.
    std::string encrypt(std::size_t queries) const {
        const seal::Encryptor encryptor(context_, generator_.secret_key());
        std::string bytes;
        seal::Plaintext plain;
        for (std::size_t number = 0; number < queries; ++number) {
            encoder_.encode(query(number), plain);
            bytes += saved(encryptor.encrypt_symmetric(plain));
        }
        return bytes;
    }

    /// `answers` has each rank's.
    void check(Workload workload, const std::vector<std::string> &answers) const {
        std::vector<std::istringstream> streams(answers.begin(), answers.end());
        seal::Decryptor decryptor(context_, generator_.secret_key());
        example::Digest digest;
        for (std::size_t number = 0; number < workload.queries; ++number) {
            for (std::size_t page = 0; page < workload.pages; ++page) {
                seal::Ciphertext answer;
                answer.load(context_, streams[page % streams.size()]);
                digest.add(answer);
                seal::Plaintext plain;
                decryptor.decrypt(answer, plain);
                Slots slots;
                encoder_.decode(plain, slots);
                if (!has_distances(query(number), table_page(page), slots)) {
                    throw std::runtime_error("the answer to query " + std::to_string(number) + " is wrong");
                }
            }
        }
        std::cout << "Right answers: " << workload.queries << '\n';
        digest.print();
    }

private:
    static seal::SEALContext make_context() {
        seal::EncryptionParameters parameters(seal::scheme_type::bfv);
        parameters.set_poly_modulus_degree(degree);
        parameters.set_coeff_modulus(seal::CoeffModulus::Create(degree, {50, 50, 50, 50}));
        parameters.set_plain_modulus(plain_modulus);
        return example::repeatable_context(parameters);
    }

    /// Each is in the first slot of its point.
    static bool has_distances(const Slots &point, const Slots &points, const Slots &answer) {
        Slots distances(degree / dimensions);
        for (std::size_t slot = 0; slot < degree; ++slot) {
            distances[slot / dimensions] += (point[slot] - points[slot]) * (point[slot] - points[slot]);
        }
        for (std::size_t index = 0; index < distances.size(); ++index) {
            if (answer[index * dimensions] != distances[index]) {
                return false;
            }
        }
        return true;
    }

    seal::SEALContext context_;
    seal::KeyGenerator generator_;
    seal::BatchEncoder encoder_;
};

std::string serve(const Ranks &ranks, std::size_t pages, const std::string &introduction, const std::string &batch) {
    std::istringstream keys(introduction);
    seal::EncryptionParameters parameters;
    parameters.load(keys);
    const seal::SEALContext context(parameters);
    seal::RelinKeys relin_keys;
    relin_keys.load(context, keys);
    seal::GaloisKeys galois_keys;
    galois_keys.load(context, keys);
    const seal::BatchEncoder encoder(context);
    std::vector<seal::Plaintext> shard;
    for (std::size_t page = ranks.own; page < pages; page += ranks.count) {
        encoder.encode(table_page(page), shard.emplace_back());
    }

    const seal::Evaluator evaluator(context);
    std::vector<seal::Ciphertext> answers;
    for (std::istringstream queries(batch); queries.peek() != EOF;) {
        seal::Ciphertext point;
        point.load(context, queries);
        for (const seal::Plaintext &points : shard) {
            seal::Ciphertext &x = answers.emplace_back();
            evaluator.sub_plain(point, points, x);
            evaluator.square_inplace(x);
            evaluator.relinearize_inplace(x, relin_keys);
            seal::Ciphertext rotated;
            for (std::size_t step = 1; step < dimensions; step *= 2) {
                evaluator.rotate_rows(x, static_cast<int>(step), galois_keys, rotated);
                evaluator.add_inplace(x, rotated);
            }
            evaluator.mod_switch_to_inplace(x, context.last_parms_id());
        }
    }
    // Saving waits for the device, so it comes after all the work is queued.
    std::string bytes;
    for (const seal::Ciphertext &answer : answers) {
        bytes += saved(answer);
    }
    return bytes;
}

std::string work_report(const Ranks &ranks) {
    const sealjet::Statistics counts = sealjet::statistics();
    std::ostringstream line;
    line << "rank " << ranks.own << ", device " << sealjet::setting("SEALJET_DEVICE") << ": "
         << counts.accelerated_calls << " calls on " << counts.backend << ", " << counts.declined_calls
         << " declined\n";
    return line.str();
}

Workload workload_of(const std::vector<std::string> &arguments) {
    const auto count = [&](std::size_t place, std::size_t otherwise) {
        const std::string text = place < arguments.size() ? arguments[place] : std::to_string(otherwise);
        if (arguments.size() > 2 || text.empty() || text.size() > 6 ||
            text.find_first_not_of("0123456789") != std::string::npos) {
            throw std::invalid_argument("usage: mpi_queries [QUERIES [PAGES]], with fewer than a million of each");
        }
        return std::stoul(text);
    };
    return {count(0, Workload().queries), count(1, Workload().pages)};
}

void run(Workload workload) {
    const Ranks ranks;
    // A scheduler that shows each rank only its own GPU sets SEALJET_DEVICE=0 instead.
    if (const char *device = std::getenv("SEALJET_DEVICE"); device == nullptr || *device == '\0') {
        sealjet::configure("SEALJET_DEVICE", std::to_string(ranks.local));
    }

    std::unique_ptr<Client> owner;
    std::string introduction;
    std::string queries;
    if (ranks.own == client) {
        owner = std::make_unique<Client>();
        introduction = owner->introduction();
        queries = owner->encrypt(workload.queries);
    }
    const example::Stopwatch batch;
    introduction = Ranks::broadcast(std::move(introduction));
    queries = Ranks::broadcast(std::move(queries));
    const std::vector<std::string> answers = ranks.gather(serve(ranks, workload.pages, introduction, queries));
    for (const std::string &report : ranks.gather(work_report(ranks))) {
        std::cout << report;
    }
    if (owner) {
        batch.print("sending and answering the batch");
        owner->check(workload, answers);
    }
}

} // namespace

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const int status = example::exit_status([&] { run(workload_of({argv + 1, argv + argc})); });
    if (status != EXIT_SUCCESS) {
        // The other ranks would wait for this one for ever.
        MPI_Abort(MPI_COMM_WORLD, status);
    }
    MPI_Finalize();
    return status;
}
