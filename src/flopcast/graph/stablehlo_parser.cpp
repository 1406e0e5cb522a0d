// StableHLO as MLIR prints it, an operation a line, turned into the same graph as HLO. Regions
// become computations, and the outer values that a loop or branch uses join its tuple.
#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/core/work_loop.hpp"
#include "flopcast/graph/attributes.hpp"
#include "flopcast/graph/formats.hpp"
#include "flopcast/graph/scanner.hpp"
#include "flopcast/graph/stablehlo_text.hpp"

namespace flopcast {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr Count results_limit = 65536;

// Every value that the text names: %0, %arg1, %96#20.
std::vector<std::string_view> values_in(std::string_view text) {
  std::vector<std::string_view> names;
  for (std::size_t at = 0; (at = text.find_first_of("%\"", at)) != npos;) {
    const bool quote = text[at] == '"';
    const std::size_t end = text.find_first_of(quote ? "\"" : " ,:)]", at + 1);
    if (!quote) names.push_back(text.substr(at + 1, end - at - 1));
    at = end == npos ? npos : end + 1;
  }
  return names;
}

std::string_view symbol_in(std::string_view text) {
  const std::string_view rest = text.substr(std::min(text.find('@'), text.size()));
  if (rest.starts_with("@\"")) return rest.substr(2, rest.find('"', 2) - 2);
  return rest.empty() ? rest : rest.substr(1, rest.find_first_of("(,} ") - 1);
}

Shape tuple_of(std::vector<Shape> parts) {
  return {.type = ElementType::tuple, .parts = std::move(parts)};
}

struct Scope {
  Scope* outer = nullptr;
  std::vector<Id>* carried = nullptr;  // The outer values in a loop's or branch's one parameter.
  Computation computation;
  std::unordered_map<std::string_view, Id> values;
  std::vector<Id> returned;
};

class StableHloParser {
 public:
  StableHloParser(std::string_view text, Module& module) : module_(module) {
    for (Scanner in(text, module.origin); !in.at_end();) {
      const Count number = in.line();
      std::string_view line = in.rest_of_line();
      if (const std::size_t place = find_outside(line, " loc("); place != npos) {
        if (line.ends_with(')')) line = line.substr(0, place);
      }
      if (line.starts_with("func.func")) functions_.emplace(symbol_in(line), lines_.size());
      if (line.starts_with("module @")) module.name = identifier(symbol_in(line));
      lines_.push_back({line, number});
    }
  }

  void parse() {
    try {
      if (functions_.empty()) refuse("there is no func.func. Is the file cut short?");
      module_.entry = function(functions_.contains("main") ? "main" : functions_.begin()->first);
    } catch (const UserError& error) {
      refuse("{}, line {}: {}", module_.origin, line_, error.what());
    }
  }

 private:
  struct Line {
    std::string_view text;
    Count number;
  };

  std::string_view identifier(std::string_view name) {
    std::string plain = "f_" + std::string(name);
    std::ranges::replace_if(
        plain, [](char c) { return std::isalnum(c & 0x7f) == 0; }, '_');
    return module_.keep(std::move(plain));
  }

  std::string_view next_line() {
    if (next_ == lines_.size()) refuse("the text ends inside a function. Is the file cut short?");
    if (next_ % 4096 == 0) report_progress("reading the program", ratio(next_, lines_.size()));
    line_ = lines_[next_].number;
    return lines_[next_++].text;
  }

  Id add(Scope& scope, Instruction instruction) {
    if (++instructions_ > instruction_limit) {
      refuse("the program has more than {} instructions", instruction_limit);
    }
    instruction.line = line_;
    return scope.computation.add(std::move(instruction));
  }

  Id element(Scope& scope, Id tuple, std::size_t index, Shape shape) {
    return add(scope, {.opcode = Opcode::get_tuple_element,
                       .name = "part",
                       .shape = std::move(shape),
                       .operands = {tuple},
                       .index = Count(index)});
  }

  static Shape shape_of(const Scope& scope, const std::vector<Id>& ids) {
    std::vector<Shape> parts;
    for (const Id id : ids) parts.push_back(scope.computation[id].shape);
    return tuple_of(std::move(parts));
  }

  Id tuple(Scope& scope, const std::vector<Id>& ids) {
    return add(scope, {Opcode::tuple, "tuple", shape_of(scope, ids), ids});
  }

  Id value(Scope& scope, std::string_view name) {
    if (const auto found = scope.values.find(name); found != scope.values.end()) {
      return found->second;
    }
    if (scope.outer == nullptr) refuse("'%{}' is used before it is defined", printable(name));
    const Id outer = value(*scope.outer, name);
    const Instruction& source = scope.outer->computation[outer];
    if (source.opcode == Opcode::constant) return scope.values[name] = add(scope, source);
    if (scope.carried == nullptr) refuse("a reducer uses '%{}' from outside", printable(name));
    scope.carried->push_back(outer);
    return scope.values[name] = element(scope, 0, scope.carried->size() - 1, source.shape);
  }

