// Named arrays in NumPy's .npz and .npy files, and in safetensors files.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "flopcast/execute/tensor.hpp"

namespace flopcast {

// Its values are read only if they are wanted.
struct StoredArray {
  std::string file, name;
  Dims dims;
  // None for the types that NumPy saves as plain bytes, such as bfloat16.
  std::optional<ElementType> type;
  Count element_bytes = 0;
  std::function<Tensor(ElementType stored)> read;
};

struct NamedArray {
  std::string name;
  Tensor values;
};

// The format is told by the content.
std::vector<StoredArray> list_arrays(const std::string& path);

// The format is told by the name. An .npz holds the types that NumPy lacks in wider ones.
void check_array_path(const std::string& path);
void write_arrays(const std::string& path, const std::vector<NamedArray>& arrays);

}  // namespace flopcast
