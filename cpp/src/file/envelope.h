// What every model file has, whatever kind of model it holds: a version, a kind and a checksum.
#pragma once

#include <string>

#include "choice/structure.h"
#include "file/model_file.h"
#include "file/safetensors.h"
#include "population/plan.h"

namespace mdcrbm {

inline constexpr const char* kRbmKind = "rbm";
inline constexpr const char* kChoiceKind = "choice";
inline constexpr const char* kPopulationKind = "population";

std::string seal(TensorWriter& tensors, const char* kind, nlohmann::json metadata);

/// Verifies the file, and returns its metadata.
nlohmann::json unseal(const TensorReader& tensors);

nlohmann::json write_columns(const std::vector<Column>& all, TensorWriter& tensors);
std::vector<Column> read_columns(const nlohmann::json& entries, const TensorReader& tensors);

/// Each kind's reader of what `unseal` returns.
Model read_model(const nlohmann::json& metadata, const TensorReader& tensors);
namespace choice {
Model read_model(const nlohmann::json& metadata, const TensorReader& tensors);
}  // namespace choice
namespace population {
Model read_model(const nlohmann::json& metadata, const TensorReader& tensors);
}  // namespace population

}  // namespace mdcrbm
