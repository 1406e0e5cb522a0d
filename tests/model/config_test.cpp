// Configs, presets, overrides and quantisation, read into architectures.
#include <filesystem>

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/table.hpp"
#include "flopcast/model/load.hpp"
#include "flopcast/model/memory.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

Count parameters(const std::string& model, const Overrides& overrides = {}) {
  return count_parameters(load_model(model, overrides)).total;
}

Architecture parse(const std::string& settings) {
  return parse_model("{" + settings + "}", "config.json");
}

Count published_bytes(const Architecture& model) {
  return weight_bytes(model, {}, model.checkpoint);
}

// Llama 2 7B, whose layers' matrices hold this many weights, and everything else 262,410,240.
constexpr Count matrix_weights = 6'476'005'376, other_bytes = 2 * 262'410'240;
constexpr Count attention_weights = Count{32} * 4 * 4096 * 4096;

Architecture quantised(const std::string& settings) {
  return parse(R"("model_type": "llama", "quantization_config": {)" + settings + "}");
}

TEST(Samples, EveryTextGeneratorHasTransformersCountAndTheRestPointToImport) {
  SKIP_WITHOUT_SHARED();
  const std::string folder = shared_path("samples/hf-configs/");
  int read = 0;
  for (const Row& row : read_table(folder + "breakdown.csv", {{"file", "parameters"}}).rows) {
    SCOPED_TRACE(row.text("file"));
    try {
      const ParameterCounts counts =
          count_parameters(load_model(folder + std::string(row.text("file"))));
      EXPECT_EQ(counts.total, row.required_count("parameters"));
      EXPECT_EQ(counts.towers, row.required_count("vision_parameters", 0));
      EXPECT_EQ(counts.routed, row.required_count("routed_expert_parameters", 0));
      ++read;
    } catch (const UserError& error) {
      EXPECT_NE(std::string(error.what()).find("flopcast import"), std::string::npos)
          << error.what();
    }
  }
  EXPECT_EQ(read, 58);
}

