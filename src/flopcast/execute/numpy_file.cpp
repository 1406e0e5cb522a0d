// NumPy's format: a header that is a Python dictionary, then the elements. An .npz zips such files.
#include <zip.h>

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/execute/array_formats.hpp"
#include "flopcast/execute/elements.hpp"
#include "flopcast/execute/views.hpp"

namespace flopcast {
namespace {

using enum ElementType;

constexpr std::string_view magic = "\x93NUMPY";
constexpr Count header_limit = 1 << 16, header_alignment = 64;

constexpr std::pair<std::string_view, ElementType> numpy_types[] = {
    {"b1", pred}, {"i1", s8},  {"i2", s16}, {"i4", s32}, {"i8", s64}, {"u1", u8},  {"u2", u16},
    {"u4", u32},  {"u8", u64}, {"f2", f16}, {"f4", f32}, {"f8", f64}, {"c8", c64}, {"c16", c128}};

struct Header {
  std::string text;
  Count end = 0;

  // From after the key's colon to the closing character.
  std::string_view value(std::string_view key, char close) const {
    const std::size_t colon = text.find(':', text.find(key));
    if (colon == text.npos) return "";
    return trim(std::string_view(text).substr(colon + 1, text.find(close, colon) - colon - 1));
  }
};

Header read_header(const ByteSource& source, const std::string& where) {
  std::string start(8, '\0');
  source(start.data(), 8);
  if (!start.starts_with(magic)) refuse("{} is not a NumPy array", where);
  const Count length_bytes = start[6] == 1 ? 2 : 4;
  std::uint32_t length = 0;
  source(&length, length_bytes);
  if (length > header_limit) refuse("{} has a header of more than {} bytes", where, header_limit);
  Header header{std::string(length, '\0'), 8 + length_bytes + length};
  source(header.text.data(), length);
  return header;
}

StoredArray describe(const std::string& path, const std::string& name, Count bytes,
                     const std::function<ByteSource()>& open) {
  const std::string where = fmt::format("{}: '{}'", path, printable(name));
  const Header header = read_header(open(), where);
  const std::string_view written = header.value("descr", ',');
  const std::string_view code = written.size() < 5 ? "" : written.substr(2, written.size() - 3);
  StoredArray array{.file = path, .name = name, .dims = integers_in(header.value("shape", ')'))};
  for (const auto& [spelling, type] : numpy_types) {
    if (code == spelling) array.type = type;
  }
  const bool raw = code == "V1" || code == "V2" || code == "f1";
  if (!array.type && !raw) {
    refuse(
        "{} has the type {}, which is not a number. Save each array by itself, not a list or a "
        "dictionary of them",
        where, printable(written));
  }
  array.element_bytes = raw ? code[1] - '0' : element_bytes(*array.type);
  if (std::ranges::any_of(array.dims, [](Count size) { return size < 0; }) ||
      product(Tensor{.dims = array.dims}.elements(), array.element_bytes) > bytes - header.end) {
    refuse("{} is cut short", where);
  }
  const bool by_column = header.value("fortran_order", ',').starts_with("True"),
             big_endian = written[1] == '>';
  array.read = [=, dims = array.dims](ElementType stored) {
    const ByteSource source = open();
    read_header(source, where);
    if (!by_column) return read_elements(source, stored, dims, big_endian);
    Dims order = counting(std::ssize(dims));
    std::ranges::reverse(order);
    return transposed(read_elements(source, stored, picked(dims, order), big_endian), order);
  };
  return array;
}

// Reading past the last byte makes libzip compare the checksum.
ByteSource member_source(const std::shared_ptr<zip_t>& archive, zip_uint64_t index, Count size,
                         const std::string& path) {
  zip_file_t* opened = zip_fopen_index(archive.get(), index, 0);
  if (opened == nullptr) refuse("cannot read {}: {}", path, zip_strerror(archive.get()));
  const std::shared_ptr<zip_file_t> file(opened, [archive](zip_file_t* open) { zip_fclose(open); });
  return [file, path, left = size](void* buffer, Count bytes) mutable {
    char past = 0;
    if (zip_fread(file.get(), buffer, bytes) != bytes ||
        ((left -= bytes) == 0 && zip_fread(file.get(), &past, 1) < 0)) {
      refuse("{} is damaged or cut short", path);
    }
  };
}

std::string npy_bytes(Tensor tensor) {
  const auto find = [](ElementType type) {
    return std::ranges::find(numpy_types, type, [](auto& row) { return row.second; });
  };
  if (find(tensor.type) == std::end(numpy_types)) {
    tensor = converted(tensor, is_float(tensor.type) ? f32 : is_signed(tensor.type) ? s8 : u8);
  }
  std::string shape;
  for (const Count size : tensor.dims) shape += fmt::format("{}, ", size);
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  bits(tensor.type) == 8 ? '|' : '<', find(tensor.type)->first, shape);
  header.resize(round_up(std::ssize(header) + 11, header_alignment) - 11, ' ');
  header += '\n';
  std::string bytes = std::string(magic) + '\1' + '\0' + char(header.size() % 256) +
                      char(header.size() / 256) + header;
  append_elements(bytes, tensor);
  return bytes;
}

}  // namespace

