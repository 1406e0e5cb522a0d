#include "flopcast/device/device.hpp"

#include <cmath>
#include <random>

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/device/power.hpp"
#include "flopcast/device/resources.hpp"
#include "flopcast/kernel/experts.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

Device device(const Chip& chip) { return {chip, builtin_catalog().calibration}; }
Device device(std::string_view name) { return device(builtin_catalog().chip(name)); }

Matmul matmul(Count m, Count n, Count k, Format format = Format::bf16) {
  return {.m = m, .n = n, .k = k, .activations = format, .weights = format};
}

double tflops(std::string_view chip, const Kernel& kernel) {
  return Flops(work(kernel).matrix_flops) / device(chip).cost(kernel).time / unit::TFLOP_per_s;
}

double slowdown(std::string_view chip, const Kernel& slow, const Kernel& fast) {
  return device(chip).cost(slow).time / device(chip).cost(fast).time;
}

// Kernels of every kind in one format, with sizes spread evenly in their logarithm.
std::vector<Kernel> random_kernels(Format format) {
  std::mt19937 random(static_cast<unsigned>(format));
  const auto size = [&](double most) {
    return static_cast<Count>(std::pow(most, static_cast<double>(random()) / 0x1p32));
  };
  const auto sometimes = [&] { return random() % 4 == 0; };
  std::vector<Kernel> kernels;
  for (int i = 0; i < 25; ++i) {
    Matmul product = matmul(size(1e5), size(1e5), size(1e5), format);
    if (sometimes()) product.batch = size(500);
    if (sometimes()) product.weights = Format::int4;
    if (sometimes()) product.groups = std::min(product.m, size(256));
    if (sometimes()) product.window = std::min<Count>(product.k, 9);
    if (sometimes()) product.scaling = Scaling::block;
    if (sometimes()) product.fused_bytes = size(1e9);
    product.quantises_input = bits(format) < 16 && sometimes();
    kernels.emplace_back(product);

    const Count keys = size(2e5), kv_heads = size(32), dim = 16 * size(36);
    const bool backward = sometimes();
    kernels.emplace_back(Attention{.batch = size(256),
                                   .q_len = sometimes() ? keys : size(static_cast<double>(keys)),
                                   .kv_len = keys,
                                   .heads = kv_heads * size(128),
                                   .kv_heads = kv_heads,
                                   .qk_dim = dim,
                                   .v_dim = dim,
                                   .causal = !sometimes(),
                                   .window = sometimes() ? size(8192) : 0,
                                   .chunk = sometimes() ? size(8192) : 0,
                                   .format = format,
                                   .kv_format = sometimes() ? Format::fp8 : format,
                                   .values_in_keys = sometimes(),
                                   .paged = !backward && sometimes(),
                                   .backward = backward});
    kernels.emplace_back(Scan{size(64), size(1e4), size(64), size(256), size(256),
                              sometimes() ? 1 : 64, format, Format::fp32, sometimes()});
    kernels.emplace_back(Stream{size(1e10), size(1e10), size(1e11)});
    kernels.emplace_back(Gather{size(1e6), size(1e5), sometimes()});
  }
  return kernels;
}

template <class Check>
void for_every_chip_and_format(Check check) {
  for (const Format format : all_formats) {
    const std::vector<Kernel> kernels = random_kernels(format);
    for (const Chip& chip : builtin_catalog().chips) {
      SCOPED_TRACE(chip.id + " in " + std::string(name(format)));
      check(chip, format, kernels);
      if (testing::Test::HasFailure()) return;
    }
  }
}

TEST(EveryChip, NoKernelBeatsTheDatasheet) {
  for_every_chip_and_format([](const Chip& chip, Format format, const auto& kernels) {
    const Device priced = device(chip);
    const auto devices = static_cast<double>(chip.devices);
    for (const Kernel& kernel : kernels) {
      const Work needed = work(kernel);
      const Seconds time = priced.cost(kernel).time;
      ASSERT_TRUE(std::isfinite(time.value())) << kernel.index();
      ASSERT_LE(Flops(needed.matrix_flops) / time, chip.peak(priced.arithmetic(format)) / devices)
          << kernel.index();
      ASSERT_LE(Bytes(needed.bytes_read + needed.bytes_written) / time,
                chip.memory_bandwidth / devices)
          << kernel.index();
      ASSERT_LE(Flops(needed.vector_operations) / time, Resources(chip).vector_rate * 1.0001)
          << kernel.index();
    }
  });
}

