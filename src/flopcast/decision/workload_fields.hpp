// The parts of a scenario file that describe work: [[training]], [[rl]], [[serving]], [[what_if]].
#pragma once

#include "flopcast/core/error.hpp"
#include "flopcast/core/fields.hpp"
#include "flopcast/decision/scenario.hpp"

namespace flopcast {

std::vector<Workload> read_workloads(const Fields& file, Seconds horizon, const Needs& of_all);
std::vector<WhatIf> read_what_ifs(const Fields& file, const Scenario& scenario);

// fp64, graphics and cuda_only, where they are given.
Needs read_needs(const Fields& fields, const Needs& otherwise);

double bounded(const Fields& fields, std::string_view key, std::optional<double> fallback,
               double least, double most);

// The entries of a list, which may be at most `most` long.
std::vector<Fields> entries(const Fields& file, std::string_view key, std::size_t most);

// Calls `read`, and names the field in any refusal.
template <class Read>
decltype(auto) at_field(const Fields& fields, std::string_view key, Read read) {
  try {
    return read();
  } catch (const UserError& error) {
    refuse("{}: {}", fields.where(key), error.what());
  }
}

}  // namespace flopcast
