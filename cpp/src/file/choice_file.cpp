#include "file/choice_file.h"

#include "backend/require.h"
#include "file/envelope.h"

namespace mdcrbm::choice {
namespace {

using nlohmann::json;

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

Structure read_structure(const json& entry) {
  Structure structure;
  entry.at("choice").get_to(structure.choice);
  structure.coefficients = read_count(entry.at("coefficients"));
  structure.units = read_count(entry.at("units"));
  structure.inputs = read_list(entry.at("inputs"), [](const json& input) {
    return Input{input.at("name"), input.at("labels").get<std::vector<std::string>>()};
  });
  const auto read_formula = [&](const json& steps) {
    return Formula(read_list(steps, read_instruction), static_cast<int>(structure.inputs.size()));
  };
  const auto read_term = [&](const json& term) {
    return Term{read_count(term.at("coefficient")), read_formula(term.at("formula"))};
  };
  structure.alternatives = read_list(entry.at("alternatives"), [&](const json& alternative) {
    return Alternative{alternative.at("label"), read_formula(alternative.at("available")),
                       read_list(alternative.at("terms"), read_term)};
  });
  structure.traits = read_list(entry.at("traits"), read_formula);
  structure.indicators = read_list(entry.at("indicators"), [](const json& indicator) {
    return Indicator{indicator.at("name"), read_count(indicator.at("levels")),
                     read_list(indicator.at("units"), read_count)};
  });
  structure.check();
  return structure;
}

json write_structure(const Structure& structure) {
  const auto write_input = [](const Input& input) -> json {
    return {{"name", input.name}, {"labels", input.labels}};
  };
  const auto write_term = [](const Term& term) -> json {
    return {{"coefficient", term.coefficient}, {"formula", write_formula(term.formula)}};
  };
  const auto write_alternative = [&](const Alternative& alternative) -> json {
    return {{"label", alternative.label},
            {"available", write_formula(alternative.available)},
            {"terms", write_list(alternative.terms, write_term)}};
  };
  const auto write_indicator = [](const Indicator& indicator) -> json {
    return {{"name", indicator.name}, {"levels", indicator.levels}, {"units", indicator.units}};
  };
  return {{"choice", structure.choice},
          {"coefficients", structure.coefficients},
          {"units", structure.units},
          {"inputs", write_list(structure.inputs, write_input)},
          {"alternatives", write_list(structure.alternatives, write_alternative)},
          {"traits", write_list(structure.traits, write_formula)},
          {"indicators", write_list(structure.indicators, write_indicator)}};
}

}  // namespace

std::string serialise(const Model& model) {
  model.check();
  TensorWriter tensors;
  tensors.add("parameters", model.parameters);
  tensors.add("covariance", model.covariance, model.parameters.size());
  return seal(
      tensors, kChoiceKind,
      {{"structure", write_structure(model.structure)}, {"notes", parse_json(model.notes)}});
}

Model read_model(const json& metadata, const TensorReader& tensors) {
  Model model{read_structure(metadata.at("structure")), tensors.read<double>("parameters"),
              tensors.read<double>("covariance"), metadata.at("notes").dump()};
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
