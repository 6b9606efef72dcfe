#include "population/members.h"

#include <algorithm>

namespace mdcrbm::population {
namespace {

class Members {
 public:
  Members(Walk& walk, const Household& household)
      : board_(walk.board),
        model_(walk.context.model),
        plan_(walk.context.plan),
        layout_(walk.context.layout),
        household_(household) {}

  [[nodiscard]] const double* person(int member) const {
    return household_.persons.data() + static_cast<std::ptrdiff_t>(member) * layout_.own.columns;
  }
  [[nodiscard]] double cell(int member, int column) const {
    return person(member)[column - plan_.first_person];
  }

  /// Of the first `members`, and without the household's own part.
  [[nodiscard]] double tally(const Tally& tally, int members) const {
    if (tally.source < 0) return members;
    double sum = 0;
    for (int member = 0; member < (tally.first_only ? std::min(members, 1) : members); ++member) {
      const double own = cell(member, tally.source);
      if (!has_value(own)) continue;
      if (!model_.columns[tally.source].numbers) {
        sum += tally.values[static_cast<int>(own)];
      } else if (tally.range.empty()) {
        sum += own;
      } else if (own >= tally.range[0] && own <= tally.range[1]) {
        ++sum;
      }
    }
    return sum;
  }

  /// What the first `members` are as a whole.
  void summarise(int members) const {
    for (int column = plan_.first_person; column < plan_.first_trip; ++column) {
      if (!model_.columns[column].numbers) continue;
      double lowest = kNotKnown;
      double highest = kNotKnown;
      for (int member = 0; member < members; ++member) {
        if (!has_value(cell(member, column))) continue;
        lowest = std::fmin(lowest, cell(member, column));
        highest = std::fmax(highest, cell(member, column));
      }
      board_.show(layout_.lowest, column, lowest);
      board_.show(layout_.highest, column, highest);
    }
    for (int kind = 0; kind < layout_.kinds; ++kind) {
      int count = 0;
      for (int member = 0; member < members; ++member) count += person(member)[0] == kind ? 1 : 0;
      board_.set(layout_.first_kind + kind, count);
    }
  }

  /// The zone of the nearest earlier member who has one.
  [[nodiscard]] double earlier_zone(int member, int column) const {
    while (--member >= 0) {
      if (has_value(cell(member, column))) return cell(member, column);
    }
    return kNotKnown;
  }

 private:
  Board& board_;
  const Model& model_;
  const Plan& plan_;
  const Layout& layout_;
  const Household& household_;
};

void settle(Walk& walk, int column, double& cell, double echo = kNotKnown) {
  if (walk.context.model.columns[column].numbers) {
    walk.number(column, cell, echo);
  } else {
    walk.label(column, cell);
  }
}

void walk_person(Walk& walk, Household& household, int member) {
  const auto& [model, plan, layout, places, clock] = walk.context;
  const Members members(walk, household);
  double* cells =
      household.persons.data() + static_cast<std::ptrdiff_t>(member) * layout.own.columns;
  walk.board.clear(layout.first_reach, 1 + static_cast<int>(plan.anchors.size()));
  for (int column = plan.first_person; column < plan.first_trip; ++column) {
    double& cell = cells[column - plan.first_person];
    const auto found = std::find(plan.anchors.begin(), plan.anchors.end(), column);
    if (found == plan.anchors.end()) {
      settle(walk, column, cell);
      walk.board.show(layout.own, column, cell);
      continue;
    }
    const int anchor = static_cast<int>(found - plan.anchors.begin());
    NamedZones named;
    named.fill(kNotKnown);
    named[kHome] = household.cells[plan.home];
    named[kOthersAnchor] = members.earlier_zone(member, column);
    if (anchor > 0) named[kOwnAnchor] = members.cell(member, plan.anchors[anchor - 1]);
    const int way = places.way(named[kHome], named[kOthersAnchor]);
    walk.board.note(kEarlierAnchors, way < 1 ? way : 1 + 3 * (way - 1) / kBands);
    walk.zone(column, cell, named[kHome], named, anchor);
    walk.board.set(layout.first_reach + 1 + anchor, places.way(named[kHome], cell));
  }
  walk.board.note(kEarlierAnchors, -1);
}

void walk_rest(Walk& walk, Household& household, int column) {
  const auto& [model, plan, layout, places, clock] = walk.context;
  double& cell = household.cells[column];
  const auto tally = std::find_if(plan.tallies.begin(), plan.tallies.end(),
                                  [&](const Tally& each) { return each.column == column; });
  if (tally == plan.tallies.end()) {
    settle(walk, column, cell);
    return;
  }
  double sum = Members(walk, household).tally(*tally, household.members);
  if (tally->plus >= 0 && has_value(household.cells[tally->plus]))
    sum += household.cells[tally->plus];
  if (tally->most > 0) sum = std::min(sum, tally->most);
  sum = model.columns[column].codec().snap(sum);
  if (!tally->always) {
    walk.board.show(layout.tallied, column, sum);
    walk.number(column, cell, sum);
  } else if (is_known(cell)) {
    walk.chooser.weigh(cell == sum ? 1 : 0);
  } else {
    cell = sum;
  }
}

}  // namespace

void walk_members(Walk& walk, Household& household) {
  const auto& [model, plan, layout, places, clock] = walk.context;
  Board& board = walk.board;
  board.clear();
  walk.move_to(-1, -1);
  if (plan.home >= 0) {
    double& home = household.cells[plan.home];
    float* sizes = walk.sizes_for(plan.home, 1);
    sizes[places.zones() + kSkip] = 0;
    walk.label(plan.home, home, kNotKnown, sizes);
    board.show(layout.household, plan.home, home);
  }
  household.members = walk.ask(layout.step(kSize), household.members);
  household.persons.resize(static_cast<std::size_t>(household.members) * layout.own.columns,
                           kNotKnown);
  board.note(kMembers, household.members);

  const Members members(walk, household);
  for (int member = 0; member < household.members; ++member) {
    walk.move_to(member, -1);
    board.note(kRank, member);
    board.note(kLaterMembers, household.members - member - 1);
    walk_person(walk, household, member);
    board.clear(layout.own);
    board.show(member == 0 ? layout.head : layout.other, members.person(member));
    members.summarise(member + 1);
    for (const Tally& tally : plan.tallies) {
      board.show(layout.tallied, tally.column, members.tally(tally, member + 1));
    }
  }

  walk.move_to(-1, -1);
  board.note(kRank, -1);
  if (household.members > 1) board.show(layout.own, members.person(1));
  for (int column = 0; column < plan.first_person; ++column) {
    if (column == plan.home) continue;
    walk_rest(walk, household, column);
    board.show(layout.household, column, household.cells[column]);
  }
}

void show_household(Walk& walk, const Household& household) {
  const Layout& layout = walk.context.layout;
  walk.board.clear();
  for (int column = 0; column < layout.household.columns; ++column) {
    walk.board.show(layout.household, column, household.cells[column]);
  }
  walk.board.note(kMembers, household.members);
  Members(walk, household).summarise(household.members);
}

}  // namespace mdcrbm::population
