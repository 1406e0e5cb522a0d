#include "flopcast/commands/ui/server.hpp"

#include <civetweb.h>

#include <future>
#include <optional>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast::ui {
namespace {

constexpr std::string_view headers =
    "Content-Security-Policy: default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "Referrer-Policy: same-origin\r\n"
    "Cache-Control: no-store\r\n"
    "Connection: close\r\n";

std::string header(const mg_connection* connection, const char* name) {
  const char* value = mg_get_header(connection, name);
  return lower(value != nullptr ? value : "");
}

// Any other name could be made to resolve to this machine. The port is free, for `ssh -L`.
bool is_loopback(std::string_view host) {
  const std::size_t colon = host.find_last_not_of("0123456789");
  if (colon != std::string_view::npos && host[colon] == ':') host = host.substr(0, colon);
  return host == "127.0.0.1" || host == "localhost" || host == "[::1]";
}

std::optional<Response> refusal(const mg_connection* connection, const mg_request_info& request) {
  const std::string host = header(connection, "Host"), origin = header(connection, "Origin");
  if (!is_loopback(host))
    return Response{403, "flopcast ui answers only as 127.0.0.1 or localhost"};

  const std::string_view method = request.request_method;
  const std::string site = header(connection, "Sec-Fetch-Site");
  const bool follows_link = method == "GET" && header(connection, "Sec-Fetch-Dest") == "document";
  const bool foreign = site == "cross-site" || site == "same-site";
  if ((!origin.empty() && origin != "http://" + host) || (foreign && !follows_link)) {
    return Response{403, "flopcast ui answers only its own page"};
  }
  if (method == "GET") return std::nullopt;
  if (method != "POST") return Response{405, "flopcast ui takes only GET and POST"};
  // No other page can send this type without asking first.
  if (!header(connection, "Content-Type").starts_with("application/json")) {
    return Response{415, "the request must be application/json"};
  }
  if (request.content_length < 0) return Response{411, "the request must state its length"};
  if (request.content_length > request_size_limit) {
    return Response{413, fmt::format("the request is past the limit of {}; use the command line",
                                     show(Bytes(request_size_limit)))};
  }
  return std::nullopt;
}

Response respond(mg_connection* connection) {
  const mg_request_info& info = *mg_get_request_info(connection);
  if (auto refused = refusal(connection, info)) return *refused;
  Request request{info.request_method, info.local_uri};
  if (request.method == "POST") request.body.resize(static_cast<std::size_t>(info.content_length));
  for (std::size_t done = 0; done < request.body.size();) {
    const int got = mg_read(connection, &request.body[done], request.body.size() - done);
    if (got <= 0) return {400, "the request ended early"};
    done += static_cast<std::size_t>(got);
  }
  // The library's threads have stacks of 100 kB, too little for a command.
  const auto& handler = *static_cast<const Server::Handler*>(info.user_data);
  return std::async(std::launch::async, [&] { return handler(request); }).get();
}

int begin_request(mg_connection* connection) {
  Response response;
  try {
    response = respond(connection);
  } catch (const std::exception& error) {  // It cannot be thrown through C.
    response = {500, fmt::format("this is a bug in Flopcast; please report it: {}", error.what())};
  }
  const std::string reply = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}; charset=utf-8\r\nContent-Length: {}\r\n{}\r\n{}",
      response.status, mg_get_response_code_text(connection, response.status), response.type,
      response.body.size(), headers, response.body);
  mg_write(connection, reply.data(), reply.size());
  return response.status;
}

}  // namespace

Server::Server(int port, Handler handler) : handler_(std::move(handler)) {
  const std::string address = fmt::format("127.0.0.1:{}", port);
  const char* options[] = {
      "listening_ports",    address.c_str(), "num_threads", "16", "tcp_nodelay", "1",
      "request_timeout_ms", "10000",         nullptr};
  mg_callbacks callbacks{};
  callbacks.begin_request = begin_request;
  context_ = mg_start(&callbacks, &handler_, options);
  if (context_ == nullptr) {
    refuse("cannot listen on {}, which may be in use. Give another --port, or 0 for any", address);
  }
}

Server::~Server() { mg_stop(context_); }

int Server::port() const {
  mg_server_port listening{};
  mg_get_server_ports(context_, 1, &listening);
  return listening.port;
}

}  // namespace flopcast::ui
