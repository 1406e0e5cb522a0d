// HLO text. The % prefixes, operand shapes, signatures and source tables differ between printers,
// and all are optional here.
#include <algorithm>
#include <map>
#include <memory_resource>
#include <unordered_map>

#include "flopcast/core/error.hpp"
#include "flopcast/core/work_loop.hpp"
#include "flopcast/graph/attributes.hpp"
#include "flopcast/graph/formats.hpp"
#include "flopcast/graph/scanner.hpp"

namespace flopcast {
namespace {

using Names = std::pmr::unordered_map<std::string_view, Id>;

// The place among an instruction's callees of the computation that an attribute names.
std::optional<std::size_t> callee_position(std::string_view key) {
  if (key == "to_apply" || key == "calls" || key == "condition" || key == "select" ||
      key == "true_computation" || key == "branch_computations" || key == "called_computations") {
    return 0;
  }
  if (key == "body" || key == "scatter" || key == "false_computation") return 1;
  return std::nullopt;
}

class HloParser {
 public:
  HloParser(std::string_view text, Module& module) : in_(text, module.origin), module_(module) {}

  void parse() {
    if (in_.accept("HloModule")) {
      module_.name = in_.name("the module's name");
      while (in_.accept(',')) module_.attributes.push_back(next_attribute());
    } else if (!looks_like_computation()) {
      in_.fail_expecting("HLO or StableHLO text, which starts with 'HloModule' or 'module'");
    }
    for (const char* table : {"FileNames", "FunctionNames", "FileLocations", "StackFrames"}) {
      if (in_.accept(table)) source_table(tables_[table]);
    }
    std::optional<Id> entry;
    do {
      if (in_.accept("HloModule")) in_.fail("a second module starts here. Give one a file");
      if (in_.accept("ENTRY")) {
        if (entry) in_.fail("a second ENTRY computation");
        entry = static_cast<Id>(module_.computations.size());
      }
      computation();
    } while (!in_.at_end());
    if (!entry) in_.fail("the text ends without an ENTRY computation. Is the file cut short?");
    module_.entry = *entry;
  }

 private:
  using SourceTable = std::unordered_map<Count, std::string_view>;

  bool looks_like_computation() const {
    Scanner ahead = in_;
    const std::string_view line = ahead.rest_of_line();
    return line.starts_with("ENTRY") || (line.size() > 1 && line.ends_with('{'));
  }

  void source_table(SourceTable& table) {
    while (in_.peek() >= '0' && in_.peek() <= '9') {
      const Count id = in_.number("a row's number");
      table[id] = in_.value();
    }
  }

  std::string_view look_up(const char* table, std::string_view id) {
    const Dims ids = integers_in(id);
    return ids.empty() ? "" : tables_[table][ids[0]];
  }

  Attribute next_attribute() {
    const std::string_view key = in_.name("an attribute's name");
    in_.expect('=', "after an attribute's name");
    const std::string_view value = in_.value();
    if (value.empty()) in_.fail_expecting("an attribute's value");
    return {key, value};
  }

  void computation() {
    Computation result;
    result.name = in_.name("a computation's name");
    if (in_.accept('(')) {
      in_.until_closed();
      in_.expect(')', "after the parameters");
      if (in_.accept("->")) shape(0);
    }
    in_.expect('{', "to open the computation");
    std::pmr::monotonic_buffer_resource arena;  // Freeing names one by one would fragment the heap.
    Names values(&arena);
    std::optional<Id> root;
    while (!in_.accept('}')) {
      const bool is_root = in_.accept("ROOT");
      if (is_root && root) in_.fail("a second ROOT in one computation");
      const Id id = instruction(result, values);
      if (is_root) root = id;
    }
    while (in_.accept(',')) next_attribute();
    if (result.size() == 0) in_.fail("the computation is empty");
    result.root = root.value_or(result.size() - 1);
    define(computations_, result.name, static_cast<Id>(module_.computations.size()));
    module_.computations.push_back(std::move(result));
  }

  void define(Names& names, std::string_view name, Id id) const {
    if (!names.emplace(name, id).second) in_.fail(fmt::format("'{}' is defined twice", name));
  }

  Id find(const Names& names, std::string_view name) const {
    const auto found = names.find(name);
    if (found == names.end()) in_.fail(fmt::format("'{}' is used before it is defined", name));
    return found->second;
  }

  Shape shape(int depth) {
    if (depth > program_nesting_limit) {
      in_.fail(fmt::format("tuples are nested more than {} deep", program_nesting_limit));
    }
    if (!in_.accept('(')) return array_shape(in_.name("a shape, such as f32[8,128]"));
    Shape tuple{.type = ElementType::tuple};
    if (in_.accept(')')) return tuple;
    do {
      tuple.parts.push_back(shape(depth + 1));
    } while (in_.accept(','));
    in_.expect(')', "to close the tuple");
    return tuple;
  }

