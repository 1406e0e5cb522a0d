#include "flopcast/training/stack.hpp"

#include <algorithm>

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/fields.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast::training {
namespace {

Stack read_stack(const BuiltinFile& file) {
  const Value toml = parse_toml(file.text, file.path);
  const Fields fields(toml, std::string(file.path));
  fields.format_version(1);
  const Fields bytes = fields.object("bytes");
  Stack stack{
      .id = std::string(file.stem()),
      .name = fields.text("name"),
      .aliases = fields.texts("aliases"),
      .framework = fields.text("framework"),
      .family = fields.text("family", file.stem()),
      .releases = fields.texts("releases"),
      .planned_for = fields.texts("planned_for"),
      .fused_attention_from = fields.text("fused_attention_from", ""),
      .weight_bytes = bytes.positive("weight"),
      .gradient_bytes = bytes.positive("gradient"),
      .optimizer_bytes = bytes.positive("optimizer"),
      .reduced_bytes = bytes.positive("reduced"),
      .logit_bytes = bytes.positive("logit"),
      .fusion = static_cast<Fusion>(fields.choice("fusion", {"eager", "kernels", "compiler"})),
      .shards_optimizer = fields.flag("shards_optimizer", false),
      .skips_unused_recompute = fields.flag("skips_unused_recompute", false),
      .deduplicates_tokens = fields.flag("deduplicates_tokens", false),
      .pipelines = fields.flag("pipelines", false),
      .splits_context = fields.flag("splits_context", false),
      .compiles_by_choice = fields.flag("compiles_by_choice", false),
      .compile_time = fields.duration("compile_time", Seconds{})};
  for (const std::string& word : fields.texts("methods")) {
    stack.methods.push_back(parse_method(word));
  }
  for (const std::string& word : fields.texts("recompute")) {
    stack.recompute.push_back(parse_recompute(word));
  }
  return stack;
}

}  // namespace

bool Stack::planned_on(const Chip& chip) const {
  const std::string maker = chip.kind == ChipKind::cpu ? "cpu" : chip.vendor;
  const auto listed = [&](std::string_view word) {
    return std::ranges::find(planned_for, word) != planned_for.end();
  };
  return listed(maker) || listed(flopcast::name(chip.kind));
}

std::string Stack::release(std::string_view month) const {
  if (month.empty()) return releases.back();
  const auto later = std::ranges::upper_bound(releases, month);
  return later == releases.begin() ? releases.front() : *std::prev(later);
}

const std::vector<Stack>& stacks() {
  static const std::vector<Stack> all = [] {
    std::vector<Stack> read;
    for (const BuiltinFile& file : builtin_files("training/")) read.push_back(read_stack(file));
    return read;
  }();
  return all;
}

const Stack& stack_named(std::string_view name) {
  const auto same = [wanted = folded(name)](const std::string& one) {
    return folded(one) == wanted;
  };
  std::vector<std::string> known;
  for (const Stack& stack : stacks()) {
    if (same(stack.id) || std::ranges::any_of(stack.aliases, same)) return stack;
    known.push_back(stack.id);
  }
  refuse_unknown("training stack", name, known);
}

}  // namespace flopcast::training
