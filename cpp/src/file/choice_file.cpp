#include "file/choice_file.h"

#include <algorithm>
#include <array>

#include "backend/require.h"
#include "file/envelope.h"

namespace mdcrbm::choice {
namespace {

using nlohmann::json;

constexpr std::array<const char*, 3> kScopes{"row", "zone", "pair"};

int read_count(const json& count) {
  require(count.is_number_unsigned() && count <= kMaxParameters, "a count is out of range");
  return count.get<int>();
}

template <typename Read>
auto read_list(const json& list, const Read& read) {
  require(list.is_array(), "it is damaged: its header is not that of a model");
  std::vector<decltype(read(list))> items;
  items.reserve(list.size());
  for (const json& entry : list) items.push_back(read(entry));
  return items;
}

template <typename Item, typename Write>
json write_list(const std::vector<Item>& items, const Write& write) {
  json list = json::array();
  for (const Item& item : items) list.push_back(write(item));
  return list;
}

Instruction read_instruction(const json& step) {
  if (step.is_number()) return {Operation::kNumber, step.get<double>()};
  if (step.is_object()) return {Operation::kInput, step.at("input").get<double>()};
  const Operation operation = operation_named(step.get<std::string>());
  require(operation > Operation::kInput, "a formula has an unknown operation");
  return {operation, 0};
}

json write_formula(const Formula& formula) {
  return write_list(formula.program(), [](const Instruction& step) -> json {
    if (step.operation == Operation::kNumber) return step.operand;
    if (step.operation == Operation::kInput) return {{"input", static_cast<int>(step.operand)}};
    return name_of(step.operation);
  });
}

Input read_input(const json& input) {
  const std::string per = input.value("per", "row");
  const std::size_t scope = std::find(kScopes.begin(), kScopes.end(), per) - kScopes.begin();
  require(scope < kScopes.size(), "an input has an unknown scope");
  return {input.at("name"), input.at("labels").get<std::vector<std::string>>(),
          static_cast<Scope>(scope)};
}

json write_input(const Input& input) {
  json entry{{"name", input.name}, {"labels", input.labels}};
  if (input.scope != Scope::kRow) entry["per"] = kScopes.at(static_cast<int>(input.scope));
  return entry;
}

Formula read_formula(const json& steps, const Structure& structure) {
  return {read_list(steps, read_instruction), static_cast<int>(structure.inputs.size())};
}

/// `utility` is the entry that holds the availability and the terms.
Alternative read_utility(const json& utility, const Structure& structure) {
  const auto read_term = [&](const json& term) {
    return Term{read_count(term.at("coefficient")), read_formula(term.at("formula"), structure)};
  };
  return {"", read_formula(utility.at("available"), structure),
          read_list(utility.at("terms"), read_term)};
}

json write_utility(const Alternative& alternative) {
  const auto write_term = [](const Term& term) -> json {
    return {{"coefficient", term.coefficient}, {"formula", write_formula(term.formula)}};
  };
  return {{"available", write_formula(alternative.available)},
          {"terms", write_list(alternative.terms, write_term)}};
}

void read_alternatives(const json& entry, Structure& structure) {
  const json& alternatives = entry.at("alternatives");
  std::optional<Alternative> shared;
  if (entry.contains("zones")) {
    structure.origin = read_count(entry.at("zones").at("origin"));
    shared = read_utility(entry.at("zones"), structure);
    require(shared->terms.size() * alternatives.size() <= kMaxFeatures, "it has too many terms");
  }
  structure.alternatives = read_list(alternatives, [&](const json& item) {
    Alternative alternative = shared ? *shared : read_utility(item, structure);
    item.at("label").get_to(alternative.label);
    alternative.constant = item.value("constant", 0.0);
    return alternative;
  });
}

Structure read_structure(const json& entry) {
  Structure structure;
  entry.at("choice").get_to(structure.choice);
  structure.coefficients = read_count(entry.at("coefficients"));
  structure.units = read_count(entry.at("units"));
  structure.inputs = read_list(entry.at("inputs"), read_input);
  read_alternatives(entry, structure);
  structure.traits = read_list(entry.at("traits"),
                               [&](const json& steps) { return read_formula(steps, structure); });
  structure.indicators = read_list(entry.at("indicators"), [](const json& indicator) {
    return Indicator{indicator.at("name"), read_count(indicator.at("levels")),
                     read_list(indicator.at("units"), read_count)};
  });
  structure.nests = read_list(entry.value("nests", json::array()), [](const json& nest) {
    return Nest{nest.at("name"), read_list(nest.at("members"), read_count)};
  });
  structure.tastes = read_list(entry.value("random", json::array()), [](const json& taste) {
    return Taste{read_count(taste.at("coefficient")), taste.at("lognormal")};
  });
  if (entry.contains("budget")) structure.budget = read_formula(entry.at("budget"), structure);
  if (entry.contains("outside")) structure.outside = read_count(entry.at("outside"));
  structure.check();
  return structure;
}

/// The keys of the kinds of model that this is not are left out.
json write_structure(const Structure& structure) {
  const auto write_alternative = [&](const Alternative& alternative) {
    json item = structure.origin < 0 ? write_utility(alternative) : json::object();
    item["label"] = alternative.label;
    if (alternative.constant != 0) item["constant"] = alternative.constant;
    return item;
  };
  const auto write_indicator = [](const Indicator& indicator) -> json {
    return {{"name", indicator.name}, {"levels", indicator.levels}, {"units", indicator.units}};
  };
  json entry{{"choice", structure.choice},
             {"coefficients", structure.coefficients},
             {"units", structure.units},
             {"inputs", write_list(structure.inputs, write_input)},
             {"alternatives", write_list(structure.alternatives, write_alternative)},
             {"traits", write_list(structure.traits, write_formula)},
             {"indicators", write_list(structure.indicators, write_indicator)}};
  for (const Nest& nest : structure.nests) {
    entry["nests"].push_back({{"name", nest.name}, {"members", nest.members}});
  }
  for (const Taste& taste : structure.tastes) {
    entry["random"].push_back({{"coefficient", taste.coefficient}, {"lognormal", taste.lognormal}});
  }
  if (structure.budget) entry["budget"] = write_formula(*structure.budget);
  if (structure.outside >= 0) entry["outside"] = structure.outside;
  if (structure.origin >= 0) {
    entry["zones"] = write_utility(structure.alternatives[0]);
    entry["zones"]["origin"] = structure.origin;
  }
  return entry;
}

}  // namespace

std::string serialise(const Model& model) {
  model.check();
  TensorWriter tensors;
  tensors.add("parameters", model.parameters);
  tensors.add("covariance", model.covariance, model.parameters.size());
  if (const std::size_t dimensions = model.structure.dimensions(); dimensions > 0) {
    tensors.add("points", model.points, model.points.size() / dimensions);
  }
  if (model.structure.origin >= 0) {
    tensors.add("tables", model.tables, model.structure.alternatives.size());
  }
  return seal(
      tensors, kChoiceKind,
      {{"structure", write_structure(model.structure)}, {"notes", parse_json(model.notes)}});
}

Model read_model(const json& metadata, const TensorReader& tensors) {
  Model model{read_structure(metadata.at("structure")),
              tensors.read<double>("parameters"),
              tensors.read<double>("covariance"),
              metadata.at("notes").dump(),
              {},
              {}};
  if (model.structure.dimensions() > 0) model.points = tensors.read<double>("points");
  if (model.structure.origin >= 0) model.tables = tensors.read<double>("tables");
  model.check();
  return model;
}

std::string structure_to_json(const Structure& structure) {
  return write_structure(structure).dump();
}

Structure structure_from_json(const std::string& text) { return read_structure(parse_json(text)); }

Formula formula_from_json(const std::string& text, int inputs) {
  return {read_list(parse_json(text), read_instruction), inputs};
}

}  // namespace mdcrbm::choice
