#include "file/loading.h"

#include "backend/require.h"
#include "file/envelope.h"

namespace mdcrbm {

AnyModel deserialise(std::string_view file) {
  try {
    const TensorReader tensors(file);
    const nlohmann::json metadata = unseal(tensors);
    const auto kind = metadata.at("model").get<std::string>();
    if (kind == kChoiceKind) return choice::read_model(metadata, tensors);
    if (kind == kPopulationKind) return population::read_model(metadata, tensors);
    require(kind == kRbmKind, "it holds an unknown kind of model");
    return read_model(metadata, tensors);
  } catch (const nlohmann::json::exception&) {
    throw ModelFileError("it is damaged: its header is not that of a model");
  } catch (const std::invalid_argument& error) {
    throw ModelFileError(error.what());
  }
}

}  // namespace mdcrbm
