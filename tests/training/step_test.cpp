#include "flopcast/training/step.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <numeric>

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/model/load.hpp"
#include "flopcast/model/memory.hpp"
#include "flopcast/training/fewest.hpp"
#include "flopcast/training/search.hpp"
#include "support/support.hpp"

namespace flopcast::training {
namespace {

const Architecture& model(const std::string& name) {
  static std::map<std::string, Architecture> loaded;
  if (!loaded.contains(name)) loaded.emplace(name, load_model(name));
  return loaded.at(name);
}

const Chip& chip(std::string_view name) { return builtin_catalog().chip(name); }

// One job on one cluster.
struct Bench {
  Bench(Job job, const Chip& chip, Cluster cluster, std::string_view stack_name)
      : job(job),
        stack(stack_named(stack_name)),
        machine{Device(chip, calibration), Fabric(chip, calibration, std::move(cluster))},
        fit(step_fit(calibration, chip, current(stack), job.precision)) {}

  Step time(const Layout& layout) {
    return step(setup, connected(cache.of(layout), machine, stack), layout);
  }
  Memory held(const Layout& layout) {
    return memory(job, stack, cache.of(layout), layout, machine.device.memory());
  }

  const Calibration& calibration = builtin_catalog().calibration;
  Job job;
  const Stack& stack;
  Machine machine;
  StepFit fit;
  PassesCache cache{job, machine.device};
  Setup setup{job, stack, machine, fit};
};

Job job(const std::string& name, Count length, Count batch, Method method = Method::full) {
  return {
      .model = &model(name), .sequence_length = length, .global_batch = batch, .method = method};
}

TEST(TrainingWork, MaskedPairsAreNotCredited) {
  const Flops flops =
      useful_flops_per_step(job("data/measurements/models/llama-2-7b.json", 8192, 4));
  EXPECT_NEAR(flops.value() / 1e12, 1299.00 + 211.13, 0.02);
}

TEST(TrainingMemory, QloraHoldsLessThanLoraAndLoraLessThanFull) {
  const auto total = [](Method method) {
    return Bench(job("llama-3.1-8b", 2048, 8, method), chip("h100"), {}, "fsdp").held({}).total();
  };
  EXPECT_LT(total(Method::qlora), total(Method::lora));
  EXPECT_LT(total(Method::lora), total(Method::full));
}

TEST(TrainingMemory, ALargerMicroBatchChangesOnlyActivations) {
  Bench bench(job("llama-3.1-8b", 2048, 64), chip("h100"), {.chips = 8}, "fsdp");
  const Memory one = bench.held({.fsdp = 8}), four = bench.held({.fsdp = 8, .micro_batch = 4});
  EXPECT_EQ(one.weights + one.gradients + one.optimizer + one.gathered,
            four.weights + four.gradients + four.optimizer + four.gathered);
  EXPECT_NEAR(four.activations / one.activations, 4, 1e-9);
  EXPECT_NEAR((one.weights + one.gradients + one.optimizer).value(), 16 * 8'030'261'248.0 / 8, 1);
}

// Korthikanti et al. (arXiv:2205.05198), equation 4 without the dropout masks: 32 s b h / t a
// layer.
TEST(TrainingMemory, ActivationsOfGpt3MatchThePublishedCount) {
  Bench bench(job("data/measurements/models/gpt-3-175b.json", 2048, 1), chip("h100"), {.chips = 8},
              "megatron");
  EXPECT_NEAR(bench.held({.tp = 8}).activations.value() / (96 * 32.0 * 2048 * 12288 / 8), 1, 0.01);
}

TEST(TrainingMemory, WhatCannotFitIsRefused) {
  const Calibration& fit = builtin_catalog().calibration;
  const Architecture& large = model("llama-3.1-70b");
  EXPECT_EQ(fewest_chips(large, chip("h100"), fit, Method::qlora, 2048), 1);
  EXPECT_EQ(fewest_chips(large, chip("h100"), fit, Method::lora, 2048), 2);
  EXPECT_EQ(fewest_chips(large, chip("h100"), fit, Method::full, 2048), 16);
  EXPECT_EQ(fewest_chips(large, chip("tpu-v1"), fit, Method::full, 2048), std::nullopt);
}

TEST(TrainingStep, OnlyTensorRanksPastAHostFeelTheNetwork) {
  const auto time = [](Count tp, double gbps) {
    Bench bench(job("llama-3.1-70b", 8192, 8), chip("h100"),
                {.chips = tp, .scale_out = gbps * unit::Gbit_per_s}, "megatron");
    return bench.time({.tp = tp}).time;
  };
  EXPECT_EQ(time(8, 400), time(8, 50));
  EXPECT_GT(time(16, 50), 1.5 * time(16, 400));
}

// Published runs hide their traffic, so only such layouts show that it is still counted.
TEST(TrainingStep, BadLayoutsTakeAtLeastTheirTraffic) {
  const Bandwidth port = 100 * unit::Gbit_per_s;
  const double parameters = 70'553'706'496;
  Bench bench(job("llama-3.1-70b", 256, 64), chip("h100"), {.chips = 64, .scale_out = port},
              "fsdp");
  // Two gathers in bf16 and a scatter in fp32, of which 7/8 crosses a host's eight ports.
  EXPECT_GT(bench.time({.fsdp = 64}).time, Bytes(8 * parameters * 7 / 8) / (8 * port));
  EXPECT_GT(bench.time({.dp = 64}).time, Bytes(2 * 4 * parameters * 7 / 8) / (8 * port));

  const Chip& tpu = chip("tpu-v5e");
  Bench slice(job("llama-3.1-70b", 256, 256), tpu, {.chips = 256}, "maxtext");
  EXPECT_GT(slice.time({.fsdp = 256}).time,
            Bytes(6 * parameters * 255 / 256) / tpu.interconnect.bandwidth);
}

TEST(TrainingStep, ThePipelineBubbleFollowsTheScheduleAndInterleavingDividesIt) {
  Bench bench(job("data/measurements/models/gpt-3-175b.json", 2048, 8), chip("h100"), {.chips = 64},
              "megatron");
  const auto bubble = [&](Count vp) {
    const Step timed = bench.time({.tp = 8, .pp = 8, .vp = vp});
    const Seconds busy = timed.time - timed.parts[Part::pipeline] - timed.parts[Part::optimizer] -
                         timed.parts[Part::stragglers];
    return timed.parts[Part::pipeline] / busy;
  };
  EXPECT_NEAR(bubble(1), 7.0 / 8, 0.08);
  EXPECT_NEAR(bubble(4), 7.0 / 32, 0.08);
}

TEST(TrainingStep, KeepingMoreTensorsTradesMemoryForTime) {
  Bench bench(job("llama-3.1-8b", 8192, 64), chip("tpu-v5p"), {.chips = 64}, "maxtext");
  Layout before{.fsdp = 64, .recompute = parse_recompute("full")};
  for (const char* policy :
       {"save=qkv", "save=qkv,context,out", "save=qkv,context,out,mlp_in", "none"}) {
    const Layout layout{.fsdp = 64, .recompute = parse_recompute(policy)};
    EXPECT_EQ(name(layout.recompute), policy);
    EXPECT_LT(bench.time(layout).time, bench.time(before).time) << policy;
    EXPECT_GT(bench.held(layout).activations, bench.held(before).activations) << policy;
    before = layout;
  }
  EXPECT_REFUSED(parse_recompute("most"), "unknown recomputation");
  EXPECT_REFUSED(parse_recompute("save=qkv,ouch"), "ouch");
}

struct Drawn {
  Job job;
  const Chip& chip;
  Cluster cluster;
  std::string stack;
};

Drawn draw() {
  const Chip& drawn =
      chip(*rc::gen::element<std::string>("h100", "gb200", "mi300x", "tpu-v6e", "tpu7x"));
  Job work = job(*rc::gen::element<std::string>("llama-3.1-8b", "llama-3.1-70b", "mixtral-8x7b"),
                 *rc::gen::element<Count>(1024, 8192), *rc::gen::element<Count>(64, 96, 512));
  work.precision = *rc::gen::element(Format::bf16, Format::fp8);
  return {
      work,
      drawn,
      {.chips = *rc::gen::element<Count>(16, 64, 256)},
      drawn.kind == ChipKind::tpu ? "maxtext" : *rc::gen::element<std::string>("megatron", "fsdp")};
}

RC_GTEST_PROP(TrainingSearch, PruningNeverLosesTheBestLayout, ()) {
  const Drawn drawn = draw();
  Bench bench(drawn.job, drawn.chip, drawn.cluster, drawn.stack);
  const SearchResult pruned = search_layouts(bench.setup, bench.cache, {});
  const SearchResult all = search_layouts(bench.setup, bench.cache, {.prunes = false});
  RC_ASSERT(pruned.best.has_value() == all.best.has_value());
  if (!all.best) return;
  RC_ASSERT(pruned.best->layout == all.best->layout);
  RC_ASSERT(pruned.layouts_timed <= all.layouts_timed);

  const Step& best = all.best->step;
  RC_ASSERT(std::abs(std::accumulate(best.parts.begin(), best.parts.end(), Seconds{}) / best.time -
                     1) < 1e-9);
  const Format format = *precision_on(drawn.chip, drawn.job.precision);
  RC_ASSERT(best.time > useful_flops_per_step(drawn.job) /
                            (drawn.chip.peak(format) * static_cast<double>(drawn.cluster.chips)));
}

RC_GTEST_PROP(TrainingSearch, AFasterChipOrLinkNeverSlowsThePlan, ()) {
  const Drawn drawn = draw();
  Chip faster = drawn.chip;
  const double gain = *rc::gen::element(1.1, 2.0);
  switch (*rc::gen::element(0, 1, 2, 3, 4)) {
    case 0: faster.memory_bandwidth *= gain; break;
    case 1: faster.scale_out *= gain; break;
    case 2: faster.memory *= gain; break;
    case 3:
      faster.interconnect.bandwidth *= gain;
      faster.interconnect.link_bandwidth *= gain;
      break;
    default:
      for (FlopRate& peak : faster.peaks) peak *= gain;
  }
  Bench slow(drawn.job, drawn.chip, drawn.cluster, drawn.stack);
  Bench fast(drawn.job, faster, drawn.cluster, drawn.stack);
  const auto before = search_layouts(slow.setup, slow.cache, {}).best;
  if (!before) return;
  const auto after = search_layouts(fast.setup, fast.cache, {}).best;
  RC_ASSERT(after.has_value());
  RC_ASSERT(after->step.time <= before->step.time * (1 + 1e-9));
}

}  // namespace
}  // namespace flopcast::training
