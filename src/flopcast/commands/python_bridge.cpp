#include "flopcast/commands/python_bridge.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"

namespace flopcast {
namespace {

namespace fs = std::filesystem;

// The current folder must not stand in for the package.
constexpr const char* start = R"(
import runpy, sys
sys.path[0] = sys.argv.pop(1)
try:
    runpy.run_module("flopcast.bridge", run_name="__main__")
except ModuleNotFoundError as error:
    sys.exit(str(error))
)";

// In a build folder, or where `cmake --install` puts it. From a wheel, Python finds it unaided.
fs::path package_folder(const fs::path& home) {
  return fs::exists(home / "package") ? home / "package" : home / "../share/flopcast/package";
}

std::string interpreter(const fs::path& home) {
  if (const char* named = std::getenv("FLOPCAST_PYTHON")) return named;
  return fs::exists(home / "python3") ? (home / "python3").string() : "python3";
}

// Whatever it prints is progress, so its standard output joins standard error.
bool run_to_end(std::vector<std::string> words) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  int status = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return status == 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

Value ask_python(std::string_view command, const Value& options) {
  std::string file = fs::temp_directory_path() / "flopcast-XXXXXX";
  if (close(mkstemp(file.data())) != 0) refuse("cannot write {}: {}", file, std::strerror(errno));
  write_file(file, to_json(options));
  const fs::path home = fs::read_symlink("/proc/self/exe").parent_path();
  const std::string python = interpreter(home);
  const bool answered =
      run_to_end({python, "-c", start, package_folder(home), std::string(command), file});
  const std::string text = answered ? read_text(file) : "";
  fs::remove(file);
  if (!answered) {
    refuse(
        "{} stopped in {}. It needs a Python with `pip install 'flopcast[models]'`; set "
        "FLOPCAST_PYTHON to choose another",
        command, python);
  }
  Value reply = parse_json(text, "Python's reply");
  if (const Value* error = reply.find("error")) throw UserError(error->text());
  return reply;
}

}  // namespace flopcast
