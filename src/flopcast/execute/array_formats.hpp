// What the readers and writers behind array_file.hpp share.
#pragma once

#include "flopcast/execute/array_file.hpp"

namespace flopcast {

// Fills the buffer with a file's next bytes, or refuses.
using ByteSource = std::function<void(void* buffer, Count bytes)>;

ByteSource file_source(const std::string& path, Count start);

Count element_bytes(ElementType type);
Tensor read_elements(const ByteSource& source, ElementType type, const Dims& dims,
                     bool big_endian = false);
void append_elements(std::string& bytes, const Tensor& tensor);

std::vector<StoredArray> list_npy(const std::string& path, Count file_bytes);
std::vector<StoredArray> list_npz(const std::string& path);
std::vector<StoredArray> list_safetensors(const std::string& path, Count file_bytes);
std::string npz_bytes(const std::vector<NamedArray>& arrays);
std::string safetensors_bytes(const std::vector<NamedArray>& arrays);

}  // namespace flopcast
