// SkyPilot's catalogue files (vms.csv). A row prices a whole instance in one zone, on demand and on
// spot. data/skypilot.csv says which chip an accelerator's name stands for.
#pragma once

#include <map>
#include <set>

#include "flopcast/catalog/price_file.hpp"
#include "flopcast/catalog/price_rows.hpp"

namespace flopcast {

class SkyPilotReader {
 public:
  SkyPilotReader(std::string origin, const Catalog& known);

  void read(const Row& row);

  // Adds Google Cloud's hosts to its GPUs, and keeps the cheapest zone of each region.
  PriceList finish();

 private:
  struct Instance {
    Offer offer;       // Without region, term and price.
    std::string host;  // Where the host has a row of its own.
    double host_vcpus_per_chip = 0;
    std::string caution;
    std::optional<DollarRate> least_on_demand;
  };
  struct Priced {
    const Instance* instance;
    std::string region;
    Term term;
    double usd_per_chip_hour;
    Count line;
  };

  std::optional<Instance> describe(const Row& row);
  std::optional<double> host_price(const Priced& row) const;

  std::string origin_;
  const Catalog& known_;
  std::map<std::string, std::optional<Instance>> instances_;
  std::map<std::pair<std::string, Term>, std::map<std::string, double>> usd_per_vcpu_by_region_;
  std::vector<Priced> priced_;
  std::set<std::string> unknown_;
  RowWarnings warnings_;
};

}  // namespace flopcast
