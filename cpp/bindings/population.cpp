#include <memory>
#include <numeric>
#include <string>
#include <tuple>
#include <utility>

#include "bindings.h"
#include "file/population_file.h"
#include "population/drawing.h"

namespace mdcrbm::bindings {
namespace populations {
namespace {

using namespace py::literals;
namespace core = mdcrbm::population;

using Table = Array<double>;
using Counts = Array<std::int32_t>;
/// Households, the members of each, persons, the trips of each, and trips. Counts may be unknown.
using Tables = std::tuple<Table, std::optional<Counts>, Table, std::optional<Counts>, Table>;

/// Reads the tables household by household.
class Cursor {
 public:
  Cursor(const core::Model& model, const Tables& tables) : model_(model) {
    const auto& [households, members, persons, trips_of, trips] = tables;
    require(households.ndim() == 2 && (members || !trips_of), "the tables do not match");
    rows = households.shape(0);
    const auto total = [](const std::int32_t* counts, py::ssize_t size) {
      require(std::all_of(counts, counts + size, [](int count) { return count >= 0; }),
              "a count is negative");
      return std::accumulate(counts, counts + size, py::ssize_t{0});
    };
    members_ = members ? sized(*members, rows) : nullptr;
    const py::ssize_t people = total(members_, members ? rows : 0);
    trips_of_ = trips_of ? sized(*trips_of, people) : nullptr;
    cells_ = {sized(households, rows * width(0)), sized(persons, people * width(1)),
              sized(trips, total(trips_of_, trips_of ? people : 0) * width(2))};
  }

  [[nodiscard]] py::ssize_t width(int table) const {
    const std::array ends{0, model_.plan.first_person, model_.plan.first_trip, model_.size()};
    return ends[table + 1] - ends[table];
  }

  void read(core::Household& household) {
    household.members = members_ != nullptr ? *members_++ : -1;
    const int members = std::max(household.members, 0);
    std::vector<int>& counts = household.trips_of;
    counts.clear();
    if (trips_of_ != nullptr) {
      counts.assign(trips_of_, trips_of_ + members);
      trips_of_ += members;
    }
    take(0, 1, household.cells);
    take(1, members, household.persons);
    take(2, std::accumulate(counts.begin(), counts.end(), py::ssize_t{0}), household.trips);
    core::check(model_, household);
  }

  py::ssize_t rows = 0;

 private:
  void take(int table, py::ssize_t count, std::vector<double>& out) {
    out.assign(cells_[table], cells_[table] + count * width(table));
    cells_[table] += out.size();
  }

  const core::Model& model_;
  const std::int32_t* members_ = nullptr;
  const std::int32_t* trips_of_ = nullptr;
  std::array<const double*, 3> cells_{};
};

/// Hands a vector's memory to NumPy.
template <typename T>
Array<T> give(std::vector<T>& values, std::vector<py::ssize_t> shape) {
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  const T* data = owned->data();
  const py::capsule owner(owned.release(),
                          [](void* each) { delete static_cast<std::vector<T>*>(each); });
  return Array<T>(std::move(shape), data, owner);
}

py::list record(const core::Model& model, const Tables& tables, std::size_t most_rows) {
  Cursor cursor(model, tables);
  const core::Context context(model);
  core::Recording recording(context, most_rows);
  core::Household household;
  for (py::ssize_t row = 0; row < cursor.rows; ++row) {
    cursor.read(household);
    recording.add(household, row);
  }
  py::list steps;
  for (core::Examples& each : recording.examples()) {
    const auto rows = static_cast<py::ssize_t>(each.chosen.size());
    const py::ssize_t states = each.sizes.empty() ? 0 : context.layout.steps[steps.size()].states;
    steps.append(py::make_tuple(give(each.boards, {rows, each.slots}), give(each.chosen, {rows}),
                                give(each.sizes, {rows, states}), give(each.households, {rows})));
  }
  return steps;
}

class Simulator {
 public:
  Simulator(const Backend& backend, const core::Model& model)
      : context_(model), engines_(backend, model, context_.layout) {
    require(!model.machines.empty(), "the model has no steps");
  }

