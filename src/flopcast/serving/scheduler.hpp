// One engine's scheduler as a discrete-event simulation: continuous batching, chunked prompts, the
// cache's capacity, queueing and preemption. It knows nothing of chips; a step's time is asked for.
// Like decode steps are taken together, so its work grows with the requests, not with their tokens.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "flopcast/serving/load.hpp"

namespace flopcast {

// One forward pass. Where ranks step together, each figure is that of the rank with the most.
struct EngineStep {
  double tokens = 0;                           // Prompt tokens, and those that the decodes verify.
  double group_tokens = 0;                     // The same, of all ranks.
  double decodes = 0, context = 0;             // Sequences, and their mean length.
  double prompt_tokens = 0, prompt_reach = 0;  // The mean number of positions that they attend.
  double samples = 0;                          // Sequences that get a token.
};

// What sequences take of one rank's cache.
struct CacheRoom {
  struct Window {
    Count length = 0;
    Bytes per_token;
  };

  Bytes capacity;
  Bytes per_token;     // Of the layers that keep every position.
  Bytes per_sequence;  // Recurrent states, and the unused half of a last page.
  std::vector<Window> windows;

  // What a sequence is given at once, if it will end at `length`.
  Bytes fixed(double length) const;
  Bytes needed(double length) const { return fixed(length) + length * per_token; }
};

struct Rules {
  Count step_tokens = 8192, sequences = 256;  // The limits of a step, on each rank.
  Count ranks = 1;             // They have their own queues and caches, and step together.
  bool continuous = true;      // Otherwise nobody joins a batch that has begun to decode.
  bool mixes_phases = true;    // Otherwise prompts go first and stall the decodes.
  bool chunks_prompts = true;  // Otherwise a prompt is one step, whatever its length.
  double output_reserve = 0;   // The share of future output that admission keeps room for.
  Count admission_steps = 0;   // Steps that are already planned when a request arrives.
  Count poll_steps = 1;        // While it only decodes, it looks for requests every so many steps.
  Count align_steps = 0;       // How long a prompt waits for the other ranks to have one.
  Count context_limit = 0;     // 0: none.
  Count shared_prefix = 0;     // Tokens of every prompt that are stored once.
  Count draft_tokens = 0;
  double tokens_per_step = 1;  // More with speculation.
  bool prefilled = false;      // Requests come with their cache and first token.
  CacheRoom cache;
};

struct Served {
  Seconds arrival, first_token, finish;
  float queued_s = 0;      // Until its first step began.
  float next_step_s = 0;   // The step after its first token.
  bool rejected = false;   // Beyond the context limit or the whole cache.
  bool held_back = false;  // It waited for room or for the token budget.
};

// Like steps in a row.
struct Stretch {
  EngineStep step;
  Count steps = 1;
  Seconds start, step_time;
};

struct Run {
  std::vector<Served> served;  // One a request.
  Seconds end;
  Count steps = 0, preemptions = 0;
  Count prompt_tokens = 0;  // Computed, recomputation included.
  Count output_tokens = 0;
  Bytes peak_cache;  // On the fullest rank.
};

struct Stepping {
  std::function<Seconds(const EngineStep&)> time;
  std::function<void(const Stretch&)> observe;  // Optional.
};

// With `clients`, that many requests start at zero and each further one when another has finished.
Run schedule(const Rules& rules, std::span<const Request> requests, Count clients,
             const Stepping& stepping);

}  // namespace flopcast
