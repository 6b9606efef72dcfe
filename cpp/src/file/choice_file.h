// A choice model's file, specified in docs/choice.md.
#pragma once

#include <string>

#include "choice/structure.h"

namespace mdcrbm::choice {

std::string serialise(const Model& model);

/// As the file spells them. What is read is also checked.
std::string structure_to_json(const Structure& structure);
Structure structure_from_json(const std::string& text);
Formula formula_from_json(const std::string& text, int inputs);

}  // namespace mdcrbm::choice
