// Running a command for someone who may not touch the disk.
#pragma once

#include <map>
#include <string>

namespace flopcast {

// While one exists, core/file.hpp reads and writes its files in place of the disk's, on every
// thread, and no model is fetched. There is at most one at a time.
class HandedFiles {
 public:
  using Texts = std::map<std::string, std::string>;  // By name.

  explicit HandedFiles(Texts texts);
  ~HandedFiles();
  HandedFiles(const HandedFiles&) = delete;
  HandedFiles& operator=(const HandedFiles&) = delete;

  static HandedFiles* current();  // Null if the disk is in use.

  bool holds(const std::string& name) const { return texts_.contains(name); }
  const std::string& read(const std::string& name) const;
  void write(const std::string& name, std::string text) { texts_[name] = std::move(text); }

 private:
  Texts texts_;
};

}  // namespace flopcast
