#include "flopcast/execute/executable.hpp"

#include <algorithm>
#include <utility>

#include "flopcast/core/text.hpp"
#include "flopcast/core/work_loop.hpp"
#include "flopcast/execute/collectives.hpp"

namespace flopcast {
namespace {

// One value on each of the devices that are at this point of the program.
using Values = std::vector<Tensor>;

[[noreturn]] void refuse_at(const Module& module, const Instruction& self, const UserError& error) {
  refuse("{}, line {}: '{}' cannot be run: {}", module.origin, self.line, printable(self.name),
         error.what());
}

bool conforms(const Tensor& value, const Shape& shape, const Arithmetic& arithmetic) {
  if (shape.is_tuple()) {
    return value.type == ElementType::tuple &&
           std::ranges::equal(value.parts, shape.parts,
                              [&](const Tensor& part, const Shape& theirs) {
                                return conforms(part, theirs, arithmetic);
                              });
  }
  return value.type != ElementType::tuple && value.dims == shape.dims &&
         storage_of(value.type) == storage_of(arithmetic.held(shape.type));
}

Tensor assembled(const Shape& shape, const std::function<Tensor(const Shape&)>& next_leaf) {
  if (!shape.is_tuple()) return next_leaf(shape);
  std::vector<Tensor> parts;
  for (const Shape& part : shape.parts) parts.push_back(assembled(part, next_leaf));
  return tuple_of(std::move(parts));
}

void flatten(Tensor value, std::vector<Tensor>& arrays) {
  for (Tensor& part : value.parts) flatten(std::move(part), arrays);
  if (value.type != ElementType::tuple) arrays.push_back(std::move(value));
}

Count integer_value(const Tensor& tensor) {
  expect(tensor.rank() == 0 && tensor.type != ElementType::tuple &&
             storage_of(tensor.type) == Storage::integer,
         "it does not choose by an integer or a predicate");
  return *tensor.data<Count>();
}

}  // namespace

std::vector<const Shape*> leaves(const Shape& shape) {
  if (!shape.is_tuple()) return {&shape};
  std::vector<const Shape*> all;
  for (const Shape& part : shape.parts) std::ranges::copy(leaves(part), std::back_inserter(all));
  return all;
}

class Executable::Run {
 public:
  Run(const Executable& executable, const Watcher& watcher)
      : executable_(executable),
        module_(executable.program_.module),
        arithmetic_(executable.arithmetic_),
        watcher_(watcher),
        task_("running in " + arithmetic_.name) {}

  Values computation(Id id, const Dims& devices, std::vector<Values> parameters) {
    const Computation& body = module_.computations[id];
    const std::vector<Action>& actions = executable_.routines_[id].schedule.actions;
    Frame frame{id,
                body,
                executable_.routines_[id],
                devices,
                std::move(parameters),
                std::vector<Values>(body.size())};
    for (std::size_t i = 0; i < actions.size(); ++i) {
      if (id == module_.entry) share_done_ = ratio(Count(i), std::ssize(actions));
      report_progress(task_, share_done_);
      perform(frame, i);
    }
    return std::move(frame.values[body.root]);
  }

 private:
  struct Frame {
    Id id;
    const Computation& body;
    const Routine& routine;
    const Dims& devices;
    std::vector<Values> parameters, values;
  };

  // By device, then by operand.
  static std::vector<Values> take_inputs(Frame& frame, const Action& action) {
    std::vector<Values> inputs(frame.devices.size());
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
      for (std::size_t i = 0; i < action.inputs.size(); ++i) {
        Tensor& value = frame.values[action.inputs[i]][slot];
        inputs[slot].push_back(action.last_read[i] ? std::exchange(value, {}) : value);
      }
    }
    return inputs;
  }

  void perform(Frame& frame, std::size_t index) {
    const Action& action = frame.routine.schedule.actions[index];
    const Instruction& self = frame.body[action.members[0]];
    std::vector<Values> inputs = take_inputs(frame, action);
    if (self.opcode == Opcode::while_ || self.opcode == Opcode::conditional) {
      frame.values[action.members[0]] = self.opcode == Opcode::while_
                                            ? loop(self, frame.devices, std::move(inputs))
                                            : branch(self, frame.devices, std::move(inputs));
      return;
    }
    try {
      if (!action.fused) frame.values[action.members[0]] = instruction(frame, index, inputs);
      for (std::size_t slot = 0; action.fused && slot < inputs.size(); ++slot) {
        std::vector<Tensor> outputs =
            frame.routine.formulas[index][0].map(inputs[slot], self.shape.dims);
        for (std::size_t i = 0; i < outputs.size(); ++i)
          frame.values[action.outputs[i]].push_back(std::move(outputs[i]));
      }
      for (const Id output : action.outputs) finish(frame, action, output);
    } catch (const UserError& error) {
      refuse_at(module_, self, error);
    }
  }

