#include "file/geography_file.h"

#include <string>

namespace mdcrbm {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Separation, column, from, to, edges)

namespace {

std::string tensor_name(int column, const char* part) {
  return "zones." + std::to_string(column) + "." + part;
}

}  // namespace

nlohmann::json write_geography(const Geography& geography, TensorWriter& tensors) {
  tensors.add("zones.points", geography.points, 2);
  tensors.add("zones.size", geography.size);
  tensors.add("zones.skim", geography.skim, geography.ids.size());
  std::vector<int> columns;
  for (const ZoneColumn& zones : geography.columns) {
    columns.push_back(zones.column);
    tensors.add(tensor_name(zones.column, "places"), zones.places);
    tensors.add(tensor_name(zones.column, "pull"), zones.pull);
  }
  return {{"ids", geography.ids},
          {"measure", geography.measure},
          {"columns", columns},
          {"separations", geography.separations},
          {"roots", geography.roots}};
}

Geography read_geography(const nlohmann::json& entry, const TensorReader& tensors) {
  Geography geography;
  entry.at("ids").get_to(geography.ids);
  entry.at("measure").get_to(geography.measure);
  entry.at("separations").get_to(geography.separations);
  entry.at("roots").get_to(geography.roots);
  geography.points = tensors.read<float>("zones.points");
  geography.size = tensors.read<float>("zones.size");
  geography.skim = tensors.read<float>("zones.skim");
  for (const int column : entry.at("columns").get<std::vector<int>>()) {
    geography.columns.push_back({column, tensors.read<std::int32_t>(tensor_name(column, "places")),
                                 tensors.read<float>(tensor_name(column, "pull"))});
  }
  return geography;
}

}  // namespace mdcrbm
