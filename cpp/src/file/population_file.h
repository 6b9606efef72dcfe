// A population model's file, specified in docs/population.md.
#pragma once

#include <string>

#include "population/plan.h"

namespace mdcrbm::population {

std::string serialise(const Model& model);

/// As the file spells it.
std::string plan_to_json(const Plan& plan);
Plan plan_from_json(const std::string& text);

}  // namespace mdcrbm::population
