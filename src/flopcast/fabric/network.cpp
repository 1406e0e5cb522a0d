#include "flopcast/fabric/network.hpp"

namespace flopcast {
namespace {

// Starting values: NCCL reaches about 90% of the line rate, and a step costs a few round trips.
constexpr Fitted<NetworkFit> parameters[] = {
    {&NetworkFit::hop_us, {"hop_us", 8, 2, 200, 1, "One step of a collective between hosts"}},
    {&NetworkFit::efficiency,
     {"efficiency", 0.9, 0.3, 1, 0.1, "Share of the line rate that a ring reaches"}},
    {&NetworkFit::exchange_efficiency,
     {"exchange_efficiency", 0.75, 0.2, 1, 0.15, "The same where all send to all"}},
};

}  // namespace

std::span<const Fitted<NetworkFit>> network_parameters() { return parameters; }

std::string network_scope(std::string_view transport) {
  return "fabric/network/" + std::string(transport.empty() ? "rdma" : transport);
}

}  // namespace flopcast
