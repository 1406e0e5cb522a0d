#include "flopcast/evidence/table_kind.hpp"

namespace flopcast {

// Each is defined in the file of its name.
TableKind systolic_table();

const std::vector<TableKind>& table_kinds() {
  static const std::vector<TableKind> all{
      // Kernels.
      systolic_table(),

      // Collectives.

      // Training.

      // Serving.

      // Programs.
  };
  return all;
}

}  // namespace flopcast
