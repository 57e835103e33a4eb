// Every algorithm, for one target.
//
// A target has `is_gpu`, and `step(kernel, shape)`, which gives the function that launches that kernel.
#pragma once

#include "../algorithms.h"
#include "chain.cuh"
#include "cyclic.cuh"
#include "negacyclic.cuh"
#include "polymul.cuh"

namespace algorithms {

template <class Target>
class Catalogue {
public:
    static std::vector<Algorithm> all() {
        std::vector<Algorithm> list{
            chain<BuiltinRemainder>("builtin"),
            chain<ClassicalBarrett>("barrett_classical"),
            chain<DhemQuisquater>("dhem_quisquater"),
            chain<OneCorrectionBarrett>("barrett_one_correction"),
            chain<Shoup>("shoup"),
            {Task::product_chain, "fp64", {10, 24, Fp64::max_bits}, build_chain<Target, Fp64>},
            dataflow<Dit>("dit"),
            dataflow<Dif>("dif"),
            dataflow<Flat>("flat"),
            dataflow<Pease<true>>("pease"),
            dataflow<Pease<false>>("pease_nc"),
            {Task::cyclic_transform,
             "six_step",
             {6, 17},
             by_width<build_six_step<Target, u32>, build_six_step<Target, u64>>},
            dataflow<Stockham>("stockham"),
            dataflow<KornLambiotte>("korn_lambiotte"),
            polymul<false>("hadamard"),
            polymul<true>("karatsuba"),
        };
        // These differ only in how they divide the work among a GPU's blocks.
        if constexpr (Target::is_gpu) {
            add_negacyclic<single_block_passes, Layout::consecutive>(list, "single_block", {6, log_largest_tile});
            add_negacyclic<multi_block_passes, Layout::consecutive>(list, "multi_block", {9, 17});
            add_negacyclic<throughput_passes, Layout::interleaved>(list, "throughput", {6, 17});
        }
        return list;
    }

private:
    using Build = void (*)(const Problem &, Program &);

    /// Each algorithm gets the narrowest word that holds it.
    template <Build Narrow, Build Broad, u32 MaxNarrowBits = 30>
    static void by_width(const Problem &problem, Program &program) {
        (problem.size.modulus_bits <= MaxNarrowBits ? Narrow : Broad)(problem, program);
    }

    template <template <class> class Reduction>
    static Algorithm chain(const char *name) {
        return {Task::product_chain,
                name,
                {10, 24, std::min(Reduction<u64>::max_bits, 62U)},
                by_width<build_chain<Target, Reduction<u32>>, build_chain<Target, Reduction<u64>>,
                         Reduction<u32>::max_bits>};
    }

    template <class Dataflow>
    static Algorithm dataflow(const char *name) {
        return {Task::cyclic_transform,
                name,
                {6, 17},
                by_width<build_dataflow<Target, u32, Dataflow>, build_dataflow<Target, u64, Dataflow>>};
    }

    template <bool Karatsuba>
    static Algorithm polymul(const char *name) {
        return {Task::negacyclic_product,
                name,
                {6, 17},
                by_width<build_polymul<Target, u32, Karatsuba>, build_polymul<Target, u64, Karatsuba>>};
    }

    template <template <class> class Math, bool IsForward, Passes (*Cut)(const Size &), Layout Order>
    static Algorithm negacyclic(const std::string &name, const Limits &limits) {
        return {IsForward ? Task::negacyclic_transform : Task::negacyclic_inverse, name, limits,
                by_width<build_negacyclic<Target, Math<u32>, IsForward, Cut, Order>,
                         build_negacyclic<Target, Math<u64>, IsForward, Cut, Order>>,
                Order};
    }

    template <Passes (*Cut)(const Size &), Layout Order>
    static void add_negacyclic(std::vector<Algorithm> &list, const std::string &name, const Limits &limits) {
        list.push_back(negacyclic<BarrettButterflies, true, Cut, Order>(name, limits));
        list.push_back(negacyclic<BarrettButterflies, false, Cut, Order>(name, limits));
        list.push_back(negacyclic<ShoupButterflies, true, Cut, Order>(name + "_shoup", limits));
        list.push_back(negacyclic<ShoupButterflies, false, Cut, Order>(name + "_shoup", limits));
    }
};

} // namespace algorithms
