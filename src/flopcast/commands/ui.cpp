#include <unistd.h>

#include <cstdio>

#include "flopcast/commands/command.hpp"
#include "flopcast/commands/ui/site.hpp"
#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

constexpr Count usual_port = 8765, highest_port = 65535;

Document run(const Arguments& arguments) {
  const Count port = arguments.count("port", 0).value_or(usual_port);
  if (port > highest_port) refuse("--port: {} is past the highest, {}", port, highest_port);
  ui::Site site;
  const ui::Server server(static_cast<int>(port),
                          [&](const ui::Request& request) { return site.respond(request); });
  fmt::print("Open http://127.0.0.1:{}/ in a browser on this machine. Ctrl-C stops it.\n",
             server.port());
  std::fflush(stdout);
  while (true) pause();
}

}  // namespace

Command ui_command() {
  return {"ui",
          "Explore the answers in a browser, with sliders and charts",
          "flopcast ui --port 9000",
          {{"port", "N", "The port on 127.0.0.1 (default 8765; 0 takes any free one)"}},
          run};
}

}  // namespace flopcast
