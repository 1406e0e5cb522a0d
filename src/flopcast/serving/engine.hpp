// A serving engine on one kind of chip, as its data file describes it: how it schedules, spends
// memory and shapes its steps. What had to be fitted is in the calibration, never here.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flopcast/catalog/chip.hpp"

namespace flopcast {

// What an engine's memory fraction bounds: all that it uses, the weights and the cache, or the
// cache's share of what the weights and activations leave free.
enum class MemoryRule : std::uint8_t { all, weights_and_cache, free };

struct Engine {
  // The defaults on devices with at least this much memory.
  struct Limits {
    Bytes from_memory;
    Count step_tokens = 0, offline_step_tokens = 0, sequences = 0;
  };

  std::string id;       // "vllm-tpu"
  std::string family;   // What users call it on any chip: "vllm".
  std::string backend;  // Set for a retired back end, which has a fit of its own: "torch-xla".
  std::string name;     // "vLLM on TPU"
  ChipKind kind = ChipKind::gpu;
  std::vector<std::string> vendors;  // Empty: any.
  Count oldest_year = 0;             // Of the chips that it still supports.
  std::string date;                  // The month that its forecasts stand for: "2026-06".
  std::string until;                 // The month from which another back end replaced it.
  bool planned = true;               // Tried without being asked for.
  std::map<std::string, std::string> releases;  // The month of each version, by its beginning.

  bool continuous = true, mixes_phases = true, chunks_prompts = true;  // See Rules.
  double output_reserve = 0;
  Count admission_steps = 0, align_steps = 0, poll_steps = 1;
  Count crowded_poll_steps = 1;    // What its recipes raise that to for many clients.
  bool disaggregated = false;      // It always has separate prefill and decode pools.
  bool one_prompt_budget = false;  // Online, its usual token budget is one prompt and the decodes.
  std::vector<Limits> limits;      // By rising memory.

  double memory_fraction = 0.9;
  MemoryRule memory_rule = MemoryRule::all;
  double logit_copies = 1;  // fp32 buffers that sampling holds at its peak.
  Count page_tokens = 16, head_multiple = 1;
  bool packs_words = false, whole_windows = false;  // See CacheLayout.
  bool narrows_cache = false;  // Its usual quantised checkpoints bring an fp8 cache.
  bool caches_prefixes = true;
  bool paged = true;         // Otherwise each sequence has one contiguous buffer.
  bool block_scales = true;  // Otherwise it quantises such weights again, with a scale a channel.

  Count smallest_bucket = 0;  // Above zero, steps are compiled for powers of two from this size.
  Count graph_tokens = 0;     // Steps up to this size are replayed as graphs; 0 is all of them.
  bool graphs_prompts = true;
  bool pads_experts = false;    // With block scales, every local expert gets a whole tile of rows.
  bool routes_padding = false;  // Padding picks experts as real tokens do.
  bool permutes_all_tokens = false;  // Every expert rank sorts all tokens, not only its own.
  bool pipelines = true, splits_attention = true;

  std::map<std::string, std::string> flags;  // How each setting is spelt; "{}" is its value.

  bool runs_on(const Chip& chip) const;
  Limits limits_on(const Chip& chip) const;
};

using Engines = std::vector<std::shared_ptr<const Engine>>;

const Engines& builtin_engines();
Engine parse_engine(std::string_view toml, const std::string& origin);

// A family on every chip ("vllm"), one profile ("vllm-v0"), or a user's file.
Engines engines_named(const std::string& name_or_path);

// The profile that a run used, and its month. Every argument but the first two may be empty.
struct Release {
  std::shared_ptr<const Engine> engine;
  std::string date;
};
Release find_release(std::string_view family, const Chip& chip, std::string_view version,
                     std::string_view date, std::string_view hints);

}  // namespace flopcast