TEST(EveryChip, PowerLiesBetweenIdleAndTheLimit) {
  for_every_chip_and_format([](const Chip& chip, Format /*format*/, const auto& kernels) {
    const Device priced = device(chip);
    for (const Kernel& kernel : kernels) {
      const KernelCost cost = priced.cost(kernel);
      ASSERT_GE(cost.energy / cost.time, priced.idle_power());
      ASSERT_LE(cost.energy / cost.time,
                1.0001 * rated_power(chip) / static_cast<double>(chip.devices));
    }
  });
}

TEST(EveryChip, AKernelTakesAtLeastAsLongAsEachOfItsParts) {
  for_every_chip_and_format([](const Chip& chip, Format /*format*/, const auto& kernels) {
    const Device priced = device(chip);
    for (const Kernel& kernel : kernels) {
      const KernelCost cost = priced.cost(kernel);
      ASSERT_GE(1.0001 * cost.time, cost.latency + std::max(cost.compute, cost.memory));
      ASSERT_LE(cost.time, 1.0001 * (cost.latency + cost.compute + cost.memory));
    }
  });
}

TEST(EveryChip, AFasterChipIsNeverSlower) {
  using Upgrade = void (*)(Chip&);
  static constexpr Upgrade upgrades[] = {
      [](Chip& chip) {
        for (FlopRate& peak : chip.peaks) peak *= 1.6;
      },
      [](Chip& chip) { chip.memory_bandwidth *= 1.6; },
      [](Chip& chip) { chip.vector_peak *= 1.6; },
      [](Chip& chip) { chip.clock *= 1.6; },
      [](Chip& chip) { chip.power_limit = 1.6 * rated_power(chip); },
      [](Chip& chip) {
        chip.shared_cache *= 2;
        chip.core_memory *= 2;
      }};
  for_every_chip_and_format([](const Chip& chip, Format /*format*/, const auto& kernels) {
    const Device before = device(chip);
    for (const Upgrade& upgrade : upgrades) {
      Chip better = chip;
      upgrade(better);
      const Device after = device(better);
      for (const Kernel& kernel : kernels) {
        ASSERT_LE(after.cost(kernel).time / before.cost(kernel).time, 1 + 1e-9)
            << "upgrade " << &upgrade - upgrades << ", kind " << kernel.index();
      }
    }
  });
}

TEST(EveryChip, TwiceTheBatchIsNeverQuicker) {
  for_every_chip_and_format([](const Chip& chip, Format /*format*/, const auto& kernels) {
    const Device priced = device(chip);
    for (const Kernel& kernel : kernels) {
      Kernel twice = kernel;
      std::visit(
          [](auto& kind) {
            if constexpr (requires { kind.batch; }) kind.batch *= 2;
            if constexpr (requires { kind.fused_bytes; }) kind.fused_bytes *= 2;
          },
          twice);
      ASSERT_GE(priced.cost(twice).time / priced.cost(kernel).time, 0.999) << kernel.index();
    }
  });
}

TEST(EveryChip, NoWorkIsFree) {
  for (const Chip& chip : builtin_catalog().chips) {
    EXPECT_EQ(device(chip).cost(Stream{}).time, Seconds{}) << chip.id;
    EXPECT_GT(device(chip).cost(matmul(1, 1, 1)).time, 0.3 * unit::us) << chip.id;
  }
}

TEST(Matmul, TheSparsePeakIsNotTakenForTheDense) {
  const KernelCost cost = device("h100-sxm").cost(matmul(8192, 8192, 8192));
  EXPECT_GE(cost.time, 1.11 * unit::ms);
  EXPECT_EQ(cost.bound, Bound::matrix);
}

