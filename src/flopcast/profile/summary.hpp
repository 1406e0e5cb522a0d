// A profile's kernels, added up as people ask about them.
#pragma once

#include "flopcast/profile/profile.hpp"

namespace flopcast {

// The same kernel of the same source line in many layers.
struct KernelGroup {
  const KernelProfile* first = nullptr;
  std::string name;
  double calls = 0;
  Seconds time;
};

std::vector<KernelGroup> costliest(const Profile& profile, std::size_t most);

// The parts of the time, largest first. They add up to it.
std::vector<std::pair<std::string_view, Seconds>> breakdown(const Profile& profile);

// Against the peak of the format that most of its matrix time is spent in.
FlopRate peak_of(const Profile& profile);

// Of the work that its kernels do: a fused kernel skips masked attention.
double utilisation(const Profile& profile);

}  // namespace flopcast
