#include <filesystem>

#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/decision/scenario_file.hpp"
#include "flopcast/report/decision_report.hpp"

namespace flopcast {
namespace {

Document init(const std::optional<std::string>& path) {
  const std::string text = starter_scenario();
  if (!path) return {"A scenario", {Verbatim{"", text}}, Value::object({{"scenario", text}})};
  if (std::error_code unreadable; std::filesystem::exists(*path, unreadable)) {
    refuse("{} already exists; name a new file, or leave out --init to decide on it", *path);
  }
  write_file(*path, text);
  return {"A scenario",
          {Paragraph{fmt::format("Wrote {0}. Edit it, then run: flopcast decide {0}", *path)}},
          Value::object({{"scenario", text}, {"file", *path}})};
}

Document run(const Arguments& arguments) {
  const auto path = arguments.text("scenario");
  if (arguments.flag("init")) return init(path);
  if (!path) refuse("decide needs a scenario file. To start one: flopcast decide --init my.toml");
  const Catalog catalog = catalog_from(arguments);
  const Scenario scenario = parse_scenario(read_text(*path, settings_size_limit), *path, catalog);
  return decision_report(decide(scenario, catalog),
                         arguments.flag("explain") || arguments.has("html"));
}

}  // namespace

Command decide_command() {
  using enum Option::Kind;
  return {"decide", "Rank TPU, GPU, mixed, owned and API options for a team by total cost",
          "flopcast decide --init my.toml && flopcast decide my.toml",
          combined(
              {{{"scenario", "FILE", "The team's work, constraints and rates (TOML)", positional},
                {"init", "", "Write a commented scenario to FILE, or print it", flag},
                {"explain", "", "Show every plan, every chip left out and every assumption", flag}},
               catalog_options()}),
          run};
}

}  // namespace flopcast
