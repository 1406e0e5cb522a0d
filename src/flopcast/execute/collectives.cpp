#include "flopcast/execute/collectives.hpp"

#include <algorithm>

#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

using Groups = std::vector<Dims>;

constexpr Count devices_limit = 4096;

// Device numbers counted out in `sizes`, and read in the transposed order.
Dims transposed_count(const Dims& sizes, const Dims& order, Count devices) {
  const Tensor numbers = reshaped(iota(ElementType::s64, {devices}, 0), sizes);
  expect(order.empty() || other_axes(numbers.rank(), order).empty(), "replica_groups is malformed");
  const Tensor read = dense(order.empty() ? numbers : transposed(numbers, order));
  return {read.data<Count>(), read.data<Count>() + devices};
}

// "[2,4]T(1,0)"
Dims iota_order(std::string_view text, Count devices) {
  const std::size_t mark = std::min(text.find('T'), text.size());
  return transposed_count(integers_in(text.substr(0, mark)),
                          integers_in(text.substr(mark, text.find(')') - mark)), devices);
}

// mesh['a'=2,'b'=4] {'b'}, where device_ids=([2,4]T(1,0)) may come before the braces.
Dims mesh_order(const Instruction& self, Count devices) {
  const std::string_view mesh = word(self, "replica_groups"), ids = word(self, "device_ids");
  const std::string_view tail = ids.empty() ? mesh : ids;
  std::vector<std::string> names;
  Dims sizes, axes;
  for (const std::string& axis : split(mesh.substr(5, mesh.find(']') - 5), ",")) {
    names.push_back(axis.substr(0, axis.find('=')));
    sizes = concatenated({sizes, integers_in(axis.substr(names.back().size()))});
  }
  for (const std::string& axis : split(tail.substr(std::min(tail.find('{'), tail.size())), "{,}")) {
    axes.push_back(std::ranges::find(names, axis) - names.begin());
  }
  const Dims order =
      transposed_count(sizes, concatenated({other_axes(std::ssize(sizes), axes), axes}), devices);
  return ids.empty() ? order : picked(iota_order(ids.substr(0, ids.find('{')), devices), order);
}

Groups groups_of(const Instruction& self, Count devices) {
  const std::string_view text = word(self, "replica_groups");
  const std::size_t counted = text.find("<=");
  Dims order = text.starts_with("mesh") ? mesh_order(self, devices)
               : counted != text.npos   ? iota_order(text.substr(counted), devices)
                                        : integers_in(text);
  if (order.empty()) order = counting(devices);
  // A program of partitions may still write {{0}}: the one replica, with all of its partitions.
  const bool all = order == Dims{0};
  if (all) order = counting(devices);
  const Count size = all ? devices : replica_groups(self, devices).size;
  expect(std::ssize(order) % size == 0, "its groups differ in size");
  other_axes(devices, order);
  Groups groups;
  for (auto first = order.begin(); first != order.end(); first += size)
    groups.emplace_back(first, first + size);
  return groups;
}

Tensor share(const Tensor& tensor, Count axis, Count position, Count shares) {
  const Count size = picked(tensor.dims, {axis})[0] / shares;
  return sliced(tensor, axis, position * size, size);
}

// One operand of each member of a group, to their results.
std::vector<Tensor> exchange(const Call& call, std::vector<Tensor> sent, std::size_t part) {
  const Opcode opcode = call.instruction.opcode;
  const Count members = std::ssize(sent), axis = integer(call.instruction, "dimensions", 0);
  const ElementType type = call.type(part);
  Tensor whole = sent[0];
  if (opcode == Opcode::all_reduce || opcode == Opcode::reduce_scatter) {
    call.formula().require({whole.type, whole.type}, {type});
    for (Count i = 1; i < members; ++i) whole = call.formula().map({whole, sent[i]}, whole.dims)[0];
    if (members > 1) settle(type, whole.elements(), whole.at(0), &call.tally);
  } else if (opcode == Opcode::all_gather) {
    picked(whole.dims, {axis});
    whole = concatenate(sent, type, axis);
  }
  std::vector<Tensor> received(members, whole);
  for (Count i = 0; i < members; ++i) {
    if (opcode == Opcode::reduce_scatter) received[i] = share(whole, axis, i, members);
    if (opcode != Opcode::all_to_all) continue;
    std::vector<Tensor> shares;
    for (const Tensor& theirs : sent) shares.push_back(share(theirs, axis, i, members));
    received[i] = concatenate(shares, type, axis);
  }
  return received;
}

