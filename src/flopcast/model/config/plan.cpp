// Configs say what stands at each depth in many ways: lists, periods, first indices and patterns.
#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/model/config/read.hpp"

namespace flopcast {
namespace {

using enum LayerKind;

struct Spelling {
  std::string_view word;
  LayerKind kind;
};

constexpr Spelling spellings[] = {
    {"full_attention", full_attention},
    {"attention", full_attention},
    {"indexed_attention", full_attention},
    {"deepseek_sparse_attention", full_attention},
    {"sliding_attention", sliding_attention},
    {"chunked_attention", chunked_attention},
    {"linear_attention", linear_attention},
    {"mamba", linear_attention},
    {"compressed_sparse_attention", compressed_sparse_attention},
    {"heavily_compressed_attention", heavily_compressed_attention},
    {"mlp", mlp},
    {"moe", moe},
    // The letters of a hybrid's pattern, and pooling ratios.
    {"*", full_attention},
    {"M", linear_attention},
    {"-", mlp},
    {"E", moe},
    {"0", sliding_attention},
    {"4", compressed_sparse_attention},
    {"128", heavily_compressed_attention},
};

LayerKind kind_of(const Settings& settings, std::string_view name, std::string_view word) {
  for (const Spelling& spelling : spellings) {
    if (spelling.word == word) return spelling.kind;
  }
  settings.refuse_setting(
      name, fmt::format("holds '{:.40}', a kind of layer that Flopcast lacks", printable(word)));
}

// A list with a word a layer; a pattern has a letter a layer.
std::vector<std::string> words_of(const Settings& settings, std::string_view name) {
  std::vector<std::string> words = settings.texts(name);
  const bool pattern = words.size() == 1 && lower(words.front()) != words.front();
  if ((pattern ? words.front().size() : words.size()) > layer_limit + 1) {
    settings.refuse_setting(name, fmt::format("is beyond the limit of {} layers", layer_limit));
  }
  if (!pattern) return words;
  std::vector<std::string> letters;
  for (const char letter : words.front()) letters.emplace_back(1, letter);
  return letters;
}

std::size_t shortest_period(const std::vector<std::string>& words) {
  auto start = words.begin() + 1;
  while (!std::equal(start, words.end(), words.begin())) ++start;
  return static_cast<std::size_t>(start - words.begin());
}

// When the user changes the depth, the list's pattern goes on.
std::vector<std::string> word_a_layer(const Settings& settings, std::string_view name,
                                      std::size_t depth) {
  std::vector<std::string> words = words_of(settings, name);
  if (words.empty()) return words;
  if (words.size() < depth && !settings.overridden("layers") && !settings.overridden(name)) {
    settings.refuse_setting(name, fmt::format("lists {} layers, but the model has {}; make them "
                                              "agree",
                                              words.size(), depth));
  }
  const std::size_t period = shortest_period(words);
  while (words.size() < depth) words.push_back(words[words.size() - period]);
  words.resize(depth);
  return words;
}

std::size_t read_depth(const Settings& settings) {
  if (settings.flag("one_block") && !settings.overridden("layers") && settings.has("layer_types")) {
    const std::size_t listed = words_of(settings, "layer_types").size();
    if (listed > 0) return listed;
  }
  return static_cast<std::size_t>(settings.size("layers", layer_limit));
}

// Without a list, layers are local (windowed, chunked or linear) but for those that rules make
// full.
void plan_kinds_by_rule(const Settings& settings, std::vector<LayerPlan>& plans) {
  const LayerKind local =
      kind_of(settings, "local_kind", settings.text("local_kind", "sliding_attention"));
  const LayerKind whole = kind_of(settings, "full_kind", settings.text("full_kind", "attention"));
  const Count lead = settings.count("local_lead");
  const Count every = settings.count("full_every"), first = settings.count("first_local");
  const Count end = settings.has("local_end") ? settings.count("local_end") : layer_limit;
  const std::vector<Count> marks = settings.counts("local_marks");
  Count index = 0;
  for (LayerPlan& plan : plans) {
    bool full =
        index < first || index >= end || (every > 0 && index >= lead && (index + 1) % every == 0);
    if (index < std::ssize(marks)) full = marks[static_cast<std::size_t>(index)] == 0;
    plan.kind = full ? whole : local;
    ++index;
  }
}

void plan_kinds(const Settings& settings, std::vector<LayerPlan>& plans) {
  const std::vector<std::string> words = word_a_layer(settings, "layer_types", plans.size());
  if (words.empty() || settings.overridden("full_every")) {
    plan_kinds_by_rule(settings, plans);
  } else {
    for (std::size_t index = 0; index < plans.size(); ++index) {
      plans[index].kind = kind_of(settings, "layer_types", words[index]);
    }
  }
  if (settings.flag("last_is_full")) plans.back().kind = full_attention;
}

std::set<Count> indices(const Settings& settings, std::string_view name) {
  const std::vector<Count> listed = settings.counts(name);
  return {listed.begin(), listed.end()};
}

void plan_experts(const Settings& settings, std::vector<LayerPlan>& plans) {
  if (settings.count("experts") == 0) return;
  const Count dense_first = settings.count("dense_layers");
  const Count every = settings.size_or("experts_every", 1);
  const Count phase = settings.flag("experts_lead_period") ? 0 : every - 1;
  const std::set<Count> dense = indices(settings, "dense_indices");
  const std::set<Count> routed = indices(settings, "expert_indices");
  const bool lists_routed = settings.has("expert_indices") && !settings.overridden("experts_every");
  const std::vector<std::string> words = settings.overridden("dense_layers")
                                             ? std::vector<std::string>()
                                             : word_a_layer(settings, "mlp_types", plans.size());
  Count index = 0;
  for (LayerPlan& plan : plans) {
    plan.routed = index >= dense_first && index % every == phase && !dense.contains(index);
    if (lists_routed) plan.routed = routed.contains(index);
    if (!words.empty()) plan.routed = words[static_cast<std::size_t>(index)] != "dense";
    ++index;
  }
}

void plan_reuse(const Settings& settings, std::vector<LayerPlan>& plans) {
  const Count first_borrower = std::ssize(plans) - settings.count("borrowing_layers");
  const Count every = std::max<Count>(settings.count("index_every"), 1);
  const Count offset = settings.count("index_offset");
  const std::vector<std::string> words = word_a_layer(settings, "indexer_types", plans.size());
  Count index = 0;
  for (LayerPlan& plan : plans) {
    plan.borrows_cache = first_borrower > 0 && index >= first_borrower;
    plan.reuses_selection = std::max<Count>(index - offset + 1, 0) % every != 0;
    if (!words.empty()) {
      plan.reuses_selection = lower(words[static_cast<std::size_t>(index)]).starts_with('s');
    }
    ++index;
  }
}

}  // namespace

std::vector<LayerPlan> plan_layers(const Settings& settings) {
  std::vector<LayerPlan> plans(read_depth(settings));
  plan_kinds(settings, plans);
  plan_experts(settings, plans);
  plan_reuse(settings, plans);
  return plans;
}

// One prediction module: the blocks that the config lists, or a layer like the model's last.
std::vector<LayerPlan> plan_prediction_layers(const Settings& settings, const LayerPlan& last) {
  std::vector<LayerPlan> plans;
  for (const std::string& word : words_of(settings, "prediction_types")) {
    plans.push_back({kind_of(settings, "prediction_types", word), last.routed});
  }
  if (plans.empty()) plans.push_back({full_attention, last.routed});
  return plans;
}

}  // namespace flopcast
