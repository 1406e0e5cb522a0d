#include "flopcast/catalog/offer.hpp"

#include <array>
#include <map>

#include "flopcast/core/text.hpp"

namespace flopcast {

std::string_view name(Term term) {
  constexpr std::array names{"on-demand", "spot", "flex", "1-year", "3-year"};
  return names[static_cast<std::size_t>(term)];
}

Term parse_term(std::string_view text) {
  using enum Term;
  static const std::map<std::string, Term> spellings{
      {"ondemand", on_demand},   {"payasyougo", on_demand},
      {"payg", on_demand},       {"spot", spot},
      {"preemptible", spot},     {"flex", flex},
      {"flexstart", flex},       {"capacityblock", flex},
      {"capacityblocks", flex},  {"1year", one_year},
      {"1y", one_year},          {"1yr", one_year},
      {"oneyear", one_year},     {"12months", one_year},
      {"3year", three_year},     {"3years", three_year},
      {"3y", three_year},        {"3yr", three_year},
      {"threeyear", three_year}, {"36months", three_year}};
  if (const auto found = spellings.find(folded(text)); found != spellings.end()) {
    return found->second;
  }
  refuse_unknown("term", text, {"on-demand", "spot", "flex", "1-year", "3-year"});
}

std::string provider_id(std::string_view text) {
  static const std::map<std::string, std::string> spellings{{"google", "gcp"},
                                                            {"googlecloud", "gcp"},
                                                            {"googlecloudplatform", "gcp"},
                                                            {"amazon", "aws"},
                                                            {"amazonwebservices", "aws"},
                                                            {"microsoft", "azure"},
                                                            {"microsoftazure", "azure"},
                                                            {"oracle", "oci"},
                                                            {"oraclecloud", "oci"},
                                                            {"lambdalabs", "lambda"}};
  const auto found = spellings.find(folded(text));
  return found != spellings.end() ? found->second : lower(trim(text));
}

}  // namespace flopcast