  void parameters(Scope& scope, std::string_view text, bool in_pairs = false) {
    const std::vector<std::string_view> names = values_in(text);
    for (std::size_t i = 0; i < names.size(); ++i) {
      const char* end = i + 1 < names.size() ? names[i + 1].data() : text.data() + text.size();
      const std::vector<Shape> types = stablehlo_types({names[i].data(), end});
      if (types.empty()) refuse("argument '%{}' has no type", printable(names[i]));
      const std::size_t number = in_pairs ? i / 2 + i % 2 * (names.size() / 2) : i;
      scope.values[names[i]] = add(
          scope,
          {.opcode = Opcode::parameter, .name = "arg", .shape = types[0], .index = Count(number)});
    }
  }

  // Reads operations up to the line that closes the block, and returns that line.
  std::string_view block(Scope& scope) {
    if (++depth_ > program_nesting_limit) {
      refuse("calls are nested more than {} deep", program_nesting_limit);
    }
    std::string_view line;
    while (!(line = next_line()).starts_with('}')) {
      if (line.starts_with('^')) {
        parameters(scope, line);
      } else {
        operation(scope, line);
      }
    }
    --depth_;
    return line;
  }

  Id finish(Scope& scope, std::string_view name, bool as_tuple = false) {
    const bool single = scope.returned.size() == 1 && !as_tuple;
    scope.computation.root = single ? scope.returned[0] : tuple(scope, scope.returned);
    scope.computation.name = name;
    module_.computations.push_back(std::move(scope.computation));
    return static_cast<Id>(module_.computations.size() - 1);
  }

  Id function(std::string_view name) {
    if (const auto found = finished_.find(name); found != finished_.end()) return found->second;
    const auto start = functions_.find(name);
    if (start == functions_.end()) {
      refuse("function '@{}' is not defined. Is the file cut short?", printable(name));
    }
    const std::size_t resume = std::exchange(next_, start->second);
    const Count line = line_;
    Scope scope;
    parameters(scope, next_line());
    block(scope);
    const Id id = finish(scope, identifier(name));
    next_ = resume;
    line_ = line;
    return finished_[name] = id;
  }

  Scope carrying(Scope& outer, std::vector<Id>& carried) {
    Scope scope{.outer = &outer, .carried = &carried};
    add(scope, {.opcode = Opcode::parameter, .name = "state"});
    return scope;
  }

  void loop(Scope& scope, std::string_view text, Instruction& result) {
    const std::vector<std::string_view> names = values_in(text);  // %inner = %outer, ...
    std::vector<Id> carried;
    for (std::size_t i = 1; i < names.size(); i += 2) carried.push_back(value(scope, names[i]));
    const std::size_t declared = carried.size();
    Scope condition = carrying(scope, carried), body = carrying(scope, carried);
    next_line();
    for (Scope* region : {&condition, &body}) {
      for (std::size_t i = 0; i < declared; ++i) {
        region->values[names[2 * i]] = element(*region, 0, i, scope.computation[carried[i]].shape);
      }
      block(*region);
    }
    result.shape = shape_of(scope, carried);
    for (std::size_t i = declared; i < carried.size(); ++i) {
      body.returned.push_back(element(body, 0, i, result.shape.parts[i]));
    }
    condition.computation.instructions[0].shape = result.shape;
    body.computation.instructions[0].shape = result.shape;
    result.callees = {finish(condition, "condition"), finish(body, "body", true)};
    result.operands = {tuple(scope, carried)};
  }

  // Reads the regions of an operation in generic form, and returns the line with its types.
  std::string_view regions(Scope& scope, Instruction& result) {
    while (true) {
      std::vector<Id> carried;
      const bool branch = result.opcode == Opcode::conditional;
      Scope region = branch ? carrying(scope, carried) : Scope{.outer = &scope};
      const std::string_view closing = block(region);
      if (branch) {
        region.computation.instructions[0].shape = shape_of(scope, carried);
        result.operands.push_back(tuple(scope, carried));
      }
      result.callees.push_back(finish(region, "region"));
      if (!closing.ends_with('{')) return closing;
    }
  }

