#include <algorithm>

#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/commands/load_options.hpp"
#include "flopcast/commands/market_options.hpp"
#include "flopcast/commands/model_options.hpp"
#include "flopcast/commands/option_limits.hpp"
#include "flopcast/commands/program_options.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/model/load.hpp"
#include "flopcast/report/serve_report.hpp"

namespace flopcast {
namespace {

constexpr Count most_degree = 4096, most_step_tokens = 1 << 22, most_sequences = 1 << 15;
constexpr Count most_draft_tokens = 32;

ServingLimits limits_from(const Arguments& arguments, const Load& load) {
  ServingLimits limits{.ttft = arguments.duration("ttft"),
                       .tpot = arguments.duration("tpot"),
                       .deadline = arguments.duration("deadline")};
  if (limits.deadline && load.kind != LoadKind::offline && load.kind != LoadKind::batch) {
    refuse("--deadline is for a job; give --requests N or --batch N as the load");
  }
  limits.percentile = percentile_from(arguments);
  return limits;
}

Quantisation quantisation_from(const Arguments& arguments) {
  const auto format = [&](std::string_view option) -> std::optional<Format> {
    const auto text = arguments.text(option);
    if (!text) return std::nullopt;
    const Format found = parse_format(*text);
    if (bits(found) > 16) refuse("--{}: engines serve in 16 bits or fewer, not {}", option, *text);
    return found;
  };
  return {format("weights"), format("activations"), format("kv"), arguments.flag("experts-only")};
}

ServingChoices choices_from(const Arguments& arguments, const Architecture& model) {
  ServingChoices fixed{count_up_to(arguments, "tp", most_degree),
                       count_up_to(arguments, "pp", most_degree),
                       count_up_to(arguments, "dp", most_degree),
                       count_up_to(arguments, "ep", most_degree),
                       count_up_to(arguments, "max-batch-tokens", most_step_tokens),
                       count_up_to(arguments, "max-batch", most_sequences),
                       arguments.positive("memory-fraction")};
  if (fixed.memory_fraction > 1)
    refuse("--memory-fraction: {} is more than all of it; give a share such as 0.9",
           *fixed.memory_fraction);
  if ((fixed.dp > 1 || fixed.ep > 1) && routed_experts(model) == 0) {
    refuse("--dp and --ep need routed experts, and {} has none. Whole replicas are counted for you",
           model.name);
  }
  if (fixed.ep > 1 && routed_experts(model) % *fixed.ep != 0) {
    refuse("--ep {} does not divide the {} routed experts of {}", *fixed.ep, routed_experts(model),
           model.name);
  }
  if (fixed.tp && !can_shard(model, {.tensor = {*fixed.tp}})) {
    refuse("--tp {} does not divide the {} heads and the widths of {}", *fixed.tp,
           query_heads(model), model.name);
  }
  if (fixed.pp > depth(model))
    refuse("--pp {} is more than the {} layers of {}", *fixed.pp, depth(model), model.name);
  return fixed;
}

Speculation speculation_from(const Arguments& arguments) {
  const auto tokens = count_up_to(arguments, "draft-tokens", most_draft_tokens);
  const auto acceptance = arguments.number("acceptance");
  const auto draft = arguments.text("draft");
  if (!tokens && !acceptance && !draft) return {};
  if (!tokens || !acceptance)
    refuse(
        "speculative decoding needs both --draft-tokens N and --acceptance RATE, such as 3 and "
        "0.7");
  if (*acceptance > 1)
    refuse("--acceptance: {} is not a chance; give one such as 0.7 or 70%", *acceptance);
  return {*tokens, *acceptance,
          draft ? std::make_shared<Architecture>(load_model(*draft)) : nullptr};
}

ServingRequest request_from(const Arguments& arguments) {
  ServingRequest request{.model = model_from(arguments), .load = load_from(arguments)};
  request.limits = limits_from(arguments, request.load);
  request.market = market_from(arguments);
  request.quantisation = quantisation_from(arguments);
  if (const auto engine = arguments.text("engine")) request.engines = engines_named(*engine);
  request.fixed = choices_from(arguments, request.model);
  request.speculation = speculation_from(arguments);
  request.disaggregate = arguments.flag("disaggregate");
  request.prefix_caching = !arguments.flag("no-prefix-cache");
  request.explain =
      arguments.flag("explain") || arguments.has("explain-chip") || arguments.has("html");
  request.exhaustive = arguments.flag("exhaustive");
  return request;
}

// Only the leaders are planned again: a chip far behind in 16 bits does not win with fp8.
std::optional<ServingPlan> winner_in_fp8(ServingRequest request, const ServingResult& result,
                                         const Catalog& catalog) {
  constexpr std::size_t leaders = 3;
  const bool wide =
      bits(request.model.checkpoint.expert_weights) >= 16 && !request.quantisation.weights;
  if (!wide || !result.verdict || result.plans.size() < 2) return std::nullopt;
  request.quantisation = {.weights = Format::fp8, .cache = Format::fp8};
  request.explain = false;
  const bool sized = !request.market.chip_count &&
                     std::ranges::any_of(request.market.chips, [&](const std::string& name) {
                       const auto named = catalog.find(name);
                       return named && named->chips;
                     });
  if (!sized) {
    request.market.chips.clear();
    for (const ServingPlan& plan : result.plans) {
      const bool believed =
          plan.confidence.measurements > 0 && plan.chip->has(Format::fp8) && priced(plan.offer);
      if (believed && request.market.chips.size() < leaders)
        request.market.chips.push_back(plan.chip->id);
    }
    if (request.market.chips.empty()) return std::nullopt;
  }
  ServingResult narrow = plan_serving(request, catalog);
  if (!narrow.verdict) return std::nullopt;
  return std::move(narrow.plans[narrow.verdict->winner]);
}

std::size_t explained(const Arguments& arguments, const Catalog& catalog,
                      const ServingResult& result) {
  const std::optional<std::string> name = arguments.text("explain-chip");
  if (!name) return result.verdict ? result.verdict->winner : 0;
  const Chip& chip = catalog.chip(*name);
  const auto plan = std::ranges::find(result.plans, &chip, &ServingPlan::chip);
  if (plan == result.plans.end()) refuse("--explain-chip: {} has no plan to explain", chip.id);
  return static_cast<std::size_t>(plan - result.plans.begin());
}

Document run(const Arguments& arguments) {
  if (names_program(arguments)) return serve_program(arguments);
  const Catalog catalog = catalog_from(arguments);
  ServingStudy study{request_from(arguments)};
  const ServingRequest& request = study.request;
  study.result = plan_serving(request, catalog);
  study.in_fp8 = winner_in_fp8(request, study.result, catalog);
  if (request.explain && !study.result.plans.empty()) {
    study.explained = explained(arguments, catalog, study.result);
    const ServingPlan& plan = study.result.plans[*study.explained];
    const PoolPlan& pool = plan.pools.back();
    study.roofline = serving_roofline(plan, request, catalog.calibration);
    study.nearest = nearest_runs({"serving",
                                  &request.model,
                                  plan.chip,
                                  pool.replica.chips(),
                                  plan.engine().family,
                                  pool.replica.precision.expert_weights,
                                  {{"input_tokens", request.load.input.mean},
                                   {"output_tokens", request.load.output.mean},
                                   {"concurrency", std::max(1.0, pool.outcome.mean_batch)}}},
                                 catalog);
  }
  return serve_report(study);
}

}  // namespace

Command serve_command() {
  using enum Option::Kind;
  const std::vector<Option> limits{
      {"ttft", "TIME", "Limit on the time to the first token: 1s"},
      {"tpot", "TIME", "Limit on the time for each further token: 40ms"},
      {"percentile", "P", "The percentile that the limits apply to (default 90)"},
      {"deadline", "TIME", "Limit on the time for a job or a batch"},
      {"explain", "", "Show where the recommended plan's time and memory go, and its cost curve",
       flag},
      {"explain-chip", "NAME", "Explain this chip's plan instead"}};
  const std::vector<Option> software{
      {"engine", "NAME", "Keep to vllm, sglang, trtllm, jax, jetstream, or your own FILE.toml"},
      {"weights", "FORMAT", "bf16, fp8, fp4, int8 or int4 (default: the checkpoint's)"},
      {"activations", "FORMAT",
       "Of the matmuls (default: fp8 and fp4 as the weights, else 16 bits)"},
      {"kv", "FORMAT", "Of the cache (default: the checkpoint's)"},
      {"experts-only", "", "Quantise only the routed experts", flag},
      {"draft-tokens", "N", "Speculative decoding: tokens drafted in a step"},
      {"acceptance", "RATE", "The chance that a draft token is accepted: 0.7"},
      {"draft", "MODEL", "The drafter (default: the prediction layer, or a head of one layer)"},
      {"disaggregate", "", "Use separate pools for prefill and decode", flag},
      {"no-prefix-cache", "", "Compute every prompt whole", flag},
      {"tp", "N", "Pin the tensor ranks of a replica"},
      {"pp", "N", "Pin its pipeline stages"},
      {"dp", "N", "Pin its data-parallel attention ranks"},
      {"ep", "N", "Pin its expert ranks"},
      {"max-batch", "N", "Pin the most sequences on an attention rank"},
      {"max-batch-tokens", "N", "Pin the most tokens in its step"},
      {"memory-fraction", "SHARE", "Pin the engine's memory fraction"},
      {"exhaustive", "", "Simulate every deployment, not only the screen's finalists", flag}};
  return {"serve", "Find the chip and deployment that serve a model's traffic cheapest",
          "flopcast serve llama-3.1-70b --input 1000 --output 250 --rate 50 --ttft 1s --tpot 40ms",
          combined({model_options(), load_options(), limits, market_options(), software,
                    serve_program_options(), catalog_options()}),
          run};
}

}  // namespace flopcast
