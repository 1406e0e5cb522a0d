#include "flopcast/compiler/custom_calls.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "flopcast/compiler/matrix.hpp"
#include "flopcast/compiler/source.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {
namespace {

struct KnownCall {
  std::string_view prefix;
  CallKind kind;
};

constexpr std::array<KnownCall, 14> known_calls{{
    {"__cublas$gemm", CallKind::matmul},
    {"__cublas$lt$matmul", CallKind::matmul},
    {"__onednn$matmul", CallKind::matmul},
    {"__cudnn$convBackwardInput", CallKind::input_gradient},
    {"__cudnn$convBackwardFilter", CallKind::filter_gradient},
    {"__cudnn$convForward", CallKind::convolution},
    {"__cudnn$convBiasActivationForward", CallKind::convolution},
    {"__cudnn$fmha", CallKind::attention},
    {"TopK", CallKind::top_k},
    {"ApproxTopK", CallKind::top_k},
    {"mhlo.topk", CallKind::top_k},
    {"cu_threefry", CallKind::random_bits},
    {"cuda_threefry", CallKind::random_bits},
    {"AllocateBuffer", CallKind::allocation},
}};

// Configurations are JSON, which printers escape in two ways.
std::string configuration(const Instruction& call) {
  std::string text;
  const std::string_view written = word(call, "backend_config");
  for (std::size_t at = 0; at < written.size(); ++at) {
    const bool quote = written.substr(at, 3) == "\\22";
    text += quote ? '"' : written[at];
    at += quote ? 2 : 0;
  }
  return text;
}

Count stated(std::string_view estimate, std::string_view key) {
  const Dims numbers = integers_in(field(estimate, key));
  return numbers.empty() ? 0 : std::max<Count>(numbers[0], 0);
}

std::optional<Launch> attention_call(const Computation& computation, const Instruction& call) {
  const std::string text = configuration(call);
  const std::string_view scores =
      std::string_view(text).substr(std::min(text.find("intermediate_tensor_shape"), text.size()));
  const Dims sizes = integers_in(field(scores, "dimensions"));  // Batch, heads, queries, keys.
  if (sizes.size() != 4 || std::ranges::min(sizes) < 1 || call.operands.size() < 3) return {};
  const auto elements = [&](std::size_t i) {
    return computation.operand_shape(call, i).elements();
  };
  const Count depth = elements(0) / product(sizes[0], sizes[1], sizes[2]);
  const Count kv_heads = elements(1) / product(sizes[0], sizes[3], std::max<Count>(depth, 1));
  if (depth < 1 || kv_heads < 1) return std::nullopt;
  const Format format = format_of(computation.operand_shape(call, 0).type);
  return Launch{Attention{.batch = sizes[0],
                          .q_len = sizes[2],
                          .kv_len = sizes[3],
                          .heads = sizes[1],
                          .kv_heads = kv_heads,
                          .qk_dim = depth,
                          .v_dim = depth,
                          .causal = contains(field(text, "mask_type"), "CAUSAL"),
                          .window = stated(text, "sliding_window_length"),
                          .format = format,
                          .kv_format = format,
                          .backward = contains(operation_name(call), "Backward")},
                Routine::attention};
}

struct Estimate {
  Count flops = 0, bytes = 0, transcendentals = 0;
};

Estimate estimate_of(const Instruction& call) {
  const std::string text = configuration(call);
  const std::string_view estimate = field(text, "cost_estimate");
  return {stated(estimate, "flops"), stated(estimate, "bytes_accessed"),
          stated(estimate, "transcendentals")};
}

// Its shapes are unknown, so dense work is taken as a well-filled matmul with the stated traffic.
Launch stated_call(const Instruction& call) {
  constexpr Count dense_flops_per_byte = 8, least_depth = 256;
  const auto [flops, bytes, transcendentals] = estimate_of(call);
  const Count intensity = flops / std::max<Count>(bytes, 1);
  if (intensity < dense_flops_per_byte)
    return {Stream{bytes, 0, sum(flops / 2, transcendentals)}, Routine::other};
  const Count side = static_cast<Count>(std::cbrt(ratio(flops, 2)));
  const Count depth = round_up(std::min(product(4, intensity), side), least_depth);
  Matmul matmul{.m = ceil_div(flops, product(2, depth, depth)), .n = depth, .k = depth};
  const Work least = work(matmul);
  matmul.fused_bytes = std::max<Count>(bytes - least.bytes_read - least.bytes_written, 0);
  return {matmul, Routine::matmul};
}

}  // namespace

CallKind call_kind(const Instruction& call) {
  const std::string_view target = operation_name(call);
  for (const auto& [prefix, kind] : known_calls) {
    if (target.starts_with(prefix)) return kind;
  }
  const bool estimated = contains(word(call, "backend_config"), "bytes_accessed");
  return estimated ? CallKind::stated_cost : CallKind::opaque;
}

std::optional<Launch> library_call(const Computation& computation, const Instruction& call) {
  switch (call_kind(call)) {
    case CallKind::attention: return attention_call(computation, call);
    case CallKind::stated_cost: return stated_call(call);
    default: return std::nullopt;
  }
}

Count call_flops(const Computation& computation, const Instruction& call) {
  if (call_kind(call) == CallKind::stated_cost) return estimate_of(call).flops;
  const std::optional<Launch> launch = library_call(computation, call);
  return launch ? work(launch->kernel).matrix_flops : 0;
}

std::optional<ChipKind> written_for(const Instruction& call) {
  if (call.opcode != Opcode::custom_call) return std::nullopt;
  const std::string target = lower(operation_name(call));
  if (target == "tpu_custom_call") return ChipKind::tpu;
  if (call_kind(call) != CallKind::opaque || target.starts_with("aten.")) return std::nullopt;
  constexpr std::array signs{"cuda",  "cudnn",    "cublas", "cutlass",     "triton", "gpu",
                             "flash", "xformers", "te_",    "nvte",        "apex",   "vllm",
                             "_c.",   "fbgemm",   "nccl",   "bitsandbytes"};
  const bool for_gpu =
      target.starts_with("cu_") || std::ranges::any_of(signs, [&](std::string_view sign) {
        return sign == "te_" ? target.starts_with(sign) : contains(target, sign);
      });
  return for_gpu ? std::optional(ChipKind::gpu) : std::nullopt;
}

bool is_special_function(const Instruction& instruction) {
  constexpr std::array names{"chlo.erfc",   "chlo.erf_inv", "chlo.atan",
                             "chlo.lgamma", "chlo.digamma", "chlo.next_after"};
  return instruction.opcode == Opcode::unknown &&
         std::ranges::find(names, instruction.literal) != names.end();
}

std::string_view operation_name(const Instruction& instruction) {
  if (instruction.opcode == Opcode::custom_call) return word(instruction, "custom_call_target");
  return instruction.opcode == Opcode::unknown ? instruction.literal : name(instruction.opcode);
}

}  // namespace flopcast
