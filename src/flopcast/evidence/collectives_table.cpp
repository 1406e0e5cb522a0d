// Collectives timed alone: nccl-tests, serving engines' all-reduce, and TPU profiles.
#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/evidence/table_kind.hpp"
#include "flopcast/fabric/fabric.hpp"
#include "flopcast/fabric/island.hpp"
#include "flopcast/fabric/network.hpp"
#include "flopcast/fabric/torus.hpp"

namespace flopcast {
namespace {

// "2x2x1" as its lengths; empty if the text is no shape.
std::vector<Count> lengths_of(const std::string& text, const Row& row) {
  std::vector<Count> lengths;
  for (const std::string& piece : split(text, "x")) {
    if (!to_number(piece)) return {};
    lengths.push_back(parse_count(piece, row.where() + ", topology"));
  }
  return lengths;
}

// A slice is "2x2x2", "4-of-2x2x2" or "line-of-4"; any other word takes the usual shape.
void read_slice(const Row& row, const std::vector<std::string>& words, Cluster& cluster) {
  const std::vector<Count> lengths = lengths_of(words.back(), row);
  if (lengths.empty()) return;
  if (lengths.size() > cluster.shape.size()) row.refuse_cell("topology", "has over three axes");
  cluster.shape = {1, 1, 1};
  std::ranges::copy(lengths, cluster.shape.begin());
  const Count slice = product(cluster.shape[0], cluster.shape[1], cluster.shape[2]);
  cluster.slices = ceil_div(cluster.chips, slice);
  cluster.chips = product(cluster.slices, slice);
}

// Hosts are "4x8-efa-400g" or "2x72-rdma": their count, transport and Gbit/s a chip.
void read_hosts(const std::vector<std::string>& words, Cluster& cluster) {
  for (const std::string& word : words) {
    if (word == "efa") cluster.transport = word;
    if (!word.ends_with('g')) continue;
    const std::optional<double> gbps = to_number(word.substr(0, word.size() - 1));
    if (gbps) cluster.scale_out = *gbps * unit::Gbit_per_s;
  }
}

std::vector<FitScope> scopes_of(const Chip& chip, const Cluster& cluster) {
  if (chip.interconnect.topology == Topology::torus) {
    return {fit_scope(std::string(torus_root), torus_scope(chip), torus_parameters())};
  }
  std::vector<FitScope> scopes{
      fit_scope(island_root(chip), island_scope(chip), island_parameters())};
  if (cluster.chips > chip.interconnect.domain_chips) {
    // Transports differ tenfold in latency, so one says nothing about another.
    const std::string network = network_scope(cluster.transport);
    scopes.push_back(fit_scope(network, network, network_parameters()));
  }
  return scopes;
}

Case prepare(const Row& row, const Setting& setting) {
  const Chip& chip = setting.catalog.chip(row.text("chip"));
  const Count chips = row.required_count("chips");
  const std::string library = row.word("library");
  Cluster cluster{.chips = chips,
                  .engine_kernels = library.starts_with("trtllm") || library.starts_with("vllm") ||
                                    library.starts_with("sglang")};
  if (const auto words = split(row.word("topology"), "-"); !words.empty()) {
    chip.interconnect.topology == Topology::torus ? read_slice(row, words, cluster)
                                                  : read_hosts(words, cluster);
  }

  const auto op = static_cast<CollectiveOp>(
      choose("collective", row.text("op"),
             {"all-reduce", "all-gather", "reduce-scatter", "all-to-all", "send"}));
  Collective collective{op, row.required_count("bytes"), product(chips, chip.devices)};
  if (row.word("options").find("two-groups") != std::string::npos) {
    collective = {op, ceil_div(collective.bytes, chip.devices), chips, chip.devices};
  }
  const std::string key =
      fmt::format("fabric {} {} {} {}", chip.id, chips, row.text("topology"), library);
  return {.chip = chip.id,
          .stack = library,
          .scopes = scopes_of(chip, cluster),
          .forecast = [&chip, cluster, collective, key](Trial& trial) {
            const Fabric& fabric =
                trial.once(key, [&] { return Fabric(chip, trial.calibration(), cluster); });
            return std::vector{fabric.cost(collective).time / unit::us};
          }};
}

}  // namespace

TableKind collectives_table() {
  return {.name = "collectives",
          .family = "fabric",
          .columns = {"chip", "chips", "op", "bytes"},
          .figures = {{"time_us", 0.05}},
          .prepare = prepare};
}

}  // namespace flopcast
