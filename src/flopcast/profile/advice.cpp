#include "flopcast/profile/advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>

#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr double noticeable_share = 0.05;

// What some kernels lose in all, and the one that loses most.
struct Loss {
  Seconds total;
  const KernelProfile* worst = nullptr;
};

class Adviser {
 public:
  Adviser(const Profile& profile, const Device& device, const ProgramFit& fit)
      : profile_(profile), device_(device), fit_(fit), chip_(device.chip()) {}

  std::vector<Advice> run() {
    memory();
    foreign_kernels();
    control_flow();
    formats();
    const auto firm = std::ssize(advice_);
    padding();
    small_batches();
    wide_arithmetic();
    waits();
    memory_passes();
    std::stable_sort(advice_.begin() + firm, advice_.end(),
                     [](const Advice& a, const Advice& b) { return a.cost > b.cost; });
    return std::move(advice_);
  }

 private:
  Loss loss(const std::function<Seconds(const KernelProfile&)>& of_one_launch) const {
    Loss result;
    Seconds most;
    for (const KernelProfile& kernel : profile_.kernels) {
      const Seconds lost = kernel.calls * std::max(of_one_launch(kernel), Seconds{});
      result.total += lost;
      if (lost > most) result.worst = &kernel;
      most = std::max(most, lost);
    }
    return result;
  }

  Loss time_in(std::initializer_list<Routine> routines) const {
    return loss([&](const KernelProfile& kernel) {
      return std::ranges::count(routines, kernel.alone.routine) > 0 ? kernel.cost.time : Seconds{};
    });
  }

  bool matters(Seconds cost) const { return cost >= noticeable_share * profile_.time.value; }

  std::string amount(Seconds cost) const {
    return fmt::format("{} ({})", show(cost), show_percent(cost / profile_.time.value));
  }

  static std::string example(const Loss& loss) {
    return fmt::format("{} ({})", printable(loss.worst->name()), describe(loss.worst->kernel));
  }

  template <class... Args>
  void say(const char* topic, Seconds cost, fmt::format_string<Args...> text, Args&&... args) {
    advice_.push_back({topic, fmt::format(text, std::forward<Args>(args)...), cost});
  }

  void memory() {
    if (profile_.fits()) return;
    const bool weights_fit = Bytes(profile_.memory.arguments) < profile_.capacity;
    say("memory", {}, "It does not fit: it needs {} of the {} that a device has, {} of it for {}",
        show(Bytes(profile_.memory.peak)), show(profile_.capacity),
        show(Bytes(profile_.memory.arguments)),
        weights_fit ? "weights and inputs. Use a smaller batch, or recompute activations."
                    : "weights and inputs. Shard it, or use a narrower precision.");
  }

  void foreign_kernels() {
    for (const UnmodelledOperation& operation : profile_.not_modelled) {
      if (operation.written_for && operation.written_for != chip_.kind) {
        const bool cuda = operation.written_for == ChipKind::gpu;
        say("custom-call", {},
            "{} is a custom {} kernel and cannot move to a {}: rewrite it in plain operations{}.",
            operation.name, cuda ? "CUDA" : "TPU",
            chip_.kind == ChipKind::tpu ? "TPU" : (cuda ? "CPU" : "chip of this kind"),
            chip_.kind == ChipKind::tpu ? " or in Pallas" : "");
      } else {
        say("not-modelled", {},
            "{} is not modelled. It is given one pass over its operands, so the time is too low if "
            "it does more.",
            operation.name);
      }
    }
  }

  void control_flow() {
    const std::string waiting = profile_.round_trips > 0
                                    ? fmt::format(" The GPU waits {} for its host to decide.",
                                                  show(profile_.round_trips * round_trip_time))
                                    : "";
    if (!profile_.open_loops.empty()) {
      say("control-flow", profile_.round_trips * round_trip_time,
          "The trip count of {} depends on the data and is unknown; {} assumed. Set it with "
          "--trips.{}",
          profile_.open_loops.size() == 1 ? "loop " + profile_.open_loops[0]
                                          : fmt::format("{} loops", profile_.open_loops.size()),
          profile_.target.assumed_trips == 1
              ? "one trip is"
              : show_count(profile_.target.assumed_trips) + " trips are",
          waiting);
    }
    if (profile_.branches > 0) {
      say("control-flow", profile_.round_trips * round_trip_time,
          "It branches on its data {} time{} a call. The slowest arm is timed, and nothing fuses "
          "across a branch.{}",
          show_short(profile_.branches), profile_.branches == 1 ? "" : "s",
          profile_.open_loops.empty() ? waiting : "");
    }
  }

