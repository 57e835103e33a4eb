#include "selections.h"

#include <map>
#include <stdexcept>
#include <vector>

namespace bench {

std::string selection_filter(const std::string &name) {
    const std::string schemes = "(bfv|bgv|ckks)";
    const std::string transforms = "(cyclic|negacyclic|negacyclic_inverse|polymul)";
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
         }},
        {"cpu",
         {
             "(off|cpu)/" + schemes + "/n1[2-5]c?/.*/queued",
             "(off|cpu)/plan/n1[0-7]c?(_l1(_x.*)?)?/(i?ntt(_poly)?|mul)/queued",
             "cpu/" + transforms + "/n.*/queued",
             "cpu/reduce/n12_.*/queued",
         }},
        {"custom", {"(off|cpu|cuda)/.*/custom/.*/queued"}},
    };
    const auto found = selections.find(name);
    if (found == selections.end()) {
        throw std::invalid_argument("--selection takes quick, gpu, cpu or custom, not '" + name + "'");
    }
    std::string filter;
    for (const std::string &pattern : found->second) {
        filter += (filter.empty() ? "^" : "|^") + pattern + '$';
    }
    return filter;
}

} // namespace bench
