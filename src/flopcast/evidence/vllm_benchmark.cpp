#include "flopcast/evidence/vllm_benchmark.hpp"

#include <algorithm>
#include <cmath>

#include "flopcast/core/error.hpp"
#include "flopcast/core/fields.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

using Cells = std::map<std::string, std::string>;

// What --metadata and --set may fill in.
const std::vector<std::string>& setting_columns() {
  static const std::vector<std::string> columns = split(
      "engine engine_version chip chips tp pp ep dp model weights activations kv lengths "
      "max_batch max_batch_tokens memory_fraction options watts_per_chip",
      " ");
  return columns;
}

std::vector<Value> results_in(std::string_view text, const std::string& origin) {
  const std::vector<std::string> lines = split(text, "\r\n");
  const auto whole = [](const std::string& line) {
    return line.front() == '{' && line.back() == '}';
  };
  if (lines.size() > 1 && std::ranges::all_of(lines, whole)) {  // From --append-result.
    std::vector<Value> results;
    for (const std::string& line : lines) results.push_back(parse_json(line, origin));
    return results;
  }
  const Value document = parse_json(text, origin);
  return document.kind() == Value::Kind::array ? document.items() : std::vector{document};
}

// Requests sent all at once are saved as "inf" or as Infinity.
std::optional<double> finite_rate(const Fields& result) {
  if (!result.has("request_rate")) return std::nullopt;
  const Value& rate = result.value().at("request_rate");
  const bool endless = rate.is_number() ? std::isinf(rate.number())
                                        : lower(result.text("request_rate")).starts_with("inf");
  return endless ? std::nullopt : std::optional(result.positive("request_rate"));
}

// Only --save-detailed keeps each request's length. Without it, a whole mean tells a fixed length.
std::string spread_of_lengths(const Fields& result) {
  const Value* lengths = result.value().find("input_lens");
  if (lengths == nullptr || lengths->items().empty()) {
    const auto whole = [&](std::string_view total) {
      return result.count(total) % result.count("completed") == 0;
    };
    return whole("total_input_tokens") || whole("total_output_tokens") ? "fixed" : "wide";
  }
  double least = HUGE_VAL, most = 0;
  for (const Value& length : lengths->items()) {
    if (!length.is_number()) result.refuse_field("input_lens", "must hold numbers");
    least = std::min(least, length.number());
    most = std::max(most, length.number());
  }
  return most <= 1.05 * least ? "fixed" : most <= 1.5 * least ? "narrow" : "wide";
}

void add_load(const Fields& result, Cells& cells) {
  const Count completed = result.count("completed");
  if (const Count sent = result.count("num_prompts", completed); ratio(completed, sent) < 0.95) {
    refuse("{}: only {} of {} requests completed, so its figures do not describe that load",
           result.origin(), completed, sent);
  }
  if (result.has("ramp_up_strategy")) {
    result.refuse_field("ramp_up_strategy", "makes the load change; measure one rate at a time");
  }
  const auto mean = [&](std::string_view total) {
    return std::to_string(std::llround(result.positive(total) / static_cast<double>(completed)));
  };
  cells["requests"] = std::to_string(completed);
  cells["input_tokens"] = mean("total_input_tokens");
  cells["output_tokens"] = mean("total_output_tokens");
  cells["lengths"] = spread_of_lengths(result);

  // With both a rate and a limit on clients, the one that the run reached sets its pace.
  const std::optional<double> rate = finite_rate(result);
  const bool limited = result.has("max_concurrency");
  if (rate && (!limited || result.positive("request_throughput", *rate) > 0.8 * *rate)) {
    cells["load"] = "poisson";
    cells["rate"] = fmt::format("{}", *rate);
  } else {
    cells["load"] = "closed";
    cells["concurrency"] = std::to_string(result.count("max_concurrency", completed));
  }
}

// vLLM serves one replica unless it is told otherwise, so the devices left over are
// tensor-parallel.
void complete_layout(Cells& cells, const Catalog& catalog) {
  if (!cells["tp"].empty()) return;
  const auto count = [&](const char* column) {
    return cells[column].empty() ? 1 : parse_count(cells[column], column);
  };
  const Count devices = product(count("chips"), catalog.chip(cells["chip"]).devices);
  cells["tp"] = std::to_string(std::max<Count>(1, devices / product(count("pp"), count("dp"))));
}

Cells cells_of(const Fields& result, const GivenCells& given) {
  if (!result.has("output_throughput")) {
    refuse("{} has no output_throughput, so it is not a result of `vllm bench serve`",
           result.origin());
  }
  Cells cells{{"engine", "vllm"},
              {"model", result.text("model_id", "")},
              {"statistic", "mean"},
              {"tpot_kind", "per-request"}};
  add_load(result, cells);
  for (const auto& [column, key] :
       {std::pair{"output_tokens_per_s", "output_throughput"}, std::pair{"ttft_ms", "mean_ttft_ms"},
        std::pair{"tpot_ms", "mean_tpot_ms"}}) {
    if (result.number(key, 0) > 0) cells[column] = fmt::format("{}", result.number(key));
  }
  // Arrivals are modelled as Poisson, and bursts of another kind change the wait for a first token.
  if (cells["load"] == "poisson" && result.number("burstiness", 1) != 1) cells.erase("ttft_ms");
  if (const std::string stamp = result.text("date", ""); stamp.find('-') == 8) {  // 20260131-120000
    cells["date"] = stamp.substr(0, 4) + "-" + stamp.substr(4, 2);
  }
  for (const std::string& column : setting_columns()) {
    if (!result.has(column)) continue;
    const Value& value = result.value().at(column);
    cells[column] = value.is_number() ? to_json(value, false) : result.text(column);
  }
  for (const auto& [column, value] : given) {
    cells[setting_columns()[choose("serving column", column, setting_columns())]] = value;
  }
  for (const char* column : {"chip", "chips", "model"}) {
    if (!cells[column].empty()) continue;
    refuse("{} does not say which {} served it. Add --{}", result.origin(), column, column);
  }
  return cells;
}

}  // namespace

Measurements parse_vllm_benchmark(std::string_view text, const std::string& origin,
                                  const GivenCells& given, const Catalog& catalog) {
  const TableKind& kind = table_kind("serving");
  // The published table's header has every column.
  const auto header = std::make_shared<TableHeader>(*builtin_measurements(kind)->table.header);
  header->origin = origin;
  Measurements measurements{&kind, {header}};
  for (const Value& result : results_in(text, origin)) {
    Cells cells = cells_of(Fields(result, origin), given);
    complete_layout(cells, catalog);
    Row& row =
        measurements.table.rows.emplace_back(header, std::ssize(measurements.table.rows) + 1);
    cells["id"] = fmt::format("{} #{}", origin.substr(origin.rfind('/') + 1), row.line);
    cells["group"] = "vllm-benchmark";
    for (const std::string& column : header->names) row.cells.push_back(cells[column]);
  }
  return measurements;
}

}  // namespace flopcast
