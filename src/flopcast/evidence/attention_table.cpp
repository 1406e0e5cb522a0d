// Attention timed alone: forward, or where the phase says so, its backward pass.
#include "flopcast/core/error.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/evidence/kernel_bench.hpp"

namespace flopcast {
namespace {

// TensorRT-LLM's prefill begins with a pass that applies RoPE and writes the cache. In a model that
// pass is a kernel of its own, so it is kept out of the device's parameters.
struct RopeFit {
  double query_passes, cache_passes, head_ns;
};

constexpr Fitted<RopeFit> rope_parameters[] = {
    {&RopeFit::query_passes,
     {"query_passes", 2.5, 0.5, 10, 0.25, "Time for the queries, in passes at full bandwidth"}},
    {&RopeFit::cache_passes, {"cache_passes", 1.5, 0.5, 10, 0.25, "The same for keys and values"}},
    {&RopeFit::head_ns, {"head_ns", 10, 1, 100, 0.4, "A core's time for one head of one token"}},
};

Seconds rope_time(const RopeFit& fit, const Bench& bench, const Attention& attention,
                  double from_memory) {
  const Resources& device = bench.model->resources;
  const double tokens = real(attention.batch) * real(attention.q_len);
  const double heads = real(attention.heads), kv_heads = real(attention.kv_heads);
  const Bytes head(real(attention.qk_dim) * width(Format::bf16));
  const Bytes moved = tokens * (fit.query_passes * heads * head +
                                fit.cache_passes * kv_heads * (head + cached_key(attention) / 2));
  return bench.time(Stream{}) + from_memory * moved / device.bandwidth +
         Seconds(1e-9 * fit.head_ns * tokens * (heads + kv_heads / 2) / device.cores);
}

Attention attention_of(const Row& cells, const KernelRow& row) {
  const Count heads = cells.required_count("heads"), head_dim = cells.required_count("head_dim");
  const Format format = format_in(cells, "dtype");
  const std::string_view causal = cells.text("causal");
  const bool masked = causal.empty() || parse_flag(causal, cells.where() + ", causal");
  const bool engine = row.replayed() || row.library().find("rpa") != std::string::npos;
  const Attention attention{
      .batch = cells.count("batch").value_or(1),
      .q_len = cells.required_count("q_len"),
      .kv_len = cells.required_count("kv_len"),
      .heads = heads,
      .kv_heads = cells.count("kv_heads").value_or(heads),
      .qk_dim = head_dim,
      .v_dim = head_dim,
      .causal = masked,
      .format = format,
      .kv_format = format_in(cells, "kv_dtype", format),
      .paged = engine || cells.word("options").find("page") != std::string::npos,
      .backward = cells.word("phase") == "backward"};
  if (attention.kv_heads > heads) cells.refuse_cell("kv_heads", "is more than heads");
  return attention;
}

Case prepare(const Row& cells, const Setting& setting) {
  const KernelRow row(cells, setting);
  const Attention attention = attention_of(cells, row);
  const bool rotates = row.library().starts_with("trtllm") && attention.q_len > 1;
  const std::string scope = "loop/rope/" + row.chip().lineage();
  const Bytes footprint = traffic(work(attention));
  Case result = row.timed(attention, [=](const KernelRow& timed, const Bench& bench, Trial& trial) {
    const double from_memory = timed.from_memory(bench, footprint);
    const Seconds time = timed.replay(bench) + bench.time(attention, from_memory);
    if (!rotates) return time;
    const RopeFit& fit = trial.once(
        scope, [&] { return trial.calibration().resolve<RopeFit>(scope, rope_parameters); });
    return time + rope_time(fit, bench, attention, from_memory);
  });
  if (rotates) {
    const std::string root = fmt::format("loop/rope/{}", name(row.chip().kind));
    result.scopes.push_back(fit_scope(root, scope, rope_parameters));
  }
  return result;
}

}  // namespace

TableKind attention_table() {
  return {.name = "attention",
          .family = "kernels",
          .columns = {"chip", "q_len", "kv_len", "heads", "head_dim"},
          .figures = {{"time_us", 0.07}},
          .rows_per_group = 400,
          .prepare = prepare};
}

}  // namespace flopcast
