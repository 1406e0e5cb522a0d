// What interruptions cost a synchronous job: any chip's failure stops all of them, and the work
// since the last checkpoint is lost. Interruptions are independent and memoryless, and the times
// are Daly's exact expectations (Future Generation Computer Systems 22, 2006). Stragglers, silent
// corruption and hot spares are left out.
#pragma once

#include <string>

#include "flopcast/catalog/chip.hpp"
#include "flopcast/catalog/offer.hpp"

namespace flopcast {

struct Reliability {
  // Llama 3 had an unexpected stop every 50,677 H100-hours (arXiv:2407.21783). TPU v4's machine and
  // cable rates (NSDI 2024), with Llama 3's software faults, give 53,000: one figure serves both.
  Seconds chip_time_between_failures = 50'000 * unit::hour;
  // AWS Spot Advisor's upper band for H100 (2025-05): 20% of eight-chip instances in 30 days.
  Seconds chip_time_between_preemptions = 26'000 * unit::hour;
  Seconds restart = 10 * unit::minute;        // Meta reports 5 to 20 (arXiv:2410.21680).
  Seconds capacity_wait = 30 * unit::minute;  // Assumed: to replace a preempted instance.
  Seconds flex_run_limit = 7 * unit::day;     // Of Google Cloud's Flex-start.
  // Assumed: the job stops while its state is copied to the hosts, which write it in the
  // background.
  Seconds checkpoint_barrier = 5 * unit::second;
  Bandwidth storage_per_chip = 0.25 * unit::GB_per_s;
  Bandwidth storage_limit = 200 * unit::GB_per_s;
};

// The four shares of wall-clock time add up to one.
struct Interruptions {
  double goodput = 1;  // Wall-clock time is the job's own time over this.
  double checkpoint_share = 0, lost_work_share = 0, restart_share = 0;
  Seconds checkpoint_interval;  // The best one.
  Seconds time_between;         // Mean, for the whole job.
};

// `checkpoint` is the whole job's saved state: weights and optimizer, once.
Interruptions interruptions(const Chip& chip, Count chips, Term term, Bytes checkpoint,
                            const Reliability& reliability = {});

// For a report's list of assumptions.
std::string failure_basis(Term term, const Reliability& reliability = {});

}  // namespace flopcast