  // What matmuls in `from` would save in `to`.
  Loss narrowing(Format from, Format to) const {
    return loss([&](const KernelProfile& kernel) {
      const auto* matmul = std::get_if<Matmul>(&kernel.kernel);
      if (matmul == nullptr || matmul->activations != from) return Seconds{};
      Matmul narrow = *matmul;
      narrow.activations = narrow.weights = narrow.output = to;
      const bool wide = device_.arithmetic(to) == Format::fp32;
      return kernel.cost.time - fit_.cost({device_.cost(narrow), kernel.alone.routine, wide,
                                           kernel.alone.cached_share})
                                    .time;
    });
  }

  void formats() {
    const std::optional<Format> asked = profile_.target.precision;
    if (asked && bits(*asked) <= 16 && !chip_.has(*asked)) {
      say("precision", {}, "This chip has no {} arithmetic, so it multiplies in {}.", name(*asked),
          name(device_.arithmetic(bits(*asked) < 16 ? Format::bf16 : *asked)));
    }
    if (!profile_.has_fp64) return;
    const Seconds lost = narrowing(Format::fp64, Format::fp32).total;
    const bool native = chip_.has(Format::fp64);
    if (native && !matters(lost)) return;
    say("fp64", lost, "{}{}",
        native ? "It computes in fp64."
               : "This chip has no fp64 units, so fp64 is emulated in software.",
        lost > Seconds{}
            ? fmt::format(" Its matmuls would take {} less in fp32.", amount(lost))
            : " The time counts its traffic, but not the emulation of elementwise work.");
  }

  void padding() {
    const Loss lost = loss([](const KernelProfile& kernel) {
      const KernelCost& cost = kernel.cost;
      return cost.compute - std::max(cost.compute * kernel.matrix_fill, cost.memory);
    });
    if (!matters(lost.total)) return;
    const bool systolic = chip_.array_size > 0 && chip_.kind == ChipKind::tpu;
    say("padding", lost.total,
        "Dimensions that do not fill the {} waste {}. The worst is {}, which fills {}. {}",
        systolic ? fmt::format("{0}x{0} matrix unit", chip_.array_size) : "tensor cores' tiles",
        amount(lost.total), example(lost), show_percent(lost.worst->matrix_fill),
        systolic ? fmt::format("Widths and head sizes that are multiples of {} need no padding.",
                               chip_.array_size)
                 : "Use multiples of 8 channels, and at least 32 in a group.");
  }

  void small_batches() {
    const Loss lost = loss([](const KernelProfile& kernel) {
      const auto* matmul = std::get_if<Matmul>(&kernel.kernel);
      const bool few_rows =
          matmul != nullptr && matmul->batch == 1 && 2 * matmul->m < std::min(matmul->n, matmul->k);
      if (!few_rows || kernel.cost.bound == Bound::matrix) return Seconds{};
      return kernel.cost.time - kernel.cost.compute * kernel.matrix_fill;
    });
    if (!matters(lost.total)) return;
    const Matmul& worst = std::get<Matmul>(lost.worst->kernel);
    const double rows = chip_.peak(device_.arithmetic(worst.activations)).value() /
                        chip_.memory_bandwidth.value() * bits(worst.weights) / 16;
    say("small-batch", lost.total,
        "The batch is small for this chip: matmuls such as {} wait {} for their weights. They need "
        "{} rows or more to keep it busy.",
        example(lost), amount(lost.total), show_count(round_up(static_cast<Count>(rows) + 1, 64)));
  }

  void wide_arithmetic() {
    const Seconds lost =
        narrowing(Format::fp32, Format::bf16).total + narrowing(Format::tf32, Format::bf16).total;
    if (!matters(lost)) return;
    say("fp32", lost,
        "Its matmuls run in 32 bits, and would take {} less in 16. Try --precision {}.",
        amount(lost), chip_.has(Format::bf16) ? "bf16" : "fp16");
  }

