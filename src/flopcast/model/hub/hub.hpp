// Files of Hugging Face repositories: from a cache if they are there, or else fetched once. The
// environment variables and the cache's layout are those of the huggingface_hub client.
#pragma once

#include <optional>
#include <string>

namespace flopcast {

struct HubId {
  std::string owner, name, revision = "main";

  std::string repository() const { return owner + "/" + name; }
};

// "owner/name", "owner/name@revision", or the address of the model's page.
std::optional<HubId> parse_hub_id(std::string_view text);

// The text of a JSON file. Empty if the repository has no such file; any other failure is refused.
std::optional<std::string> hub_file(const HubId& id, const std::string& file);

}  // namespace flopcast
