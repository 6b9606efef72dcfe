#include "file/envelope.h"

#include "backend/require.h"

namespace mdcrbm {
namespace {

using nlohmann::json;

constexpr const char* kMetadataKey = "mdcrbm";

}  // namespace

std::string seal(TensorWriter& tensors, const char* kind, json metadata) {
  metadata["format_version"] = kFormatVersion;
  metadata["model"] = kind;
  return tensors.finish(kMetadataKey, metadata.dump());
}

json unseal(const TensorReader& tensors) {
  const std::string text = tensors.metadata(kMetadataKey);
  require(!text.empty(), "it is a safetensors file, but not an mdcrbm model");
  json metadata = parse_json(text);
  // A newer format may check itself in another way, so its version comes first.
  const json& version = metadata.at("format_version");
  require(version.is_number_unsigned(), "it is damaged: its version is not a number");
  if (version > kFormatVersion) {
    throw ModelFileError("it has the newer format version " + version.dump() +
                         ", and this release reads up to version " +
                         std::to_string(kFormatVersion) + "; upgrade mdcrbm");
  }
  tensors.verify();
  return metadata;
}

}  // namespace mdcrbm
