// libcurl is opened at the first request. Linked as usual, its thirty libraries would slow the
// start of every command.
#include "flopcast/model/hub/http.hpp"

#include <curl/curl.h>
#include <dlfcn.h>

#include <exception>
#include <memory>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/core/work_loop.hpp"

namespace flopcast {
namespace {

constexpr long connect_seconds = 10, request_seconds = 30;

struct Curl {
  void* library = dlopen("libcurl.so.4", RTLD_LAZY);

  template <class Function>
  Function* find(const char* name) const {
    void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
    if (symbol == nullptr) {
      refuse(
          "fetching a model needs libcurl (on Debian: apt install libcurl4); install it, or "
          "give the path of the model's config.json");
    }
    return reinterpret_cast<Function*>(symbol);
  }

  decltype(curl_easy_init)* init = find<decltype(curl_easy_init)>("curl_easy_init");
  decltype(curl_easy_cleanup)* cleanup = find<decltype(curl_easy_cleanup)>("curl_easy_cleanup");
  decltype(curl_easy_setopt)* set = find<decltype(curl_easy_setopt)>("curl_easy_setopt");
  decltype(curl_easy_perform)* perform = find<decltype(curl_easy_perform)>("curl_easy_perform");
  decltype(curl_easy_getinfo)* get = find<decltype(curl_easy_getinfo)>("curl_easy_getinfo");
  decltype(curl_easy_strerror)* explain = find<decltype(curl_easy_strerror)>("curl_easy_strerror");
};

struct Transfer {
  Count size_limit;
  Response response;
  std::exception_ptr interruption;  // It cannot be thrown through C.
};

std::size_t take_body(char* data, std::size_t /*one*/, std::size_t size, Transfer* transfer) {
  std::string& body = transfer->response.body;
  if (static_cast<Count>(body.size() + size) > transfer->size_limit) return 0;
  body.append(data, size);
  return size;
}

std::size_t take_header(char* data, std::size_t /*one*/, std::size_t size, Transfer* transfer) {
  constexpr std::string_view wanted = "x-error-code:";
  const std::string_view line(data, size);
  if (lower(line).starts_with(wanted)) {
    transfer->response.error_code = trim(line.substr(wanted.size()));
  }
  return size;
}

int take_progress(Transfer* transfer, curl_off_t total, curl_off_t done, curl_off_t /*to_send*/,
                  curl_off_t /*sent*/) {
  try {
    report_progress("Fetching the model's config", total > 0 ? ratio(done, total) : 0);
    return 0;
  } catch (...) {
    transfer->interruption = std::current_exception();
    return 1;
  }
}

}  // namespace

Response http_get(const std::string& url, const std::string& bearer_token, Count size_limit) {
  static const Curl curl;
  const std::unique_ptr<CURL, decltype(curl.cleanup)> owner(curl.init(), curl.cleanup);
  CURL* handle = owner.get();
  ensure(handle != nullptr, "libcurl did not start");

  Transfer transfer{size_limit};
  curl.set(handle, CURLOPT_URL, url.c_str());
  curl.set(handle, CURLOPT_USERAGENT, "flopcast");
  curl.set(handle, CURLOPT_NOSIGNAL, 1L);
  curl.set(handle, CURLOPT_CONNECTTIMEOUT, connect_seconds);
  curl.set(handle, CURLOPT_TIMEOUT, request_seconds);
  curl.set(handle, CURLOPT_WRITEFUNCTION, take_body);
  curl.set(handle, CURLOPT_WRITEDATA, &transfer);
  curl.set(handle, CURLOPT_HEADERFUNCTION, take_header);
  curl.set(handle, CURLOPT_HEADERDATA, &transfer);
  curl.set(handle, CURLOPT_NOPROGRESS, 0L);
  curl.set(handle, CURLOPT_XFERINFOFUNCTION, take_progress);
  curl.set(handle, CURLOPT_XFERINFODATA, &transfer);
  // Where Python's clients and the curl program look for a company's own certificates.
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    const char* bundle = std::getenv(name);
    if (bundle != nullptr && *bundle != '\0') curl.set(handle, CURLOPT_CAINFO, bundle);
  }
  if (!bearer_token.empty()) {
    curl.set(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl.set(handle, CURLOPT_XOAUTH2_BEARER, bearer_token.c_str());
  }

  const CURLcode result = curl.perform(handle);
  if (transfer.interruption) std::rethrow_exception(transfer.interruption);
  if (result == CURLE_WRITE_ERROR) {
    return {.failure = "the answer is beyond the limit of " + show(Bytes(size_limit))};
  }
  if (result != CURLE_OK) return {.failure = curl.explain(result)};
  char* redirect = nullptr;
  curl.get(handle, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  curl.get(handle, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) transfer.response.redirect = redirect;
  return std::move(transfer.response);
}

}  // namespace flopcast
