#include "flopcast/evidence/table_kind.hpp"

namespace flopcast {

// Each is defined in the file of its name.
TableKind attention_table();
TableKind convolution_table();
TableKind elementwise_table();
TableKind gemm_table();
TableKind moe_table();
TableKind systolic_table();
TableKind collectives_table();
TableKind training_table();
TableKind programs_table();
TableKind serving_table();

const std::vector<TableKind>& table_kinds() {
  static const std::vector<TableKind> all{
      // Kernels.
      gemm_table(),
      attention_table(),
      moe_table(),
      elementwise_table(),
      systolic_table(),

      // Collectives.
      collectives_table(),

      // Training.
      training_table(),

      // Serving.
      serving_table(),

      // Programs.
      programs_table(),
      convolution_table(),
  };
  return all;
}

}  // namespace flopcast
