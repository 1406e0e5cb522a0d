// The lists with which a quantised checkpoint names its matrices: whole names, parts of names,
// wildcards, and regular expressions led by "re:".
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "flopcast/core/count.hpp"

namespace flopcast {

class ModulePatterns {
 public:
  // `where` names the list in a refusal.
  void add(const std::vector<std::string>& patterns, const std::string& where);

  // `matrix` is a name inside a layer, such as "self_attn.q_proj".
  bool match(Count layer, const std::string& matrix) const;

 private:
  struct Expression;

  void add_wildcard(std::string pattern);
  void add_expression(const std::string& pattern, const std::string& where);

  std::vector<std::string> general_;
  std::map<Count, std::vector<std::string>> by_layer_;
  std::vector<std::shared_ptr<Expression>> expressions_;
};

}  // namespace flopcast
