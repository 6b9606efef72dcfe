#include "population/plan.h"

#include <algorithm>
#include <utility>

#include "backend/require.h"
#include "population/board.h"

namespace mdcrbm::population {
namespace {

constexpr float kLargest = 1e12F;
constexpr float kLargestLift = 1e3F;

bool all_within(const std::vector<float>& values, float low, float high) {
  return std::all_of(values.begin(), values.end(),
                     [&](float value) { return value >= low && value <= high; });
}

class Checks {
 public:
  explicit Checks(const Model& model) : model_(model), plan_(model.plan) {}

  void columns() const {
    for (const int count : {plan_.first_person, plan_.first_trip - plan_.first_person,
                            model_.size() - plan_.first_trip}) {
      require(count >= 0 && count <= kMaxTableColumns, "a table has too many columns");
    }
    for (const Column& column : model_.columns) {
      require(column.states() >= 1 && column.states() <= kMaxLabels && !column.units,
              "a column's states are out of range");
    }
  }

  void tally(const Tally& tally) const {
    require(among(tally.column, 0, plan_.first_person) && is_number(tally.column) &&
                (tally.plus == -1 || (among(tally.plus, 0, tally.column) && is_number(tally.plus))),
            "a tally is not of the household's numbers");
    if (tally.source == -1) return;
    require(among(tally.source, plan_.first_person, plan_.first_trip) &&
                (is_number(tally.source) ? tally.range.empty() || tally.range.size() == 2
                                         : tally.values.size() == states(tally.source)),
            "a tally does not match its source");
  }

  void zones() const {
    require(plan_.home == -1 || among(plan_.home, 0, plan_.first_person), "the home is misplaced");
    for (const int anchor : plan_.anchors) {
      require(among(anchor, plan_.first_person, plan_.first_trip), "a zone is misplaced");
    }
    const auto count = static_cast<std::size_t>(model_.zones());
    for (int column = 0; column < model_.size(); ++column) {
      require(!model_.holds_zones(column) || (!is_number(column) && states(column) == count),
              "the columns have different zones");
    }
    require(count <= kMaxZones && plan_.dimensions >= 0 && plan_.band_edges.size() < kBands &&
                model_.points.size() == count * plan_.dimensions &&
                model_.attractions.size() == count * (plan_.anchors.size() + model_.purposes()) &&
                all_within(model_.points, -kLargest, kLargest) &&
                all_within(model_.attractions, 0, kLargest),
            "the map does not match the zones");
  }

  void trips() const {
    std::vector<int> roles{plan_.purpose, plan_.departure, plan_.duration};
    for (const int column :
         {plan_.origin_purpose, plan_.origin, plan_.destination, plan_.distance, plan_.mode}) {
      if (column != -1) roles.push_back(column);
    }
    if (!model_.has_days()) {
      require(std::count(roles.begin(), roles.end(), -1) == 3 && roles.size() == 3,
              "a trip's column is misplaced");
      return;
    }
    for (const int column : roles) {
      require(of_trips(column) && std::count(roles.begin(), roles.end(), column) == 1,
              "a trip's column is misplaced");
    }
    require(!is_number(plan_.purpose) && is_number(plan_.departure) && is_number(plan_.duration) &&
                (plan_.distance == -1 || is_number(plan_.distance)) &&
                (plan_.origin == -1) == (plan_.destination == -1) &&
                (plan_.origin_purpose == -1 || alike(plan_.origin_purpose, plan_.purpose)),
            "a trip's column is of the wrong kind");
    const NumberTable& durations = model_.columns[plan_.duration].codec().table();
    require(durations.low.front() >= 0 && durations.high.back() <= kDay && durations.codes.empty(),
            "a duration is out of range");
    require(static_cast<int>(plan_.follows.size()) == model_.size() - plan_.first_trip,
            "the trips' columns are miscounted");
    for (int column = plan_.first_trip; column < model_.size(); ++column) {
      const int last = plan_.follows[column - plan_.first_trip];
      require(last == -1 || (of_trips(last) && alike(column, last)), "a column follows no other");
    }
    const std::size_t purposes = states(plan_.purpose);
    require(among(plan_.home_purpose, 0, model_.purposes()) && plan_.usual.size() == purposes &&
                model_.departures.size() == (purposes + 1) * kDusk &&
                model_.arrivals.size() == purposes * kDay &&
                all_within(model_.departures, 1 / kLargest, 1) &&
                all_within(model_.arrivals, 1 / kLargest, kLargest),
            "the purposes are miscounted");
    require(model_.starts.size() == purposes * kHalfHours &&
                model_.stays.size() == purposes * kStays.size() &&
                all_within(model_.starts, 1 / kLargestLift, kLargestLift) &&
                all_within(model_.stays, 1 / kLargestLift, kLargestLift) &&
                plan_.strays.size() == purposes && all_within(plan_.strays, 0, 1),
            "the purposes are miscounted");
    for (const int column : plan_.usual) {
      require(column == -1 || (among(column, 0, plan_.first_trip) && model_.holds_zones(column)),
              "a purpose's place is no zone");
    }
  }