  [[nodiscard]] Tables draw(const Tables& tables, const Array<std::uint64_t>& keys,
                            std::uint64_t seed, bool days) const {
    require(!days || context_.model.has_days(), "the model has no days");
    Cursor cursor(context_.model, tables);
    const std::uint64_t* key = sized(keys, cursor.rows);
    core::Household all;
    std::vector<std::int32_t> members;
    {
      const py::gil_scoped_release release;
      const auto append = [](auto& to, const auto& from) {
        to.insert(to.end(), from.begin(), from.end());
      };
      core::Drawing drawing(context_, engines_);
      core::Household household;
      for (py::ssize_t row = 0; row < cursor.rows; ++row) {
        cursor.read(household);
        drawing.members(household, seed, key[row]);
        if (days) drawing.days(household, seed, key[row]);
        household.trips_of.resize(household.members);
        members.push_back(household.members);
        append(all.cells, household.cells);
        append(all.persons, household.persons);
        append(all.trips_of, household.trips_of);
        append(all.trips, household.trips);
      }
    }
    const auto people = static_cast<py::ssize_t>(all.trips_of.size());
    const auto trips = std::accumulate(all.trips_of.begin(), all.trips_of.end(), py::ssize_t{0});
    return {give(all.cells, {cursor.rows, cursor.width(0)}), give(members, {cursor.rows}),
            give(all.persons, {people, cursor.width(1)}), give(all.trips_of, {people}),
            give(all.trips, {trips, cursor.width(2)})};
  }

 private:
  core::Context context_;
  core::Engines engines_;
};

core::Machine make_machine(std::vector<int> inputs, const Array<float>& weights,
                           const Array<float>& bias, const Array<float>& hidden_bias,
                           std::vector<int> guards, const Array<std::uint8_t>& ruled_out,
                           std::vector<int> crossed, const Array<std::int32_t>& codes,
                           const Array<float>& lifts) {
  return {std::move(inputs),      to_vector(weights), to_vector(bias),
          to_vector(hidden_bias), std::move(guards),  to_vector(ruled_out),
          std::move(crossed),     to_vector(codes),   to_vector(lifts)};
}

core::Model make_model(std::vector<Column> columns, const std::string& plan,
                       const Array<float>& points, const Array<float>& attractions,
                       const Array<float>& departures, const Array<float>& arrivals,
                       const Array<float>& starts, const Array<float>& stays,
                       std::vector<core::Machine> machines, std::string notes) {
  core::Model model{std::move(columns),     core::plan_from_json(plan), to_vector(points),
                    to_vector(attractions), to_vector(departures),      to_vector(arrivals),
                    to_vector(starts),      to_vector(stays),           std::move(machines),
                    std::move(notes)};
  model.check();
  return model;
}

void bind(const py::module_& module) {
  module.attr("MAX_MEMBERS") = core::kMaxMembers;
  module.attr("MAX_TRIPS") = core::kMaxTrips;
  module.attr("MAX_ZONES") = core::kMaxZones;
  module.attr("MAX_TABLE_COLUMNS") = core::kMaxTableColumns;
  module.attr("BANDS") = core::kBands;
  module.attr("STAYS") = core::kStays;
  module.attr("DAWN") = core::kDawn;

  py::class_<core::Slot>(module, "Slot")
      .def_readonly("name", &core::Slot::name)
      .def_readonly("states", &core::Slot::states)
      .def_readonly("ordered", &core::Slot::ordered)
      .def_readonly("column", &core::Slot::column);
  py::class_<core::Step>(module, "Step")
      .def_readonly("name", &core::Step::name)
      .def_readonly("states", &core::Step::states)
      .def_readonly("ordered", &core::Step::ordered)
      .def_readonly("column", &core::Step::column);
  py::class_<core::Machine>(module, "Machine").def(py::init(&make_machine));
  py::class_<core::Model>(module, "Model")
      .def(py::init(&make_model))
      .def_readonly("columns", &core::Model::columns)
      .def_readonly("notes", &core::Model::notes)
      .def_property_readonly("plan",
                             [](const core::Model& m) { return core::plan_to_json(m.plan); })
      .def_property_readonly("points", [](const core::Model& m) { return to_array(m.points); })
      .def_property_readonly("slots", [](const core::Model& m) { return core::Layout(m).slots; })
      .def_property_readonly("steps", [](const core::Model& m) { return core::Layout(m).steps; })
      .def("record", &record)
      .def("serialise", [](const core::Model& m) { return py::bytes(core::serialise(m)); });
  py::class_<Simulator>(module, "Simulator")
      .def(py::init<const Backend&, const core::Model&>(), py::keep_alive<1, 3>())
      .def("draw", &Simulator::draw);
}

}  // namespace
}  // namespace populations

void bind_population(py::module_& module) { populations::bind(module.def_submodule("population")); }

}  // namespace mdcrbm::bindings
