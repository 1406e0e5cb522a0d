// One program on one kind of chip: its time, memory and energy, kernel by kernel. The time is that
// of a call among many, after compilation, with the inputs already on the device.
#pragma once

#include <string>
#include <vector>

#include "flopcast/catalog/confidence.hpp"
#include "flopcast/compiler/target.hpp"
#include "flopcast/profile/fit.hpp"

namespace flopcast {

inline constexpr std::string_view program_figure = "programs/step_time_ms";

struct KernelProfile {
  Origin origin;
  std::string_view instruction;  // Its name in the HLO text.
  std::string_view operation;    // "dot", or a custom call's target.
  StepKind kind = StepKind::free;
  Kernel kernel;
  PricedLaunch alone;  // Before the stack's fit.
  KernelCost cost;     // Of one launch.
  double calls = 0;    // Launches in one call of the program.
  double matrix_fill = 1;
  bool stores_scores = false;

  Seconds total() const { return calls * cost.time; }
  std::string_view name() const { return origin.op_name.empty() ? instruction : origin.op_name; }
};

// A stretch of one computation's time, from its start: a kernel, or the runs of another
// computation.
struct Span {
  Seconds start, duration;
  Id kernel = no_id, callee = no_id;
  Count trips = 1;
};

// What in the program suits the chip badly, in plain words.
struct Advice {
  std::string topic, text;
  Seconds cost;  // Zero where it is unknown, or is not a matter of time.
};

struct UnmodelledOperation {
  std::string name;
  double calls = 0;
  std::optional<ChipKind> written_for;
};

struct Profile {
  Target target;
  Count devices = 1;  // That run it together. A TPU7x chip is two.
  Ranged<Seconds> time;
  Seconds computing, network_wait, host_wait;  // They add up to the time.
  Seconds issuing;  // The host's own time, much of it while the device works.
  Confidence confidence;
  Joules energy;  // Of one device.

  Count matmul_flops = 0;  // Of one device, as written.
  double launches = 0;
  MemoryPlan memory;  // Of one device.
  Bytes capacity;

  std::vector<KernelProfile> kernels;
  std::vector<std::vector<Span>> spans;  // By computation; the entry is the last.
  std::vector<UnmodelledOperation> not_modelled;
  std::vector<std::string> open_loops;   // Those whose trips depend on the data.
  double branches = 0, round_trips = 0;  // In one call; the latter to the host, to decide.
  bool has_fp64 = false;
  std::vector<Advice> advice;  // The costliest first.

  Module text;  // Keeps the names alive.

  bool fits() const { return Bytes(memory.peak) <= capacity; }
  double chips() const { return ratio(devices, target.chip->devices); }

  // Why the program cannot run on this chip as it is; empty if it can.
  std::string obstacle() const;
};

// A GPU tells its host which way a condition went before anything more is launched. An estimate.
inline constexpr Seconds round_trip_time = 12 * unit::us;

// A partitioned program runs on as many devices as it says, joined by the chip's usual fabric.
Profile profile_program(const Module& program, const Target& target,
                        const Calibration& calibration);

}  // namespace flopcast
