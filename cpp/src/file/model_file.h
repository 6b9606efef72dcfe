// The model file, specified in docs/file-format.md.
#pragma once

#include <stdexcept>
#include <string>

#include "model/model.h"

namespace mdcrbm {

inline constexpr int kFormatVersion = 2;

/// Its message is a clause that can follow "cannot load <file>:".
class ModelFileError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

std::string serialise(const Model& model);

/// As the file spells them.
std::string links_to_json(const Links& links);
Links links_from_json(const std::string& text);

}  // namespace mdcrbm
