#include "flopcast/evidence/table_kind.hpp"

namespace flopcast {

// Each is defined in the file of its name.
TableKind systolic_table();
TableKind collectives_table();
TableKind training_table();

const std::vector<TableKind>& table_kinds() {
  static const std::vector<TableKind> all{
      // Kernels.
      systolic_table(),

      // Collectives.
      collectives_table(),

      // Training.
      training_table(),

      // Serving.

      // Programs.
  };
  return all;
}

}  // namespace flopcast
