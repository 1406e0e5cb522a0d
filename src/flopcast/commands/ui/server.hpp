// HTTP on loopback, for a page of its own and no other. It serves no file.
#pragma once

#include <functional>
#include <string>

#include "flopcast/core/count.hpp"

struct mg_context;

namespace flopcast::ui {

inline constexpr Count request_size_limit = Count{64} << 20;

struct Request {
  std::string method, path, body;
};

struct Response {
  int status = 200;
  std::string body;
  std::string type = "text/plain";
};

class Server {
 public:
  // Called on many threads at once, and only for requests that pass the checks.
  using Handler = std::function<Response(const Request&)>;

  Server(int port, Handler handler);  // Port 0 is any free one.
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  int port() const;

 private:
  Handler handler_;
  mg_context* context_ = nullptr;
};

}  // namespace flopcast::ui
