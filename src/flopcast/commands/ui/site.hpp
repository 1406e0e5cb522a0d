// What the page of `flopcast ui` may ask for:
//   GET  /, and the files of web/   the page itself
//   GET  /choices                   models, chips, providers and examples, for its form
//   POST /answer                    {command, options, files, asker}: the page that --html writes
//   POST /tiles                     {m, n, k, precision, tpu, gpu}: see tiles.hpp
#pragma once

#include <mutex>

#include "flopcast/commands/ui/server.hpp"
#include "flopcast/core/fields.hpp"

namespace flopcast::ui {

// Commands run one at a time, on HandedFiles. One that its asker has since replaced is stopped.
// It takes over the program's progress listener.
class Site {
 public:
  Site();
  ~Site();

  Response respond(const Request& request);

 private:
  struct Question {
    std::string asker;
    Count number = 0;
  };

  Response answer(const Fields& request);
  void stop_if_replaced();

  std::mutex turn_, questions_;
  Question latest_, running_;
};

}  // namespace flopcast::ui
