#include "population/board.h"

namespace mdcrbm::population {
namespace {

constexpr int kMostCounted = 16;  // labels, for each to have a slot
constexpr int kFewTimes = 3;
constexpr int kStayBands = kStays.size();
constexpr int kRoundnesses = kRoundings.size();

struct FactShape {
  const char* name;
  int values;
  bool ordered = false;
  int column = -1;
};

std::array<FactShape, kFacts> fact_shapes(const Plan& plan) {
  return {{{"members", 10},
           {"rank", 8},
           {"later members", 5},
           {"earlier members with zones", 4},
           {"earlier members who travel", 4},
           {"earlier members who stay", 4},
           {"last member's trips", 8},
           {"last member's first purpose", 1, false, plan.purpose},
           {"last member's first mode", 1, false, plan.mode},
           {"later members with the same zone", 3},
           {"trips", 12},
           {"tours", 5},
           {"trips of the tour", 6},
           {"activity", 1, false, plan.purpose},
           {"place", kNamed + 1},
           {"now", kDusk / 20, true},
           {"roundness of now", kRoundnesses},
           {"roundness of the last departure", kRoundnesses},
           {"time away", kStayBands, true},
           {"last stay", kStayBands, true},
           {"first purpose", 1, false, plan.purpose},
           {"last activity", 1, false, plan.purpose},
           {"offers", 5},
           {"first offer", kStayBands, true},
           {"a companion leaves", 3},
           {"declined", 4},
           {"riders", 4},
           {"wait", kStayBands, true},
           {"offer's activity", 6},
           {"offer's place", kNamed + 1},
           {"offer's fit", 6},
           {"offer's zones", 9},
           {"likeness", 3},
           {"way", kBands + 1, true},
           {"way to the goal", kBands, true},
           {"target", kNamed + 1},
           {"stay", kStayBands, true},
           {"minute", 12}}};
}

Step step_of(const Model& model, int column) {
  const Column& own = model.columns[column];
  const Plan& plan = model.plan;
  Step step{own.name, own.states() + kEcho, 0, column, column >= plan.first_trip};
  if (own.numbers) step.states = own.states() + kNear;
  if (column == plan.distance) step.states += static_cast<int>(kRatios.size()) - 1;
  if (column == plan.departure) step = {own.name, kStayBands, kStayBands, -1, true};
  if (column != plan.home && model.holds_zones(column)) {
    step = {own.name, kBands + kNamed + 1, kBands, -1, step.of_days};
  }
  return step;
}

}  // namespace

Layout::Layout(const Model& model) {
  const Plan& plan = model.plan;
  const auto add = [&](const std::string& name, int values, bool ordered = false, int column = -1) {
    if (column >= 0) values = model.columns[column].states() + 1;
    slots.push_back({name, values + 1, ordered ? values : 0, column});
    return static_cast<int>(slots.size()) - 1;
  };
  const auto view = [&](const std::string& whose, int first, int end) {
    const View added{static_cast<int>(slots.size()), first, end - first};
    for (int c = first; c < end; ++c) add(whose + " " + model.columns[c].name, 0, false, c);
    return added;
  };
  const auto count_labels = [&](const std::string& what, int column, int& first) {
    first = static_cast<int>(slots.size());
    const std::vector<std::string>& labels = model.columns[column].labels;
    const int count =
        labels.size() <= std::size_t{2} * kMostCounted ? static_cast<int>(labels.size()) : 0;
    for (int label = 0; label < count; ++label) add(what + " " + labels[label], kFewTimes);
    return count;
  };
  const auto add_facts = [&, shapes = fact_shapes(plan)](int first, int end) {
    for (int fact = first; fact < end; ++fact) {
      const FactShape& shape = shapes[fact];
      facts[fact] = add(shape.name, shape.values, shape.ordered, shape.column);
    }
  };

  household = view("household's", 0, plan.first_person);
  tallied = view("tallied", 0, plan.first_person);
  own = view("own", plan.first_person, plan.first_trip);
  head = view("first member's", plan.first_person, plan.first_trip);
  other = view("other member's", plan.first_person, plan.first_trip);
  lowest = view("lowest", plan.first_person, plan.first_trip);
  highest = view("highest", plan.first_person, plan.first_trip);
  if (own.columns > 0) kinds = count_labels("members who are", plan.first_person, first_kind);
  add_facts(0, kEarlierAnchors + 1);
  first_reach = add("way home", kBands + 1, true);
  for (const int anchor : plan.anchors)
    add("way to " + model.columns[anchor].name, kBands + 1, true);
  member_slots = static_cast<int>(slots.size());
  if (model.has_days()) {
    add_facts(kEarlierAnchors + 1, kFacts);
    visited = count_labels("visits for", plan.purpose, first_visited);
    first_later = static_cast<int>(slots.size());
    for (const int anchor : plan.anchors) {
      add("later members with " + model.columns[anchor].name, 4);
      add("way to another's " + model.columns[anchor].name, kBands + 1, true);
    }
    next = view("next member's", plan.first_person, plan.first_trip);
    trip = view("trip's", plan.first_trip, model.size());
    last = view("last trip's", plan.first_trip, model.size());
    outbound = view("outbound", plan.first_trip, model.size());
    like = view("like trip's", plan.first_trip, model.size());
  }

  for (int column = 0; column < model.size(); ++column) steps.push_back(step_of(model, column));
  steps.push_back({"(members)", kMaxMembers + 1, 0, -1, false});
  steps.push_back({"(another trip)", 2, 0, -1, true});
  steps.push_back({"(together)", 2, 0, -1, true});
  steps.push_back({"(first departure)", kStarts.size(), kStarts.size(), -1, true});
  steps.push_back({"(rounding)", kRoundnesses, 0, -1, true});
  steps.push_back({"(way onward)", kBands, kBands, -1, true});
}

int Board::state_of(int column, double cell) const {
  const Column& own = model_.columns[column];
  if (!has_value(cell)) return is_known(cell) ? own.states() : -1;
  return own.numbers ? own.numbers->encode(cell).state : static_cast<int>(cell);
}

void Board::show(View view, const double* cells) {
  for (int column = view.first_column; column < view.first_column + view.columns; ++column) {
    const double cell = cells[column - view.first_column];
    show(view, column, has_value(cell) && model_.holds_zones(column) ? kNotKnown : cell);
  }
}

}  // namespace mdcrbm::population
