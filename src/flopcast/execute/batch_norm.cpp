// XLA's three batch-norm operations, which only TensorFlow still writes. They are worked in fp64.
#include <cmath>
#include <numeric>

#include "flopcast/core/parse.hpp"
#include "flopcast/execute/operations.hpp"

namespace flopcast {
namespace {

using Values = std::span<double>;

double mean_of(Values values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double variance_of(Values values, double mean) {
  double total = 0;
  for (const double value : values) total += (value - mean) * (value - mean);
  return total / static_cast<double>(values.size());
}

// Overwrites `x` with its gradient, and returns those of the scale and the offset.
std::pair<double, double> differentiate(Values x, Values gradient, double scale, double mean,
                                        double spread) {
  const auto count = static_cast<double>(x.size());
  double by_scale = 0;
  for (std::size_t i = 0; i < x.size(); ++i) by_scale += gradient[i] * (x[i] - mean) / spread;
  const double mean_gradient = mean_of(gradient);
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] =
        scale / spread * (gradient[i] - mean_gradient - (x[i] - mean) / spread * by_scale / count);
  }
  return {by_scale, mean_gradient * count};
}

}  // namespace

Tensor batch_norm(Call& call) {
  const Instruction& self = call.instruction;
  const bool backward = self.opcode == Opcode::batch_norm_grad;
  const Count axis = integer(self, "feature_index", -1);
  const double epsilon = parse_number(word(self, "epsilon"), "epsilon");
  const Dims dims = call.operands[0].dims;
  const Dims order = concatenated({{axis}, other_axes(std::ssize(dims), {axis})});
  const Count features = dims[axis],
              size = call.operands[0].elements() / std::max<Count>(features, 1);
  std::vector<Tensor> in;
  for (const Tensor& operand : call.operands) {
    const bool whole = in.empty() || (backward && in.size() == 4);
    expect(operand.dims == (whole ? dims : Dims{features}), "an operand has the wrong size");
    in.push_back(owned(converted(whole ? transposed(operand, order) : operand, ElementType::f64)));
  }
  const Tensor second = allocate(ElementType::f64, {features}),
               third = allocate(ElementType::f64, {features});
  for (Count feature = 0; feature < features; ++feature) {
    const auto given = [&](std::size_t operand) { return in[operand].data<double>()[feature]; };
    const auto row = [&](std::size_t operand) {
      return Values(in[operand].data<double>() + feature * size, size);
    };
    std::pair<double, double> others;
    if (backward) {
      others = differentiate(row(0), row(4), given(1), given(2), std::sqrt(given(3) + epsilon));
    } else {
      auto& [mean, variance] = others;
      mean = in.size() == 5 ? given(3) : mean_of(row(0));
      variance = in.size() == 5 ? given(4) : variance_of(row(0), mean);
      const double scale = given(1) / std::sqrt(variance + epsilon);
      for (double& value : row(0)) value = (value - mean) * scale + given(2);
    }
    std::tie(second.data<double>()[feature], third.data<double>()[feature]) = others;
  }
  const Tensor first = converted(transposed(in[0], inverse(order)), call.type(), &call.tally);
  if (self.opcode == Opcode::batch_norm_inference) return first;
  return tuple_of({first, converted(second, call.type(1)), converted(third, call.type(2))});
}

}  // namespace flopcast
