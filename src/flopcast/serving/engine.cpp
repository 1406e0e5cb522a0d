#include "flopcast/serving/engine.hpp"

#include <algorithm>
#include <cctype>

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/fields.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr std::pair<const char*, std::string Engine::*> texts[] = {
    {"id", &Engine::id},     {"family", &Engine::family}, {"backend", &Engine::backend},
    {"name", &Engine::name}, {"date", &Engine::date},     {"until", &Engine::until}};

constexpr std::pair<const char*, bool Engine::*> switches[] = {
    {"planned", &Engine::planned},
    {"continuous", &Engine::continuous},
    {"mixes_phases", &Engine::mixes_phases},
    {"chunks_prompts", &Engine::chunks_prompts},
    {"disaggregated", &Engine::disaggregated},
    {"one_prompt_budget", &Engine::one_prompt_budget},
    {"packs_words", &Engine::packs_words},
    {"whole_windows", &Engine::whole_windows},
    {"narrows_cache", &Engine::narrows_cache},
    {"caches_prefixes", &Engine::caches_prefixes},
    {"graphs_prompts", &Engine::graphs_prompts},
    {"permutes_all_tokens", &Engine::permutes_all_tokens},
    {"paged", &Engine::paged},
    {"pads_experts", &Engine::pads_experts},
    {"routes_padding", &Engine::routes_padding},
    {"block_scales", &Engine::block_scales},
    {"pipelines", &Engine::pipelines},
    {"splits_attention", &Engine::splits_attention}};

struct CountField {
  const char* key;
  Count Engine::*member;
  Count least;
};
constexpr Count largest_setting = 1 << 20;
constexpr CountField counts[] = {{"admission_steps", &Engine::admission_steps, 0},
                                 {"align_steps", &Engine::align_steps, 0},
                                 {"oldest_year", &Engine::oldest_year, 0},
                                 {"crowded_poll_steps", &Engine::crowded_poll_steps, 1},
                                 {"poll_steps", &Engine::poll_steps, 1},
                                 {"page_tokens", &Engine::page_tokens, 1},
                                 {"head_multiple", &Engine::head_multiple, 1},
                                 {"smallest_bucket", &Engine::smallest_bucket, 0},
                                 {"graph_tokens", &Engine::graph_tokens, 0}};

std::vector<std::string> known_keys() {
  std::vector<std::string> keys = split(
      "format_version base kind vendors releases output_reserve limits memory_fraction memory_rule "
      "logit_copies flags",
      " ");
  for (const auto& field : texts) keys.emplace_back(field.first);
  for (const auto& field : switches) keys.emplace_back(field.first);
  for (const auto& field : counts) keys.emplace_back(field.key);
  return keys;
}

Engine builtin_engine(const std::string& id) {
  std::vector<std::string> ids;
  const std::vector<BuiltinFile> files = builtin_files("engines/");
  for (const BuiltinFile& file : files) ids.emplace_back(file.stem());
  const BuiltinFile& file = files[choose("base engine", id, ids)];
  return parse_engine(file.text, std::string(file.path));
}

void read_texts(const Fields& file, std::string_view key, std::map<std::string, std::string>& to) {
  if (!file.has(key)) return;
  const Fields table = file.object(key);
  to.clear();
  for (const std::string& name : table.value().keys()) to[name] = table.text(name);
}

Count bounded(const Fields& fields, std::string_view key, std::optional<Count> usual, Count least) {
  const Count value = fields.count(key, usual, least);
  if (value > largest_setting) fields.refuse_field(key, "is past the limit of 1,048,576");
  return value;
}

double share(const Fields& fields, std::string_view key, double usual) {
  const double value = fields.number(key, usual);
  if (value > 1) fields.refuse_field(key, "must be a share from 0 to 1");
  return value;
}

void read_limits(const Fields& file, Engine& engine) {
  if (file.has("limits")) engine.limits.clear();
  for (const Fields& tier : file.objects("limits")) {
    tier.allow_only({"from_gib", "step_tokens", "offline_step_tokens", "sequences"});
    const Count tokens = bounded(tier, "step_tokens", {}, 1);
    engine.limits.push_back({tier.number("from_gib", 0) * unit::GiB, tokens,
                             bounded(tier, "offline_step_tokens", tokens, 1),
                             bounded(tier, "sequences", {}, 1)});
  }
  if (engine.limits.empty()) file.refuse_field("limits", "is missing; give it, or a base engine");
  std::ranges::stable_sort(engine.limits, {}, &Engine::Limits::from_memory);
}

