// What in a timed program suits its chip badly, what that costs, and what to change.
#pragma once

#include "flopcast/profile/profile.hpp"

namespace flopcast {

// What stops the program or makes the forecast unsure comes first, then the rest by cost. Costs may
// overlap, and those under a twentieth of the time are left out.
std::vector<Advice> advise(const Profile& profile, const Device& device, const ProgramFit& fit);

// "256x4096x1024 bf16", "8 x 1024x1024, 16 heads of 64", "12.0 MiB"
std::string describe(const Kernel& kernel);

}  // namespace flopcast
