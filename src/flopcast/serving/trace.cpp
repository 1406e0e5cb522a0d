#include "flopcast/serving/trace.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/table.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/core/value.hpp"
#include "flopcast/core/work_loop.hpp"
#include "flopcast/serving/timestamp.hpp"

namespace flopcast {
namespace {

using Names = std::vector<std::string>;

const Names time_names{"timestamp",    "time",        "arrival",    "arrived_at",
                       "arrival_time", "timestamp_s", "time_s",     "arrival_s",
                       "timestamp_ms", "time_ms",     "arrival_ms", "created_at"};
const Names input_names{"input_tokens",   "input",         "input_length",      "ContextTokens",
                        "Request tokens", "prompt_tokens", "num_prefill_tokens"};
const Names output_names{"output_tokens",    "output",          "output_length",
                         "GeneratedTokens",  "Response tokens", "completion_tokens",
                         "num_decode_tokens"};

constexpr Count progress_lines = 1 << 16;
constexpr double latest_unix_time = 1e11;  // Beyond it, a time since 1970 is not in seconds.

// The three columns, or keys, that matter.
struct Columns {
  std::size_t time = 0, input = 0, output = 0;
  std::string layout;
  Seconds unit = unit::second;
};

std::size_t column_of(const Names& names, const Names& known, std::string_view meaning,
                      const std::string& where) {
  std::vector<std::size_t> found;
  for (const std::string& name : known) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (folded(names[i]) == folded(name)) found.push_back(i);
    }
  }
  if (found.empty()) refuse("{}: there is no {}; call it one of {}", where, meaning, join(known));
  if (found.size() > 1) {
    refuse("{}: both '{}' and '{}' could be the {}; remove or rename one", where, names[found[0]],
           names[found[1]], meaning);
  }
  return found.front();
}

Columns columns_of(const Names& names, const std::string& where, std::optional<Seconds> time_unit) {
  Columns columns{column_of(names, time_names, "arrival time", where),
                  column_of(names, input_names, "input length", where),
                  column_of(names, output_names, "output length", where), "plain"};
  const std::string time = folded(names[columns.time]), input = folded(names[columns.input]);
  if (input == "contexttokens") columns.layout = "Azure";
  if (input == "requesttokens") columns.layout = "BurstGPT";
  if (input == "inputlength" && time == "timestamp") columns.layout = "Mooncake";
  const bool milliseconds = columns.layout == "Mooncake" || time.ends_with("ms");
  columns.unit = time_unit.value_or(milliseconds ? unit::ms : unit::second);
  return columns;
}

// What reading the month first adds to the times, from one request on.
struct Shift {
  std::size_t from = 0;
  Count line = 0;
  double seconds = 0;
};

class TraceBuilder {
 public:
  explicit TraceBuilder(const std::string& origin) : trace_{.origin = origin} {}

  // Whether the request is kept.
  bool add(Count line, Seconds time, const std::optional<Timestamp>& date, Count input,
           Count output) {
    const bool dated = date.has_value();
    if (dated) time = note_date(line, *date, input > 0 && output > 0);
    if (std::max(input, output) > length_limit) {
      refuse("{}, line {}: {} tokens is more than the limit of 100 million", trace_.origin, line,
             std::max(input, output));
    }
    if (dated_.value_or(dated) != dated) {
      refuse("{}, line {}: dates and plain numbers are mixed in the time column; use one of them",
             trace_.origin, line);
    }
    if (!dated && std::abs(time.value()) > latest_unix_time) {
      refuse(
          "{}, line {}: the time {:.0f} s is too large. If the column is not in seconds, say so "
          "with --time-unit ms, us or ns",
          trace_.origin, line, time.value());
    }
    dated_ = dated;
    const bool answered = input > 0 && output > 0;
    if (answered) {
      trace_.requests.push_back(
          {time, static_cast<std::int32_t>(input), static_cast<std::int32_t>(output)});
    }
    trace_.failed += answered ? 0 : 1;
    return answered;
  }

