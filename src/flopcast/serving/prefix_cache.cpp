#include "flopcast/serving/prefix_cache.hpp"

#include <algorithm>
#include <deque>
#include <span>
#include <unordered_map>

namespace flopcast {
namespace {

class PrefixCache {
 public:
  PrefixCache(Count capacity, Count block_tokens)
      : capacity_(capacity), block_tokens_(block_tokens) {}

  // Returns the tokens found.
  Count serve(std::span<const std::uint64_t> blocks, Count answer_tokens) {
    const auto miss = std::find_if(blocks.begin(), blocks.end(),
                                   [&](std::uint64_t block) { return !last_use_.contains(block); });
    held_ += answer_tokens;
    uses_.push_back({.answer_tokens = answer_tokens});
    // A prompt's end is dropped before its beginning, which more prompts share.
    for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
      if (last_use_.insert_or_assign(*block, ++clock_).second) held_ += block_tokens_;
      uses_.push_back({*block, clock_});
    }
    while (held_ > capacity_) drop_oldest();
    return (miss - blocks.begin()) * block_tokens_;
  }

 private:
  struct Use {
    std::uint64_t block = 0;
    Count time = 0, answer_tokens = 0;
  };

  void drop_oldest() {
    const Use use = uses_.front();
    uses_.pop_front();
    held_ -= use.answer_tokens;
    const auto found = last_use_.find(use.block);
    if (found == last_use_.end() || found->second != use.time) return;
    last_use_.erase(found);
    held_ -= block_tokens_;
  }

  Count capacity_, block_tokens_, held_ = 0, clock_ = 0;
  std::deque<Use> uses_;
  std::unordered_map<std::uint64_t, Count> last_use_;
};

}  // namespace

std::vector<Request> share_of_trace(const Trace& trace, std::size_t first, std::size_t stride,
                                    Count capacity, std::size_t most) {
  PrefixCache cache(capacity, trace.block_tokens);
  std::vector<Request> share;
  share.reserve(std::min(most, trace.requests.size() / stride + 1));
  for (std::size_t i = first; i < trace.requests.size() && share.size() < most; i += stride) {
    Request& request = share.emplace_back(trace.requests[i]);
    if (capacity == 0 || trace.block_starts.empty()) continue;
    const Count found = cache.serve({trace.blocks.data() + trace.block_starts[i],
                                     trace.blocks.data() + trace.block_starts[i + 1]},
                                    request.output);
    request.cached = static_cast<std::int32_t>(std::min<Count>(found, request.input - 1));
  }
  return share;
}

}  // namespace flopcast