// "0.12" is the release of "0.12.0" and "tpu-0.12.0rc1", but "0.1" is not.
std::string month_of(const Engine& engine, std::string_view version) {
  version.remove_prefix(std::min(version.find_first_of("0123456789"), version.size()));
  std::string month;
  for (const auto& [release, date] : engine.releases) {  // Of two that match, the longer is later.
    if (!version.starts_with(release)) continue;
    const bool whole = version.size() == release.size() || std::isdigit(release.back()) == 0 ||
                       std::isdigit(static_cast<unsigned char>(version[release.size()])) == 0;
    if (whole) month = date;
  }
  return month;
}

std::string family_named(std::string_view name) {
  std::vector<std::string> names, families;
  for (const auto& engine : builtin_engines()) {
    if (std::ranges::find(families, engine->family) != families.end()) continue;
    names.push_back(engine->family);
    families.push_back(engine->family);
  }
  for (const auto& engine : builtin_engines()) {
    if (folded(engine->name) == folded(name) || folded(engine->id) == folded(name)) {
      return engine->family;
    }
  }
  return families[choose("engine", name, names)];
}

}  // namespace

bool Engine::runs_on(const Chip& chip) const {
  return chip.kind == kind && (chip.year == 0 || chip.year >= oldest_year) &&
         (vendors.empty() || std::ranges::find(vendors, chip.vendor) != vendors.end());
}

Engine::Limits Engine::limits_on(const Chip& chip) const {
  Limits found = limits.front();
  for (const Limits& tier : limits) {
    if (chip.memory >= static_cast<double>(chip.devices) * tier.from_memory) found = tier;
  }
  return found;
}

Engine parse_engine(std::string_view toml, const std::string& origin) {
  const Value document = parse_toml(toml, origin);
  const Fields file(document, origin);
  file.format_version(1);
  file.allow_only(known_keys());
  Engine engine = file.has("base") ? builtin_engine(file.text("base")) : Engine{};
  for (const auto& [key, member] : texts) engine.*member = file.text(key, engine.*member);
  for (const auto& [key, member] : switches) engine.*member = file.flag(key, engine.*member);
  for (const auto& [key, member, least] : counts) {
    engine.*member = bounded(file, key, engine.*member, least);
  }
  engine.id = file.text("id");
  if (engine.family.empty()) engine.family = engine.id;
  if (engine.name.empty()) engine.name = engine.id;
  engine.kind = static_cast<ChipKind>(
      file.choice("kind", {"tpu", "gpu", "cpu"}, static_cast<std::size_t>(engine.kind)));
  engine.memory_rule =
      static_cast<MemoryRule>(file.choice("memory_rule", {"all", "weights-and-cache", "free"},
                                          static_cast<std::size_t>(engine.memory_rule)));
  if (file.has("vendors")) engine.vendors = file.texts("vendors");
  engine.output_reserve = share(file, "output_reserve", engine.output_reserve);
  engine.memory_fraction = share(file, "memory_fraction", engine.memory_fraction);
  engine.logit_copies = file.number("logit_copies", engine.logit_copies);
  read_limits(file, engine);
  read_texts(file, "releases", engine.releases);
  read_texts(file, "flags", engine.flags);
  return engine;
}

const Engines& builtin_engines() {
  static const Engines all = [] {
    Engines engines;
    for (const BuiltinFile& file : builtin_files("engines/")) {
      engines.push_back(std::make_shared<Engine>(parse_engine(file.text, std::string(file.path))));
    }
    return engines;
  }();
  return all;
}

Engines engines_named(const std::string& name_or_path) {
  if (lower(name_or_path).ends_with(".toml")) {
    return {std::make_shared<Engine>(
        parse_engine(read_text(name_or_path, settings_size_limit), name_or_path))};
  }
  const std::string family = family_named(name_or_path);
  Engines found;
  for (const auto& engine : builtin_engines()) {
    if (engine->id != family && folded(engine->id) == folded(name_or_path)) return {engine};
    if (engine->family == family && engine->until.empty()) found.push_back(engine);
  }
  return found;
}

Release find_release(std::string_view family, const Chip& chip, std::string_view version,
                     std::string_view date, std::string_view hints) {
  const std::string wanted = family_named(family);
  const auto ends = [](const Engine& engine) {
    return engine.until.empty() ? "9999" : engine.until;
  };
  Release release;
  for (const auto& engine : builtin_engines()) {
    if (engine->family != wanted || !engine->runs_on(chip)) continue;
    std::string month = date.empty() ? month_of(*engine, version) : std::string(date);
    if (!engine->backend.empty() && hints.find(engine->backend) != std::string_view::npos)
      return {engine, std::move(month)};
    const bool current = engine->until.empty() || (!month.empty() && month < engine->until);
    if (current && (!release.engine || ends(*engine) < ends(*release.engine)))
      release = {engine, std::move(month)};
  }
  if (!release.engine) refuse("{} does not run on {}", wanted, chip.id);
  return release;
}

}  // namespace flopcast
