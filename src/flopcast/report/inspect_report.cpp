#include "flopcast/report/inspect_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr double passes_in_training = 3;

std::string brief(Count count) { return show_short(static_cast<double>(count)); }

std::string describe(const Indexer& indexer) {
  return indexer.top_k > 0 ? fmt::format(", best {} keys", show_count(indexer.top_k)) : "";
}

std::string describe(std::monostate /*none*/) { return "-"; }

std::string describe(const GroupedAttention& mixer) {
  std::string text =
      fmt::format("attention, {} heads of {}, {} cached", mixer.heads, mixer.head_dim,
                  mixer.borrows_cache ? "none" : std::to_string(mixer.kv_heads));
  if (mixer.window > 0) text += ", window " + show_count(mixer.window);
  if (mixer.chunk > 0) text += ", chunks of " + show_count(mixer.chunk);
  return text;
}

std::string describe(const LatentAttention& mixer) {
  return fmt::format("latent attention, {} heads, rank {}{}", mixer.heads, mixer.kv_rank,
                     describe(mixer.indexer));
}

std::string describe(const CompressedAttention& mixer) {
  return fmt::format("attention, {} heads, window {}{}{}", mixer.heads, mixer.window,
                     mixer.ratio > 0 ? fmt::format(", past pooled {}:1", mixer.ratio) : "",
                     describe(mixer.indexer));
}

std::string describe(const Recurrence& mixer) {
  constexpr std::array names{"Mamba", "Mamba-2", "gated DeltaNet"};
  return fmt::format("{}, {} states of {}x{}", names[static_cast<std::size_t>(mixer.kind)],
                     show_count(mixer.heads), mixer.key_dim, mixer.value_dim);
}

std::string describe_feed_forward(const Layer& layer) {
  const std::string width = show_count(layer.mlp.width);
  if (layer.experts.count == 0) return layer.mlp.width > 0 ? "MLP of " + width : "-";
  return fmt::format("{} of {} experts of {}{}", layer.experts.top_k, layer.experts.count,
                     show_count(layer.experts.each.width),
                     layer.mlp.width > 0 ? ", shared " + width : "");
}

struct LayerLine {
  Count count = 0;
  std::string mixer, feed_forward;
};

// Layers that differ only in what is not shown share a line.
std::vector<LayerLine> layer_lines(const Architecture& model) {
  std::vector<LayerLine> lines;
  for (const Layer& layer : model.layers) {
    const LayerLine line{layer.count,
                         std::visit([](const auto& mixer) { return describe(mixer); }, layer.mixer),
                         describe_feed_forward(layer)};
    const auto same = std::ranges::find_if(lines, [&](const LayerLine& other) {
      return other.mixer == line.mixer && other.feed_forward == line.feed_forward;
    });
    if (same == lines.end()) {
      lines.push_back(line);
    } else {
      same->count += line.count;
    }
  }
  return lines;
}

std::string published_format(const Architecture& model) {
  return model.quantisation.empty() ? "16 bits" : model.quantisation;
}

Headline headline(const Inspection& found) {
  const ParameterCounts& counts = found.parameters;
  const std::string active =
      counts.routed > 0 ? fmt::format(", of which a token uses {}", brief(counts.active)) : "";
  return {fmt::format(
      "{} has {} parameters{}. Its weights take {} in {}, and each sequence of {} "
      "tokens {} more.",
      found.model.name, brief(counts.total), active, show(Bytes(found.published_bytes)),
      published_format(found.model), show_count(found.context), show(Bytes(found.cache_bytes)))};
}

std::string shape(const Architecture& model) {
  return fmt::format("{} layers of width {}, vocabulary {}{}", depth(model),
                     show_count(model.hidden), show_count(model.vocabulary),
                     model.tied_embeddings ? " (tied)" : "");
}

std::string parts(const ParameterCounts& counts) {
  std::vector<std::string> found{brief(counts.embedding) + " in embeddings"};
  if (counts.routed > 0) found.push_back(brief(counts.routed) + " in routed experts");
  if (counts.towers > 0) found.push_back(brief(counts.towers) + " in image or audio encoders");
  return join(found);
}

std::string weights(const Inspection& found) {
  const std::string wide = fmt::format("{} ({} GB) in 16 bits", show(Bytes(found.wide_bytes)),
                                       show_figure(Bytes(found.wide_bytes) / unit::GB));
  if (found.model.quantisation.empty()) return wide;
  return fmt::format("{} as published ({}); {}", show(Bytes(found.published_bytes)),
                     found.model.quantisation, wide);
}

std::string cache(const Inspection& found) {
  std::vector<std::string> pieces;
  if (found.cache_bytes_per_token > 0) {
    pieces.push_back(show_count(found.cache_bytes_per_token) + " B a token in 16 bits");
  }
  if (found.lasting_bytes_per_token < found.cache_bytes_per_token) {
    pieces.back() +=
        fmt::format(" ({} B once windows are full)", show_count(found.lasting_bytes_per_token));
  }
  if (found.state_bytes > 0) pieces.push_back(show(Bytes(found.state_bytes)) + " of fixed state");
  if (pieces.empty()) return "none";
  return fmt::format("{}; {} at {} tokens", join(pieces, " and "), show(Bytes(found.cache_bytes)),
                     show_count(found.context));
}

