#include "flopcast/core/count.hpp"

#include "flopcast/core/error.hpp"

namespace flopcast {

void refuse_overflow() {
  refuse("the job is too large to count: a size passes 9.2e18. Check the dimensions and the batch");
}

}  // namespace flopcast
