// What would flip a verdict: the price, volume or effort at which a rival costs the same as the
// recommended option, each with all else held; and when a move pays for itself.
#pragma once

#include "flopcast/decision/options.hpp"

namespace flopcast {

struct BreakEven {
  enum class Kind : std::uint8_t {
    rental_price,    // Dollars a chip-hour on `term`; the supply's other terms move with it.
    purchase_price,  // Dollars a chip.
    api_price,       // Dollars a million output tokens; the input's price moves with it.
    traffic,         // Requests a second at the start, of all services.
    runs,            // In the horizon, of all training workloads.
    effort,          // Engineer-weeks of whichever option takes more.
  };

  Kind kind = Kind::rental_price;
  double now = 0, at = 0;
  std::size_t supply = 0;  // Of a rental or purchase price.
  Term term = Term::on_demand;
};

struct Rivalry {
  std::size_t rival = 0;  // In the ranking.
  std::vector<BreakEven> break_evens;
};

// The options' totals at other volumes, each with its workloads placed afresh.
struct Sweep {
  BreakEven::Kind kind = BreakEven::Kind::traffic;
  std::vector<double> volumes;
  std::vector<std::vector<std::optional<Dollars>>> totals;  // By option, then by volume.
};

struct Flips {
  std::vector<Rivalry> rivalries;  // The runner-up; all-TPU, all-GPU, owning and an API.
  Sweep sweep;                     // Of traffic if there is any, and otherwise of runs.
};

// Prices and effort are tried from 1/20 to 20 times their value, and volumes from 1/64 to 64 times.
Flips find_flips(const Problem& problem, const Ranking& ranking);

// The month from which `option` has cost no more cash than `baseline`. Past the horizon, the mean
// monthly saving is taken to go on. Nothing if it never pays back, or needs no outlay.
std::optional<Count> payback_month(const Bill& option, const Bill& baseline);

}  // namespace flopcast
