#include "flopcast/evidence/prediction.hpp"

#include <cmath>

namespace flopcast {
namespace {

std::optional<Ranged<double>> ranged(const Sample& sample, std::size_t figure,
                                     const Catalog& catalog) {
  if (!sample.error.empty() || !std::isfinite(sample.forecast[figure])) return std::nullopt;
  return with_range(sample.forecast[figure], *sample.kind, sample.kind->figures[figure],
                    catalog.calibration, chip_of(sample.prepared.chip, catalog),
                    sample.prepared.stack);
}

}  // namespace

const Chip* chip_of(std::string_view id, const Catalog& catalog) {
  const std::optional<NamedChips> named = id.empty() ? std::nullopt : catalog.find(id);
  return named ? named->chip : nullptr;
}

std::vector<Prediction> predict(const Measurements& table, const Setting& setting) {
  std::vector<Prediction> predictions;
  for (const Sample& sample : prepare_samples({&table, 1}, setting)) {
    Prediction& prediction = predictions.emplace_back(sample.id());
    for (std::size_t f = 0; f < table.kind->figures.size(); ++f) {
      prediction.figures.push_back(ranged(sample, f, setting.catalog));
    }
    prediction.fits = sample.prepared.fits;
    prediction.error = sample.error;
  }
  return predictions;
}

std::vector<Residual> residuals_of(const Sample& sample, const Catalog& catalog, HeldOut held_out) {
  std::vector<Residual> residuals;
  for (std::size_t f = 0; f < sample.kind->figures.size(); ++f) {
    const std::optional<double> measured = sample.measured(f);
    const std::optional<Ranged<double>> forecast = ranged(sample, f, catalog);
    if (!measured || !forecast) continue;
    const Case& prepared = sample.prepared;
    const Chip* chip = chip_of(prepared.chip, catalog);
    residuals.push_back(
        {sample.kind, &sample.kind->figures[f], held_out, sample.id(), sample.group(),
         prepared.model, prepared.chip, prepared.stack, std::string(sample.row->text("source")),
         chip != nullptr ? chip->family : "", chip != nullptr ? chip->kind : ChipKind{},
         prepared.fits, *measured, *forecast});
  }
  return residuals;
}

}  // namespace flopcast
