// A household's zone and size, then its members, and last what else it has, given them.
#pragma once

#include "population/walk.h"

namespace mdcrbm::population {

void walk_members(Walk& walk, Household& household);

/// Puts what the days need of the household on an empty board.
void show_household(Walk& walk, const Household& household);

}  // namespace mdcrbm::population