  void waits() {
    if (matters(profile_.host_wait) && profile_.issuing > profile_.host_wait / 2) {
      say("host", profile_.host_wait,
          "The chip waits {} for its host, which takes {} to launch each of {} kernels. Use a "
          "larger batch{}.",
          amount(profile_.host_wait), show(profile_.issuing / profile_.launches),
          show_short(profile_.launches),
          profile_.target.stack->fuses ? " or CUDA graphs" : ", a compiler or CUDA graphs");
    }
    if (matters(profile_.network_wait)) {
      say("network", profile_.network_wait,
          "Collectives that no compute hides take {}. Give each device more work, or shard less.",
          amount(profile_.network_wait));
    }
    const Loss starting = loss([](const KernelProfile& kernel) {
      return kernel.cost.bound == Bound::latency ? kernel.cost.latency : Seconds{};
    });
    if (starting.total > 3 * noticeable_share * profile_.time.value) {
      say("small-batch", starting.total,
          "Kernels too small to fill the chip spend {} starting. A larger batch would cost little "
          "more.",
          amount(starting.total));
    }
  }

  void memory_passes() {
    const Loss scores = loss([](const KernelProfile& kernel) {
      if (!kernel.stores_scores) return Seconds{};
      const bool multiplies = kernel.kind == StepKind::matmul;
      return kernel.cost.time - (multiplies ? kernel.cost.compute : Seconds{});
    });
    if (matters(scores.total)) {
      say("attention", scores.total,
          "Attention writes its scores to memory, which takes {}. A fused kernel (flash or splash "
          "attention) keeps them on the chip.",
          amount(scores.total));
    }
    if (const Loss lost = time_in({Routine::relayout}); matters(lost.total)) {
      say("layout", lost.total,
          "Convolutions transpose their images in and out, which takes {}. Store them channels "
          "last (--layout nhwc).",
          amount(lost.total));
    }
    if (const Loss lost = time_in({Routine::depthwise_convolution}); matters(lost.total)) {
      say("depthwise", lost.total,
          "Depthwise convolutions such as {} cannot use the matrix units, and take {}.",
          example(lost), amount(lost.total));
    }
    if (const Loss lost = time_in({Routine::indexed}); matters(lost.total)) {
      say("gather", lost.total,
          "Look-ups and scatters such as {} move rows one by one, and take {}.", example(lost),
          amount(lost.total));
    }
    const Loss passes =
        time_in({Routine::pointwise, Routine::shuffle, Routine::norm, Routine::reduction});
    if (!profile_.target.stack->fuses &&
        passes.total > 4 * noticeable_share * profile_.time.value) {
      say("fusion", passes.total,
          "Elementwise work and norms each pass through memory, and take {}. A compiler fuses many "
          "of them: try --stack torch-compile.",
          amount(passes.total));
    }
  }

  const Profile& profile_;
  const Device& device_;
  const ProgramFit& fit_;
  const Chip& chip_;
  std::vector<Advice> advice_;
};

std::string times(Count batch) { return batch > 1 ? fmt::format("{} x ", batch) : ""; }

}  // namespace

std::vector<Advice> advise(const Profile& profile, const Device& device, const ProgramFit& fit) {
  return Adviser(profile, device, fit).run();
}

std::string describe(const Kernel& kernel) {
  if (const auto* m = std::get_if<Matmul>(&kernel)) {
    return fmt::format("{}{}x{}x{} {}", times(m->batch), m->m, m->n, m->k, name(m->activations));
  }
  if (const auto* a = std::get_if<Attention>(&kernel)) {
    return fmt::format("{}{}x{}x{}{}{}", times(a->batch * a->heads), a->q_len, a->kv_len, a->qk_dim,
                       a->causal ? " causal" : "", a->backward ? " backward" : "");
  }
  if (const auto* g = std::get_if<Gather>(&kernel)) {
    return fmt::format("{} rows of {}", show_count(g->rows), show(Bytes(g->row_bytes)));
  }
  if (const auto* c = std::get_if<Collective>(&kernel)) {
    return fmt::format("{} over {}", show(Bytes(c->bytes)), c->ranks);
  }
  const Work moved = work(kernel);
  return show(Bytes(moved.bytes_read) + Bytes(moved.bytes_written));
}

}  // namespace flopcast
