#include "flopcast/model/hub/hub.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/core/value.hpp"
#include "flopcast/model/hub/http.hpp"

namespace flopcast {
namespace {

namespace fs = std::filesystem;

constexpr int redirect_limit = 5;
constexpr std::size_t name_limit = 96;
constexpr const char* local_remedy = "or give the path of its config.json";

std::string variable(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr && !trim(value).empty() ? std::string(trim(value)) : fallback;
}

bool switched_on(const char* name) {
  const std::string value = lower(variable(name));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

fs::path folder(const char* name, const fs::path& fallback) {
  const std::string value = variable(name, fallback);
  return value.starts_with("~/") ? variable("HOME") + value.substr(1) : value;
}

fs::path hub_home() {
  return folder("HF_HOME", folder("XDG_CACHE_HOME", "~/.cache") / "huggingface");
}

std::optional<std::string> read_if_there(const fs::path& path) {
  std::error_code absent;
  if (!fs::is_regular_file(path, absent)) return std::nullopt;
  return read_text(path, settings_size_limit);
}

// Such a word is safe in an address and as a folder's name.
bool is_name(std::string_view word) {
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  return !word.empty() && word.size() <= name_limit && !word.starts_with('.') &&
         std::ranges::all_of(word, allowed);
}

fs::path client_snapshot(const HubId& id, const char* kind) {
  const fs::path repository =
      folder("HF_HUB_CACHE", folder("HUGGINGFACE_HUB_CACHE", hub_home() / "hub")) /
      fmt::format("models--{}--{}", id.owner, id.name);
  const std::string commit(trim(read_if_there(repository / "refs" / id.revision).value_or("")));
  return repository / kind / (is_name(commit) ? commit : id.revision);
}

// The client sets its assets folder aside for other programs' files.
fs::path own_snapshot(const HubId& id) {
  return folder("HF_ASSETS_CACHE", hub_home() / "assets") / "flopcast" / id.owner / id.name /
         id.revision;
}

// A cache that cannot be written costs only another fetch.
void remember(const fs::path& path, std::string_view content) {
  std::error_code unwritable;
  fs::create_directories(path.parent_path(), unwritable);
  try {
    write_file(path, content);
  } catch (const UserError&) {  // NOLINT(bugprone-empty-catch)
  }
}

std::string read_token() {
  std::string token = variable("HF_TOKEN", variable("HUGGING_FACE_HUB_TOKEN"));
  if (token.empty()) {
    token = trim(read_if_there(folder("HF_TOKEN_PATH", hub_home() / "token")).value_or(""));
  }
  if (!std::ranges::all_of(token, [](unsigned char letter) { return std::isgraph(letter); })) {
    refuse("the Hugging Face token holds a space or a line break; set HF_TOKEN again");
  }
  return token;
}

// Scheme, host and port, with any user name and password.
std::string origin_of(const std::string& url) {
  return url.substr(0, url.find_first_of("/?#", url.find("://") + 3));
}

std::string host_of(const std::string& url) {
  const std::string origin = origin_of(url);
  return printable(origin.substr(origin.find_last_of("/@") + 1));
}

std::string read_endpoint() {
  std::string endpoint = variable("HF_ENDPOINT", "https://huggingface.co");
  if (!endpoint.starts_with("https://") && !endpoint.starts_with("http://")) {
    refuse("HF_ENDPOINT must start with https:// or http://");
  }
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return endpoint;
}

// The token goes only to the endpoint's own scheme, host and port.
Response follow(const std::string& first_url, const std::string& token) {
  std::string url = first_url;
  for (int redirects = 0; redirects <= redirect_limit; ++redirects) {
    const bool at_home = origin_of(url) == origin_of(first_url);
    Response response = http_get(url, at_home ? token : "", settings_size_limit);
    if (response.redirect.empty()) return response;
    const bool stays_plain = url.starts_with("http://") && response.redirect.starts_with("http://");
    if (!stays_plain && !response.redirect.starts_with("https://")) {
      return {.failure = "it redirects to an address that is not https"};
    }
    url = response.redirect;
  }
  return {.failure = "it redirects too often"};
}

[[noreturn]] void refuse_answer(const HubId& id, const Response& response, const std::string& host,
                                bool has_token) {
  const std::string model = id.repository();
  const std::string token_remedy = has_token
                                       ? "check that HF_TOKEN is valid and its account has access"
                                       : "set HF_TOKEN to the token of an account that has access";
  if (response.status == 0) {
    refuse("cannot fetch {} from {} ({}). Check the network and HF_ENDPOINT, {}", model, host,
           response.failure, local_remedy);
  }
  if (response.error_code == "GatedRepo" || response.status == 403) {
    refuse("{0} is gated, or {1} denies access to it. Accept its licence at {1}/{0} and {2}, {3}",
           model, host, token_remedy, local_remedy);
  }
  if (response.error_code == "RevisionNotFound") {
    refuse("{} has no revision '{}'; check it, or leave it out", model, id.revision);
  }
  if (response.status == 401 || response.status == 404) {
    refuse(
        "{} was not found, as a path here or on {}. Check its spelling; if it is private or "
        "gated, {}",
        model, host, token_remedy);
  }
  refuse("{} answered with HTTP status {} for {}. Try again later, {}", host, response.status,
         model, local_remedy);
}

std::optional<std::string> fetch(const HubId& id, const std::string& file) {
  const std::string endpoint = read_endpoint(), token = read_token();
  Response response = follow(
      fmt::format("{}/{}/resolve/{}/{}", endpoint, id.repository(), id.revision, file), token);
  if (response.error_code == "EntryNotFound") return std::nullopt;
  if (response.status != 200) refuse_answer(id, response, host_of(endpoint), !token.empty());
  try {
    if (parse_json(response.body, file).kind() == Value::Kind::object) return response.body;
  } catch (const UserError&) {  // NOLINT(bugprone-empty-catch): it would quote the server.
  }
  refuse("{} sent something other than the {} of {}. Check HF_ENDPOINT and any proxy, {}",
         host_of(endpoint), file, id.repository(), local_remedy);
}

}  // namespace

std::optional<HubId> parse_hub_id(std::string_view text) {
  bool address = false;
  for (const std::string_view lead : {"https://", "hf://", "huggingface.co/", "hf.co/"}) {
    if (!text.starts_with(lead)) continue;
    text.remove_prefix(lead.size());
    address = lead != "https://";
    if (!address && !text.starts_with("huggingface.co/") && !text.starts_with("hf.co/")) return {};
  }
  const std::size_t at = text.find('@');
  const std::vector<std::string> words = split(text.substr(0, at), "/");
  const bool shaped = words.size() == 2 || (address && words.size() >= 4);
  if (!shaped || text.starts_with('/')) return std::nullopt;
  HubId id{words[0], words[1]};
  if (words.size() >= 4) id.revision = words[3];  // As in owner/name/tree/revision.
  if (at != std::string_view::npos) id.revision = text.substr(at + 1);
  if (!is_name(id.owner) || !is_name(id.name) || !is_name(id.revision)) return std::nullopt;
  return id;
}

std::optional<std::string> hub_file(const HubId& id, const std::string& file) {
  const fs::path own = own_snapshot(id) / file, absent = own.string() + ".absent";
  if (auto text = read_if_there(client_snapshot(id, "snapshots") / file)) return text;
  if (auto text = read_if_there(own)) return text;
  const bool essential = file == "config.json";
  if (!essential &&
      (read_if_there(absent) || read_if_there(client_snapshot(id, ".no_exist") / file))) {
    return std::nullopt;
  }
  if (switched_on("HF_HUB_OFFLINE") || switched_on("TRANSFORMERS_OFFLINE")) {
    if (!essential) return std::nullopt;
    refuse("{} is in no cache, and HF_HUB_OFFLINE forbids fetching it. Unset that, {}",
           id.repository(), local_remedy);
  }
  std::optional<std::string> text = fetch(id, file);
  if (text || !essential) remember(text ? own : absent, text.value_or(""));
  return text;
}

}  // namespace flopcast
