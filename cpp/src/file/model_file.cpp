#include "file/model_file.h"

#include <utility>

#include "backend/require.h"
#include "file/envelope.h"
#include "file/geography_file.h"

namespace mdcrbm {

// An unknown name reads as the first entry, which no real-valued unit may have.
NLOHMANN_JSON_SERIALIZE_ENUM(Family, {{Family::kFinite, nullptr},
                                      {Family::kGaussian, "gaussian"},
                                      {Family::kSoftplus, "softplus"},
                                      {Family::kCircle, "circle"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RealUnits, family, mean, spread)
// Format version 1 lacks some of these keys, and means their defaults.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Formula, column, is_ratio, is_product, dated, parts,
                                                factors, slack, constant, soft, narrow, typical)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Lookup, column, source, labels, inner, equal,
                                                neutral, soft, doubt, unanswered)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Joint, column, rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Order, lower, upper)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ceiling, column, by, label, top)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Condition, column, labels, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rule, first, second)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Links, formulas, lookups, joints, orders, ceilings,
                                                rules)

namespace {

using nlohmann::json;

std::string tensor_name(std::size_t column, const char* part) {
  return "columns." + std::to_string(column) + "." + part;
}

json describe(const Column& column) {
  if (!column.numbers)
    return {{"name", column.name}, {"kind", "labels"}, {"labels", column.labels}};
  const NumberTable& table = column.numbers->table();
  json entry = {{"name", column.name},    {"kind", "numbers"},      {"states", table.states},
                {"ladder", table.ladder}, {"period", table.period}, {"origin", table.origin},
                {"scale", table.scale},   {"step", table.step},     {"codes", table.codes}};
  if (column.units) entry["units"] = *column.units;
  return entry;
}

int count_at(const json& entry, const char* key) {
  const json& count = entry.at(key);
  require(count.is_number_unsigned() && count <= kMaxStates, "a count is out of range");
  return count.get<int>();
}

Column read_column(const json& entry, std::size_t index, const TensorReader& tensors) {
  Column column;
  entry.at("name").get_to(column.name);
  if (entry.at("kind") == "labels") {
    entry.at("labels").get_to(column.labels);
    return column;
  }
  require(entry.at("kind") == "numbers", "a column is of an unknown kind");
  column.numbers.emplace(NumberTable{
      count_at(entry, "states"), count_at(entry, "ladder"), entry.at("period"), entry.at("origin"),
      entry.at("scale"), entry.at("step"), tensors.read<double>(tensor_name(index, "low")),
      tensors.read<double>(tensor_name(index, "high")),
      tensors.read<double>(tensor_name(index, "share")),
      tensors.read<std::int32_t>(tensor_name(index, "state")),
      entry.at("codes").get<std::vector<double>>()});
  if (entry.contains("units")) column.units = entry.at("units").get<RealUnits>();
  return column;
}

}  // namespace

json write_columns(const std::vector<Column>& all, TensorWriter& tensors) {
  json columns = json::array();
  std::vector<std::pair<std::size_t, const NumberTable*>> tables;
  for (const Column& column : all) {
    if (column.numbers) tables.emplace_back(columns.size(), &column.numbers->table());
    columns.push_back(describe(column));
  }
  for (const auto& [index, table] : tables) {
    tensors.add(tensor_name(index, "low"), table->low);
    tensors.add(tensor_name(index, "high"), table->high);
    tensors.add(tensor_name(index, "share"), table->share);
  }
  for (const auto& [index, table] : tables) tensors.add(tensor_name(index, "state"), table->state);
  return columns;
}

std::vector<Column> read_columns(const json& entries, const TensorReader& tensors) {
  std::vector<Column> columns;
  for (const json& entry : entries) columns.push_back(read_column(entry, columns.size(), tensors));
  return columns;
}

Model read_model(const json& metadata, const TensorReader& tensors) {
  Model model;
  model.columns = read_columns(metadata.at("columns"), tensors);
  metadata.at("links").get_to(model.links);
  model.weights = tensors.read<float>("weights");
  model.visible_bias = tensors.read<float>("visible_bias");
  model.hidden_bias = tensors.read<float>("hidden_bias");
  model.pool_weights = tensors.read<float>("pool.weights");
  model.pool_bits = tensors.read<std::uint8_t>("pool.bits");
  model.notes = metadata.at("notes").dump();
  if (metadata.contains("zones")) model.geography = read_geography(metadata.at("zones"), tensors);
  model.check();
  require(!model.pool_weights.empty(), "its pool is empty");
  return model;
}

std::string serialise(const Model& model) {
  model.check();
  TensorWriter tensors;
  const json columns = write_columns(model.columns, tensors);
  json metadata = {
      {"columns", columns}, {"links", model.links}, {"notes", parse_json(model.notes)}};
  if (!model.geography.columns.empty())
    metadata["zones"] = write_geography(model.geography, tensors);
  tensors.add("weights", model.weights, model.hidden_bias.size());
  tensors.add("visible_bias", model.visible_bias);
  tensors.add("hidden_bias", model.hidden_bias);
  tensors.add("pool.weights", model.pool_weights);
  tensors.add("pool.bits", model.pool_bits, bytes_for(model.layout().hidden()));

  return seal(tensors, kRbmKind, metadata);
}

std::string links_to_json(const Links& links) { return json(links).dump(); }
Links links_from_json(const std::string& text) { return parse_json(text).get<Links>(); }

}  // namespace mdcrbm
