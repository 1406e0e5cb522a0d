// Hugging Face ids, against servers that the test runs on the loopback interface.
#include <arpa/inet.h>
#include <sys/socket.h>

#include <filesystem>
#include <mutex>
#include <thread>

#include "flopcast/model/load.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

namespace fs = std::filesystem;

const std::string token = "hf_made_up_for_this_test";
const std::string config = R"({"model_type": "llama", "num_hidden_layers": 3})";

std::string reply(int status, const std::string& header = "", const std::string& body = "") {
  return fmt::format("HTTP/1.1 {} X\r\n{}Content-Length: {}\r\nConnection: close\r\n\r\n{}", status,
                     header.empty() ? "" : header + "\r\n", body.size(), body);
}

// Gives its replies in turn, and repeats the last. With none, it refuses connections.
class Server {
 public:
  explicit Server(std::vector<std::string> replies) : replies_(std::move(replies)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size);
    url = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    if (replies_.empty()) return;
    listen(socket_, 8);
    thread_ = std::thread([this] { serve(); });
  }
  ~Server() {
    shutdown(socket_, SHUT_RDWR);
    if (thread_.joinable()) thread_.join();
    close(socket_);
  }

  std::vector<std::string> requests() {
    const std::lock_guard lock(mutex_);
    return requests_;
  }

  std::string url;

 private:
  void serve() {
    for (int client = 0; (client = accept(socket_, nullptr, nullptr)) >= 0; close(client)) {
      std::string request;
      for (char letter = 0; !request.ends_with("\r\n\r\n") && read(client, &letter, 1) == 1;) {
        request += letter;
      }
      const std::lock_guard lock(mutex_);
      const std::string& answer = replies_[std::min(requests_.size(), replies_.size() - 1)];
      requests_.push_back(request);
      send(client, answer.data(), answer.size(), MSG_NOSIGNAL);
    }
  }

  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::vector<std::string> replies_, requests_;
  std::mutex mutex_;
  std::thread thread_;
};

bool has(const std::string& text, const std::string& part) { return text.find(part) != text.npos; }

class Hub : public testing::Test {
 protected:
  Hub() {
    for (const char* name :
         {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_ASSETS_CACHE", "HF_TOKEN_PATH",
          "HUGGING_FACE_HUB_TOKEN", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}) {
      unsetenv(name);
    }
    setenv("no_proxy", "*", 1);
    setenv("HF_HOME", home.c_str(), 1);
    setenv("HF_TOKEN", token.c_str(), 1);
    use(closed);
  }
  ~Hub() override { fs::remove_all(home); }

  static void use(const Server& server) { setenv("HF_ENDPOINT", (server.url + "/").c_str(), 1); }

  void put(const std::string& path, const std::string& text) const {
    fs::create_directories((home / path).parent_path());
    write_file(home / path, text);
  }

  static std::string refusal(const std::string& answer, const std::string& id = "acme/tiny") {
    Server server({answer});
    use(server);
    try {
      load_model(id);
    } catch (const UserError& error) {
      EXPECT_FALSE(has(error.what(), token));
      return error.what();
    }
    return "it was accepted";
  }

  const fs::path home = testing::TempDir() + std::to_string(getpid()) + "-hub";
  Server closed{{}};
};

TEST_F(Hub, FetchesOnceWithTheTokenAndNeverStoresIt) {
  Server server({reply(200, "", config)});
  use(server);
  EXPECT_EQ(depth(load_model("acme/tiny")), 3);
  EXPECT_EQ(load_model("https://huggingface.co/acme/tiny/tree/main").name, "acme/tiny");
  setenv("HF_HUB_OFFLINE", "1", 1);
  EXPECT_EQ(depth(load_model("acme/tiny")), 3);

  ASSERT_EQ(server.requests().size(), 1);
  EXPECT_TRUE(has(server.requests()[0], "GET /acme/tiny/resolve/main/config.json "));
  EXPECT_TRUE(has(server.requests()[0], "Authorization: Bearer " + token));
  for (const auto& file : fs::recursive_directory_iterator(home)) {
    EXPECT_FALSE(file.is_regular_file() && has(read_text(file.path()), token));
  }
}