  void reducer(Scope& scope, std::string_view text, Instruction& result) {
    const std::vector<Id> pairs = result.operands;  // (%input init: %start), ...
    for (std::size_t i = 0; i < pairs.size() / 2 * 2; ++i) {
      result.operands[i / 2 + i % 2 * (pairs.size() / 2)] = pairs[i];
    }
    Scope region{.outer = &scope};
    if (const std::size_t at = text.find("applies "); at == npos) {
      parameters(region, next_line(), true);
      block(region);
    } else {
      const Shape scalar{.type = result.shape.type};
      for (const Count number : {0, 1}) {
        add(region, {.opcode = Opcode::parameter, .name = "arg", .shape = scalar, .index = number});
      }
      Instruction combine{.name = "combine", .shape = scalar, .operands = {0, 1}};
      const std::string_view applied = text.substr(at + 8);
      translate_operation(applied.substr(0, applied.find(' ')), "", region.computation, combine,
                          module_);
      region.returned = {add(region, std::move(combine))};
    }
    result.callees = {finish(region, "reducer")};
  }

  void constant(Scope& scope, std::string_view text, Instruction& result) {
    const std::string_view literal = module_.keep(stablehlo_literal(text, result.shape));
    result.literal = literal;
    if (result.shape.dims.empty() || literal.starts_with('{')) return;
    Instruction scalar = result;
    scalar.shape.dims.clear();
    result = {Opcode::broadcast, result.name, result.shape, {add(scope, std::move(scalar))}};
    result.attributes = {{"dimensions", "{}"}};
  }

  // What follows the last arrow, or else the last `count` types.
  static Shape result_shape(std::string_view signature, std::size_t count) {
    const std::size_t arrow = signature.rfind("->");
    std::vector<Shape> types = stablehlo_types(signature.substr(arrow == npos ? 0 : arrow));
    if (types.size() < count) refuse("the operation lacks its result's type");
    types.erase(types.begin(), types.end() - Count(count));
    return count == 1 ? types[0] : tuple_of(std::move(types));
  }

  // The names that "%0:2, %x" gives to the results: 0#0, 0#1, x.
  std::vector<std::string_view> result_names(std::string_view text) {
    std::vector<std::string_view> names;
    for (const std::string_view name : values_in(text)) {
      const std::string_view rest(name.end(), text.end());
      const Dims count = integers_in(rest.substr(0, rest.find(',')));
      if (count.empty()) names.push_back(name);
      for (Count i = 0; !count.empty() && i < count[0]; ++i) {
        if (count[0] > results_limit - std::ssize(names) + i)
          refuse("an operation has more than {} results", results_limit);
        names.push_back(module_.keep(fmt::format("{}#{}", name, i)));
      }
    }
    return names;
  }

  void operation(Scope& scope, std::string_view line) {
    std::vector<std::string_view> names;
    if (const std::size_t equals = line.find(" = "); line.starts_with('%') && equals != npos) {
      names = result_names(line.substr(0, equals));
      line.remove_prefix(equals + 3);
    }
    const std::size_t name_end = std::min(line.find_first_of(" ("), line.size());
    const std::string_view name = unquoted(line.substr(0, name_end));
    if (name == "sdy.manual_computation") {
      refuse("shard_map is not read from StableHLO. Give the partitioned HLO, as from_jax does");
    }
    const std::size_t colon = std::min(find_outside(line, " : "), line.size());
    const std::string_view text = line.substr(name_end, colon - name_end);
    Instruction result{.name = name.substr(name.find('.') + 1)};
    if (name != "stablehlo.while") {
      for (const auto operand : values_in(text)) result.operands.push_back(value(scope, operand));
    }
    if (name.ends_with("return")) {
      scope.returned = result.operands;
      return;
    }
    translate_operation(name, text, scope.computation, result, module_);
    const bool generic = line.ends_with("({");
    const std::string_view signature = generic ? regions(scope, result) : line.substr(colon);
    result.shape = result_shape(signature, names.size());
    if (result.opcode == Opcode::constant) constant(scope, text, result);
    if (result.opcode == Opcode::while_) loop(scope, text, result);
    if (result.opcode == Opcode::reduce && !generic) reducer(scope, text, result);
    if (result.opcode == Opcode::call) result.callees = {function(symbol_in(text))};
    if (result.opcode == Opcode::opt_barrier && names.size() != 1) {
      result.operands = {tuple(scope, result.operands)};
    }
    const Shape shape = result.shape;
    const Id id = add(scope, std::move(result));
    if (shape.is_tuple() && shape.parts.size() < names.size()) refuse("it has too many results");
    for (std::size_t i = 0; i < names.size(); ++i) {
      scope.values[names[i]] = shape.is_tuple() ? element(scope, id, i, shape.parts[i]) : id;
    }
  }

  Module& module_;
  std::vector<Line> lines_;
  std::map<std::string_view, std::size_t> functions_;
  std::map<std::string_view, Id> finished_;
  std::size_t next_ = 0, instructions_ = 0;
  Count line_ = 1;
  int depth_ = 0;
};

}  // namespace

void parse_stablehlo(std::string_view text, Module& module) {
  StableHloParser(text, module).parse();
}

}  // namespace flopcast
