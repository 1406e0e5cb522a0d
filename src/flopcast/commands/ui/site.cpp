#include "flopcast/commands/ui/site.hpp"

#include <algorithm>
#include <set>

#include "flopcast/commands/command.hpp"
#include "flopcast/commands/ui/tiles.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/handed_files.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/core/work_loop.hpp"
#include "flopcast/model/load.hpp"
#include "flopcast/planner/market.hpp"
#include "flopcast/report/markup.hpp"

namespace flopcast {

std::span<const BuiltinFile> example_files();  // Scenarios and programs from examples/.

namespace ui {
namespace {

constexpr const char* page_name = "report.html";
constexpr std::size_t most_options = 100, most_files = 16;

Response json(const Value& value) { return {200, to_json(value, false), "application/json"}; }

Value choices() {
  const Catalog& catalog = builtin_catalog();
  Value chips = Value::array(), examples = Value::object();
  for (const Chip& chip : catalog.chips) {
    chips.push(Value::object({{"id", chip.id}, {"name", chip.name}, {"kind", name(chip.kind)}}));
  }
  std::set<std::string> providers;
  for (const Offer& offer : catalog.offers) providers.insert(offer.provider);
  for (const BuiltinFile& file : example_files()) {
    examples.append(file.path.substr(file.path.rfind('/') + 1), file.text);
  }
  return Value::object({{"models", preset_names()},
                        {"chips", chips},
                        {"providers", std::vector(providers.begin(), providers.end())},
                        {"examples", examples},
                        {"sizeLimit", request_size_limit}});
}

Response part_of_page(const std::string& path) {
  if (path == "/choices") return json(choices());
  const std::string wanted = path == "/" ? "/ui/index.html" : path;
  const std::pair<const char*, const char*> types[] = {{"index.html", "text/html"},
                                                       {".js", "text/javascript"},
                                                       {".css", "text/css"},
                                                       {".svg", "image/svg+xml"}};
  for (const BuiltinFile& file : web_files()) {
    for (const auto& [ending, type] : types) {
      if (wanted.ends_with(ending) && wanted == fmt::format("/{}", file.path)) {
        return {200, std::string(file.text), type};
      }
    }
  }
  return {404, "there is no such page"};
}

// Only the commands that have a page.
const Command& command_of(const Fields& request) {
  std::vector<const Command*> offered;
  std::vector<std::string> names;
  for (const Command& command : commands()) {
    if (std::ranges::count(command.options, "html", &Option::name) == 0) continue;
    offered.push_back(&command);
    names.push_back(command.name);
  }
  return *offered[request.choice("command", names)];
}

HandedFiles::Texts files_of(const Fields& request) {
  const Fields files = request.object("files");
  if (files.value().keys().size() > most_files) refuse("drop at most {} files", most_files);
  HandedFiles::Texts texts;
  for (const std::string& name : files.value().keys()) {
    if (name.find('/') != std::string::npos) refuse("a dropped file has a name, not a path");
    texts[name] = files.text(name);
  }
  return texts;
}

Arguments arguments_of(const Fields& request, const Command& command,
                       const HandedFiles::Texts& files) {
  const Fields options = request.object("options");
  if (options.value().keys().size() > most_options) refuse("the request has too many options");
  Arguments arguments;
  for (const std::string& name : options.value().keys()) {
    const auto option = std::ranges::find(command.options, name, &Option::name);
    const bool is_path = option != command.options.end() &&
                         (option->placeholder == "FILE" || option->placeholder == "DIR");
    for (std::string& value : options.texts(name)) {
      if (is_path && !files.contains(value)) {
        refuse("{}: the page takes no path. Drop {:.200} on it", name, value);
      }
      arguments.add(name, std::move(value));
    }
  }
  arguments.add("html", page_name);
  return arguments;
}

}  // namespace

Site::Site() {
  listen_to_progress([this](std::string_view, double) { stop_if_replaced(); });
}

Site::~Site() { listen_to_progress({}); }

void Site::stop_if_replaced() {
  const std::lock_guard lock(questions_);
  const bool asked_again = latest_.asker == running_.asker && latest_.number != running_.number;
  if (asked_again && !running_.asker.empty()) throw Interrupted();
}

Response Site::answer(const Fields& request) {
  request.allow_only({"command", "options", "files", "asker"});
  const Command& command = command_of(request);
  HandedFiles::Texts texts = files_of(request);
  const Arguments arguments = arguments_of(request, command, texts);

  std::unique_lock questions(questions_);
  const Question mine = latest_ = {request.text("asker", ""), latest_.number + 1};
  questions.unlock();
  const std::lock_guard turn(turn_);
  questions.lock();
  running_ = mine;
  questions.unlock();
  stop_if_replaced();

  const HandedFiles files(std::move(texts));
  run_command(command.name, arguments);
  return {200, files.read(page_name), "text/html"};
}

Response Site::respond(const Request& request) {
  if (request.method == "GET") return part_of_page(request.path);
  try {
    const Value body = parse_json(request.body, "the request");
    const Fields fields(body, "the form");
    if (request.path == "/answer") return answer(fields);
    if (request.path != "/tiles") return {404, "there is no such page"};
    const std::lock_guard turn(turn_);
    {
      const std::lock_guard lock(questions_);
      running_ = {};  // It is quick, and nothing replaces it.
    }
    return json(tiles(fields));
  } catch (const UserError& error) {
    return {400, error.what()};
  } catch (const NoAnswer& error) {
    return {422, error.what()};
  } catch (const Interrupted&) {
    return {409, "a newer question took its place"};
  }
}

}  // namespace ui
}  // namespace flopcast
