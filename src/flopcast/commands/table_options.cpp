#include "flopcast/commands/table_options.hpp"

#include <unistd.h>

#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/evidence/kernel_options.hpp"
#include "flopcast/evidence/vllm_benchmark.hpp"

namespace flopcast {
namespace {

GivenCells given_cells(const Arguments& arguments) {
  GivenCells cells;
  for (const char* column : {"chip", "chips", "model"}) {
    if (const auto value = arguments.text(column)) cells.emplace_back(column, *value);
  }
  for (const std::string& setting : arguments.texts("set")) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) refuse("--set '{}' must be COLUMN=VALUE, as in tp=4", setting);
    cells.emplace_back(trim(setting.substr(0, equals)), trim(setting.substr(equals + 1)));
  }
  return cells;
}

}  // namespace

Option models_option() {
  return {"models", "DIR", "Where <model>.json is, for models that are not built in"};
}

std::string models_from(const Arguments& arguments) {
  std::string folder = arguments.text("models").value_or("");
  if (!folder.empty() && access((folder + "/.").c_str(), F_OK) != 0) {
    refuse("--models: there is no folder {}", folder);
  }
  return folder;
}

std::vector<Option> table_options() {
  using enum Option::Kind;
  return {
      {"files", "FILE", "Tables of measurements, or the JSON that vLLM's benchmark saves",
       positional_list},
      {"tables", "DIR", "Without files: a folder of <table>.csv, beside the built-in ones"},
      {"only", "NAME", "Without files: only this table or family, such as training", list},
      models_option(),
      {"exact", "", "Fit every cross-validation fold from scratch; far slower", flag},
      {"chip", "NAME", "For vLLM's JSON: the chip that served"},
      {"chips", "N", "For vLLM's JSON: how many, all tensor-parallel unless --set says otherwise"},
      {"model", "MODEL", "For vLLM's JSON: the model, in place of its model_id"},
      {"set", "COLUMN=VALUE", "For vLLM's JSON: any other serving column, such as kv=fp8", list},
  };
}

std::vector<Measurements> tables_from(const Arguments& arguments, const Catalog& catalog) {
  const GivenCells given = given_cells(arguments);
  std::vector<Measurements> tables;
  bool any_json = false;
  for (const std::string& path : arguments.texts("files")) {
    const std::string text = read_text(path);
    const bool json = path.ends_with(".json") || trim(text).find_first_of("{[") == 0;
    any_json = any_json || json;
    tables.push_back(json ? parse_vllm_benchmark(text, path, given, catalog)
                          : parse_measurements(text, path));
  }
  if (!given.empty() && !any_json) {
    refuse("--chip, --chips, --model and --set describe vLLM's JSON; a table has its own columns");
  }
  if (tables.empty()) {
    tables = gather_measurements(arguments.text("tables").value_or(""), arguments.words("only"));
  } else if (arguments.has("tables") || arguments.has("only")) {
    refuse("give either files, or --tables and --only, but not both");
  }
  for (const Measurements& table : tables) warn_of_unknown_options(table, arguments.warnings);
  return tables;
}

StudyPlan plan_from(const Arguments& arguments) {
  return {.models = models_from(arguments),
          .folds = arguments.flag("exact") ? Folds::exact : Folds::linear};
}

void require_residuals(const std::vector<Residual>& residuals,
                       const std::vector<RowError>& errors) {
  if (!residuals.empty()) return;
  if (!errors.empty()) refuse("no row can be used. {}: {}", errors[0].id, errors[0].error);
  refuse("no row has a measurement. Fill in a measured column, such as step_time_s or time_us");
}

}  // namespace flopcast
