// Convolutions and pooling timed alone, over square images with "same" padding. They are a
// framework's operators rather than a chip's kernels, so each row is a program of one instruction,
// and it fits what whole programs use: the stack's convolutions against the chip's matmuls.
#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/evidence/kernel_bench.hpp"
#include "flopcast/evidence/measured.hpp"
#include "flopcast/graph/reader.hpp"
#include "flopcast/profile/profile.hpp"

namespace flopcast {
namespace {

std::string program_text(const Row& row, Format format) {
  const bool pools = choose("op", row.text("op"), {"convolution", "max-pool"}) == 1;
  const Count channels = row.required_count("channels"), groups = row.count("groups").value_or(1);
  const Count side = row.required_count("side"), stride = row.count("stride").value_or(1);
  const Count window = row.required_count("window"), pad = window / 2;
  if (channels % groups != 0) row.refuse_cell("groups", "does not divide the channels");
  const char* instructions =
      pools
          ? R"(
  least = {type}[] constant(-inf)
  ROOT y = {type}[{batch},{out},{out},{channels}] reduce-window(x, least), to_apply=greater, )"
            R"(window={{size=1x{window}x{window}x1 stride=1x{stride}x{stride}x1 pad=0_0x{pad}_{pad}x{pad}_{pad}x0_0}})"
          : R"(
  w = {type}[{window},{window},{inputs},{filters}] parameter(1)
  ROOT y = {type}[{batch},{out},{out},{filters}] convolution(x, w), dim_labels=b01f_01io->b01f, )"
            R"(feature_group_count={groups}, window={{size={window}x{window} stride={stride}x{stride} pad={pad}_{pad}x{pad}_{pad}}})";
  const std::string text = std::string(R"(HloModule operator
greater {{
  a = {type}[] parameter(0)
  b = {type}[] parameter(1)
  ROOT c = {type}[] maximum(a, b)
}}
ENTRY main {{
  x = {type}[{batch},{side},{side},{channels}] parameter(0))") +
                           instructions + "\n}}\n";
  using fmt::arg;
  const char* type = format == Format::bf16 ? "bf16" : format == Format::fp16 ? "f16" : "f32";
  return fmt::format(
      fmt::runtime(text), arg("type", type), arg("batch", row.count("batch").value_or(1)),
      arg("side", side), arg("out", sum(side, 2 * pad - window) / stride + 1),
      arg("channels", channels), arg("inputs", channels / groups), arg("groups", groups),
      arg("filters", pools ? channels : row.required_count("filters")), arg("window", window),
      arg("stride", stride), arg("pad", pad));
}

Case prepare(const Row& row, const Setting& setting) {
  const Chip& chip = setting.catalog.chip(row.text("chip"));
  const Format format = format_in(row, "dtype");
  if (bits(format) < 16 || bits(format) > 32) row.refuse_cell("dtype", "must be of 16 or 32 bits");
  const CompilerStack& stack = find_compiler_stack(stack_of_library(row.word("library")));
  Target target{&chip, &stack};
  target.channels_last = chip.kind != ChipKind::cpu || stack.fuses;  // As `measure` lays them out.
  const Profile profile = profile_program(read_program(program_text(row, format), row.where()),
                                          target, setting.catalog.calibration);
  std::vector<PricedLaunch> launches;
  for (const KernelProfile& kernel : profile.kernels) launches.push_back(kernel.alone);
  // The chip's other factors are for matmuls and transfers, which the kernel tables settle.
  FitScope of_chip = fit_scope(program_chip_root(chip), program_chip_scope(chip, stack),
                               program_chip_parameters());
  std::erase_if(of_chip.parameters, [](const Parameter& p) { return p.name != "convolution"; });
  return {.chip = chip.id,
          .stack = stack.name,
          .scopes = {fit_scope(stack_root(chip), stack_scope(chip, stack), stack_parameters()),
                     of_chip},
          .forecast = [&chip, &stack, launches](Trial& trial) {
            const ProgramFit& fit = trial.once(
                "program fit", [&] { return ProgramFit(trial.calibration(), chip, stack); });
            Seconds total;
            for (const PricedLaunch& launch : launches) total += fit.cost(launch).time;
            return std::vector{total / unit::us};
          }};
}

}  // namespace

TableKind convolution_table() {
  return {.name = "convolution",
          .family = "convolutions",
          .columns = {"chip", "op", "side", "channels", "window"},
          .figures = {{"time_us", 0.07}},
          .on_request = true,
          .prepare = prepare};
}

}  // namespace flopcast
