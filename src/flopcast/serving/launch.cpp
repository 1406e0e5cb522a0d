// A replica's settings in the words of its engine's command line.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "flopcast/core/shell.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/serving/replica.hpp"

namespace flopcast {

std::string launch_command(const Architecture& model, const Replica& replica, Count context) {
  std::vector<std::string> words;
  const auto add = [&](const std::string& setting, const auto& value, bool needed = true) {
    const auto flag = replica.engine->flags.find(setting);
    if (!needed || flag == replica.engine->flags.end()) return;
    std::string& word = words.emplace_back(flag->second);
    if (const std::size_t place = word.find("{}"); place != std::string::npos) {
      word.replace(place, 2, fmt::format("{}", value));
    }
  };
  const auto [tp, pp, dp, ep] = replica.layout;
  add("command", shell_word(model.name));
  add("tp", tp);
  add("stage_devices", tp * dp);
  add("pp", pp, pp > 1);
  add("dp", dp, dp > 1);
  add("ep", ep, ep > 1);
  add("step_tokens", replica.step_tokens);
  add("all_step_tokens", replica.step_tokens * dp);
  add("sequences", replica.sequences);
  add("all_sequences", replica.sequences * dp);
  add("device_sequences", ratio(replica.sequences, tp));
  add("memory_fraction", replica.memory_fraction);
  add("context", context);
  add("cache", name(replica.precision.cache), bits(replica.precision.cache) < 16);
  add("draft_tokens", replica.speculation.draft_tokens, replica.speculation.draft_tokens > 0);
  add("poll_steps", replica.poll_steps, replica.poll_steps > 1);
  add("pool", name(replica.pool), replica.pool != Pool::both);
  return join(words, " ");
}

}  // namespace flopcast
