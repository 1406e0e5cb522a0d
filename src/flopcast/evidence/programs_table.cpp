// Whole programs: vision, language and diffusion models that a library builds from a name. The
// programs themselves are too large to carry, so `python -m flopcast.measured_programs` writes them
// into the folder of models, with an index.csv that lists each row's parts and their calls.
#include <unistd.h>

#include <map>

#include "flopcast/compiler/source.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/evidence/table_kind.hpp"
#include "flopcast/fabric/fabric.hpp"
#include "flopcast/graph/reader.hpp"
#include "flopcast/profile/profile.hpp"

namespace flopcast {
namespace {

struct Part {
  std::vector<std::pair<PricedLaunch, double>> kernels;  // The distinct ones, and their launches.
  double calls = 1;
  Seconds all_reduce;

  Seconds time(const ProgramFit& fit) const {
    Seconds device, issuing;
    for (const auto& [kernel, count] : kernels) {
      device += count * fit.cost(kernel).time;
      issuing += count * fit.issue(kernel.routine);
    }
    return calls * fit.with_all_reduce(ProgramFit::paced(device, issuing), all_reduce);
  }
};

Part part_of(const Profile& profile, double calls) {
  std::map<std::tuple<Routine, Seconds, Seconds, double>, std::size_t> places;
  Part part{.calls = calls};
  for (const KernelProfile& kernel : profile.kernels) {
    const PricedLaunch& alone = kernel.alone;
    const auto [place, is_new] = places.try_emplace(
        {alone.routine, alone.cost.time, alone.cost.memory, alone.cached_share}, places.size());
    if (is_new) part.kernels.emplace_back(alone, 0);
    part.kernels[place->second].second += kernel.calls;
  }
  return part;
}

Table index_in(const std::string& folder) {
  const std::string path = folder + "/index.csv";
  if (folder.empty() || access(path.c_str(), F_OK) != 0) {
    refuse(
        "its program is not built. Run `python -m flopcast.measured_programs TABLE DIR`, and give "
        "--models DIR");
  }
  return read_table(path, {{"id", "program", "calls"}});
}

// TPUs have one maker and one stack, so half the levels of their scopes tell nothing apart.
std::vector<FitScope> scopes_of(const Chip& chip, const CompilerStack& stack) {
  std::vector scopes{fit_scope(stack_root(chip), stack_scope(chip, stack), stack_parameters()),
                     fit_scope(program_chip_root(chip), program_chip_scope(chip, stack),
                               program_chip_parameters())};
  for (FitScope& scope : scopes) {
    for (Parameter& parameter : scope.parameters)
      parameter.spread /= chip.kind == ChipKind::tpu ? 2 : 1;
  }
  return scopes;
}

Case prepare(const Row& row, const Setting& setting) {
  const Chip& chip = setting.catalog.chip(row.text("chip"));
  const Calibration& calibration = setting.catalog.calibration;
  const CompilerStack& stack = find_compiler_stack(row.text("stack"));
  Target target{&chip, &stack, parse_format(row.text("precision"))};
  if (!row.text("layout").empty()) target.channels_last = row.word("layout") == "nhwc";
  const Count chips = row.required_count("chips");
  // With fewer samples than chips, the model was sharded in a way that the row does not give. It is
  // forecast as equal shares without collectives, which says nothing of a profile's range.
  const bool is_sharded = row.required_count("batch") < chips;

  std::vector<Part> parts;
  bool fits = true;
  for (const Row& entry : index_in(setting.models).rows) {
    if (entry.text("id") != row.text("id")) continue;
    const Module program =
        read_program_file(fmt::format("{}/{}", setting.models, entry.text("program")));
    const Profile profile = profile_program(program, target, calibration);
    const double calls = entry.required_number("calls");
    fits = fits && (profile.fits() || is_sharded);
    Part& part = parts.emplace_back(part_of(profile, calls / static_cast<double>(chip.devices)));
    if (!is_training(program) || chips == 1) continue;
    const Collective gradients{CollectiveOp::all_reduce, gradient_bytes(program),
                               chips * chip.devices};
    part.all_reduce = Fabric(chip, calibration, {.chips = chips}).cost(gradients).time;
  }
  if (parts.empty()) refuse("{}/index.csv lists no program for it", setting.models);
  return {.model = std::string(row.text("model")),
          .chip = chip.id,
          .stack = is_sharded ? stack.name + "-sharded" : stack.name,
          .scopes = scopes_of(chip, stack),
          .fits = fits,
          .forecast = [&chip, &stack, parts = std::move(parts)](Trial& trial) {
            const ProgramFit& fit = trial.once(
                "program fit", [&] { return ProgramFit(trial.calibration(), chip, stack); });
            Seconds total;
            for (const Part& part : parts) total += part.time(fit);
            return std::vector{total / unit::ms};
          }};
}

}  // namespace

TableKind programs_table() {
  return {.name = "programs",
          .family = "programs",
          .columns = {"chip", "chips", "library", "model", "stack", "precision", "batch", "scope"},
          .figures = {{"step_time_ms", 0.07}},
          .level = Level::end_to_end,
          .rows_per_group = 15,
          .on_request = true,
          .prepare = prepare};
}

}  // namespace flopcast
