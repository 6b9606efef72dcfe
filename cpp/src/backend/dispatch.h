// Chooses and loads a back end at run time.
#pragma once

#include <string>
#include <vector>

#include "backend/backend.h"

namespace mdcrbm {

/// The instruction sets that were built and that this processor runs, fastest first.
std::vector<std::string> usable_instruction_sets();

/// The fastest, or the one that the environment variable MDCRBM_ISA names.
std::string chosen_instruction_set();

/// Loads the module for `instruction_set` from `folder`. It stays loaded.
const Backend& load_backend(const std::string& folder, const std::string& instruction_set);

}  // namespace mdcrbm
