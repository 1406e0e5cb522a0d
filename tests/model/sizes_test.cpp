// Right values for mistakes that similar tools have made, and what must hold for any sharding.
#include <random>

#include "flopcast/model/load.hpp"
#include "flopcast/model/memory.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

Sharding tensor_parallel(Count ranks) { return {.tensor = {ranks}, .expert_tensor = {ranks}}; }

Work total_work(const Ops& ops, Role role) {
  Work total;
  for (const Op& op : ops) {
    if (op.role != role) continue;
    total.matrix_flops += work(op.kernel).matrix_flops;
    total.bytes_read += work(op.kernel).bytes_read;
  }
  return total;
}

TEST(Cache, HeadSizeIsReadAndNotGuessed) {
  EXPECT_EQ(cache_bytes_per_token(load_model("qwen3-32b")), 262'144);
}

TEST(Cache, DecodeReadsOnlyTheGroupedHeads) {
  const Architecture model = load_model("llama-3.1-8b");
  const Ops ops = mixing_ops(model, model.layers[0], {Phase::decode}, {1, 1, 8192});
  const Count queries = 2 * 4096;
  EXPECT_EQ(32 * (total_work(ops, Role::attention).bytes_read - queries), Count{1} << 30);
}

TEST(Cache, LatentAttentionKeepsOneVectorOnEveryRank) {
  const Architecture model = load_model("deepseek-v3");
  EXPECT_EQ(cache_bytes_per_token(model), 70'272);
  EXPECT_EQ(cache_bytes_per_token(model, tensor_parallel(8)), 70'272);
}

TEST(Cache, WindowsDropOldPositionsUnlessTheEngineKeepsThem) {
  const Architecture model = load_model("gpt-oss-20b");
  EXPECT_EQ(cache_bytes(model, {}, {}, 8192), 204'472'320);
  EXPECT_EQ(cache_bytes(model, {}, {.whole_windows = true}, 8192), 402'653'184);
}

TEST(Cache, HeadsReplicateWhenThereAreFewerThanRanks) {
  const Architecture model = load_model("qwen3-235b-a22b");
  EXPECT_EQ(cache_bytes_per_token(model, tensor_parallel(4)), 48'128);
  EXPECT_EQ(cache_bytes_per_token(model, tensor_parallel(8)), 48'128);
}

TEST(Cache, TpusPackWordsAndPadHeads) {
  EXPECT_EQ(cache_bytes_per_token(load_model("llama-3.1-70b"), tensor_parallel(8),
                                  {.format = Format::fp8, .packs_words = true}),
            40'960);
  EXPECT_EQ(cache_bytes_per_token(load_model("phi-3-mini"), {}, {.head_multiple = 128}), 524'288);
}

TEST(Cache, APromptToTransfer) {
  EXPECT_EQ(cache_bytes(load_model("llama-3.1-70b"), {}, {}, 4096), 1'342'177'280);
}

TEST(Cache, RecurrentStateDoesNotGrow) {
  const Architecture model = parse_model(R"({"model_type": "mamba"})", "mamba");
  EXPECT_EQ(cache_bytes(model, {}, {}, 1), 32 * 1536 * (16 * 4 + 3 * 2));
  EXPECT_EQ(cache_bytes_per_token(model), 0);
}

TEST(Weights, TyingSavesParametersButNoWork) {
  const Architecture tied = load_model("qwen3-0.6b"),
                     untied = load_model("qwen3-0.6b", {"tied=no"});
  EXPECT_EQ(count_parameters(tied).total, 596'049'920);
  EXPECT_EQ(count_parameters(untied).total, 751'632'384);
  EXPECT_EQ(flops_per_token(tied, 128).total(), flops_per_token(untied, 128).total());
}

TEST(Weights, AllExpertsAreStoredAndFewAreActive) {
  const ParameterCounts counts = count_parameters(load_model("mixtral-8x7b"));
  EXPECT_EQ(counts.total, 46'702'792'704);
  EXPECT_EQ(counts.active, 12'879'925'248);
}

TEST(Weights, ALargerBatchReadsMoreExperts) {
  const Architecture model = load_model("mixtral-8x7b");
  const auto experts_read = [&](Count batch) {
    const Ops ops = token_ops(model, model.layers[0], {Phase::decode}, batch);
    return ratio(total_work(ops, Role::mlp_in).bytes_read, Count{2} * 2 * 4096 * 14336);
  };
  EXPECT_NEAR(experts_read(1), 2, 0.01);
  EXPECT_NEAR(experts_read(64), 8, 0.05);
}

TEST(Weights, TakeSixteenBitsWhateverTheConfigsDtype) {
  const Architecture model = parse_model(
      R"({"model_type": "llama", "torch_dtype": "float32", "hidden_size": 8192,
          "intermediate_size": 28672, "num_hidden_layers": 80, "num_attention_heads": 64,
          "num_key_value_heads": 8, "vocab_size": 128256})",
      "config.json");
  EXPECT_EQ(weight_bytes(model, {}, model.checkpoint), 141'107'412'992);
}

TEST(Flops, MaskedPairsAreNotWork) {
  const TokenFlops flops = flops_per_token(load_model("llama-2-7b"), 8192);
  const double step = 3.0 * 4 * 8192 / 1e12;
  EXPECT_NEAR(step * flops.weights, 1299.00, 0.005);
  EXPECT_NEAR(step * flops.mixing, 211.13, 0.005);
}

TEST(Flops, AWindowLimitsThePairs) {
  const auto pairs = [](const std::string& window) {
    const Architecture model = load_model("layers=1,hidden=128,window=" + window);
    return flops_per_token(model, 2048).mixing * 2048 / (4 * 128);
  };
  EXPECT_EQ(pairs("512"), 917'760);
  EXPECT_EQ(pairs("0"), 2'098'176);
}

// Sharding may copy weights and work, but never loses any, and never adds to one device's share.
TEST(AnySharding, HoldsAndComputesAtLeastItsShare) {
  std::mt19937 random(7);
  for (const std::string& name : preset_names()) {
    const Architecture model = load_model(name);
    const Count ranks = Count{2} << (random() % 3), tokens = ranks * (1 + random() % 500);
    const Sharding sharding = tensor_parallel(ranks);
    if (!can_shard(model, sharding)) continue;
    SCOPED_TRACE(name + " on " + std::to_string(ranks));
    const auto expect_share = [&](Count part, Count whole) {
      EXPECT_GE(part * ranks, whole);
      EXPECT_LE(part, whole);
    };
    expect_share(weight_bytes(model, sharding, model.checkpoint),
                 weight_bytes(model, {}, model.checkpoint));
    expect_share(cache_bytes(model, sharding, {}, tokens), cache_bytes(model, {}, {}, tokens));
    for (const Phase phase : {Phase::training, Phase::prefill, Phase::decode}) {
      const auto flops = [&](const Sharding& over) {
        Count total = 0;
        for (const Layer& layer : model.layers) {
          for (const Ops& ops : {token_ops(model, layer, {phase, over}, tokens),
                                 mixing_ops(model, layer, {phase, over}, {1, tokens, tokens})}) {
            for (const Op& op : ops) total += work(op.kernel).matrix_flops;
          }
        }
        return total;
      };
      expect_share(flops(sharding), flops({}));
    }
  }
}

TEST(AnyModel, TakesTwoBytesAParameterInSixteenBits) {
  for (const std::string& name : preset_names()) {
    const Architecture model = load_model(name);
    EXPECT_EQ(weight_bytes(model, {}, {}), 2 * count_parameters(model).total) << name;
  }
}

}  // namespace
}  // namespace flopcast
