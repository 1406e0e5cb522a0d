#include <cmath>

#include "flopcast/core/text.hpp"
#include "flopcast/profile/advice.hpp"
#include "flopcast/report/profile_report.hpp"

namespace flopcast {
namespace {

constexpr Count repeated_events_limit = 100'000;  // A chip's, beyond each loop's first trip.
constexpr int cores_track = 1, network_track = 2, control_track = 3;

class Trace {
 public:
  void add(const Profile& profile) {
    profile_ = &profile;
    events_ = 0;
    ++process_;
    label("process_name", 0, profile.target.chip->id + " " + profile.target.stack->name);
    label("thread_name", cores_track, "kernels");
    label("thread_name", network_track, "collectives");
    label("thread_name", control_track, "loops and branches");
    add_spans(profile.spans.back(), {});
  }

  std::string text() const {
    return "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n" + text_ + "\n]}\n";
  }

 private:
  void write(Value event, int track) {
    if (!text_.empty()) text_ += ",\n";
    text_ += trim(to_json(event.set("pid", process_).set("tid", track), false));
    ++events_;
  }

  void label(const char* what, int track, const std::string& text) {
    write(Value::object({{"name", what}, {"ph", "M"}, {"args", Value::object({{"name", text}})}}),
          track);
  }

  // In whole nanoseconds, so that rounding never makes neighbours overlap.
  static Value slice(std::string_view title, Seconds start, Seconds duration) {
    const double from = std::round(1e9 * start.value());
    const double to = std::floor(1e9 * (start + duration).value());
    return Value::object({{"name", title},
                          {"ph", "X"},
                          {"ts", from / 1e3},
                          {"dur", std::max(to - from, 0.0) / 1e3}});
  }

  void add_kernel(const KernelProfile& kernel, Seconds start) {
    Value details = Value::object({{"work", describe(kernel.kernel)},
                                   {"bound", name(kernel.cost.bound)},
                                   {"instruction", kernel.instruction}});
    if (!kernel.origin.file.empty()) {
      details.set("source",
                  printable(kernel.origin.file) + ":" + std::to_string(kernel.origin.line));
    }
    write(slice(printable(kernel.name()), start, kernel.cost.time)
              .set("cat", name(kernel.alone.routine))
              .set("args", std::move(details)),
          kernel.kind == StepKind::collective ? network_track : cores_track);
  }

  void add_spans(const std::vector<Span>& spans, Seconds offset) {
    for (const Span& span : spans) {
      const Seconds start = offset + span.start;
      if (span.kernel != no_id) {
        add_kernel(profile_->kernels[span.kernel], start);
        continue;
      }
      write(slice(span.trips == 1 ? "once" : std::to_string(span.trips) + " trips", start,
                  span.duration),
            control_track);
      const std::vector<Span>& inner = profile_->spans[span.callee];
      for (Count trip = 0; trip < span.trips && !inner.empty(); ++trip) {
        if (events_ > (trip == 0 ? 10 : 1) * repeated_events_limit) break;
        add_spans(inner, start + span.duration * ratio(trip, span.trips));
      }
    }
  }

  const Profile* profile_ = nullptr;
  std::string text_;
  Count events_ = 0;
  int process_ = 0;
};

}  // namespace

std::string perfetto_trace(const ProgramComparison& comparison) {
  Trace trace;
  for (const ProfiledChip& chip : comparison.chips) trace.add(chip.profile);
  return trace.text();
}

}  // namespace flopcast
