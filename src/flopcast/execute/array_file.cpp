#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/core/work_loop.hpp"
#include "flopcast/execute/array_formats.hpp"
#include "flopcast/execute/elements.hpp"
#include "flopcast/execute/views.hpp"

namespace flopcast {

static_assert(std::endian::native == std::endian::little);

ByteSource file_source(const std::string& path, Count start) {
  std::FILE* opened = std::fopen(path.c_str(), "rb");
  if (opened == nullptr) refuse("cannot read {}: {}", path, std::strerror(errno));
  const std::shared_ptr<std::FILE> file(opened, std::fclose);
  std::fseek(opened, start, SEEK_SET);
  return [file, path](void* buffer, Count bytes) {
    if (Count(std::fread(buffer, 1, bytes, file.get())) != bytes) refuse("{} is cut short", path);
  };
}

Count element_bytes(ElementType type) { return ceil_div(bits(type), 8); }

Tensor read_elements(const ByteSource& source, ElementType type, const Dims& dims,
                     bool big_endian) {
  constexpr Count block = Count{1} << 20;
  const Tensor tensor = allocate(type, dims);
  const Count width = element_bytes(type), size = tensor.elements();
  const bool as_held = width == stored_bytes(type);
  const Count word = storage_of(type) == Storage::complex ? width / 2 : width;
  std::vector<std::byte> scratch(as_held ? 0 : std::min(size, block) * width);
  for (Count first = 0; first < size; first += block) {
    const Count count = std::min(block, size - first);
    std::byte* bytes = as_held ? tensor.at(first) : scratch.data();
    report_progress("reading the inputs", ratio(first, size));
    source(bytes, count * width);
    for (Count at = 0; big_endian && at < count * width; at += word)
      std::reverse(bytes + at, bytes + at + word);
    for_pieces(as_held ? 0 : count, elements_per_task, [&](Count start, Count n) {
      for (Count i = start; i < start + n; ++i) {
        std::uint64_t raw = 0;
        for (Count byte = 0; byte < width; ++byte)
          raw |= std::to_integer<std::uint64_t>(bytes[i * width + byte]) << 8 * byte;
        from_bits(type, raw, tensor.at(first + i));
      }
    });
  }
  return tensor;
}

void append_elements(std::string& bytes, const Tensor& tensor) {
  const Tensor values = dense(tensor);
  const Count width = element_bytes(values.type), size = values.elements();
  if (width == stored_bytes(values.type)) {
    bytes.append(values.data<char>(), size * width);
    return;
  }
  for (Count i = 0; i < size; ++i) {
    const std::uint64_t raw = to_bits(values.type, values.at(i));
    bytes.append(reinterpret_cast<const char*>(&raw), width);
  }
}

std::vector<StoredArray> list_arrays(const std::string& path) {
  std::error_code error;
  const auto size = static_cast<Count>(std::filesystem::file_size(path, error));
  if (error) refuse("cannot read {}: {}", path, error.message());
  std::string start(std::min<Count>(size, 9), '\0');
  file_source(path, 0)(start.data(), std::ssize(start));
  if (start.starts_with("\x93NUMPY")) return list_npy(path, size);
  if (start.size() == 9 && start[7] == '\0' && start[8] == '{' && !start.starts_with("PK\3\4")) {
    return list_safetensors(path, size);
  }
  if (start.starts_with("PK")) return list_npz(path);
  refuse("{} is not an .npz, .npy or safetensors file. Save the arrays with numpy.savez", path);
}

void check_array_path(const std::string& path) {
  if (lower(path).ends_with(".npz") || lower(path).ends_with(".safetensors")) return;
  refuse("name {} so that it ends in .npz or .safetensors", path);
}

void write_arrays(const std::string& path, const std::vector<NamedArray>& arrays) {
  check_array_path(path);
  write_file(path, lower(path).ends_with(".npz") ? npz_bytes(arrays) : safetensors_bytes(arrays));
}

}  // namespace flopcast
