// Reads a model file of any kind.
#pragma once

#include <string_view>
#include <variant>

#include "choice/structure.h"
#include "file/model_file.h"
#include "population/plan.h"

namespace mdcrbm {

using AnyModel = std::variant<Model, choice::Model, population::Model>;

/// Whatever is wrong with the file becomes a `ModelFileError`.
AnyModel deserialise(std::string_view file);

}  // namespace mdcrbm
