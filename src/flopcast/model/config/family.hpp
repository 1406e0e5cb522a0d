// A model family as data (data/families): which config key holds each setting, and its default.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flopcast/core/fields.hpp"

namespace flopcast {

// The description of a model_type, with everything that it is `like` merged in.
std::optional<Value> find_family(std::string_view model_type);

// The config's model_type, or failing that the family of its `architectures` entry.
// Refuses any other, saying what to do instead.
std::string family_name(const Fields& config);

// Adds the members of `changes` to `object`, table by table.
void merge_into(Value& object, const Value& changes);

}  // namespace flopcast
