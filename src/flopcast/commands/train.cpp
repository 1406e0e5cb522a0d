#include <algorithm>

#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/commands/market_options.hpp"
#include "flopcast/commands/model_options.hpp"
#include "flopcast/commands/option_limits.hpp"
#include "flopcast/commands/program_options.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/model/memory.hpp"
#include "flopcast/report/train_report.hpp"

namespace flopcast {
namespace {

using namespace training;

constexpr Count most_tokens = 10'000'000'000'000'000, longest_sequence = 1 << 24;
constexpr Count most_sequences = 1 << 24, highest_rank = 4096;

Count tokens_from(const Arguments& arguments, const Job& job) {
  const std::optional<Count> tokens = count_up_to(arguments, "tokens", most_tokens);
  const std::optional<Count> examples = arguments.count("examples");
  if (tokens.has_value() == examples.has_value()) {
    refuse(
        "say how much data there is, in one way: --tokens 1T, or --examples 50k --length 1024 "
        "--epochs 3");
  }
  const double all =
      arguments.positive("epochs").value_or(1) *
      (tokens ? static_cast<double>(*tokens)
              : static_cast<double>(*examples) * static_cast<double>(job.sequence_length));
  if (all > static_cast<double>(most_tokens)) {
    refuse("{} tokens in all is past the limit of {}", show_short(all),
           show_short(static_cast<double>(most_tokens)));
  }
  return std::max<Count>(1, std::llround(all));
}

Job job_from(const Arguments& arguments, const Architecture& model, bool fine_tunes) {
  if (arguments.has("seq-len") && arguments.has("length")) {
    refuse("--seq-len and --length are the same setting; give one of them");
  }
  const std::string_view length = arguments.has("length") ? "length" : "seq-len";
  Job job = usual_job(model, fine_tunes, count_up_to(arguments, length, longest_sequence));
  job.global_batch =
      count_up_to(arguments, "global-batch", most_sequences).value_or(job.global_batch);
  if (const auto method = arguments.text("fine-tune")) job.method = parse_method(*method);
  if (const auto format = arguments.text("precision")) {
    job.precision = parse_training_precision(*format);
  }
  if (arguments.has("lora-rank") && job.method == Method::full) {
    refuse("--lora-rank needs --fine-tune lora or --fine-tune qlora");
  }
  job.adapter_rank = count_up_to(arguments, "lora-rank", highest_rank).value_or(job.adapter_rank);
  return job;
}

Pins pins_from(const Arguments& arguments, const Job& job) {
  const auto pin = [&](std::string_view option) {
    return count_up_to(arguments, option, chips_limit);
  };
  Pins pins{pin("dp"), pin("fsdp"), pin("tp"), pin("cp"),
            pin("pp"), pin("ep"),   pin("vp"), pin("micro-batch")};
  if (const auto text = arguments.text("recompute")) pins.recompute = {parse_recompute(*text)};
  pins.offloads_optimizer = arguments.flag("offload-optimizer");

  const Architecture& model = *job.model;
  if (!divides(job, {.tp = pins.tp.value_or(1)})) {
    refuse("--tp {} does not divide the {} heads and the widths of {}", *pins.tp,
           query_heads(model), model.name);
  }
  if (!divides(job, {.cp = pins.cp.value_or(1)})) {
    refuse("--cp {} does not divide sequences of {}", *pins.cp, show_count(job.sequence_length));
  }
  if (!divides(job, {.ep = pins.ep.value_or(1)})) {
    refuse("--ep {} does not divide the {} routed experts of {}", *pins.ep, routed_experts(model),
           model.name);
  }
  if (pins.pp.value_or(1) * pins.vp.value_or(1) > depth(model) + 2) {
    refuse("--pp times --vp is more than the {} layers of {}", depth(model), model.name);
  }
  if (pins.micro_batch > job.global_batch) {
    refuse("--micro-batch {} is more than the global batch of {}", *pins.micro_batch,
           job.global_batch);
  }
  return pins;
}

TrainingRequest request_from(const Arguments& arguments, const Architecture& model,
                             const Catalog& catalog, const Market& market) {
  TrainingRequest request{.fine_tunes = arguments.has("fine-tune") || arguments.has("examples"),
                          .deadline = arguments.duration("deadline")};
  request.job = job_from(arguments, model, request.fine_tunes);
  request.tokens = tokens_from(arguments, request.job);
  request.pins = pins_from(arguments, request.job);
  if (const auto budget = arguments.positive("budget")) request.budget = Dollars(*budget);
  request.most_chips = count_up_to(arguments, "max-chips", chips_limit).value_or(chips_limit);
  if (const auto framework = arguments.text("framework")) {
    request.framework =
        choose("framework", *framework, {"jax", "pytorch", "torch"}) == 0 ? "jax" : "pytorch";
  }
  if (const auto given = arguments.text("stack")) {
    const Stack& stack = stack_named(*given);
    if (stack.planned_for.empty()) {
      refuse(
          "--stack: {} is modelled only to explain published runs; use maxtext, megatron or fsdp",
          stack.id);
    }
    request.stack = stack.id;
  }

  const auto sized = [](const Candidate& candidate) { return candidate.chip_count.has_value(); };
  if (!request.deadline && !request.budget &&
      !std::ranges::all_of(candidates(catalog, market), sized)) {
    constexpr double small_job_flops = 1e21;  // About a day on thirty H100s.
    const double flops = useful_flops_per_step(request.job).value() *
                         ratio(request.tokens, request.job.tokens_per_step());
    request.deadline = (request.fine_tunes && flops < small_job_flops ? 1 : 30) * unit::day;
  }
  return request;
}

// The plan to explain: the recommended one, unless a chip is named.
std::optional<std::size_t> explained(const Arguments& arguments, const Catalog& catalog,
                                     const TrainingAnswer& answer) {
  const std::optional<std::string> name = arguments.text("explain-chip");
  if (!name) {
    const bool wanted = arguments.flag("explain") || arguments.has("html");
    return wanted ? std::optional(answer.recommended) : std::nullopt;
  }
  const Chip& chip = catalog.chip(*name);
  const auto plan = std::ranges::find(answer.plans, &chip, &TrainingPlan::chip);
  if (plan == answer.plans.end()) refuse("--explain-chip: {} has no plan to explain", chip.id);
  return plan - answer.plans.begin();
}

// Fp8 at best halves a cost, so only chips within twice the winner's can overtake it.
std::optional<TrainingPlan> winner_in_fp8(const Catalog& catalog, Market market,
                                          const TrainingStudy& study) {
  TrainingRequest request = study.request;
  if (request.job.precision != Format::bf16 || request.job.method != Method::full) return {};
  request.job.precision = Format::fp8;
  const TrainingPlan& winner = study.answer.plans[study.answer.recommended];
  if (market.chips.empty() && !request.budget) {
    for (const TrainingPlan& plan : study.answer.plans) {
      const bool may_win = plan.chip->has(Format::fp8) && plan.confidence.measurements > 0 &&
                           plan.cost.value < 2 * winner.cost.value;
      if (may_win || &plan == &winner) market.chips.push_back(plan.chip->id);
    }
  }
  try {
    TrainingAnswer answer = plan_training(catalog, market, request);
    return std::move(answer.plans[answer.recommended]);
  } catch (const NoAnswer&) {
    return std::nullopt;  // Narrow copies of the weights can be what no longer fits.
  }
}

Document run(const Arguments& arguments) {
  if (names_program(arguments)) return train_program(arguments);
  const Catalog catalog = catalog_from(arguments);
  const Market market = market_from(arguments);
  const Architecture model = model_from(arguments);
  const TrainingRequest request = request_from(arguments, model, catalog, market);

  TrainingStudy study{request, plan_training(catalog, market, request)};
  const std::vector<TrainingPlan>& plans = study.answer.plans;
  study.in_fp8 = winner_in_fp8(catalog, market, study);
  if (request.deadline || request.budget) {
    constexpr std::size_t chips_on_frontier = 4;
    std::vector<TrainingPlan> leaders;
    for (const TrainingPlan& plan : plans) {
      const bool believed =
          plan.confidence.measurements > 0 || &plan == &plans[study.answer.recommended];
      if (believed && priced(plan.offer) && leaders.size() < chips_on_frontier)
        leaders.push_back(plan);
    }
    study.frontier = training_frontier(catalog.calibration, request, leaders);
  }
  study.explained = explained(arguments, catalog, study.answer);
  if (study.explained) {
    const TrainingPlan& plan = plans[*study.explained];
    study.roofline = training_roofline(plan, request, catalog.calibration);
    study.nearest =
        nearest_runs({"training",
                      &model,
                      plan.chip,
                      plan.cluster.chips,
                      plan.software.stack->family,
                      plan.precision,
                      {{"seq_len", static_cast<double>(request.job.sequence_length)},
                       {"global_batch", static_cast<double>(request.job.global_batch)}}},
                     catalog);
  }
  return train_report(study);
}

}  // namespace

Command train_command() {
  using enum Option::Kind;
  const std::vector<Option> job{
      {"tokens", "N", "Tokens to train on: 1T, 15e12"},
      {"deadline", "TIME", "Finish within this (default 30d; 1d for a small fine-tuning job)"},
      {"budget", "USD", "Spend no more than this, and finish as soon as possible"},
      {"seq-len", "N", "Tokens in a sequence (default 8192; 2048 when fine-tuning)"},
      {"global-batch", "N", "Sequences a step (default about 4M tokens; 64 when fine-tuning)"},
      {"precision", "FORMAT", "bf16 (default), fp16, fp8, fp4 or fp32"},
      {"fine-tune", "METHOD", "Start from trained weights: full, lora or qlora"},
      {"examples", "N", "Examples to fine-tune on, in place of --tokens"},
      {"length", "N", "Tokens in an example, padding included"},
      {"epochs", "N", "Passes over the data (default 1)"},
      {"lora-rank", "N", "Rank of the adapters (default 16)"},
      {"framework", "NAME", "Keep to jax or pytorch"},
      {"stack", "NAME", "Keep to maxtext, megatron or fsdp"},
      {"max-chips", "N", "Use no more chips than this"},
      {"explain", "", "Show where the recommended plan's time and memory go, and its settings",
       flag},
      {"explain-chip", "NAME", "Explain this chip's plan instead"}};
  const std::vector<Option> pins{
      {"dp", "N", "Pin the number of replicas"},
      {"fsdp", "N", "Pin the ranks that share the weights"},
      {"tp", "N", "Pin the tensor ranks"},
      {"cp", "N", "Pin the context ranks"},
      {"ep", "N", "Pin the expert ranks"},
      {"pp", "N", "Pin the pipeline stages"},
      {"vp", "N", "Pin the interleaved chunks on a stage"},
      {"micro-batch", "N", "Pin the sequences that a data rank takes at once"},
      {"recompute", "POLICY", "Pin it: none, selective, full, 50%, save=qkv,out, offload=input"},
      {"offload-optimizer", "", "Keep the optimizer's state in the host's memory", flag}};
  return {"train", "Find the chip, count and layout that train or fine-tune a model cheapest",
          "flopcast train llama-3.1-70b --tokens 1T --deadline 30d",
          combined({model_options(), job, market_options(), pins, train_program_options(),
                    catalog_options()}),
          run};
}

}  // namespace flopcast
