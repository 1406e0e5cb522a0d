// Helpers for every test program. Tests run in the project's root.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"

namespace flopcast {

// A path inside the reference folder, which is not part of the project.
inline std::string shared_path(const std::string& relative) {
  const char* root = std::getenv("FLOPCAST_SHARED");
  return std::string(root != nullptr ? root : "../shared") + "/" + relative;
}

inline std::string scratch_file(const std::string& name, std::string_view content) {
  const std::string path = testing::TempDir() + std::to_string(getpid()) + "-" + name;
  write_file(path, content);
  return path;
}

template <class Error = UserError, class Call>
testing::AssertionResult refuses(Call call, const std::string& words) {
  try {
    call();
  } catch (const Error& error) {
    if (std::string(error.what()).find(words) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the refusal was: " << error.what();
  }
  return testing::AssertionFailure() << "it was accepted";
}

}  // namespace flopcast

#define SKIP_WITHOUT_SHARED()                               \
  if (access(flopcast::shared_path("").c_str(), R_OK) != 0) \
  GTEST_SKIP() << "no reference folder: set FLOPCAST_SHARED"

#define EXPECT_REFUSED(statement, words) \
  EXPECT_TRUE(flopcast::refuses([&] { (void)(statement); }, words))
