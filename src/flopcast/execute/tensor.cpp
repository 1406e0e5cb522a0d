#include "flopcast/execute/tensor.hpp"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"

namespace flopcast {
namespace {

constexpr Count cache_line = 64;
constexpr Count smallest_recycled = Count{32} << 10, recycled_limit = Count{1} << 30;

struct Pool {
  std::mutex mutex;
  std::multimap<Count, void*> spare;
  Count spare_bytes = 0, used_bytes = 0;
  int users = 0;
};

Pool& pool() {
  static Pool shared;
  return shared;
}

void* take(Count bytes) {
  if (bytes < smallest_recycled) return std::malloc(bytes);
  Pool& kept = pool();
  const std::lock_guard lock(kept.mutex);
  require_memory(static_cast<double>(kept.used_bytes) + static_cast<double>(bytes));
  void* memory = nullptr;
  if (const auto found = kept.spare.upper_bound(bytes);
      found != kept.spare.begin() && std::prev(found)->first == bytes) {
    memory = kept.spare.extract(std::prev(found)).mapped();  // The latest is still in the cache.
    kept.spare_bytes -= bytes;
  } else {
    memory = std::aligned_alloc(cache_line, bytes);
  }
  if (memory == nullptr) refuse("there is no memory left for another {}", show(Bytes(bytes)));
  kept.used_bytes += bytes;
  return memory;
}

void give_back(void* memory, Count bytes) {
  if (bytes < smallest_recycled) return std::free(memory);
  Pool& kept = pool();
  const std::lock_guard lock(kept.mutex);
  kept.used_bytes -= bytes;
  if (kept.users == 0 || kept.spare_bytes + bytes > recycled_limit) return std::free(memory);
  kept.spare.emplace(bytes, memory);
  kept.spare_bytes += bytes;
}

}  // namespace

Count Tensor::elements() const {
  Count total = 1;
  for (const Count size : dims) total = product(total, size);
  return total;
}

bool Tensor::is_dense() const {
  Count stride = 1;
  for (Count axis = rank(); axis-- > 0; stride *= dims[axis]) {
    if (dims[axis] > 1 && strides[axis] != stride) return false;
  }
  return true;
}

Tensor allocate(ElementType type, Dims dims) {
  Tensor tensor{.type = type, .dims = std::move(dims)};
  tensor.strides.resize(tensor.dims.size());
  Count elements = 1;
  for (Count axis = tensor.rank(); axis-- > 0;) {
    tensor.strides[axis] = elements;
    elements = product(elements, tensor.dims[axis]);
  }
  const Count bytes = round_up(sum(product(elements, stored_bytes(type)), 16), cache_line);
  tensor.memory = {static_cast<std::byte*>(take(bytes)),
                   [bytes](std::byte* memory) { give_back(memory, bytes); }};
  return tensor;
}

Tensor zeros(ElementType type, Dims dims) {
  Tensor tensor = allocate(type, std::move(dims));
  std::memset(tensor.at(0), 0, tensor.elements() * stored_bytes(type));
  return tensor;
}

Tensor tuple_of(std::vector<Tensor> parts) { return {.parts = std::move(parts)}; }

MemoryRecycling::MemoryRecycling() {
  const std::lock_guard lock(pool().mutex);
  ++pool().users;
}

MemoryRecycling::~MemoryRecycling() {
  Pool& kept = pool();
  const std::lock_guard lock(kept.mutex);
  if (--kept.users > 0) return;
  for (const auto& [bytes, memory] : kept.spare) std::free(memory);
  kept.spare.clear();
  kept.spare_bytes = 0;
}

void require_memory(double bytes) {
  static const Bytes installed(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  constexpr double usable_share = 0.85;  // Beyond it, the system would end the process unasked.
  if (Bytes(bytes) <= usable_share * installed) return;
  refuse(
      "running this takes at least {} of memory, too much for this machine's {}. Try a smaller "
      "batch",
      show(Bytes(bytes)), show(installed));
}

}  // namespace flopcast