  Shape array_shape(std::string_view type_name) {
    const auto type = find_element_type(type_name);
    if (!type) in_.fail(fmt::format("'{}' is not an element type, as f32 and bf16 are", type_name));
    Shape array{.type = *type};
    in_.expect('[', "after the element type");
    if (!in_.accept(']')) {
      array.dims.reserve(4);
      do {
        if (in_.peek() == '?') in_.fail("a dimension has no size. Export with fixed shapes");
        in_.accept("<=");
        array.dims.push_back(in_.number("a dimension's size"));
      } while (in_.accept(','));
      in_.expect(']', "after the dimensions");
    }
    if (in_.touches('{')) {
      const std::string_view layout = in_.value();
      Dims order = integers_in(layout.substr(0, layout.find(':')));
      if (!std::is_sorted(order.rbegin(), order.rend())) array.minor_to_major = std::move(order);
    }
    return array;
  }

  Id operand(const Names& values) {
    if (in_.peek() == '(') shape(0);
    std::string_view name = in_.name("an operand");
    if (in_.touches('[')) {
      array_shape(name);
      name = in_.name("an operand");
    }
    return find(values, name);
  }

  Id instruction(Computation& computation, Names& values) {
    if (++instructions_ > instruction_limit) {
      in_.fail(fmt::format("the program has more than {} instructions", instruction_limit));
    }
    if (instructions_ % 4096 == 0) report_progress("reading the program", in_.share_read());
    Instruction result;
    result.name = in_.name("an instruction, or '}'");
    result.line = in_.line();
    in_.expect('=', "after the instruction's name");
    result.shape = shape(0);
    const std::string_view operation = in_.name("an operation");
    result.opcode = find_opcode(operation);
    if (result.opcode == Opcode::unknown) result.literal = operation;
    arguments(result, values);
    while (in_.accept(',')) add_attribute(result, next_attribute());
    const std::string_view name = result.name;
    const std::optional<Id> started = finish_asynchronous(computation, result);
    const Id id = started ? *started : computation.add(std::move(result));
    define(values, name, id);
    return id;
  }

  void arguments(Instruction& result, const Names& values) {
    in_.expect('(', "after the operation");
    if (result.opcode == Opcode::parameter) {
      result.index = in_.number("the parameter's number");
      if (result.index >= Count{instruction_limit}) in_.fail("the parameter's number is too large");
    } else if (result.opcode == Opcode::constant) {
      result.literal = in_.until_closed();
    } else if (in_.peek() != ')') {
      do {
        result.operands.push_back(operand(values));
      } while (in_.accept(','));
    }
    in_.expect(')', "after the operands");
  }

  // An X-start and its X-done become one X: overlapping it is the scheduler's business.
  static std::optional<Id> finish_asynchronous(Computation& computation, const Instruction& done) {
    if (done.opcode != Opcode::unknown || done.operands.size() != 1) return std::nullopt;
    Instruction& start = computation.instructions[done.operands[0]];
    if (start.opcode != Opcode::unknown || !start.literal.ends_with("-start")) return std::nullopt;
    if (done.literal.ends_with("-update")) return done.operands[0];
    if (!done.literal.ends_with("-done")) return std::nullopt;
    const std::string_view operation = start.literal.substr(0, start.literal.rfind('-'));
    start.opcode = operation == "async" ? Opcode::call : find_opcode(operation);
    if (op_class(start.opcode) == OpClass::source) start.opcode = Opcode::unknown;
    start.shape = done.shape;
    return done.operands[0];
  }

  void add_attribute(Instruction& result, const Attribute& given) {
    if (given.key == "metadata") {
      result.origin = origin(given.value);
    } else if (given.key == "index" && result.opcode == Opcode::get_tuple_element) {
      result.index = Scanner(given.value, module_.origin, in_.line()).number("a tuple index");
    } else if (const auto position = callee_position(given.key)) {
      Scanner list(given.value, module_.origin, in_.line());
      list.accept('{');
      for (std::size_t i = *position; list.peek() != '}' && !list.at_end(); ++i) {
        if (i >= result.callees.size()) result.callees.resize(i + 1, no_id);
        result.callees[i] = find(computations_, list.name("a computation's name"));
        list.accept(',');
      }
    } else if (given.key != "control-predecessors") {
      result.attributes.push_back(given);
    }
  }

  Origin origin(std::string_view metadata) {
    Origin result;
    Scanner fields(metadata, module_.origin, in_.line());
    if (!fields.accept('{')) return result;
    std::string_view line;
    while (fields.peek() != '}') {
      const std::string_view key = fields.name("a metadata field");
      fields.expect('=', "after a metadata field");
      const std::string_view value = unquoted(fields.value());
      fields.accept(',');
      if (key == "op_type") result.op_type = value;
      if (key == "op_name") result.op_name = value;
      if (key == "source_file") result.file = value;
      if (key == "source_line") line = value;
      if (key == "stack_frame_id") {
        const std::string_view frame = look_up("StackFrames", value);
        const std::string_view place = look_up("FileLocations", field(frame, "file_location_id"));
        result.file = unquoted(look_up("FileNames", field(place, "file_name_id")));
        line = field(place, "line");
      }
    }
    if (const Dims lines = integers_in(line); !lines.empty()) result.line = lines[0];
    return result;
  }

  Scanner in_;
  Module& module_;
  Names computations_;
  std::map<std::string_view, SourceTable> tables_;
  std::size_t instructions_ = 0;
};

}  // namespace

void parse_hlo(std::string_view text, Module& module) { HloParser(text, module).parse(); }

}  // namespace flopcast