// The best rates that Stas Bekman's ml-engineering book lists, in TFLOP/s.
TEST(Matmul, ALargeOneComesCloseToTheBestPublishedRate) {
  const std::pair<const char*, double> published[] = {
      {"a100-sxm-80gb", 271}, {"h100-sxm", 795}, {"b200", 1745}, {"mi300x", 668}, {"mi355x", 1565}};
  for (const auto& [chip, best] : published) {
    EXPECT_NEAR(tflops(chip, matmul(8192, 8192, 8192)) / best, 0.93, 0.12) << chip;
  }
}

TEST(Matmul, OneTokenWaitsForTheWeightsSoNarrowerOnesAreQuicker) {
  const Matmul wide = matmul(1, 28672, 8192);
  Matmul narrow = wide;
  narrow.weights = Format::int8;
  for (const char* chip : {"tpu-v5e", "tpu-v6e", "a100-sxm-80gb", "h100-sxm", "mi300x"}) {
    EXPECT_EQ(device(chip).cost(wide).bound, Bound::memory) << chip;
    EXPECT_NEAR(slowdown(chip, wide, narrow), 1.85, 0.2) << chip;
  }
}

TEST(Matmul, AFormatThatAChipLacksRunsAsItWouldThere) {
  EXPECT_EQ(device("a100-sxm-80gb").arithmetic(Format::fp8), Format::bf16);
  EXPECT_EQ(device("h100-sxm").arithmetic(Format::fp4), Format::fp8);
  EXPECT_EQ(device("tpu7x").arithmetic(Format::int8), Format::bf16);
  EXPECT_EQ(device("v100-sxm").arithmetic(Format::bf16), Format::fp16);
  const auto gain = [](const char* chip, Format format) {
    return slowdown(chip, matmul(8192, 8192, 8192), matmul(8192, 8192, 8192, format));
  };
  EXPECT_NEAR(gain("a100-sxm-80gb", Format::fp8), 0.9, 0.1);  // Widening has a cost.
  EXPECT_NEAR(gain("h100-sxm", Format::fp8), 1.85, 0.2);
  EXPECT_NEAR(gain("tpu-v5p", Format::fp32), 1.0 / 6, 0.02);  // Six passes of bf16.
}

TEST(Matmul, NarrowWeightsDoNotSpeedUpWideArithmetic) {
  Matmul narrow = matmul(8192, 8192, 8192);
  narrow.weights = Format::int4;
  for (const char* chip : {"tpu-v6e", "a100-sxm-80gb", "b200", "mi355x"}) {
    EXPECT_GT(slowdown(chip, narrow, matmul(8192, 8192, 8192)), 0.97) << chip;
  }
}

TEST(Matmul, ADepthwiseConvolutionLeavesTheMatrixUnitsAlone) {
  const Matmul depthwise{.batch = 144, .m = 256 * 56 * 56, .n = 1, .k = 9, .window = 9};
  const Stream copy{work(depthwise).bytes_read, work(depthwise).bytes_written};
  for (const char* chip : {"tpu-v5e", "tpu-v6e", "a100-sxm-80gb", "h100-sxm"}) {
    EXPECT_LT(slowdown(chip, depthwise, copy), 3.5) << chip;
  }
}

TEST(Tpu, AMatmulIsPaddedToTheArray) {
  const auto compute = [](const char* chip, Count k) {
    return device(chip).cost(matmul(65536, 4096, k)).compute;
  };
  EXPECT_NEAR(compute("tpu-v6e", 256) / compute("tpu-v6e", 128), 1, 0.01);
  EXPECT_NEAR(compute("tpu-v5e", 256) / compute("tpu-v5e", 128), 2, 0.02);
  EXPECT_NEAR(compute("tpu-v6e", 257) / compute("tpu-v6e", 256), 2, 0.02);
}

TEST(Tpu, ADeviceOfTpu7xIsHalfAChip) {
  EXPECT_EQ(device("tpu7x").memory(), 96 * unit::GiB);
  EXPECT_NEAR(tflops("tpu7x", matmul(16384, 16384, 16384)) / (2307.0 / 2), 0.85, 0.1);
}

TEST(Tpu, SparseCoresSpeedUpAGatherOfShortRows) {
  Chip without = builtin_catalog().chip("tpu-v5p");
  without.sparse_cores = 0;
  const Gather lookup{1'000'000, 512};
  EXPECT_GT(device(without).cost(lookup).time / device("tpu-v5p").cost(lookup).time, 5);
}

