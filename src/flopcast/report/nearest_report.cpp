#include "flopcast/report/nearest_report.hpp"

#include <cmath>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

std::string sentence(const PublishedRun& run) {
  std::vector<std::string> settings{run.stack, run.format}, results;
  for (const auto& [column, size] : run.sizes) {
    settings.push_back(fmt::format("{} {}", column, show_count(std::llround(size))));
  }
  if (!run.date.empty()) settings.push_back(run.date);
  for (const auto& [column, measured, forecast] : run.results) {
    results.push_back(fmt::format("{} {}", column, show_figure(measured)));
    if (forecast) results.back() += fmt::format(" (forecast {})", show_figure(*forecast));
  }
  return fmt::format("{} on {} x {} ({}) measured {}. {}", run.model, show_count(run.chips),
                     run.chip, join(settings), join(results), run.source);
}

Value record(const PublishedRun& run) {
  Value result = Value::object({{"id", run.id},
                                {"source", run.source},
                                {"date", run.date},
                                {"model", run.model},
                                {"chip", run.chip},
                                {"chips", run.chips},
                                {"stack", run.stack},
                                {"format", run.format}});
  for (const auto& [column, size] : run.sizes) result.append(column, size);
  for (const auto& [column, measured, forecast] : run.results) {
    result.append(column, Value::object({{"measured", measured}, {"forecast", forecast}}));
  }
  return result;
}

}  // namespace

Notes nearest_notes(std::string title, const std::vector<PublishedRun>& runs) {
  Notes notes{std::move(title)};
  for (const PublishedRun& run : runs) notes.items.push_back(sentence(run));
  if (runs.empty()) notes.items.emplace_back("No run on this kind of chip has been published.");
  return notes;
}

Value nearest_records(const std::vector<PublishedRun>& runs) {
  Value records = Value::array();
  for (const PublishedRun& run : runs) records.push(record(run));
  return records;
}

}  // namespace flopcast
