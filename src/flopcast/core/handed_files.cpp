#include "flopcast/core/handed_files.hpp"

#include <atomic>

#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

std::atomic<HandedFiles*> in_use = nullptr;

}  // namespace

HandedFiles::HandedFiles(Texts texts) : texts_(std::move(texts)) {
  HandedFiles* none = nullptr;
  ensure(in_use.compare_exchange_strong(none, this), "files are handed to one command at a time");
}

HandedFiles::~HandedFiles() { in_use = nullptr; }

HandedFiles* HandedFiles::current() { return in_use; }

const std::string& HandedFiles::read(const std::string& name) const {
  if (!holds(name)) refuse("{:.200} was not dropped on the page, which reads no other file", name);
  return texts_.at(name);
}

}  // namespace flopcast
