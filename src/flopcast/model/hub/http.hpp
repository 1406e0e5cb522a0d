// One HTTP request. It follows no redirect, so the caller decides who sees its token.
#pragma once

#include <string>

#include "flopcast/core/count.hpp"

namespace flopcast {

struct Response {
  long status = 0;      // 0: there was no whole answer, and `failure` says why.
  std::string failure;  // Never holds the server's words.
  std::string body;
  std::string redirect;    // An absolute address.
  std::string error_code;  // The hub's X-Error-Code.
};

Response http_get(const std::string& url, const std::string& bearer_token, Count size_limit);

}  // namespace flopcast
