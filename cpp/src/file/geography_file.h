// The map in a model file.
#pragma once

#include "file/safetensors.h"
#include "model/geography.h"

namespace mdcrbm {

/// Adds tensors of four bytes an entry, and returns the rest.
nlohmann::json write_geography(const Geography& geography, TensorWriter& tensors);
Geography read_geography(const nlohmann::json& entry, const TensorReader& tensors);

}  // namespace mdcrbm
