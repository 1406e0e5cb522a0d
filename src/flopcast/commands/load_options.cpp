#include "flopcast/commands/load_options.hpp"

#include <array>

#include "flopcast/commands/option_limits.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/serving/trace.hpp"

namespace flopcast {
namespace {

constexpr Count most_clients = 10'000'000, most_requests = 1'000'000'000'000;
constexpr double least_rate = 1e-6, most_rate = 1e9;

Load trace_from(const Arguments& arguments) {
  for (const char* option : {"input", "output", "lengths", "shared-prefix"}) {
    if (arguments.has(option))
      refuse("--{}: a trace has its own lengths and prefixes; leave it out", option);
  }
  std::optional<Seconds> time_unit;
  if (const auto text = arguments.text("time-unit")) {
    constexpr std::array seconds{1.0, 1e-3, 1e-6, 1e-9};
    time_unit = Seconds(seconds[choose("time unit", *text, {"s", "ms", "us", "ns"})]);
  }
  return load_of(std::make_shared<Trace>(read_trace(*arguments.text("trace"), time_unit)));
}

}  // namespace

std::vector<Option> load_options() {
  return {
      {"input", "N", "Mean tokens in a prompt"},
      {"output", "N", "Mean tokens in an answer"},
      {"lengths", "SPREAD", "fixed (default), narrow (within 11%) or wide (chat, heavy-tailed)"},
      {"rate", "PER_S", "Load: requests a second, arriving at random"},
      {"concurrency", "N", "Load: clients that each ask again as soon as they are answered"},
      {"requests", "N", "Load: an offline job of this many requests"},
      {"batch", "N", "Load: one batch, started together"},
      {"trace", "FILE", "Load: a request log, as CSV or JSON Lines"},
      {"time-unit", "UNIT", "Of plain numbers in the trace's time column: s, ms, us or ns"},
      {"shared-prefix", "N", "Tokens that every prompt begins with"},
      {"seed", "N", "For the drawn arrivals and lengths (default 1)"}};
}

Load load_from(const Arguments& arguments) {
  std::vector<std::string> given;
  for (const std::string option : {"rate", "concurrency", "requests", "batch", "trace"}) {
    if (arguments.has(option)) given.push_back("--" + option);
  }
  if (given.size() > 1) refuse("{} are different loads; give one of them", join(given, " and "));
  if (given.empty())
    refuse(
        "say what the load is: --rate 50, --concurrency 64, --requests 1M, --batch 32 or --trace "
        "FILE");
  if (arguments.has("trace")) return trace_from(arguments);
  if (arguments.has("time-unit")) refuse("--time-unit is for a --trace");

  const auto input = count_up_to(arguments, "input", length_limit),
             output = count_up_to(arguments, "output", length_limit);
  if (!input || !output) refuse("say how long requests are, in tokens: --input 1000 --output 250");
  const std::string spread = arguments.text("lengths").value_or("fixed");
  Load load{.input = named_lengths(static_cast<double>(*input), spread),
            .output = named_lengths(static_cast<double>(*output), spread),
            .shared_prefix = arguments.count("shared-prefix", 0).value_or(0),
            .seed = static_cast<std::uint64_t>(arguments.count("seed", 0).value_or(1))};
  if (load.shared_prefix >= *input)
    refuse("--shared-prefix {} is part of the prompt, so it must be less than --input {}",
           load.shared_prefix, *input);
  if (const auto rate = arguments.positive("rate")) {
    if (*rate < least_rate || *rate > most_rate)
      refuse(
          "--rate: {:g} is outside the limits of one in a million seconds and a billion a second",
          *rate);
    load.rate = Hertz(*rate);
  } else if (arguments.has("requests")) {
    load.kind = LoadKind::offline;
    load.requests = *count_up_to(arguments, "requests", most_requests);
  } else {
    load.kind = arguments.has("batch") ? LoadKind::batch : LoadKind::closed;
    load.concurrency =
        *count_up_to(arguments, arguments.has("batch") ? "batch" : "concurrency", most_clients);
  }
  return load;
}

double percentile_from(const Arguments& arguments) {
  const std::string text = lower(arguments.text("percentile").value_or("90"));
  const double number = parse_number(text.substr(text.starts_with('p') ? 1 : 0), "--percentile");
  const double share = number > 1 ? number / 100 : number;
  if (share < 0.5 || share > 0.9991) refuse("--percentile: {} is not from 50 to 99.9", text);
  return share;
}

}  // namespace flopcast
