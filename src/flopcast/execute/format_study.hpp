// One program and one set of inputs, run in each of several formats: which is the cheapest that is
// accurate enough?
#pragma once

#include "flopcast/compiler/target.hpp"
#include "flopcast/execute/accuracy.hpp"

namespace flopcast {

inline constexpr double usual_tolerance = 0.01;

struct FormatRequest {
  const Module& program;
  Target target;
  std::vector<Arithmetic> arithmetics;
  double tolerance = usual_tolerance;
  bool compares = true;  // Otherwise only the first format runs, and nothing is forecast.
  Count repeats = 1;
  std::optional<DollarRate> price;  // Of one chip.
  std::function<Ranged<Seconds>(const Target&)> forecast;
};

struct FormatTrial {
  Arithmetic arithmetic;
  bool native = true;  // The chip's matrix units have the format, or build it from passes.
  Seconds run_time;    // On this machine: the fastest of the repeats.
  std::optional<Accuracy> accuracy;
  Ranged<Seconds> time;  // On the chip.
  std::optional<Dollars> cost;
};

struct FormatStudy {
  std::vector<FormatTrial> trials;
  std::optional<std::size_t> recommended;
  std::vector<Tensor> results;  // Of the first format, in the program's own types.
  Count devices = 1;
};

FormatStudy study_formats(const FormatRequest& request, const std::vector<Tensor>& arguments);

}  // namespace flopcast