  static void machine(const Machine& machine, const Step& step, const Layout& layout) {
    const auto states_of = [&](const std::vector<int>& slots) {
      std::size_t sum = 0;
      for (const int slot : slots) {
        require(among(slot, 0, static_cast<int>(layout.slots.size())), "an input is not known");
        sum += layout.slots[slot].states;
      }
      return sum;
    };
    const std::size_t states = states_of(machine.inputs) + step.states;
    require(machine.hidden_bias.size() <= kMaxHidden && machine.inputs.size() < kMaxColumns &&
                machine.inputs.empty() == machine.hidden_bias.empty() &&
                machine.weights.size() == states * machine.hidden_bias.size() &&
                (static_cast<int>(machine.bias.size()) == step.states ||
                 (machine.bias.empty() && machine.inputs.empty())) &&
                machine.ruled_out.size() == states_of(machine.guards) * bytes_for(step.states),
            "a step's weights are miscounted");
    const std::size_t rows = machine.lifts.size() / step.states;
    require(machine.crossed.size() % 2 == 0 && machine.codes.size() == states_of(machine.crossed) &&
                all_within(machine.lifts, 1 / kLargestLift, kLargestLift),
            "a step's lifts are miscounted");
    const std::int32_t* codes = machine.codes.data();
    std::size_t highest = 0;
    for (std::size_t i = 0; i < machine.crossed.size(); ++i) {
      const std::int32_t* end = codes + layout.slots[machine.crossed[i]].states;
      const auto [low, high] = std::minmax_element(std::exchange(codes, end), end);
      highest = (i % 2 == 0 ? 0 : highest) + *high;
      require(*low >= 0 && highest < rows, "a step's lifts are miscounted");
    }
    require(all_within(machine.weights, -kMaxWeight, kMaxWeight) &&
                all_within(machine.bias, -1e6F, 1e6F) &&
                all_within(machine.hidden_bias, -1e6F, 1e6F),
            "a weight is out of range");
  }

 private:
  static bool among(int column, int first, int end) { return column >= first && column < end; }
  [[nodiscard]] bool of_trips(int column) const {
    return among(column, plan_.first_trip, model_.size());
  }
  [[nodiscard]] bool is_number(int column) const {
    return model_.columns[column].numbers.has_value();
  }
  [[nodiscard]] std::size_t states(int column) const { return model_.columns[column].states(); }
  [[nodiscard]] bool alike(int one, int other) const {
    return is_number(one) == is_number(other) && (is_number(one) || states(one) == states(other));
  }

  const Model& model_;
  const Plan& plan_;
};

}  // namespace

bool Model::holds_zones(int column) const {
  return column == plan.home || column == plan.origin || column == plan.destination ||
         std::find(plan.anchors.begin(), plan.anchors.end(), column) != plan.anchors.end();
}

void Model::check() const {
  const Checks checks(*this);
  require(plan.first_person >= 0 && plan.first_trip >= 0, "the tables are miscounted");
  checks.columns();
  for (const Tally& tally : plan.tallies) checks.tally(tally);
  checks.trips();
  checks.zones();
  if (machines.empty()) return;
  const Layout layout(*this);
  require(machines.size() == layout.steps.size(), "the steps are miscounted");
  for (std::size_t step = 0; step < machines.size(); ++step) {
    Checks::machine(machines[step], layout.steps[step], layout);
  }
}

}  // namespace mdcrbm::population
