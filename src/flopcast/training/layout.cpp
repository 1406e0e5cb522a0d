#include "flopcast/training/layout.hpp"

#include "flopcast/core/error.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast::training {
namespace {

const std::vector<std::string> tensor_names{"input", "qkv", "context", "out", "mlp_in", "mlp_out"};

std::string names_of(Tensors tensors) {
  std::vector<std::string> names;
  for (const Tensor tensor : all_tensors) {
    if (tensors.has(tensor)) names.push_back(tensor_names[static_cast<std::size_t>(tensor)]);
  }
  return join(names, ",");
}

}  // namespace

Tensors parse_tensors(std::string_view text) {
  Tensors tensors;
  for (const std::string& word : split(lower(text), " ,;")) {
    const bool projection = word == "q" || word == "k" || word == "v";
    tensors.add(projection ? Tensor::qkv
                           : static_cast<Tensor>(choose("tensor", word, tensor_names)));
  }
  return tensors;
}

Recompute parse_recompute(std::string_view text) {
  const std::string word = lower(trim(text));
  if (word == "none") return {};
  if (word == "selective") return {.attention_only = true};

  if (word == "full") return {.share_of_layers = 1};
  if (word.ends_with('%')) {
    const std::optional<double> percent = to_number(word.substr(0, word.size() - 1));
    if (percent >= 0 && percent <= 100) return {.share_of_layers = *percent / 100};
  }
  Recompute custom{.share_of_layers = 1};
  for (const std::string& part : split(word, "+")) {
    if (part.starts_with("save=")) {
      custom.saved = parse_tensors(part.substr(5));
    } else if (part.starts_with("offload=")) {
      custom.offloaded = parse_tensors(part.substr(8));
    } else {
      refuse(
          "unknown recomputation '{}'; use none, selective, full, a share of the layers such as "
          "50%, save=qkv,out or offload=input,qkv",
          text);
    }
  }
  return custom;
}

std::string name(const Recompute& recompute) {
  if (recompute.attention_only) return "selective";
  if (recompute.share_of_layers == 0) return "none";
  if (recompute.share_of_layers < 1) return fmt::format("{:g}%", 100 * recompute.share_of_layers);
  std::vector<std::string> parts;
  if (!recompute.saved.empty()) parts.push_back("save=" + names_of(recompute.saved));
  if (!recompute.offloaded.empty()) parts.push_back("offload=" + names_of(recompute.offloaded));
  return parts.empty() ? "full" : join(parts, "+");
}

std::string describe(const Layout& layout) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view axis, Count size) {
    if (size > 1) parts.push_back(fmt::format("{}{}", axis, size));
  };
  add("dp", layout.dp);
  add("fsdp", layout.fsdp);
  add("tp", layout.tp);
  add("cp", layout.cp);
  add("ep", layout.ep);
  add("pp", layout.pp);
  if (layout.vp > 1 && layout.pp > 1) parts.back() += fmt::format("x{}", layout.vp);
  parts.push_back(fmt::format("mb{}", layout.micro_batch));
  return join(parts, " ");
}

}  // namespace flopcast::training
