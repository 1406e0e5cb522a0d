#include "flopcast/evidence/serving_row.hpp"

#include <algorithm>
#include <cmath>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/serving/screen.hpp"

namespace flopcast {
namespace {

constexpr Count most_requests = 100'000;  // A longer run is simulated this far.
constexpr Count most_devices = 1 << 16;
constexpr Count usual_turns = 10;  // Requests a client, as benchmark scripts choose them.
constexpr Count crowd = 16;        // Clients, from which recipes poll less often.
constexpr Count usual_requests = 2000;
constexpr double fullest_fraction = 0.97;  // What users raise the memory fraction to if they must.

// These publish their own fp8 checkpoints, with a scale for each block of 128 x 128 weights.
constexpr std::array block_scaled_families{"deepseek", "qwen", "minimax", "kimi", "glm"};

double real(Count count) { return static_cast<double>(count); }

bool has_option(const Row& row, std::string_view option) {
  return row.word("options").find(option) != std::string::npos;
}

std::optional<Format> format_in(const Row& row, std::string_view column) {
  if (row.text(column).empty()) return std::nullopt;
  return parse_format(row.text(column));
}

std::size_t word_in(const Row& row, std::string_view column,
                    const std::vector<std::string>& known) {
  return row.text(column).empty() ? 0 : choose(column, row.text(column), known);
}

double length_in(const Row& row, std::string_view column, std::optional<double> usual = {}) {
  const double length = usual && row.text(column).empty() ? *usual : row.required_number(column);
  if (length < 1 || length > real(length_limit))
    row.refuse_cell(column, "must be from 1 to 100 million");
  return length;
}

Count count_in(const Row& row, std::string_view column, std::optional<Count> usual = {}) {
  const Count count = usual && row.text(column).empty() ? *usual : row.required_count(column);
  if (count > length_limit) row.refuse_cell(column, "is past the limit of 100 million");
  return count;
}

// "2026-05", from that or from a whole date.
std::string month_in(const Row& row) {
  const std::vector<std::string> parts = split(row.text("date"), "-/.");
  if (parts.empty()) return "";
  const auto digits = [](const std::string& part) {
    return part.find_first_not_of("0123456789") == part.npos;
  };
  if (parts.size() < 2 || parts[0].size() != 4 || parts[1].size() > 2 ||
      !digits(parts[0] + parts[1])) {
    row.refuse_cell("date", "must begin with the year and month, as in 2026-05");
  }
  return fmt::format("{}-{:0>2}", parts[0], parts[1]);
}

Precision precision_of(const Row& row, const Architecture& model, const Chip& chip,
                       const Engine& engine) {
  Quantisation formats{format_in(row, "weights"), format_in(row, "activations"),
                       format_in(row, "kv"), has_option(row, "experts-only")};
  const bool narrow = formats.weights == Format::fp8 || formats.weights == Format::fp4;
  if (!formats.cache && narrow && engine.narrows_cache) formats.cache = Format::fp8;
  // MXFP4 experts multiply fp8 activations where the chip has such instructions, else 16-bit ones.
  if (!formats.activations && formats.experts_only && formats.weights == Format::fp4) {
    formats.activations = chip.has(Format::fp4) ? Format::fp8 : Format::bf16;
  }
  Precision precision = serving_precision(model, chip, formats);
  const auto publishes = [&](const char* family) { return model.family.starts_with(family); };
  // NVIDIA's offline benchmark runs its own fp8 checkpoints of Qwen, with one scale a tensor.
  const bool requantised =
      engine.narrows_cache && publishes("qwen") && row.word("load") == "offline";
  if (formats.weights == Format::fp8 && !requantised &&
      std::ranges::any_of(block_scaled_families, publishes)) {
    precision.scaling = Scaling::block;
  }
  // Published fp4 checkpoints keep most of latent attention in 8 or 16 bits.
  if (precision.weights == Format::fp4 && layers_with<LatentAttention>(model) > 0) {
    precision.weights = Format::fp8;
    precision.activations = chip.has(Format::fp8) ? Format::fp8 : precision.base;
    precision.scales = {};
  }
  return precision;
}

// The load of the whole deployment. A row of one decode step is a batch.
Load load_in(const Row& row) {
  constexpr std::array kinds{LoadKind::closed, LoadKind::offline, LoadKind::poisson,
                             LoadKind::batch, LoadKind::batch};
  const std::string spread = row.text("lengths").empty() ? "fixed" : row.word("lengths");
  const bool one_step = row.word("load") == "step";
  Load load{
      .kind = kinds[word_in(row, "load", {"closed", "offline", "poisson", "static", "step"})],
      .input = named_lengths(length_in(row, "input_tokens"), spread),
      .output = named_lengths(
          length_in(row, "output_tokens", one_step ? std::optional(1.0) : std::nullopt), spread)};
  if (load.kind == LoadKind::closed || load.kind == LoadKind::batch)
    load.concurrency = count_in(row, "concurrency");
  if (load.kind == LoadKind::poisson) {
    load.rate = Hertz(row.required_number("rate"));
    if (load.rate <= Hertz{}) row.refuse_cell("rate", "must be more than zero");
  }
  const Count usual =
      load.kind == LoadKind::closed ? usual_turns * load.concurrency : usual_requests;
  load.requests =
      load.kind == LoadKind::batch ? load.concurrency : count_in(row, "requests", usual);
  if (load.kind == LoadKind::closed) load.concurrency = std::min(load.concurrency, load.requests);
  return load;
}

struct Placement {
  ReplicaLayout layout;
  Count replicas = 1;
};

// Data-parallel ranks without expert parallelism are whole replicas.
std::vector<Placement> placements_in(const Row& row, const Architecture& model, const Chip& chip,
                                     const Engine& engine) {
  const Count devices = product(row.required_count("chips"), chip.devices);
  if (devices > most_devices) row.refuse_cell("chips", "is past the limit of 65,536 devices");
  const auto tp = row.count("tp"), dp = row.count("dp"), ep = row.count("ep");
  const Count pp = row.count("pp").value_or(1);
  const bool experts = routed_experts(model) > 0, own_attention = has_option(row, "attention-dp");
  std::vector<Placement> found;
  if (!tp && !own_attention) {
    const Count replicas = ep.value_or(1) == 1 ? dp.value_or(1) : 1;
    for (const ReplicaLayout& layout :
         layouts_of(model, chip, engine, std::max<Count>(1, devices / replicas))) {
      const bool as_stated = layout.ep == ep.value_or(layout.ep) &&
                             layout.pp == row.count("pp").value_or(layout.pp) &&
                             layout.dp * replicas == dp.value_or(layout.dp);
      if (as_stated) found.push_back({layout, replicas});
    }
    if (!found.empty()) return found;
  }
  // A run that took place was split somehow, so heads that do not divide are padded.
  const Count tensor =
      own_attention ? 1 : tp.value_or(std::max<Count>(1, devices / product(pp, dp.value_or(1))));
  const Count most_ranks = devices / product(tensor, pp),
              ranks = own_attention ? most_ranks : dp.value_or(most_ranks);
  if (ranks < 1 || ranks > most_ranks)
    row.refuse_cell("chips", "are fewer devices than tp x pp x dp");
  if (pp > depth(model)) row.refuse_cell("pp", "is more than the model's layers");
  const Count spread = ep.value_or(own_attention ? ranks : 1);
  if (!experts || (spread == 1 && !own_attention)) {
    found.push_back({{tensor, pp}, ranks});
    if (experts && !ep && routed_experts(model) % tensor == 0)
      found.push_back({{tensor, pp, 1, tensor}, ranks});
    return found;
  }
  if (tensor * ranks % spread != 0) row.refuse_cell("ep", "must divide tp x dp");
  return {{{tensor, pp, ranks, spread}}};
}

Load share_of(Load load, Count replicas) {
  const Count clients = ceil_div(load.concurrency, replicas);
  load.requests = clients > 0 ? ceil_div(load.requests * clients, load.concurrency)
                              : ceil_div(load.requests, replicas);
  load.requests = std::min(load.requests, most_requests);
  load.concurrency = std::min(clients, most_requests);
  load.rate = load.rate / real(replicas);
  return load;
}

double longest(const Lengths& lengths) { return lengths.mean * (1 + lengths.width); }

void set_limits(const Row& row, const Load& load, Count replicas, Replica& replica) {
  const Count ranks = replica.layout.dp, clients = ceil_div(load.concurrency, ranks);
  replica.sequences = std::max(replica.sequences, clients);
  if (row.count("max_batch"))
    replica.sequences = ceil_div(count_in(row, "max_batch"), ranks * replicas);
  if (replica.engine->one_prompt_budget && load.kind == LoadKind::closed) {
    replica.step_tokens = one_prompt_tokens(longest(load.input), clients);
    replica.sequences = std::min(replica.sequences, clients);
  } else if (!replica.engine->chunks_prompts) {
    replica.step_tokens = std::max(replica.step_tokens, one_prompt_tokens(longest(load.input), 0));
  }
  if (load.concurrency >= crowd)
    replica.poll_steps = std::max(replica.poll_steps, replica.engine->crowded_poll_steps);
  replica.step_tokens = count_in(row, "max_batch_tokens", replica.step_tokens);
  replica.memory_fraction = row.number("memory_fraction").value_or(replica.memory_fraction);
  if (replica.memory_fraction <= 0 || replica.memory_fraction > 1) {
    row.refuse_cell("memory_fraction", "must be a share above 0 and at most 1");
  }
}

// A run that was published started, so settings that it leaves unsaid gave way if they had to.
// One that cannot fit at all is forecast as if its cache were large enough.
std::pair<Server, bool> start_server(const Row& row, const Architecture& model, Replica replica,
                                     const Load& load, const Calibration& calibration) {
  const double length = longest(load.input) + longest(load.output);
  const double wanted = std::clamp(ratio(load.concurrency, replica.layout.dp * replica.layout.pp),
                                   1.0, real(replica.sequences));
  if (serving_memory(model, replica).sequences(length) < std::min(wanted, 4.0)) {
    if (!row.count("max_batch") && load.concurrency > 0)
      replica.sequences = std::min(replica.sequences, load.concurrency);
    if (!row.number("memory_fraction"))
      replica.memory_fraction = std::max(replica.memory_fraction, fullest_fraction);
  }
  Server server(model, replica, calibration);
  server.rules().context_limit = 0;
  const double at_once = row.word("load") == "step" ? wanted : 1;
  const bool fits = server.memory().sequences(length) >= at_once;

  if (!fits) server.rules().cache.capacity = wanted * server.memory().room.needed(4 * length);
  return {server, fits};
}

EngineStep only_step(const Server& server, const Load& load) {
  const Rules& rules = server.rules();
  EngineStep step =
      decode_step(rules, real(ceil_div(load.concurrency, rules.ranks)), load.input.mean);
  step.group_tokens = real(load.concurrency);
  return step;
}

// Requests a second, by formula, for choosing between layouts.
Hertz promise(const Server& server, const Load& load, bool one_step) {
  if (one_step) return Hertz(1 / server.time(only_step(server, load)).value());
  const double ranks = real(server.rules().ranks);
  double batch = largest_batch(server, load);
  if (load.concurrency > 0) batch = std::min(batch, std::ceil(real(load.concurrency) / ranks));
  const double filled =
      load.concurrency > 0 ? std::min(1.0, real(load.concurrency) / (batch * ranks)) : 1;
  return filled * steady_state(server, load, batch).rate;
}

}  // namespace

ServingRun simulate_row(const Row& row, const Setting& setting) {
  const Chip& chip = setting.catalog.chip(row.text("chip"));
  const Calibration& calibration = setting.catalog.calibration;
  ServingRun run{.model = std::make_shared<Architecture>(setting.model(row.text("model")))};
  const Architecture& model = *run.model;
  const Release release = find_release(row.text("engine"), chip, row.text("engine_version"),
                                       month_in(row), row.word("options"));
  const Precision precision = precision_of(row, model, chip, *release.engine);
  const Load whole = load_in(row);
  const bool one_step = row.word("load") == "step";

  std::optional<Server> best;
  std::pair<bool, Hertz> best_merit;
  Count replicas = 1;
  for (const Placement& placement : placements_in(row, model, chip, *release.engine)) {
    const Load load = share_of(whole, placement.replicas);
    const bool offline = load.kind == LoadKind::offline || load.kind == LoadKind::batch;
    Replica replica = usual_replica(chip, release.engine, placement.layout, precision, offline);
    replica.date = release.date;
    set_limits(row, load, placement.replicas, replica);
    const auto [server, fits] = start_server(row, model, replica, load, calibration);
    const std::pair merit(fits, promise(server, load, one_step));
    if (best && merit <= best_merit) continue;
    best = server;
    best_merit = merit;
    replicas = placement.replicas;
  }

  const Load load = share_of(whole, replicas);
  run.replica = best->replica();
  run.fits = best_merit.first;
  run.has_ttft = !one_step;
  run.replicas = load.concurrency > 0
                     ? std::min(real(replicas), ratio(whole.concurrency, load.concurrency))
                     : real(replicas);
  run.busy_share = run.replicas *
                   ratio(run.replica.layout.devices(), row.required_count("chips") * chip.devices);
  std::optional<StepKernels> skewed;
  if (routed_experts(model) > 0)
    skewed.emplace(model, run.replica, calibration, 2 * best->fit().routing_skew());
  StepKernels* const second = skewed ? &*skewed : nullptr;
  const Reading reading{word_in(row, "statistic", {"mean", "median"}) == 1,
                        word_in(row, "tpot_kind", {"per-request", "gap"}) == 1,
                        has_option(row, "steady-state")};
  run.replay = one_step ? record_step(*best, second, only_step(*best, load))
                        : record(*best, second, draw_requests(load, load.requests),
                                 load.kind == LoadKind::closed ? load.concurrency : 0, reading);
  return run;
}

}  // namespace flopcast
