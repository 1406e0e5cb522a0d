#include "flopcast/decision/workload_fields.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "flopcast/core/parse.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/model/load.hpp"
#include "flopcast/planner/training_plan.hpp"
#include "flopcast/serving/load.hpp"

namespace flopcast {
namespace {

constexpr std::size_t workloads_limit = 12, what_ifs_limit = 8;
constexpr Seconds usual_deadline = 30 * unit::day;
constexpr double bytes_per_stored_token = 4;

using Keys = std::vector<std::string>;

void allow_only(const Fields& entry, Keys keys, const Keys& more = {}) {
  keys.insert(keys.end(), more.begin(), more.end());
  keys.insert(keys.end(), {"name", "model", "precision", "start", "fp64", "graphics", "cuda_only"});
  entry.allow_only(keys);
}

std::optional<Seconds> maybe_duration(const Fields& entry, std::string_view key) {
  return entry.has(key) ? std::optional(entry.duration(key)) : std::nullopt;
}

Count length(const Fields& entry, std::string_view key, std::optional<Count> fallback = {}) {
  const Count tokens = entry.count(key, fallback);
  if (tokens > length_limit) entry.refuse_field(key, "is past the limit of 100M tokens");
  return tokens;
}

std::shared_ptr<const Architecture> read_model(const Fields& entry) {
  const std::string given = entry.text("model");
  const auto beside = std::filesystem::path(entry.origin()).parent_path() / given;
  std::error_code unreadable;
  const std::string model = std::filesystem::exists(beside, unreadable) ? beside.string() : given;
  return at_field(entry, "model",
                  [&] { return std::make_shared<const Architecture>(load_model(model)); });
}

std::optional<Format> read_precision(const Fields& entry, bool trains) {
  if (!entry.has("precision")) return std::nullopt;
  const std::string given = entry.text("precision");
  const Format format = at_field(entry, "precision", [&] {
    return trains ? training::parse_training_precision(given) : parse_format(given);
  });
  if (!trains && bits(format) > 16)
    entry.refuse_field("precision", "is wider than the 16 bits that engines serve in");
  return format;
}

void check_context(const Fields& entry, const Architecture& model, Count input, Count output) {
  if (model.context_limit == 0 || input + output <= model.context_limit) return;
  refuse("{} and its answer are {} tokens, but {} takes at most {}", entry.where("input"),
         show_count(input + output), model.name, show_count(model.context_limit));
}

const Keys schedule_keys{"runs", "every", "deadline", "data", "fine_tune", "lora_rank"};

// `span` is the time from the workload's start to the horizon.
void read_schedule(const Fields& entry, Seconds span, Runs& runs) {
  constexpr Seconds grace = unit::day;
  const auto every = maybe_duration(entry, "every");
  const double fitting = every ? std::clamp((span + grace / 2) / *every, 1.0, 1e9) : 1;
  runs.count = entry.count("runs", static_cast<Count>(fitting));
  if (runs.count > runs_limit) {
    entry.refuse_field(entry.has("runs") ? "runs" : "every",
                       "is more than 1,000 runs; merge small runs into fewer, larger ones");
  }
  runs.every = every.value_or(span / static_cast<double>(runs.count));
  const Seconds left = span - runs.every * static_cast<double>(runs.count - 1);
  if (left <= Seconds{}) entry.refuse_field("runs", "do not all start within the horizon");
  runs.deadline = entry.duration("deadline", std::min({usual_deadline, runs.every, left}));
  if (runs.deadline > left + grace) {
    entry.refuse_field("deadline",
                       fmt::format("ends after the horizon, which leaves the last run {}; shorten "
                                   "it, or lengthen the horizon",
                                   show(left)));
  }
  if (entry.has("data")) runs.data = parse_bytes(entry.text("data"), entry.where("data"));
}

// `fine_tune` is a method, or true for a full fine-tune.
bool fine_tunes(const Fields& entry) {
  return entry.text("fine_tune", entry.has("lora_rank") ? "lora" : "false") != "false";
}

void read_method(const Fields& entry, Runs& runs) {
  std::string method = entry.text("fine_tune", entry.has("lora_rank") ? "lora" : "full");
  if (method == "true" || method == "false") method = "full";
  runs.method = at_field(entry, "fine_tune", [&] { return training::parse_method(method); });
  if (runs.method == training::Method::full && entry.has("lora_rank")) {
    entry.refuse_field("lora_rank", "needs fine_tune = \"lora\" or \"qlora\"");
  }
  runs.adapter_rank = static_cast<Count>(bounded(entry, "lora_rank", 16, 1, 4096));
}

Runs usual_runs(const Architecture& model, Count tokens, bool fine_tunes,
                std::optional<Count> sequence_length = {}) {
  const training::Job job = usual_job(model, fine_tunes, sequence_length);
  return {.tokens = tokens,
          .sequence_length = job.sequence_length,
          .global_batch = job.global_batch,
          .fine_tunes = fine_tunes,
          .data = Bytes(tokens) * bytes_per_stored_token};
}

Runs read_training(const Fields& entry, Seconds span, const Architecture& model) {
  Runs runs =
      usual_runs(model, entry.count("tokens"), fine_tunes(entry),
                 entry.has("seq_len") ? std::optional(length(entry, "seq_len")) : std::nullopt);
  runs.global_batch = length(entry, "global_batch", runs.global_batch);
  read_method(entry, runs);
  read_schedule(entry, span, runs);
  return runs;
}

Runs read_rl(const Fields& entry, Seconds span, const Architecture& model) {
  Rollouts rollouts{.count = entry.count("rollouts"),
                    .input = length(entry, "input"),
                    .output = length(entry, "output"),
                    .asynchronous = entry.flag("asynchronous", false)};
  check_context(entry, model, rollouts.input, rollouts.output);
  const Count room = model.context_limit > 0 ? model.context_limit - rollouts.input : length_limit;
  rollouts.longest_output = length(entry, "longest_output", std::min(4 * rollouts.output, room));
  if (rollouts.longest_output < rollouts.output) {
    entry.refuse_field("longest_output", "is less than output, which is the mean");
  }
  rollouts.batch = std::min(entry.count("batch", rollouts.batch), rollouts.count);
  const Count sequence = rollouts.input + rollouts.output;
  Runs runs{.tokens = product(rollouts.count, sequence),
            .sequence_length = sequence,
            .global_batch = rollouts.batch,
            .fine_tunes = true,
            .rollouts = rollouts};
  read_method(entry, runs);
  read_schedule(entry, span, runs);
  return runs;
}

Hourly<double> read_shape(const Fields& entry) {
  if (!entry.has("hourly")) return daily_shape(bounded(entry, "peak_to_mean", 2, 1, 24));
  if (entry.has("peak_to_mean")) entry.refuse_field("peak_to_mean", "is set by hourly; remove it");
  const std::vector<std::string> given = entry.texts("hourly");
  Hourly<double> shape{};
  if (given.size() != shape.size()) entry.refuse_field("hourly", "must be 24 numbers, one an hour");
  std::ranges::transform(given, shape.begin(), [&](const std::string& text) {
    return parse_number(text, entry.where("hourly"));
  });
  const double mean = std::accumulate(shape.begin(), shape.end(), 0.0) / 24;
  if (std::ranges::min(shape) < 0 || mean == 0 || !std::isfinite(mean)) {
    entry.refuse_field("hourly", "must not be negative, nor all zero");
  }
  for (double& share : shape) share /= mean;
  return shape;
}

Traffic read_traffic(const Fields& entry, Seconds span) {
  constexpr double fastest = 1e7;
  if (entry.has("rate") == entry.has("requests_per_day")) {
    entry.refuse_field("rate", "(requests a second) or requests_per_day is needed, but not both");
  }
  const double day = unit::day.value();
  const double rate = entry.has("rate")
                          ? bounded(entry, "rate", {}, 1 / day, fastest)
                          : bounded(entry, "requests_per_day", {}, 1, fastest * day) / day;
  // Traffic may also shrink.
  const double growth =
      parse_number(entry.text("growth_per_month", "0"), entry.where("growth_per_month"));
  const Traffic traffic{Hertz(rate), read_shape(entry), growth};
  if (growth <= -1 || growth >= 1) {
    entry.refuse_field("growth_per_month", "must be a share, such as 0.05 or \"5%\"");
  }
  if (traffic.mean_after(static_cast<Count>(span / unit::month)) > Hertz(fastest)) {
    entry.refuse_field("growth_per_month", "leads past the limit of 10M requests a second");
  }
  return traffic;
}

Service read_service(const Fields& entry, Seconds span, const Architecture& model) {
  Service service{.traffic = read_traffic(entry, span),
                  .input = length(entry, "input"),
                  .output = length(entry, "output"),
                  .ttft = maybe_duration(entry, "ttft"),
                  .tpot = maybe_duration(entry, "tpot"),
                  .percentile = bounded(entry, "percentile", 90, 50, 99.9) / 100,
                  .interruptible = entry.flag("interruptible", false)};
  check_context(entry, model, service.input, service.output);
  const Keys spreads{"fixed", "narrow", "wide"};
  service.lengths = spreads[entry.choice("lengths", spreads, 0)];
  ReplicaPolicy& policy = service.policy;
  policy.autoscale = entry.flag("autoscale", policy.autoscale);
  policy.least = static_cast<Count>(bounded(entry, "min_replicas", 1, 1, 1e6));
  policy.headroom = bounded(entry, "headroom", policy.headroom, 0, 2);
  if (entry.has("api_usd_per_million_input") || entry.has("api_usd_per_million_output")) {
    service.api = {Dollars(bounded(entry, "api_usd_per_million_input", {}, 0, 1e4)),
                   Dollars(bounded(entry, "api_usd_per_million_output", {}, 1e-6, 1e4))};
  }
  return service;
}

Workload read_workload(const Fields& entry, std::string_view kind, Seconds horizon) {
  if (kind == "training") {
    allow_only(entry, {"tokens", "seq_len", "global_batch"}, schedule_keys);
  }
  if (kind == "rl") {
    allow_only(entry, {"rollouts", "input", "output", "longest_output", "batch", "asynchronous"},
               schedule_keys);
  }
  if (kind == "serving") {
    allow_only(entry, {"rate", "requests_per_day", "input", "output", "lengths", "ttft", "tpot",
                       "percentile", "peak_to_mean", "hourly", "growth_per_month", "autoscale",
                       "min_replicas", "headroom", "interruptible", "api_usd_per_million_input",
                       "api_usd_per_million_output"});
  }
  Workload workload{.model = read_model(entry),
                    .precision = read_precision(entry, kind != "serving")};
  workload.name = entry.text("name", fmt::format("{} {}", workload.model->name, kind));
  const std::string start = entry.text("start", "0");
  if (start != "0" && start != "0d" && start != "0mo") workload.start = entry.duration("start");
  if (kind == "serving") workload.start = unit::month * std::round(workload.start / unit::month);
  const Seconds span = horizon - workload.start;
  if (span < unit::hour) entry.refuse_field("start", "is not within the horizon");
  if (kind == "training") workload.job = read_training(entry, span, *workload.model);
  if (kind == "rl") workload.job = read_rl(entry, span, *workload.model);
  if (kind == "serving") workload.job = read_service(entry, span, *workload.model);
  return workload;
}

// Drops layers evenly, and narrows the MLPs and experts to whole tiles.
Architecture pruned(const Architecture& whole, double layer_share, double width_share) {
  constexpr Count tile = 128;
  const auto narrow = [&](Mlp& mlp) {
    const Count kept = std::llround(static_cast<double>(mlp.width) * (1 - width_share));
    mlp.width = std::min(mlp.width, round_up(kept, tile));
  };
  Architecture model = whole;
  model.name += " (pruned)";
  model.layers.clear();
  model.order.clear();
  const Count kept =
      std::max<Count>(1, std::llround(static_cast<double>(depth(whole)) * (1 - layer_share)));
  // Kinds of layer may alternate, so each kind keeps its share.
  std::vector<Count> seen(whole.layers.size());
  for (const std::size_t kind : whole.order) {
    const Count before = ceil_div(seen[kind] * kept, depth(whole));
    if (ceil_div(++seen[kind] * kept, depth(whole)) == before) continue;
    Layer layer = whole.layers[kind];
    layer.count = 1;
    narrow(layer.mlp);
    narrow(layer.experts.each);
    append_layer(model, layer);
  }
  return model;
}

// Unless workloads are named, a what-if changes all that is served, or else all that is trained.
std::vector<std::size_t> targets_of(const Fields& entry, const std::vector<Workload>& workloads) {
  std::vector<std::string> names;
  for (const Workload& workload : workloads) names.push_back(workload.name);
  std::vector<std::size_t> targets;
  for (const std::string& name : entry.texts("workloads")) {
    targets.push_back(
        at_field(entry, "workloads", [&] { return choose("workload", name, names); }));
  }
  if (!targets.empty()) return targets;
  const bool serves = std::ranges::any_of(workloads, &Workload::service);
  for (std::size_t i = 0; i < workloads.size(); ++i) {
    if (!serves || workloads[i].service() != nullptr) targets.push_back(i);
  }
  return targets;
}

WhatIf read_what_if(const Fields& entry, const Scenario& scenario) {
  entry.allow_only({"name", "workloads", "precision", "model", "prune_layers", "prune_width",
                    "retrain_tokens", "one_off_usd"});
  const double layers = bounded(entry, "prune_layers", 0, 0, 0.95);
  const double width = bounded(entry, "prune_width", 0, 0, 0.95);
  if (!entry.has("precision") && !entry.has("model") && layers + width == 0) {
    entry.refuse_field("precision", "or model, prune_layers or prune_width is needed");
  }
  WhatIf what_if{entry.text("name"), scenario.workloads,
                 Dollars(bounded(entry, "one_off_usd", 0, 0, 1e12))};
  for (const std::size_t target : targets_of(entry, scenario.workloads)) {
    Workload& workload = what_if.workloads[target];
    if (const auto precision = read_precision(entry, workload.runs() != nullptr)) {
      workload.precision = precision;
    }
    if (entry.has("model")) workload.model = read_model(entry);
    if (layers + width > 0) {
      workload.model = std::make_shared<const Architecture>(pruned(*workload.model, layers, width));
    }
    const auto trains_it = [&](const Workload& other) {
      return other.name == "retraining " + workload.model->name;
    };
    if (!entry.has("retrain_tokens") || std::ranges::any_of(what_if.workloads, trains_it)) continue;
    Runs runs = usual_runs(*workload.model, entry.count("retrain_tokens"), false);
    runs.deadline = std::min(usual_deadline, scenario.horizon);
    Workload retraining{.name = "retraining " + workload.model->name,
                        .model = workload.model,
                        .needs = workload.needs,
                        .job = runs};
    what_if.workloads.push_back(std::move(retraining));
  }
  return what_if;
}

}  // namespace

double bounded(const Fields& fields, std::string_view key, std::optional<double> fallback,
               double least, double most) {
  const double figure = fields.number(key, fallback);
  if (figure < least || figure > most) {
    fields.refuse_field(key, fmt::format("must be between {:.3g} and {:.6g}{}", least, most,
                                         most <= 2 ? "; a share is written 0.1 or \"10%\"" : ""));
  }
  return figure;
}

std::vector<Fields> entries(const Fields& file, std::string_view key, std::size_t most) {
  std::vector<Fields> found = file.objects(key);
  if (found.size() > most) {
    refuse("{} has {} entries; the limit is {}", file.where(key), found.size(), most);
  }
  return found;
}

Needs read_needs(const Fields& fields, const Needs& otherwise) {
  return {fields.flag("fp64", otherwise.fp64), fields.flag("graphics", otherwise.graphics),
          fields.flag("cuda_only", otherwise.cuda_only)};
}

std::vector<Workload> read_workloads(const Fields& file, Seconds horizon, const Needs& of_all) {
  std::vector<Workload> workloads;
  for (const std::string_view kind : {"training", "rl", "serving"}) {
    for (const Fields& entry : file.objects(kind)) {
      if (workloads.size() == workloads_limit) {
        refuse("{} has more than {} workloads; merge those that are alike", file.origin(),
               workloads_limit);
      }
      Workload workload = read_workload(entry, kind, horizon);
      workload.needs = read_needs(entry, of_all);
      if (std::ranges::count(workloads, workload.name, &Workload::name) > 0) {
        workload.name += fmt::format(" ({})", workloads.size() + 1);
      }
      workloads.push_back(std::move(workload));
    }
  }
  if (workloads.empty()) {
    refuse(
        "{} has no work to decide on; add a [[training]], [[rl]] or [[serving]] section. `flopcast "
        "decide --init` shows each",
        file.origin());
  }
  return workloads;
}

std::vector<WhatIf> read_what_ifs(const Fields& file, const Scenario& scenario) {
  std::vector<WhatIf> what_ifs;
  for (const Fields& entry : entries(file, "what_if", what_ifs_limit)) {
    what_ifs.push_back(read_what_if(entry, scenario));
  }
  return what_ifs;
}

}  // namespace flopcast
