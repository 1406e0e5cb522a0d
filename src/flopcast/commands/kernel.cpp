#include <algorithm>
#include <cmath>

#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/commands/market_options.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/report/kernel_report.hpp"

namespace flopcast {
namespace {

constexpr Bytes largest_buffer{1e15};

std::vector<Option> attention_options() {
  constexpr auto flag = Option::Kind::flag;
  return {{"queries", "N", "Attention: new tokens a sequence (all of them; 1 is a decode step)"},
          {"heads", "N", "Attention: query heads (32)"},
          {"kv-heads", "N", "Attention: key-value heads (as many as query heads)"},
          {"head-dim", "N", "Attention: the size of a head (128)"},
          {"window", "N", "Attention: the most keys that a query sees"},
          {"kv-format", "FORMAT", "Attention: the format of keys and values (the precision)"},
          {"no-mask", "", "Attention: every query sees every key", flag},
          {"paged", "", "Attention: a serving engine's kernel over a paged cache", flag},
          {"backward", "", "Attention: the backward pass", flag}};
}

void refuse_any(const Arguments& arguments, std::string_view kind,
                std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (arguments.has(name)) refuse("--{} does not apply to {}", name, kind);
  }
}

void refuse_attention_options(const Arguments& arguments, std::string_view kind) {
  for (const Option& option : attention_options()) refuse_any(arguments, kind, {option.name});
}

Format format_from(const Arguments& arguments, std::string_view option, Format otherwise) {
  const std::optional<std::string> text = arguments.text(option);
  return text ? parse_format(*text) : otherwise;
}

Matmul matmul_from(const Arguments& arguments, const std::string& size) {
  refuse_attention_options(arguments, "a matmul");
  refuse_any(arguments, "a matmul", {"chips"});
  std::vector<Count> sides;
  for (const std::string& side : split(size, "xX*")) {
    sides.push_back(parse_count(side, "a side of the matmul"));
  }
  if (sides.size() == 1) sides.resize(3, sides.front());
  if (sides.size() != 3) {
    refuse("'{}' is no matmul's size: give MxNxK for C[m,n] = A[m,k] B[k,n], or one side of a cube",
           size);
  }
  const Format format = format_from(arguments, "precision", Format::bf16);
  const Format weights = format_from(arguments, "weights", format);
  if (bits(weights) > bits(format)) refuse("--weights cannot be wider than --precision");
  return {.batch = arguments.count("batch").value_or(1),
          .m = sides[0],
          .n = sides[1],
          .k = sides[2],
          .activations = format,
          .weights = weights,
          .output = bits(format) < 16 ? Format::bf16 : format};
}

Attention attention_from(const Arguments& arguments, const std::string& size) {
  refuse_any(arguments, "attention", {"weights", "chips"});
  const Count length = parse_count(size, "the sequence length");
  const Count heads = arguments.count("heads").value_or(32);
  const Count head_dim = arguments.count("head-dim").value_or(128);
  const Format format = format_from(arguments, "precision", Format::bf16);
  const Attention attention{.batch = arguments.count("batch").value_or(1),
                            .q_len = arguments.count("queries").value_or(length),
                            .kv_len = length,
                            .heads = heads,
                            .kv_heads = arguments.count("kv-heads").value_or(heads),
                            .qk_dim = head_dim,
                            .v_dim = head_dim,
                            .causal = !arguments.flag("no-mask"),
                            .window = arguments.count("window").value_or(0),
                            .format = format,
                            .kv_format = format_from(arguments, "kv-format", format),
                            .paged = arguments.flag("paged"),
                            .backward = arguments.flag("backward")};
  if (heads % attention.kv_heads != 0) {
    refuse("--kv-heads {} must divide the {} query heads", attention.kv_heads, heads);
  }
  if (attention.causal && attention.q_len > length) {
    refuse("--queries {} is more than the sequence's {} tokens; for cross-attention add --no-mask",
           attention.q_len, length);
  }
  if (attention.paged && attention.backward) refuse("--paged kernels have no --backward pass");
  return attention;
}

Collective collective_from(const Arguments& arguments, CollectiveOp op, const std::string& size) {
  refuse_attention_options(arguments, "a collective");
  refuse_any(arguments, "a collective", {"batch", "precision", "weights"});
  const Bytes bytes = parse_bytes(size, "the buffer's size");
  if (bytes < Bytes(1) || bytes > largest_buffer) {
    refuse("the buffer's size, {}, must lie between 1 byte and 1 PB", size);
  }
  const Count chips = arguments.count("chips", 2).value_or(8);
  if (chips > chips_limit) refuse("--chips is limited to {}", chips_limit);
  return {op, std::llround(bytes.value()), chips};
}

Kernel kernel_from(const Arguments& arguments) {
  const std::size_t kind =
      choose("kernel", *arguments.text("kind"),
             {"matmul", "attention", "all-reduce", "all-gather", "reduce-scatter", "all-to-all"});
  const std::string size = *arguments.text("size");
  if (kind == 0) return matmul_from(arguments, size);
  if (kind == 1) return attention_from(arguments, size);
  return collective_from(arguments, static_cast<CollectiveOp>(kind - 2), size);
}

Document run(const Arguments& arguments) {
  const Kernel kernel = kernel_from(arguments);
  Market market = market_from(arguments);
  market.chip_count.reset();  // A collective's ranks need not be a whole instance.
  return kernel_report(compare_kernel(kernel, catalog_from(arguments), market));
}

}  // namespace

Command kernel_command() {
  constexpr auto positional = Option::Kind::positional;
  std::vector<Option> market = market_options();
  std::ranges::find(market, "chips", &Option::name)->help = "Collective: the chips in it (8)";
  return {"kernel", "Compare one matmul, attention or collective across chips",
          "flopcast kernel matmul 8192x8192x8192 --precision fp8",
          combined({{{"kind", "KIND",
                      "matmul, attention, all-reduce, all-gather, reduce-scatter or all-to-all",
                      positional, true},
                     {"size", "SIZE",
                      "MxNxK of a matmul (M tokens, a K x N weight), the sequence length, or the "
                      "whole buffer: 256MiB",
                      positional, true},
                     {"precision", "FORMAT",
                      "fp64, fp32, tf32, bf16 (the default), fp16, fp8, fp4, int8 or int4"},
                     {"weights", "FORMAT", "Matmul: weights narrower than the arithmetic"},
                     {"batch", "N", "Matmuls or sequences (1)"}},
                    attention_options(),
                    market,
                    catalog_options()}),
          run};
}

}  // namespace flopcast