  // The blocks of the request that was just added.
  void add_blocks(const std::vector<Value>& ids, const std::string& where) {
    trace_.block_starts.resize(trace_.requests.size(), trace_.blocks.size());
    for (const Value& id : ids) {
      const auto number = id.is_number()                   ? id.number()
                          : id.kind() == Value::Kind::text ? to_number(id.text())
                                                           : std::nullopt;
      if (!number && id.kind() != Value::Kind::text)
        refuse("{}: hash_ids must be numbers or text", where);
      const bool small = number && std::abs(*number) < 0x1p53;
      trace_.blocks.push_back(small ? std::hash<double>()(*number)
                                    : std::hash<std::string>()(to_json(id, false)));
    }
  }

  Trace finish(const std::string& layout) && {
    if (trace_.requests.empty())
      refuse("{}: there is no request with an input and an output", trace_.origin);
    trace_.layout = layout;
    settle_dates();
    if (!trace_.block_starts.empty())
      trace_.block_starts.resize(trace_.requests.size() + 1, trace_.blocks.size());
    const auto earlier = [](const Request& a, const Request& b) { return a.arrival < b.arrival; };
    if (!std::is_sorted(trace_.requests.begin(), trace_.requests.end(), earlier)) sort();
    const Seconds first = trace_.requests.front().arrival;
    for (Request& request : trace_.requests) request.arrival -= first;
    return std::move(trace_);
  }

 private:
  // Dates are read day first, with the other reading kept as a difference until one proves wrong.
  Seconds note_date(Count line, const Timestamp& date, bool kept) {
    day_first_ = day_first_ && date.day_first;
    month_first_ = month_first_ && date.month_first;
    if (!day_first_ && !month_first_) {
      refuse(
          "{}, line {}: some dates have the day first and some the month; write all as 2026-01-31",
          trace_.origin, line);
    }
    const double time = date.day_first.value_or(date.month_first.value_or(0));
    const double shift = std::round(date.month_first.value_or(time) - time);
    if (kept && (shifts_.empty() || shifts_.back().seconds != shift))
      shifts_.push_back({trace_.requests.size(), line, shift});
    return Seconds(time);
  }

  // Within one day the order does not matter, since only the gaps between requests do.
  void settle_dates() {
    if (day_first_ && month_first_ && shifts_.size() > 1) {
      refuse(
          "{}, line {}: the dates could have the day or the month first; write them as 2026-01-31",
          trace_.origin, shifts_[1].line);
    }
    for (std::size_t i = 0; !day_first_ && i < shifts_.size(); ++i) {
      const std::size_t end = i + 1 < shifts_.size() ? shifts_[i + 1].from : trace_.requests.size();
      for (std::size_t r = shifts_[i].from; r < end; ++r)
        trace_.requests[r].arrival += Seconds(shifts_[i].seconds);
    }
  }

  // Logs are often written as requests finish.
  void sort() {
    const Trace logged = trace_;
    std::vector<std::size_t> order(logged.requests.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
      return logged.requests[a].arrival < logged.requests[b].arrival;
    });
    trace_.blocks.clear();
    for (std::size_t to = 0; to < order.size(); ++to) {
      trace_.requests[to] = logged.requests[order[to]];
      if (logged.block_starts.empty()) continue;
      trace_.block_starts[to] = trace_.blocks.size();
      trace_.blocks.insert(trace_.blocks.end(),
                           logged.blocks.data() + logged.block_starts[order[to]],
                           logged.blocks.data() + logged.block_starts[order[to] + 1]);
    }
  }

  Trace trace_;
  std::optional<bool> dated_;
  bool day_first_ = true, month_first_ = true;
  std::vector<Shift> shifts_;
};

constexpr std::string_view bad_time =
    "is neither a number nor a date such as 2026-01-31 23:59:59.5";

