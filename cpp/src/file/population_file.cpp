#include "file/population_file.h"

#include "backend/require.h"
#include "file/envelope.h"

namespace mdcrbm::population {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tally, column, source, values, range, first_only, plus, most,
                                   always)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plan, first_person, first_trip, tallies, home, anchors, purpose,
                                   origin_purpose, origin, destination, distance, mode, departure,
                                   duration, follows, home_purpose, usual, strays, dimensions,
                                   band_edges)

namespace {

using nlohmann::json;

std::string part_name(std::size_t step, const char* part) {
  return "steps." + std::to_string(step) + "." + part;
}

}  // namespace

Model read_model(const json& metadata, const TensorReader& tensors) {
  Model model;
  model.columns = read_columns(metadata.at("columns"), tensors);
  metadata.at("plan").get_to(model.plan);
  model.points = tensors.read<float>("points");
  model.attractions = tensors.read<float>("attractions");
  model.departures = tensors.read<float>("departures");
  model.arrivals = tensors.read<float>("arrivals");
  model.starts = tensors.read<float>("starts");
  model.stays = tensors.read<float>("stays");
  for (const json& entry : metadata.at("steps")) {
    const std::size_t step = model.machines.size();
    model.machines.push_back({entry.at("inputs").get<std::vector<int>>(),
                              tensors.read<float>(part_name(step, "weights")),
                              tensors.read<float>(part_name(step, "bias")),
                              tensors.read<float>(part_name(step, "hidden_bias")),
                              entry.at("guards").get<std::vector<int>>(),
                              tensors.read<std::uint8_t>(part_name(step, "ruled_out")),
                              entry.at("crossed").get<std::vector<int>>(),
                              tensors.read<std::int32_t>(part_name(step, "codes")),
                              tensors.read<float>(part_name(step, "lifts"))});
  }
  model.notes = metadata.at("notes").dump();
  require(!model.machines.empty(), "it has no steps");
  model.check();
  return model;
}

std::string serialise(const Model& model) {
  TensorWriter tensors;
  const json columns = write_columns(model.columns, tensors);
  tensors.add("points", model.points);
  tensors.add("attractions", model.attractions);
  tensors.add("departures", model.departures);
  tensors.add("arrivals", model.arrivals);
  tensors.add("starts", model.starts);
  tensors.add("stays", model.stays);
  json steps = json::array();
  for (const Machine& machine : model.machines) {
    tensors.add(part_name(steps.size(), "weights"), machine.weights, machine.hidden_bias.size());
    tensors.add(part_name(steps.size(), "bias"), machine.bias);
    tensors.add(part_name(steps.size(), "hidden_bias"), machine.hidden_bias);
    tensors.add(part_name(steps.size(), "codes"), machine.codes);
    tensors.add(part_name(steps.size(), "lifts"), machine.lifts);
    steps.push_back(
        {{"inputs", machine.inputs}, {"guards", machine.guards}, {"crossed", machine.crossed}});
  }
  for (std::size_t step = 0; step < steps.size(); ++step) {
    tensors.add(part_name(step, "ruled_out"), model.machines[step].ruled_out);
  }
  return seal(tensors, kPopulationKind,
              {{"columns", columns},
               {"plan", model.plan},
               {"steps", steps},
               {"notes", parse_json(model.notes)}});
}

std::string plan_to_json(const Plan& plan) { return json(plan).dump(); }
Plan plan_from_json(const std::string& text) { return parse_json(text).get<Plan>(); }

}  // namespace mdcrbm::population