TEST(Presets, HaveTransformersCounts) {
  const std::pair<const char*, Count> expected[] = {{"llama-3.1-8b", 8'030'261'248},
                                                    {"llama-3.1-70b", 70'553'706'496},
                                                    {"llama-3.1-405b", 405'853'388'800},
                                                    {"llama-4-scout", 108'641'793'536},
                                                    {"llama-4-maverick", 401'583'781'376},
                                                    {"deepseek-v3", 671'026'404'352},
                                                    {"deepseek-v3.2", 671'877'929'216},
                                                    {"deepseek-v4-flash", 284'332'230'231},
                                                    {"deepseek-v2-lite", 15'706'484'224},
                                                    {"kimi-k2.5", 1'026'879'353'328},
                                                    {"glm-5", 743'911'199'232},
                                                    {"glm-4.5", 352'797'814'784},
                                                    {"minimax-m2.5", 228'689'748'992},
                                                    {"gemma-3-27b", 27'432'406'640},
                                                    {"gemma-4-26b-a4b", 25'805'933'872},
                                                    {"qwen3.5-397b-a17b", 396'802'360'816},
                                                    {"qwen3-next-80b-a3b", 79'674'391'296},
                                                    {"qwen2.5-7b", 7'615'616'512},
                                                    {"gpt-oss-120b", 116'829'156'672},
                                                    {"nemotron-3-nano-30b-a3b", 31'577'937'344},
                                                    {"gpt2-large", 774'030'080}};
  for (const auto& [name, count] : expected) EXPECT_EQ(parameters(name), count) << name;
}

TEST(Presets, AllLoadWithoutAssumptionsAndSoDoTheMeasuredModels) {
  for (const std::string& name : preset_names()) {
    const Architecture model = load_model(name);
    EXPECT_EQ(model.name, name);
    EXPECT_GT(model.context_limit, 0) << name;
    EXPECT_EQ(model.notes, std::vector<std::string>()) << name;
  }
  for (const BuiltinFile& file : builtin_files("measurements/models/")) {
    EXPECT_GT(count_parameters(parse_model(file.text, std::string(file.stem()))).total, 100e6);
  }
}

TEST(Names, IgnoreCaseAndPunctuationButNotDigits) {
  EXPECT_EQ(load_model("Llama 3.1 70B").name, "llama-3.1-70b");
  EXPECT_EQ(load_model("llama3_8b-Instruct").name, "llama-3-8b");
  EXPECT_REFUSED(load_model("llama-3.1-7b"), "llama-3.1-70b");
  EXPECT_REFUSED(load_model("gemma-31b"), "unknown model");
  EXPECT_REFUSED(load_model("some/missing.json"), "there is no file");
}

TEST(Folders, GiveTheirConfigAndItsQuantisationFile) {
  const std::string folder = scratch_file("checkpoint", "") + "s/";
  std::filesystem::create_directory(folder);
  EXPECT_REFUSED(load_model(folder), "has no config.json");
  write_file(folder + "config.json", "\xEF\xBB\xBF{\"model_type\": \"llama\"}\r\n");
  EXPECT_EQ(parameters(folder), 6'738'415'616);
  write_file(folder + "hf_quant_config.json",
             R"({"quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}})");
  EXPECT_EQ(load_model(folder).checkpoint.weights, Format::fp8);
  EXPECT_EQ(load_model(folder + "config.json").checkpoint.cache, Format::fp8);
  std::filesystem::remove_all(folder);
}

TEST(Overrides, TakePlainNamesAndConfigKeys) {
  const Count layer = 218'112'000;
  EXPECT_EQ(parameters("llama-3.1-8b", {"layers=40"}), 8'030'261'248 + 8 * layer);
  EXPECT_EQ(parameters("llama-3.1-8b", {"num_hidden_layers=40, vocab_size=128,256"}),
            8'030'261'248 + 8 * layer);
  EXPECT_EQ(parameters("layers=32,hidden=4096,kv-heads=8"), 8'030'261'248);
  EXPECT_FALSE(load_model("gemma-3-27b", {"tie_word_embeddings=false"}).tied_embeddings);
  EXPECT_EQ(parameters("mistral-7b", {"experts=8", "top_k=2"}), 46'702'792'704);
  EXPECT_REFUSED(load_model("llama-3.1-8b", {"layres=40"}), "Did you mean layers");
  EXPECT_REFUSED(load_model("llama-3.1-8b", {"top_k=2"}), "top_k");
  EXPECT_REFUSED(load_model("llama-3.1-8b", {"layers"}), "KEY=VALUE");
  EXPECT_REFUSED(load_model("hidden=4096"), "num_hidden_layers is missing");
}

TEST(Overrides, ContinueAListedPatternOfLayers) {
  const std::string config = R"({"model_type": "gemma2", "num_hidden_layers": 4, "layer_types":
      ["full_attention", "sliding_attention", "sliding_attention", "full_attention"]})";
  const std::vector<std::size_t> order{0, 1, 1, 0, 1, 1, 0};
  EXPECT_EQ(parse_model(config, "config.json", {"layers=7"}).order, order);
}

TEST(Configs, SayWhatWasAssumed) {
  EXPECT_NE(parse(R"("model_type": "llama", "hiden_size": 8192)").notes.at(0).find("hidden_size"),
            std::string::npos);
  const Architecture renamed =
      parse(R"("model_type": "mine", "architectures": ["DeepseekV3ForCausalLM"])");
  EXPECT_EQ(count_parameters(renamed).total, 671'026'404'352);
  EXPECT_NE(renamed.notes.at(0).find("read as deepseek_v3"), std::string::npos);
}

TEST(Configs, YarnStretchesTheContext) {
  EXPECT_EQ(parse(R"("model_type": "qwen3", "max_position_embeddings": 40960, "rope_scaling":
      {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768})")
                .context_limit,
            131072);
}

TEST(Configs, BrokenOnesAreRefusedWithTheirCause) {
  const auto llama = [](const std::string& rest) {
    return parse(R"("model_type": "llama", )" + rest);
  };
  EXPECT_REFUSED(parse(R"("model_type": "rwkv9")"), "unknown model_type 'rwkv9'");
  EXPECT_REFUSED(parse(R"("model_type": "clip_vision_model")"), "flopcast import");
  EXPECT_REFUSED(parse(""), "model_type is missing");
  EXPECT_REFUSED(parse_model("[1]", "config.json"), "config.json");
  EXPECT_REFUSED(parse(R"("model_type": "qwen3", "head_dim": null)"), "head_dim is missing");
  EXPECT_REFUSED(llama(R"("hidden_size": 0)"), "hidden_size");
  EXPECT_REFUSED(llama(R"("hidden_size": -4096)"), "hidden_size");
  EXPECT_REFUSED(llama(R"("hidden_size": "wide")"), "hidden_size");
  EXPECT_REFUSED(llama(R"("hidden_size": null)"), "hidden_size is missing");
  EXPECT_REFUSED(llama(R"("num_hidden_layers": 1000000000)"), "limit of 4,096");
  EXPECT_REFUSED(llama(R"("num_attention_heads": 33)"), "does not divide");
  EXPECT_REFUSED(llama(R"("num_key_value_heads": 5)"), "must divide");
  EXPECT_REFUSED(parse(R"("model_type": "mixtral", "num_experts_per_tok": 9)"), "8 experts");
  EXPECT_REFUSED(parse(R"("model_type": "qwen3", "layer_types": ["full_attention"])"), "lists 1");
  EXPECT_REFUSED(parse(R"("model_type": "nemotron_h", "hybrid_override_pattern": "MX")"), "'X'");
}

TEST(Quantisation, CountsScalesAndZeroPoints) {
  const Count awq = other_bytes + matrix_weights / 2 + matrix_weights / 128 * 20 / 8;
  EXPECT_EQ(published_bytes(quantised(R"("quant_method": "awq", "bits": 4, "group_size": 128)")),
            awq);
  EXPECT_EQ(published_bytes(quantised(R"("quant_method": "gptq", "bits": 4)")), awq);
  EXPECT_EQ(published_bytes(quantised(R"("quant_method": "fp8", "weight_block_size": [128, 128])")),
            other_bytes + matrix_weights + matrix_weights / (128 * 128) * 4);
  EXPECT_EQ(published_bytes(quantised(R"("quant_method": "modelopt", "quant_algo": "NVFP4")")),
            other_bytes + matrix_weights / 2 + matrix_weights / 16);
}

TEST(Quantisation, GptOssHasTheSizesOfItsModelCard) {
  EXPECT_NEAR(ratio(published_bytes(load_model("gpt-oss-20b")), 1 << 30), 12.8, 0.05);
  EXPECT_NEAR(ratio(published_bytes(load_model("gpt-oss-120b")), 1 << 30), 60.8, 0.05);
}

TEST(Quantisation, LeavesNamedPartsWideHoweverTheyAreSpelt) {
  const auto bytes = [](const std::string& ignored) {
    return published_bytes(
        quantised(R"("quant_method": "modelopt", "quant_algo": "NVFP4", "ignore": )" + ignored));
  };
  const Count all = bytes("[]"), attention = attention_weights * 23 / 16;
  EXPECT_EQ(bytes(R"(["lm_head", "gate", "visual.layers.0.*", "mtp*"])"), all);
  EXPECT_EQ(bytes(R"(["self_attn"])"), all + attention);
  EXPECT_EQ(bytes(R"(["model.layers.*.self_attn"])"), all + attention);
  EXPECT_EQ(bytes(R"(["re:.*self_attn.*"])"), all + attention);
  EXPECT_EQ(bytes(R"(["model.language_model.layers.1.self_attn*"])"), all + attention / 32);
  EXPECT_EQ(bytes(R"(["re:model\\.layers\\.[0-3]\\.self_attn"])"), all + attention / 8);
  EXPECT_EQ(bytes(R"x(["re:(.*)*(.*)*(.*)*z"])x"), all);
  EXPECT_REFUSED(bytes(R"(["re:("])"), "regular expression");
}

TEST(Quantisation, ExpertsCanHaveTheirOwnFormat) {
  const Precision kimi = load_model("kimi-k2.5").checkpoint;
  EXPECT_EQ(kimi.weights, Format::bf16);
  EXPECT_EQ(kimi.expert_weights, Format::int4);
  const Precision flash = load_model("deepseek-v4-flash").checkpoint;
  EXPECT_EQ(flash.weights, Format::fp8);
  EXPECT_EQ(flash.expert_weights, Format::fp4);
}

TEST(Quantisation, AnUnknownMethodIsRefusedAndCanBeSetAside) {
  EXPECT_REFUSED(quantised(R"("quant_method": "aqlm")"), "quantization_config=none");
  EXPECT_REFUSED(quantised(R"("quant_method": "gptq", "bits": 3)"), "bits = 3");
  EXPECT_EQ(load_model("kimi-k2.5", {"quantization_config=none"}).quantisation, "");
}

}  // namespace
}  // namespace flopcast