TEST_F(Hub, TakesARevisionAndTheTokenOfALogin) {
  Server server({reply(200, "", config)});
  use(server);
  unsetenv("HF_TOKEN");
  put("token", token + "\n");
  load_model("acme/tiny@v2");
  EXPECT_TRUE(has(server.requests().at(0), "/resolve/v2/"));
  EXPECT_TRUE(has(server.requests().at(0), "Bearer " + token + "\r\n"));
}

TEST_F(Hub, ReadsTheClientsCacheWithoutANetwork) {
  put("hub/models--acme--tiny/refs/main", "0123abc");
  put("hub/models--acme--tiny/snapshots/0123abc/config.json", config);
  EXPECT_EQ(depth(load_model("acme/tiny")), 3);
  EXPECT_EQ(depth(load_model("acme/tiny@0123abc")), 3);
}

TEST_F(Hub, OfflineAsksNoServer) {
  Server server({reply(200, "", config)});
  use(server);
  setenv("HF_HUB_OFFLINE", "ON", 1);
  EXPECT_REFUSED(load_model("acme/tiny"), "HF_HUB_OFFLINE");
  EXPECT_TRUE(server.requests().empty());
}

TEST_F(Hub, TheTokenFollowsRedirectsOnlyWithinItsOwnOrigin) {
  Server other({reply(200, "", config)});
  Server own({reply(307, "Location: /moved"), reply(302, "Location: " + other.url + "/blob")});
  use(own);
  EXPECT_EQ(depth(load_model("acme/tiny")), 3);
  EXPECT_TRUE(has(own.requests().at(1), token));
  EXPECT_FALSE(has(other.requests().at(0), "Authorization"));
}

TEST_F(Hub, FindsTheQuantisationFileOfACheckpointNamedForIt) {
  Server server(
      {reply(200, "", config), reply(200, "", R"({"quantization": {"quant_algo": "FP8"}})")});
  use(server);
  for (int run = 0; run < 2; ++run) EXPECT_EQ(load_model("acme/tiny-FP8").quantisation, "fp8");
  EXPECT_EQ(server.requests().size(), 2);
}

TEST_F(Hub, EachFailureSaysWhatToDoAndCachesNothing) {
  EXPECT_REFUSED(load_model("acme/tiny"), "Check the network");
  const std::string gated = reply(401, "X-Error-Code: GatedRepo", token);
  EXPECT_TRUE(has(refusal(gated), "Accept its licence"));
  EXPECT_TRUE(has(refusal(gated, "acme/Llama-3.1-8B-Instruct"), "preset llama-3.1-8b"));
  EXPECT_TRUE(has(refusal(reply(404)), "Check its spelling"));
  EXPECT_TRUE(has(refusal(reply(404, "X-Error-Code: EntryNotFound")), "has no config.json"));
  EXPECT_TRUE(has(refusal(reply(503)), "Try again later"));
  EXPECT_TRUE(has(refusal(reply(200, "", "<html>" + token)), "something other than"));
  EXPECT_TRUE(has(refusal(reply(200, "", std::string(17 << 20, ' '))), "limit of 16"));
  EXPECT_TRUE(has(refusal(reply(302, "Location: /again")), "too often"));
  put("secret.json", config);
  EXPECT_TRUE(
      has(refusal(reply(302, "Location: file://" + (home / "secret.json").string())), "not https"));
  EXPECT_FALSE(fs::exists(home / "assets"));
}

TEST_F(Hub, OddIdsAndTokensNeverReachARequest) {
  Server server({reply(200, "", config)});
  use(server);
  for (const char* id : {"acme/..", "acme/a?b", "acme/a b", "acme/tiny@../x", "no/such/path"}) {
    EXPECT_REFUSED(load_model(id), "there is no file");
  }
  setenv("HF_TOKEN", "one\r\ntwo", 1);
  EXPECT_REFUSED(load_model("acme/tiny"), "line break");
  EXPECT_TRUE(server.requests().empty());
}

}  // namespace
}  // namespace flopcast
