// Python's door: runs a declared command without the GIL, and hands its Document over as plain
// Python values. Everything that makes it pleasant to use is in the package beside this file.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <future>

#include "flopcast/commands/command.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/work_loop.hpp"

namespace nb = nanobind;

namespace flopcast {
namespace {

// File names in a result may hold any bytes.
nb::object to_python(std::string_view text) {
  return nb::steal(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

std::atomic<bool> stop_requested = false;

// Only Python's main thread sees a signal, so it watches for one while another thread works.
template <class Job>
auto run_interruptibly(const Job& job) {
  bool interrupted = false;
  auto outcome = std::async(std::launch::async, job);
  {
    const nb::gil_scoped_release released;
    while (outcome.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
      const nb::gil_scoped_acquire held;
      if (!interrupted && PyErr_CheckSignals() != 0) stop_requested = interrupted = true;
    }
  }
  if (interrupted) {
    stop_requested = false;
    throw nb::python_error();
  }
  return outcome.get();
}

nb::dict run(const std::string& name,
             const std::vector<std::pair<std::string, std::string>>& options) {
  if (name == "ui") refuse("ui never returns; start it in a terminal with `flopcast ui`");
  Arguments arguments;
  for (const auto& [option, value] : options) arguments.add(option, value);
  Document document;
  const auto forms = run_interruptibly([&] {
    document = run_command(name, arguments);
    return std::vector<std::pair<const char*, std::string>>{{"json", to_json(document.data, false)},
                                                            {"text", to_terminal(document)},
                                                            {"csv", to_csv(document)},
                                                            {"records", document.records}};
  });
  nb::dict result;
  for (const auto& [form, text] : forms) result[form] = to_python(text);
  nb::list warnings;
  for (const std::string& warning : document.warnings) warnings.append(to_python(warning));
  result["warnings"] = warnings;
  result["failed_check"] = document.failed_check;
  return result;
}

nb::dict declared_commands() {
  nb::dict all;
  for (const Command& command : commands()) {
    nb::list options;
    for (const Option& option : command.options) {
      options.append(nb::make_tuple(option.name, option.kind >= Option::Kind::positional));
    }
    all[command.name.c_str()] = options;
  }
  return all;
}

void set_error(const char* kind, const std::exception& error) {
  const nb::object type = nb::module_::import_("flopcast.errors").attr(kind);
  PyErr_SetObject(type.ptr(), to_python(error.what()).ptr());
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const UserError& error) {
    set_error("UserError", error);
  } catch (const NoAnswer& error) {
    set_error("NoAnswer", error);
  } catch (const InternalError& error) {
    set_error("InternalError", error);
  } catch (const Interrupted&) {  // Ctrl-C stops the jobs of every thread.
    PyErr_SetNone(PyExc_KeyboardInterrupt);
  }
}

}  // namespace
}  // namespace flopcast

NB_MODULE(_native, module) {
  using namespace flopcast;
  nb::register_exception_translator(translate);
  listen_to_progress([](std::string_view, double) {
    if (stop_requested) throw Interrupted();
  });
  module.def("run", run, nb::arg("name"), nb::arg("options"));
  module.def("commands", declared_commands);
}