Facts sizes(const Inspection& found) {
  const Architecture& model = found.model;
  const ParameterCounts& counts = found.parameters;
  Facts facts{
      "",
      {{"Type", model.family + ": " + shape(model)},
       {"Context limit",
        model.context_limit > 0 ? show_count(model.context_limit) + " tokens" : "not stated"},
       {"Parameters", fmt::format("{} ({})", show_count(counts.total), parts(counts))},
       {"Active a token", show_count(counts.active)},
       {"Work a token", fmt::format("{} forward, {} of it in attention or scans; {} to train",
                                    show(Flops(found.flops.total())),
                                    show_percent(found.flops.mixing / found.flops.total()),
                                    show(Flops(passes_in_training * found.flops.total())))},
       {"Weights", weights(found)},
       {"Cache", cache(found)}}};
  if (model.vision) {
    facts.items.emplace_back(
        "Work an image",
        fmt::format("{} forward for {} patches; plans count text only",
                    show(Flops(found.image_flops)), show_count(model.vision->patches)));
  }
  if (counts.prediction > 0) {
    facts.items.emplace_back("Not counted above",
                             brief(counts.prediction) + " parameters for multi-token prediction");
  }
  return facts;
}

Grid fewest_grid(const Inspection& found) {
  const auto cell = [](std::optional<Count> count) { return count ? show_count(*count) : "-"; };
  Grid grid{fmt::format("Fewest chips that hold it, with sequences of {} tokens",
                        show_count(found.context)),
            {"Chip", "Memory", "Serve", "QLoRA", "LoRA", "Train in full"}};
  for (const FewestChips& row : found.chips) {
    grid.rows.push_back({row.chip->id, show(row.chip->memory), cell(row.serve), cell(row.qlora),
                         cell(row.lora), cell(row.train)});
  }
  return grid;
}

Value figures(const Inspection& found) {
  const Architecture& model = found.model;
  return Value::object({{"model", model.name},
                        {"model_type", model.family},
                        {"parameters", found.parameters.total},
                        {"active_parameters", found.parameters.active},
                        {"embedding_parameters", found.parameters.embedding},
                        {"routed_expert_parameters", found.parameters.routed},
                        {"vision_parameters", found.parameters.towers - model.audio_parameters},
                        {"audio_parameters", model.audio_parameters},
                        {"prediction_parameters", found.parameters.prediction},
                        {"layers", depth(model)},
                        {"hidden_size", model.hidden},
                        {"vocab_size", model.vocabulary},
                        {"context_limit", model.context_limit > 0 ? model.context_limit : Value()},
                        {"context", found.context},
                        {"flops_per_token", found.flops.total()},
                        {"weight_flops_per_token", found.flops.weights},
                        {"training_flops_per_token", passes_in_training * found.flops.total()},
                        {"quantisation", model.quantisation.empty() ? Value() : model.quantisation},
                        {"weight_bytes", found.published_bytes},
                        {"weight_bytes_16_bit", found.wide_bytes},
                        {"kv_bytes_per_token", found.cache_bytes_per_token},
                        {"kv_bytes_per_token_beyond_windows", found.lasting_bytes_per_token},
                        {"state_bytes", found.state_bytes},
                        {"cache_bytes", found.cache_bytes}});
}

}  // namespace

Document inspect_report(const Inspection& inspection) {
  const Architecture& model = inspection.model;
  Grid layers{"", {"Layers", "Mixes tokens by", "Feed-forward"}};
  Value kinds = Value::array(), chips = Value::array();
  for (const LayerLine& line : layer_lines(model)) {
    layers.rows.push_back({show_count(line.count), line.mixer, line.feed_forward});
    kinds.push(Value::object(
        {{"count", line.count}, {"mixer", line.mixer}, {"feed_forward", line.feed_forward}}));
  }
  for (const FewestChips& row : inspection.chips) {
    chips.push(Value::object({{"chip", row.chip->id},
                              {"serve", row.serve},
                              {"qlora", row.qlora},
                              {"lora", row.lora},
                              {"train", row.train}}));
  }

  Document document{.title = model.name,
                    .blocks = {headline(inspection), sizes(inspection), layers},
                    .data = figures(inspection)};
  document.data.append("layer_kinds", kinds).append("fewest_chips", chips);
  document.data.append("notes", model.notes);
  if (!inspection.chips.empty()) {
    document.blocks.emplace_back(fewest_grid(inspection));
    document.blocks.emplace_back(Paragraph{
        "These counts hold one sequence at a time, however slowly; a dash means that none does, or "
        "that the chip lacks the software. `flopcast serve` and `flopcast train` find the cheapest "
        "count for a real load."});
  }
  if (!model.notes.empty()) document.blocks.emplace_back(Notes{"Notes", model.notes});
  return document;
}

Document models_report(const std::vector<Inspection>& presets) {
  Grid grid{"", {"Preset", "Type", "Parameters", "Active", "Weights", "Format", "Context"}};
  Value records = Value::array();
  for (const Inspection& found : presets) {
    const Architecture& model = found.model;
    grid.rows.push_back({model.name, model.family, brief(found.parameters.total),
                         brief(found.parameters.active), show(Bytes(found.published_bytes)),
                         published_format(model), show_count(model.context_limit)});
    records.push(figures(found));
  }
  return {.title = "Models",
          .blocks = {grid, Paragraph{"A model can also be a config.json or its folder, a Hugging "
                                     "Face id, or dimensions such as layers=32,hidden=4096."}},
          .data = Value::object({{"models", records}}),
          .records = "models"};
}

}  // namespace flopcast