Trace parse_rows(std::string_view text, const std::string& origin,
                 std::optional<Seconds> time_unit) {
  Layouts layouts;
  for (const std::string& input : input_names) {
    for (const std::string& output : output_names) layouts.push_back({input, output});
  }
  const auto lines = static_cast<double>(std::count(text.begin(), text.end(), '\n') + 1);
  TraceBuilder builder(origin);
  std::optional<Columns> columns;
  for_each_row(text, origin, layouts, [&](const Row& row) {
    const Names& names = row.header->names;
    if (!columns) columns = columns_of(names, origin, time_unit);
    if (row.line % progress_lines == 0)
      report_progress("Reading the trace", static_cast<double>(row.line) / lines);
    for (const std::size_t column : {columns->time, columns->input, columns->output}) {
      if (row.cells[column].empty())
        row.refuse_cell(names[column], "is empty; fill it in or remove the line");
    }
    const std::string& cell = row.cells[columns->time];
    const auto date = parse_timestamp(cell);
    if (!date && cell.find_first_of(":/") != std::string::npos)
      row.refuse_cell(names[columns->time], bad_time);
    builder.add(row.line, date ? Seconds{} : *row.number(columns->time) * columns->unit, date,
                *row.count(columns->input, 0), *row.count(columns->output, 0));
  });
  return std::move(builder).finish(columns ? columns->layout : "");
}

Count tokens_in(const Value& record, std::size_t key, const std::string& where) {
  const Value& value = record.items()[key];
  if (value.kind() == Value::Kind::integer && value.integer() >= 0) return value.integer();
  return parse_count(value.kind() == Value::Kind::text ? value.text() : to_json(value, false),
                     where + ", " + record.keys()[key], 0);
}

Trace parse_lines(std::string_view text, const std::string& origin,
                  std::optional<Seconds> time_unit) {
  TraceBuilder builder(origin);
  Columns columns;
  Names keys;
  std::size_t start = 0;
  for (Count line = 1; start < text.size(); ++line) {
    const std::size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    const std::string_view content = trim(text.substr(start, end - start));
    start = end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
    if (content.empty()) continue;
    if (line % progress_lines == 0)
      report_progress("Reading the trace", ratio(Count(start), std::ssize(text)));
    const std::string where = fmt::format("{}, line {}", origin, line);
    if (!content.starts_with('{') || !content.ends_with('}')) {
      refuse("{}: a line of JSON Lines must be one whole object, not '{:.40}'", where,
             printable(content));
    }
    const Value record = parse_json(content, where);
    if (keys.empty() || record.keys() != keys) {
      keys = record.keys();
      columns = columns_of(keys, where, time_unit);
    }
    const Value& time = record.items()[columns.time];
    const std::string_view spelt = time.kind() == Value::Kind::text ? trim(time.text()) : "";
    const auto date = parse_timestamp(spelt);
    const auto number = time.is_number() ? time.number() : to_number(spelt);
    if (!date && !(number && std::isfinite(*number))) {
      refuse("{}: {} {:.40} {}", where, keys[columns.time], to_json(time, false), bad_time);
    }
    const bool kept = builder.add(line, date ? Seconds{} : *number * columns.unit, date,
                                  tokens_in(record, columns.input, where),
                                  tokens_in(record, columns.output, where));
    const Value* blocks = record.find("hash_ids");
    if (kept && blocks != nullptr) builder.add_blocks(blocks->items(), where);
  }
  return std::move(builder).finish(columns.layout);
}

}  // namespace

Trace parse_trace(std::string_view text, const std::string& origin,
                  std::optional<Seconds> time_unit) {
  const std::string_view content = trim(text);
  if (content.starts_with('[')) {
    refuse("{}: this is one JSON list. Write one object a line instead, as `jq -c '.[]'` does",
           origin);
  }
  return (content.starts_with('{') ? parse_lines : parse_rows)(text, origin, time_unit);
}

Trace read_trace(const std::string& path, std::optional<Seconds> time_unit) {
  return parse_trace(read_text(path), path, time_unit);
}

}  // namespace flopcast
