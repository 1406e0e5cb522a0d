#include "flopcast/report/verdict_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

std::string hourly(DollarRate price) { return show(price * unit::hour) + "/h"; }

std::string outcome(const Duel& duel, std::string_view per) {
  const Contender &cheaper = duel.cheaper(), &dearer = duel.dearer();
  return fmt::format("{} ({}{}) is {} cheaper than {} ({}); they break even with {} at {} (now {})",
                     cheaper.chip->id, show(cheaper.cost.value), per,
                     show_percent(1 - cheaper.cost.value / dearer.cost.value), dearer.chip->id,
                     show(dearer.cost.value), dearer.chip->id, hourly(duel.break_even_price()),
                     hourly(dearer.offer.price));
}

Value to_value(const std::optional<Duel>& duel) {
  if (!duel) return {};
  return Value::object(
      {{"tpu", duel->tpu.chip->id},
       {"tpu_cost_usd", duel->tpu.cost.value.value()},
       {"gpu", duel->gpu.chip->id},
       {"gpu_cost_usd", duel->gpu.cost.value.value()},
       {"break_even_chip", duel->dearer().chip->id},
       {"break_even_usd_per_chip_hour", duel->break_even_price() / unit::usd_per_hour}});
}

}  // namespace

std::string certainty(const Verdict& verdict) {
  constexpr double convincing = 0.7;
  const Contender& winner = verdict.contenders[verdict.winner];
  const double chance = verdict.probabilities[verdict.winner];
  if (verdict.rival && winner.measured) {
    const Contender& rival = verdict.contenders[*verdict.rival];
    if (!rival.measured && rival.cost.value < winner.cost.value) {
      return fmt::format(
          "It is the cheapest plan that published runs back, and {} likely to be the cheapest of "
          "all: "
          "{} is forecast to cost {} less, but has no published run with {}. Time a short run on "
          "both "
          "and give them to `flopcast calibrate`.",
          chance < 0.01 ? "under 1%" : show_percent(chance), rival.chip->id,
          show_percent(1 - rival.cost.value / winner.cost.value), rival.stack);
    }
  }
  std::vector<std::string> sentences;
  if (verdict.rival) {
    sentences.push_back(
        chance > 0.99 ? "It is over 99% likely to be the cheapest."
                      : fmt::format("It is {} likely to be the cheapest.", show_percent(chance)));
  }
  if (!winner.measured) {
    sentences.push_back(
        fmt::format("No published run backs {} on {}: measure it before you commit.", winner.stack,
                    winner.chip->id));
  } else if (verdict.rival && chance < convincing) {
    const Contender& rival = verdict.contenders[*verdict.rival];
    sentences.push_back(
        fmt::format("To settle it, time a short run on it and on {} ({} likely{}) and give both to "
                    "`flopcast calibrate`.",
                    rival.chip->id, show_percent(verdict.probabilities[*verdict.rival]),
                    rival.measured ? "" : ", but never measured"));
  }
  return join(sentences, " ");
}

std::vector<std::string> comparisons(const Verdict& verdict, std::string_view per) {
  const std::string anywhere = verdict.anywhere ? outcome(*verdict.anywhere, per) : "";
  const std::string google = verdict.within_google ? outcome(*verdict.within_google, per) : "";
  std::vector<std::string> lines;
  if (!anywhere.empty() && anywhere != google)
    lines.push_back("TPU against GPU: " + anywhere + ".");
  if (!google.empty()) lines.push_back("Within Google Cloud: " + google + ".");
  return lines;
}

void add_verdict(Value& data, const std::string& sentence, const Verdict& verdict) {
  const Contender& winner = verdict.contenders[verdict.winner];
  data.set("verdict", sentence);
  data.set("recommended",
           Value::object({{"chip", winner.chip->id},
                          {"stack", winner.stack},
                          {"measured", winner.measured},
                          {"probability_cheapest", verdict.probabilities[verdict.winner]}}));
  data.set("comparison", Value::object({{"anywhere", to_value(verdict.anywhere)},
                                        {"within_google_cloud", to_value(verdict.within_google)}}));
}

void add_offer(Value& data, const Offer& offer) {
  const auto known = [&](Value value) { return priced(offer) ? std::move(value) : Value(); };
  data.set("provider", known(offer.provider)).set("region", known(offer.region));
  data.set("instance", known(offer.instance)).set("term", known(name(offer.term)));
  data.set("usd_per_chip_hour", known(offer.price / unit::usd_per_hour));
  data.set("price_date", known(offer.date)).set("idle_chips", offer.idle_chips);
}

std::string describe(const Offer& offer) {
  if (!priced(offer)) return "no price";
  const std::string listed(
      trim(fmt::format("{} {} {:.7}", offer.provider, hourly(offer.price), offer.date)));
  if (offer.idle_chips == 0) return listed;
  return fmt::format("{}, paying for {} idle chips too", listed, offer.idle_chips);
}

Notes left_out(const std::vector<Rejection>& rejected) {
  Notes notes{.title = "Left out"};
  std::vector<std::string> reasons;
  for (const Rejection& first : rejected) {
    if (std::find(reasons.begin(), reasons.end(), first.reason) != reasons.end()) continue;
    reasons.push_back(first.reason);
    std::vector<std::string> chips;
    for (const Rejection& other : rejected) {
      if (other.reason == first.reason) chips.push_back(other.chip);
    }
    notes.items.push_back(join(chips) + ": " + first.reason);
  }
  return notes;
}

Value to_value(const std::vector<Rejection>& rejected) {
  Value list = Value::array();
  for (const auto& [chip, reason] : rejected)
    list.push(Value::object({{"chip", chip}, {"reason", reason}}));
  return list;
}

}  // namespace flopcast