// Its operands: input, output, input offsets, send sizes, output offsets, receive sizes.
void exchange_ragged(std::vector<Call>& calls, const Dims& group,
                     std::vector<std::vector<Tensor>>& results) {
  expect(calls[0].operands.size() == 6 && calls[0].operands[0].rank() > 0 &&
             calls[0].operands[1].rank() > 0,
         "it needs six operands");
  for (const Count device : group) results[device] = {owned(calls[device].operands[1])};
  for (const Count device : group) {
    const std::vector<Tensor>& mine = calls[device].operands;
    const auto list = [&](std::size_t i) {
      const Tensor values = dense(converted(mine[i], ElementType::s64));
      return Dims(values.data<Count>(), values.data<Count>() + values.elements());
    };
    const Dims from = list(2), sizes = list(3), to = list(4);
    expect(from.size() == sizes.size() && to.size() == sizes.size(), "its lists differ in length");
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const Tensor& target = results[group[i * group.size() / sizes.size()]][0];
      copy_into(sliced(target, 0, to[i], sizes[i]), sliced(mine[0], 0, from[i], sizes[i]));
    }
  }
}

}  // namespace

std::vector<Tensor> communicate(std::vector<Call>& calls) {
  const Call& first = calls[0];
  const Instruction& self = first.instruction;
  const Count devices = std::ssize(calls);
  std::vector<std::vector<Tensor>> parts(devices);
  for (const Tensor& operand : first.operands) {
    expect(operand.type != ElementType::tuple, "an operand is a tuple where an array is needed");
    for (auto& unreached : parts)
      unreached.push_back(broadcast(zeros(operand.type, {}), operand.dims));
  }
  if (self.opcode == Opcode::collective_permute) {
    const Dims pairs = picked(counting(devices), integers(self, "source_target_pairs"));
    for (std::size_t i = 0; i + 1 < pairs.size(); i += 2)
      parts[pairs[i + 1]] = calls[pairs[i]].operands;
  }
  const bool by_operand = self.opcode == Opcode::all_to_all && integers(self, "dimensions").empty();
  for (const Dims& group :
       self.opcode == Opcode::collective_permute ? Groups{} : groups_of(self, devices)) {
    if (self.opcode == Opcode::ragged_all_to_all) {
      exchange_ragged(calls, group, parts);
      continue;
    }
    expect(!by_operand || group.size() == first.operands.size(),
           "it needs an operand for each device");
    for (std::size_t part = 0; part < first.operands.size(); ++part) {
      std::vector<Tensor> values;
      for (const Count device : group) values.push_back(calls[device].operands[part]);
      if (!by_operand) values = exchange(first, std::move(values), part);
      for (std::size_t i = 0; i < group.size(); ++i) {
        (by_operand ? parts[group[part]][i] : parts[group[i]][part]) = values[i];
      }
    }
  }
  std::vector<Tensor> results;
  for (auto& mine : parts) results.push_back(first.result(std::move(mine)));
  return results;
}

Count running_devices(const Module& module) {
  const auto is_shared = [](const Instruction& self) {
    return op_class(self.opcode) == OpClass::collective || self.opcode == Opcode::partition_id ||
           self.opcode == Opcode::replica_id;
  };
  const auto shares = [&](const Computation& all) {
    return std::ranges::any_of(all.instructions, is_shared);
  };
  if (std::ranges::none_of(module.computations, shares)) return 1;
  const Count devices = device_count(module);
  if (devices > devices_limit)
    refuse("{} runs on more than the limit of {} devices", module.origin, devices_limit);
  const Dims replicas = integers_in(attribute(module.attributes, "replica_count"));
  if (!replicas.empty() && replicas[0] > 1 && replicas[0] < devices) {
    refuse("{} has both replicas and partitions, which are not run together", module.origin);
  }
  return devices;
}

}  // namespace flopcast
