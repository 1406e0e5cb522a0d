#include "flopcast/report/train_settings.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

using namespace training;
using Lines = std::vector<std::string>;

void add_maxtext_remat(Lines& lines, const Recompute& recompute) {
  const std::array<Lines, all_tensors.size()> names{{{"decoder_layer_input"},
                                                     {"query_proj", "key_proj", "value_proj"},
                                                     {"context"},
                                                     {"out_proj"},
                                                     {"mlpwi_0", "mlpwi_1"},
                                                     {"mlpwo"}}};
  if (recompute.saved.empty() && recompute.offloaded.empty()) {
    lines.emplace_back(recompute.share_of_layers > 0 ? "remat_policy=full" : "remat_policy=none");
    return;
  }
  lines.emplace_back("remat_policy=custom");
  for (const Tensor tensor : all_tensors) {
    const bool offloaded = recompute.offloaded.has(tensor);
    if (!offloaded && !recompute.saved.has(tensor)) continue;
    for (const std::string& name : names[static_cast<std::size_t>(tensor)]) {
      lines.push_back(name + (offloaded ? "=offload" : "=device"));
    }
  }
}

// MaxText's mesh has an expert axis of its own, and tells axes within a slice from those across.
Lines maxtext(const TrainingPlan& plan, const Job& job) {
  const Layout& layout = plan.layout;
  const Count fsdp_for_experts = std::gcd(layout.fsdp, layout.ep);
  const Count dp_for_experts = std::gcd(layout.dp, layout.ep / fsdp_for_experts);
  const Count fsdp = layout.fsdp / fsdp_for_experts, dp = layout.dp / dp_for_experts;
  const Count islands = plan.chip->kind == ChipKind::tpu
                            ? plan.cluster.slices
                            : ceil_div(plan.cluster.chips, plan.chip->chips_per_host);
  const Count outer_dp = std::gcd(dp, islands), outer_fsdp = std::gcd(fsdp, islands / outer_dp);
  Lines lines{
      fmt::format("max_target_length={}", job.sequence_length),
      fmt::format("per_device_batch_size={:g}", ratio(layout.micro_batch, layout.tp * layout.cp)),
      fmt::format("gradient_accumulation_steps={}", layout.micro_batches(job.global_batch)),
      fmt::format("dcn_data_parallelism={}", outer_dp),
      fmt::format("dcn_fsdp_parallelism={}", outer_fsdp),
      fmt::format("ici_data_parallelism={}", dp / outer_dp),
      fmt::format("ici_fsdp_parallelism={}", fsdp / outer_fsdp),
      fmt::format("ici_tensor_parallelism={}", layout.tp),
      fmt::format("ici_context_parallelism={}", layout.cp),
      fmt::format("ici_expert_parallelism={}", fsdp_for_experts * dp_for_experts)};
  add_maxtext_remat(lines, layout.recompute);
  if (plan.precision == Format::fp8) {
    lines.emplace_back(plan.chip->kind == ChipKind::tpu
                           ? "quantization=fp8_full use_qwix_quantization=true"
                           : "quantization=fp8");
  }
  if (layout.offloads_optimizer) lines.emplace_back("optimizer_memory_host_offload=true");
  return lines;
}

Lines megatron(const TrainingPlan& plan, const Job& job) {
  const Layout& layout = plan.layout;
  const Count layers = depth(*job.model), chunks = layout.pp * layout.vp;
  Lines lines{fmt::format("--seq-length {}", job.sequence_length),
              fmt::format("--global-batch-size {}", job.global_batch),
              fmt::format("--micro-batch-size {}", layout.micro_batch),
              fmt::format("--tensor-model-parallel-size {}", layout.tp),
              fmt::format("--context-parallel-size {}", layout.cp),
              fmt::format("--pipeline-model-parallel-size {}", layout.pp),
              "--use-distributed-optimizer --overlap-grad-reduce --overlap-param-gather",
              plan.precision == Format::fp16 ? "--fp16" : "--bf16 --grad-reduce-in-bf16"};
  const auto add_if = [&](bool wanted, std::string line) {
    if (wanted) lines.push_back(std::move(line));
  };
  add_if(layout.tp > 1, "--sequence-parallel --tp-comm-overlap");
  add_if(layout.vp > 1, fmt::format("--num-virtual-stages-per-pipeline-rank {}", layout.vp));
  add_if(layout.ep > 1,
         fmt::format("--expert-model-parallel-size {} --expert-tensor-parallel-size 1", layout.ep));
  add_if(routed_experts(*job.model) > 0, "--moe-grouped-gemm --moe-permute-fusion");
  add_if(layout.fsdp > 1, fmt::format("--use-megatron-fsdp --data-parallel-sharding-strategy "
                                      "optim_grads_params --num-distributed-optimizer-instances {}",
                                      layout.dp));
  const double share = layout.recompute.share_of_layers;
  add_if(
      share > 0,
      fmt::format("--recompute-granularity full --recompute-method block --recompute-num-layers {}",
                  std::ceil(share * ratio(layers, chunks))));
  add_if(layout.recompute.attention_only, "--recompute-granularity selective");
  add_if(plan.precision == Format::fp8, "--fp8-format hybrid --fp8-param-gather");
  add_if(plan.precision == Format::fp4, "--fp4-format e2m1");
  add_if(layout.offloads_optimizer, "--optimizer-cpu-offload --use-precision-aware-optimizer");
  add_if(layers % chunks != 0,
         fmt::format(
             "# Deal the {} layers evenly over {} chunks with --pipeline-model-parallel-layout.",
             layers, chunks));
  return lines;
}

Lines torchtitan(const TrainingPlan& plan, const Job& job) {
  const Layout& layout = plan.layout;
  const double share = layout.recompute.share_of_layers;
  Lines lines{fmt::format("--training.seq_len {}", job.sequence_length),
              fmt::format("--training.global_batch_size {}", job.global_batch),
              fmt::format("--training.local_batch_size {}", layout.micro_batch),
              fmt::format("--parallelism.data_parallel_replicate_degree {}", layout.dp),
              fmt::format("--parallelism.data_parallel_shard_degree {}", layout.fsdp),
              fmt::format("--parallelism.tensor_parallel_degree {}", layout.tp),
              fmt::format("--parallelism.context_parallel_degree {}", layout.cp),
              fmt::format("--parallelism.expert_parallel_degree {}", layout.ep),
              "--compile.enable"};
  if (share == 0 || share == 1) {
    lines.push_back(fmt::format("--activation_checkpoint.mode {}", share == 0 ? "none" : "full"));
  } else {
    lines.push_back(fmt::format(
        "--activation_checkpoint.mode selective --activation_checkpoint.selective_ac_option {}",
        std::round(1 / share)));
  }
  if (plan.precision == Format::fp8)
    lines.emplace_back("--model.converters quantize.linear.float8");
  if (layout.offloads_optimizer) lines.emplace_back("--training.enable_cpu_offload");
  return lines;
}

}  // namespace

std::string launch_settings(const TrainingPlan& plan, const Job& job) {
  const Stack& stack = *plan.software.stack;
  Lines lines;
  if (stack.framework == "jax") {
    lines = maxtext(plan, job);
  } else {
    lines = stack.family == "megatron" ? megatron(plan, job) : torchtitan(plan, job);
  }
  if (job.method != Method::full) {
    lines.push_back(fmt::format("# Adapters of rank {} on every attention and MLP projection{}.",
                                job.adapter_rank,
                                job.method == Method::qlora ? ", over NF4 weights" : ""));
  }
  return join(lines, "\n");
}

}  // namespace flopcast