std::vector<StoredArray> list_npy(const std::string& path, Count file_bytes) {
  return {describe(path, "arr_0", file_bytes, [path] { return file_source(path, 0); })};
}

std::vector<StoredArray> list_npz(const std::string& path) {
  zip_t* opened = zip_open(path.c_str(), ZIP_RDONLY, nullptr);
  if (opened == nullptr) refuse("{} is damaged or cut short", path);
  const std::shared_ptr<zip_t> archive(opened, zip_discard);
  std::vector<StoredArray> arrays;
  for (Count index = 0; index < zip_get_num_entries(opened, 0); ++index) {
    zip_stat_t member;
    if (zip_stat_index(opened, index, 0, &member) != 0) refuse("{} is damaged", path);
    std::string name = member.name;
    if (name.ends_with("data.pkl")) {
      refuse("{} is a PyTorch pickle. Save the weights with safetensors.torch.save_file", path);
    }
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    const auto size = static_cast<Count>(member.size);
    arrays.push_back(
        describe(path, name, size, [=] { return member_source(archive, index, size, path); }));
  }
  return arrays;
}

std::string npz_bytes(const std::vector<NamedArray>& arrays) {
  if (arrays.empty()) return std::string("PK\5\6") + std::string(18, '\0');  // libzip writes none.
  constexpr zip_uint16_t first_day = 33;  // 1980-01-01, so that equal results give equal files.
  const std::shared_ptr<zip_source_t> sink(zip_source_buffer_create(nullptr, 0, 0, nullptr),
                                           zip_source_free);
  zip_source_keep(sink.get());
  zip_t* archive = zip_open_from_source(sink.get(), ZIP_TRUNCATE, nullptr);
  std::vector<std::string> members;
  members.reserve(arrays.size());
  for (const NamedArray& array : arrays) {
    const std::string& bytes = members.emplace_back(npy_bytes(array.values));
    const auto index =
        zip_file_add(archive, (array.name + ".npy").c_str(),
                     zip_source_buffer(archive, bytes.data(), bytes.size(), 0), ZIP_FL_ENC_UTF_8);
    zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
    zip_file_set_dostime(archive, index, 0, first_day, 0);
  }
  zip_stat_t written;
  ensure(zip_close(archive) == 0 && zip_source_stat(sink.get(), &written) == 0 &&
             zip_source_open(sink.get()) == 0,
         "an archive in memory can be written");
  members.clear();
  std::string bytes(written.size, '\0');
  zip_source_read(sink.get(), bytes.data(), bytes.size());
  return bytes;
}

}  // namespace flopcast
