// An array of real values, or a tuple of such. A tensor is a strided view of shared memory, so
// broadcasting, slicing and transposing copy nothing.
//
// Elements are held in one of four ways, whatever their type: every float of 32 bits or fewer as a
// float with a value of that type, and every integer and predicate in 64 bits.
#pragma once

#include <complex>
#include <memory>

#include "flopcast/graph/shape.hpp"

namespace flopcast {

using Complex = std::complex<double>;

enum class Storage : std::uint8_t { single, wide, integer, complex };

constexpr Storage storage_of(ElementType type) {
  if (type == ElementType::f64) return Storage::wide;
  if (type == ElementType::c64 || type == ElementType::c128) return Storage::complex;
  return is_float(type) ? Storage::single : Storage::integer;
}

constexpr Count stored_bytes(ElementType type) {
  const Storage storage = storage_of(type);
  return storage == Storage::single ? 4 : storage == Storage::complex ? 16 : 8;
}

struct Tensor {
  ElementType type = ElementType::tuple;
  Dims dims, strides;
  std::shared_ptr<std::byte> memory;
  Count offset = 0;
  std::vector<Tensor> parts;  // Of a tuple.

  Count rank() const { return std::ssize(dims); }
  Count elements() const;
  bool is_dense() const;  // Row-major, without gaps.

  std::byte* at(Count element) const {
    return memory.get() + (offset + element) * stored_bytes(type);
  }
  template <class Element>
  Element* data() const {
    return reinterpret_cast<Element*>(at(0));
  }
};

// Dense, and not yet filled.
Tensor allocate(ElementType type, Dims dims);
Tensor zeros(ElementType type, Dims dims);
Tensor tuple_of(std::vector<Tensor> parts);

// While one exists, freed memory is kept for the next tensor of its size, which saves the kernel
// from clearing fresh pages for every operation.
class MemoryRecycling {
 public:
  MemoryRecycling();
  MemoryRecycling(const MemoryRecycling&) = delete;
  MemoryRecycling& operator=(const MemoryRecycling&) = delete;
  ~MemoryRecycling();
};

// Refuses a job whose tensors cannot fit this machine.
void require_memory(double bytes);

}  // namespace flopcast