  Values instruction(Frame& frame, std::size_t index, std::vector<Values>& inputs) {
    const Action& action = frame.routine.schedule.actions[index];
    const Instruction& self = frame.body[action.members[0]];
    if (self.opcode == Opcode::constant)
      return Values(inputs.size(), frame.routine.constants[index]);
    if (self.opcode == Opcode::parameter) return std::move(frame.parameters[self.index]);
    std::vector<Call> calls;
    for (Values& operands : inputs) {
      calls.push_back({frame.body, self, std::move(operands), frame.routine.formulas[index],
                       arithmetic_, frame.routine.tallies[action.members[0]],
                       action.step->kind == StepKind::attention || action.step->stores_scores});
    }
    if (op_class(self.opcode) == OpClass::collective) {
      expect(std::ssize(calls) == executable_.devices_, "only some of the devices reach it");
      return communicate(calls);
    }
    Values results;
    for (Call& call : calls) {
      const bool asks = self.opcode == Opcode::partition_id || self.opcode == Opcode::replica_id;
      results.push_back(asks ? scalar(call.type(), position(self, frame.devices[results.size()]))
                             : evaluate(call, streams_));
      if (self.opcode == Opcode::rng) ++streams_;
    }
    return results;
  }

  double position(const Instruction& self, Count device) const {
    const bool replicated =
        integers_in(attribute(module_.attributes, "replica_count")) == Dims{executable_.devices_};
    return replicated == (self.opcode == Opcode::replica_id) ? static_cast<double>(device) : 0;
  }

  void store(Tensor& value, const Shape& shape, bool narrows_fp32, RangeTally& tally) const {
    for (std::size_t i = 0; i < value.parts.size(); ++i)
      store(value.parts[i], shape.parts[i], narrows_fp32, tally);
    const ElementType widest = narrows_fp32 ? ElementType::f64 : ElementType::bf16;
    if (arithmetic_.memory_type && shape.type >= ElementType::f16 && shape.type <= widest) {
      value = stored_as(value, *arithmetic_.memory_type, &tally);
    } else if (!shape.is_tuple()) {
      value = converted(value, arithmetic_.held(shape.type));
    }
  }

  void finish(Frame& frame, const Action& action, Id id) const {
    const Instruction& self = frame.body[id];
    const bool argument = self.opcode == Opcode::parameter && frame.id == module_.entry;
    const bool leaves_step = frame.routine.schedule.reaches_memory[id];
    const bool computed =
        action.step->kind != StepKind::free && op_class(self.opcode) != OpClass::structure;
    const StepKind kind = action.step->kind;
    const bool multiplies =
        kind == StepKind::matmul || kind == StepKind::convolution || kind == StepKind::attention;
    for (Tensor& value : frame.values[id]) {
      if (argument || (leaves_step && computed && self.opcode != Opcode::constant)) {
        expect(argument || conforms(value, self.shape, arithmetic_),
               "its shape is not what its operands give");
        store(value, self.shape, multiplies || !arithmetic_.mixed, frame.routine.tallies[id]);
      }
      expect(conforms(value, self.shape, arithmetic_), "its shape is not what its operands give");
    }
    if (watcher_ && leaves_step && !self.shape.is_tuple())
      watcher_(frame.id, id, frame.values[id][0]);
  }

  static std::vector<Values> only(Values values) {
    std::vector<Values> parameters;
    parameters.push_back(std::move(values));
    return parameters;
  }

  // A device leaves the loop when its own condition fails.
  Values loop(const Instruction& self, const Dims& devices, std::vector<Values> inputs) {
    Values results(devices.size()), states;
    for (Values& operands : inputs) states.push_back(std::move(operands[0]));
    for (Dims slots = counting(std::ssize(devices));;) {
      const Values goes_on = computation(self.callees[0], picked(devices, slots), only(states));
      Dims staying;
      Values kept;
      for (std::size_t i = 0; i < slots.size(); ++i) {
        const bool stays = integer_value(goes_on[i]) != 0;
        (stays ? kept.emplace_back() : results[slots[i]]) = std::move(states[i]);
        if (stays) staying.push_back(slots[i]);
      }
      if ((slots = std::move(staying)).empty()) return results;
      states = computation(self.callees[1], picked(devices, slots), only(std::move(kept)));
    }
  }

