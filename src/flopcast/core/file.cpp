#include "flopcast/core/file.hpp"

#include <unistd.h>
#include <utf8.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <mutex>

#include "flopcast/core/draft.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/handed_files.hpp"
#include "flopcast/core/show.hpp"

namespace flopcast {
namespace {

namespace fs = std::filesystem;

std::mutex draft_mutex;  // One draft at a time, so that a signal handler can know its name.
char draft[PATH_MAX];
std::atomic<bool> draft_exists = false;

bool write_all(const fs::path& path, std::string_view content) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) return false;
  const bool written = std::fwrite(content.data(), 1, content.size(), file) == content.size();
  return std::fclose(file) == 0 && written;
}

}  // namespace

std::string read_bytes(const std::string& path, Count size_limit) {
  const auto check = [&](std::uintmax_t size) {
    if (size <= static_cast<std::uintmax_t>(size_limit)) return;
    refuse("{} is larger than the limit of {} for such a file", path, show(Bytes(size_limit)));
  };
  if (const HandedFiles* handed = HandedFiles::current()) {
    check(handed->read(path).size());
    return handed->read(path);
  }
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  if (!file) refuse("cannot read {}: {}", path, std::strerror(errno));
  std::string content;
  std::error_code is_a_pipe;
  if (const auto size = fs::file_size(path, is_a_pipe); !is_a_pipe) {
    check(size);
    content.reserve(size);
  }
  char block[1 << 16];
  while (const std::size_t got = std::fread(block, 1, sizeof block, file.get())) {
    check(content.size() + got);
    content.append(block, got);
  }
  if (std::ferror(file.get()) != 0) refuse("cannot read {}: {}", path, std::strerror(errno));
  return content;
}

std::string read_text(const std::string& path, Count size_limit) {
  std::string text = read_bytes(path, size_limit);
  if (const auto bad = utf8::find_invalid(text.begin(), text.end()); bad != text.end()) {
    refuse("{}, line {}: this is not UTF-8 text. Save the file as UTF-8", path,
           std::count(text.begin(), bad, '\n') + 1);
  }
  if (utf8::starts_with_bom(text.begin(), text.end())) text.erase(0, 3);
  return text;
}

void write_file(const std::string& path, std::string_view content) {
  if (HandedFiles* handed = HandedFiles::current())
    return handed->write(path, std::string(content));
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) {  // A pipe or device cannot be replaced.
    if (!write_all(path, content)) refuse("cannot write {}: {}", path, std::strerror(errno));
    return;
  }
  const fs::path target = fs::exists(old) ? fs::canonical(path, error) : fs::path(path);
  const std::lock_guard lock(draft_mutex);
  std::snprintf(draft, sizeof draft, "%s.%d.part", target.c_str(), getpid());
  draft_exists = true;
  const bool written = write_all(draft, content);
  if (written && fs::exists(old)) fs::permissions(draft, old.permissions(), error);
  if (!written || std::rename(draft, target.c_str()) != 0) {
    const std::string reason = std::strerror(errno);
    remove_draft();
    refuse("cannot write {}: {}", path, reason);
  }
  draft_exists = false;
}

void remove_draft() noexcept {
  if (draft_exists.exchange(false)) unlink(draft);
}

}  // namespace flopcast