TEST(Gpu, ALowerPowerLimitSlowsArithmeticButNotMemory) {
  const Chip& usual = builtin_catalog().chip("h100-sxm");
  Chip capped = usual;
  capped.power_limit = Watts(350);
  const auto ratio_for = [&](const Kernel& kernel) {
    return device(capped).cost(kernel).time / device(usual).cost(kernel).time;
  };
  EXPECT_NEAR(ratio_for(matmul(8192, 8192, 8192)), 1.35, 0.1);
  EXPECT_NEAR(ratio_for(matmul(1, 28672, 8192)), 1, 0.01);
}

TEST(Gpu, OneTileTooManyStartsASecondWave) {
  // 108 tiles of 256 x 128 fill an A100 exactly.
  EXPECT_GT(slowdown("a100-sxm-80gb", matmul(2304, 1544, 4096), matmul(2304, 1536, 4096)), 1.1);
}

TEST(Gpu, ALongThinMatmulIsSplitAlongK) {
  const Matmul thin = matmul(16, 128, 65536);
  Matmul on_every_core = thin;
  on_every_core.batch = 33;
  EXPECT_GT(device("h100-sxm").cost(on_every_core).compute / device("h100-sxm").cost(thin).compute,
            4);
}

const Attention long_prompt{.batch = 4, .q_len = 8192, .kv_len = 8192, .heads = 32, .kv_heads = 8};

TEST(Attention, MaskedBlocksAreSkippedAndTheBackwardPassRecomputes) {
  Attention unmasked = long_prompt, windowed = long_prompt, backward = long_prompt;
  unmasked.causal = false;
  windowed.window = 1024;
  backward.backward = true;
  for (const char* chip : {"tpu-v5p", "tpu-v6e", "a100-sxm-80gb", "h100-sxm", "mi300x"}) {
    EXPECT_NEAR(slowdown(chip, unmasked, long_prompt), 1.9, 0.15) << chip;
    EXPECT_NEAR(slowdown(chip, long_prompt, windowed), 3.4, 0.9) << chip;
    EXPECT_NEAR(slowdown(chip, backward, long_prompt), 2.7, 0.3) << chip;
  }
}

TEST(Attention, ADecodeStepReadsEachSharedKeyOnce) {
  const Attention grouped{.batch = 64, .kv_len = 8192, .heads = 32, .kv_heads = 8};
  Attention separate = grouped;
  separate.kv_heads = 32;
  for (const char* chip : {"tpu-v5e", "h100-sxm", "b200"}) {
    EXPECT_EQ(device(chip).cost(separate).bound, Bound::memory) << chip;
    EXPECT_NEAR(slowdown(chip, separate, grouped), 3.8, 0.5) << chip;
  }
}

TEST(Experts, OnlyThoseThatGetTokensAreRead) {
  ExpertLayer mixtral{.hidden = 4096, .width = 14336, .experts = 8, .top_k = 2};
  const Matmul one_token = expand(mixtral).up;
  mixtral.tokens = 64;
  for (const char* chip : {"tpu-v5e", "h100-sxm"}) {
    EXPECT_NEAR(slowdown(chip, expand(mixtral).up, one_token), 3.9, 0.4) << chip;
  }
}

TEST(Fusion, AnActivationFusedOntoAMatmulSavesItsPass) {
  const Matmul product = matmul(1024, 1024, 1024);
  const Stream relu{2 << 20, 2 << 20, 1 << 20};
  for (const char* chip : {"tpu-v5e", "h100-sxm", "xeon-8480"}) {
    Matmul with_residual = product;
    with_residual.fused_bytes = 2 << 20;
    const Device priced = device(chip);
    EXPECT_GT(priced.cost(relu).memory, 4 * unit::MiB / priced.chip().memory_bandwidth) << chip;
    EXPECT_GT(priced.cost(with_residual).time, priced.cost(product).time) << chip;
    EXPECT_LT(priced.cost(with_residual).time, priced.cost(product).time + priced.cost(relu).time);
  }
}

}  // namespace
}  // namespace flopcast
