#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/commands/table_options.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/evidence/kernel_options.hpp"
#include "flopcast/report/predict_report.hpp"

namespace flopcast {
namespace {

Document run(const Arguments& arguments) {
  const Catalog catalog = catalog_from(arguments);
  const std::string path = *arguments.text("table");
  const Measurements table = read_measurements(path);
  if (table.table.rows.empty()) refuse("{} has a header but no rows", path);
  warn_of_unknown_options(table, arguments.warnings);
  return predict_report(*table.kind, predict(table, {catalog, models_from(arguments)}));
}

}  // namespace

Command predict_command() {
  return {"predict", "Forecast every row of a table of runs or kernels",
          "flopcast predict runs.csv --format csv",
          combined({{{"table", "FILE", "A table in any layout of docs/measurements.md",
                      Option::Kind::positional, true},
                     models_option()},
                    catalog_options()}),
          run};
}

}  // namespace flopcast
