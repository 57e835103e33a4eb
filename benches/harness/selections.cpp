#include "selections.h"

#include <map>
#include <stdexcept>
#include <vector>

namespace bench {

std::string selection_filter(const std::string &name) {
    const std::string schemes = "(bfv|bgv|ckks)";
    const std::string transforms = "(cyclic|negacyclic|negacyclic_inverse|polymul)";
    const std::string carm_sets = "n1([2-467]|5_l16)";
    const std::string main_operations =
        "(ckks/n.*/(mul|mul_relin_rescale|rotate)|bgv/n.*/(mul_relin|mul_coeff)|bfv/n.*/(mul|rotate))";
    const std::map<std::string, std::vector<std::string>> selections{
        {"quick",
         {
             "(off|cpu|cuda)/" + schemes + "/n1[2-5]/.*/queued",
             "(off|cpu|cuda)/plan/n1[0-5](_l1|_l8)?/(i?ntt(_poly|_memory)?|mul.*)/queued",
             "(cpu|cuda)/" + transforms + "/n1[0-4]_q[0-9]+/.*/queued",
             "(cpu/reduce/n12|cuda/reduce/n20)_.*/queued",
         }},
        {"summary_gpu",
         {
             "(cuda|auto)/(" + schemes + "/n1.c?/(add|mul)|(bfv|ckks)/n1.c?/rotate)/queued",
             "(cuda|auto)/(bgv/n1.c?/mul_relin|ckks/n1.c?/mul_relin_rescale)/queued",
             "cuda/(" + schemes + "/n1.c?/multiply_plain|ckks/n1.c?/(i?ntt|rescale|encode|decode|encrypt))/queued",
             "cuda/plan/n1.c?/(i?ntt_poly|ntt_1GiB)/queued",
             "cuda/ckks/n1[35]/(add|mul_relin_rescale|rotate)/(latency|cold|threads:.*)",
             "cuda/ckks/n1(5c?|6)/.*/limbs:.*",
             "cuda/(ckks/n1[2-5]/mul_relin_rescale|bfv/n1[2-5]/mul)/batch:16",
             "(off|auto)/ckks/n1[35]/(add|mul|mul_relin_rescale|rotate)/touched",
             "(off|cpu|cuda|cuda_secrets)/bfv_client/n1[35]/.*",
         }},
        {"summary_cpu",
         {
             "(off|cpu)/" + schemes + "/n1[2-4]/.*/queued",
             "(off|cpu)/(ckks/n15c?/(add|mul|mul_relin_rescale|rotate)|bgv/n15c?/mul_relin|bfv/n15c?/mul)/queued",
             "(off|cpu)/ckks/n15/(encode|decode|encrypt)/queued",
             "(off|cpu)/bfv_client/n1[35]/.*",
         }},
        {"gpu",
         {
             "cuda/(" + schemes + "|plan|" + transforms + ")/n.*/queued",
             "cuda/reduce/n20_.*/queued",
             "cuda/ckks/n1[35]/(add|mul_relin_rescale|rotate)/.*",
             "cuda/ckks/n1(5c|6)/.*/limbs:.*",
             "(off|auto)/" + main_operations + "/queued",
             "auto/(" + schemes + "/n1.c?/add|bgv/n1.c?/mul)/queued",
             "(off|auto)/ckks/n1[35]/(add|mul|mul_relin_rescale|rotate)/touched",
             "off/plan/n[0-9]+_l[0-9]+/i?ntt/queued",
             "(off|cpu|cuda|cuda_secrets)/bfv_client/n1[35]/.*",
         }},
        {"cpu",
         {
             "(off|cpu)/" + schemes + "/n1[2-5]c?/.*/queued",
             "(off|cpu)/plan/n1[0-7]c?(_l1(_x.*)?)?/(i?ntt(_poly)?|mul)/queued",
             "cpu/" + transforms + "/n.*/queued",
             "cpu/reduce/n12_.*/queued",
             "(off|cpu)/bfv_client/n1[35]/.*",
         }},
        {"papers_gpu",
         {
             "cuda/(plan/n[0-9]+_l[0-9]+(_x[0-9]+)?|" + transforms + "/n[^/]*|reduce/n20_[^/]*)/.*/queued",
             "off/plan/n[0-9]+_l[0-9]+/i?ntt/queued",
             "(off|cuda)/((bfv|ckks)/" + carm_sets + "/mul|bgv/" + carm_sets + "/mul_coeff)/queued",
         }},
        {"papers_cpu",
         {
             "(off|cpu)/plan/n1[0-7]_l1(_x[0-9]+)?/(i?ntt|mul)/queued",
             "cpu/(" + transforms + "/n|reduce/n12_).*/queued",
         }},
        {"programs", {"(off|cpu|cuda|auto)(_immediate)?/program/n.*"}},
        {"services", {"(off|cpu|cuda|auto)/service/full/.*"}},
        {"custom", {"(off|cpu|cuda)/.*/custom/.*/queued"}},
    };
    const auto found = selections.find(name);
    if (found == selections.end()) {
        std::string names;
        for (const auto &selection : selections) {
            names += selection.first + ", ";
        }
        throw std::invalid_argument("--selection takes one of " + names + "not '" + name + "'");
    }
    std::string filter;
    for (const std::string &pattern : found->second) {
        filter += (filter.empty() ? "^" : "|^") + pattern + '$';
    }
    return filter;
}

} // namespace bench