  // An index that is out of range takes the last branch.
  Values branch(const Instruction& self, const Dims& devices, std::vector<Values> inputs) {
    Values results(devices.size());
    const Count last = std::ssize(self.callees) - 1;
    for (Count branch = 0; branch <= last; ++branch) {
      Dims slots;
      Values operands;
      for (Count slot = 0; slot < std::ssize(devices); ++slot) {
        Count chosen = integer_value(inputs[slot][0]);
        if (inputs[slot][0].type == ElementType::pred) chosen = 1 - chosen;
        if ((chosen < 0 || chosen > last ? last : chosen) != branch) continue;
        slots.push_back(slot);
        operands.push_back(std::move(inputs[slot][branch + 1]));
      }
      if (slots.empty()) continue;
      Values taken =
          computation(self.callees[branch], picked(devices, slots), only(std::move(operands)));
      for (std::size_t i = 0; i < slots.size(); ++i) results[slots[i]] = std::move(taken[i]);
    }
    return results;
  }

  const Executable& executable_;
  const Module& module_;
  const Arithmetic& arithmetic_;
  const Watcher& watcher_;
  std::string task_;
  double share_done_ = 0;
  std::uint64_t streams_ = 0;
};

Executable::Executable(const CompiledProgram& program, Arithmetic arithmetic)
    : program_(program),
      arithmetic_(std::move(arithmetic)),
      devices_(running_devices(program.module)),
      routines_(program.steps.size()) {
  for (Id id = 0; id < routines_.size(); ++id) {
    if (!program.steps[id].empty()) prepare(id);
  }
}

void Executable::prepare(Id id) {
  const Module& module = program_.module;
  const Computation& computation = module.computations[id];
  Routine& routine = routines_[id];
  routine.schedule = schedule(computation, program_.steps[id]);
  routine.tallies = std::make_unique<RangeTally[]>(computation.size());
  for (const Action& action : routine.schedule.actions) {
    const Instruction& self = computation[action.members[0]];
    std::vector<Formula>& formulas = routine.formulas.emplace_back();
    try {
      routine.constants.push_back(
          self.opcode == Opcode::constant ? constant_value(self, arithmetic_) : Tensor{});
      if (action.fused) {
        formulas.emplace_back(computation, action.inputs, action.members, action.outputs,
                              arithmetic_, routine.tallies.get());
      } else if (op_class(self.opcode) != OpClass::control && self.opcode != Opcode::custom_call) {
        const bool accumulates = self.opcode == Opcode::reduce ||
                                 self.opcode == Opcode::reduce_window ||
                                 op_class(self.opcode) == OpClass::collective;
        for (const Id callee : self.callees)
          formulas.push_back(Formula::of(module.computations[callee], arithmetic_, accumulates));
      }
    } catch (const UserError& error) {
      refuse_at(module, self, error);
    }
  }
}

std::vector<Tensor> Executable::run(const std::vector<Tensor>& arguments,
                                    const Watcher& watcher) const {
  const MemoryRecycling recycling;
  const Computation& main = program_.module.main();
  std::vector<Values> parameters(main.parameters.size());
  for (Count device = 0; device < devices_; ++device) {
    std::size_t next = 0;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      parameters[i].push_back(assembled(main[main.parameters[i]].shape, [&](const Shape& shape) {
        const Tensor& given = arguments.at(next++);
        return given.dims == shape.dims ? given : reshaped(sliced(given, 0, device, 1), shape.dims);
      }));
    }
  }
  std::vector<Values> results;
  for (Tensor& result :
       Run(*this, watcher)
           .computation(program_.module.entry, counting(devices_), std::move(parameters))) {
    flatten(std::move(result), results.emplace_back());
  }
  for (std::size_t i = 0; i < results[0].size(); ++i) {
    Values all;
    for (const Values& mine : results)
      all.push_back(reshaped(mine[i], concatenated({{1}, mine[i].dims})));
    results[0][i] =
        devices_ > 1 ? concatenate(all, arithmetic_.held(all[0].type), 0) : dense(results[0][i]);
  }
  return results[0];
}

}  // namespace flopcast
