#include "queries/constraints.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "backend/random.h"
#include "queries/masking.h"

namespace mdcrbm {
namespace {

constexpr std::size_t kFewValues = 16;

bool contains(const std::vector<int>& values, int value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

bool is_within(const Condition& condition, double value) {
  return condition.low <= condition.high ? value >= condition.low && value < condition.high
                                         : value >= condition.low || value < condition.high;
}

/// Whether states of their source that agree in the first lookup agree in the second too.
bool fixes(const Lookup& first, const Lookup& second) {
  std::unordered_map<int, int> seen;
  for (std::size_t state = 0; state < first.labels.size(); ++state) {
    const int entry = second.labels[state];
    if (seen.try_emplace(first.labels[state], entry).first->second != entry) return false;
  }
  return true;
}

}  // namespace

Logic::Logic(const Model& model, const std::vector<Condition>& limits)
    : model_(model), roles_(model.columns.size()) {
  for (const Formula& formula : model.links.formulas) {
    roles_[formula.column].formula = &formula;
    track(formula.column);
    for (const int part : formula.parts) {
      track(part);
      const NumberTable& pieces = codec(part).table();
      roles_[part].is_part = true;
      roles_[part].is_few = pieces.low.size() <= kFewValues && pieces.low == pieces.high &&
                            static_cast<int>(pieces.low.size()) == pieces.states;
    }
  }
  for (const Lookup& lookup : model.links.lookups) add(lookup);
  for (const Joint& joint : model.links.joints) roles_[joint.column].rows = joint.rows;
  for (const Order& order : model.links.orders) {
    track(order.lower);
    track(order.upper);
  }
  for (const Ceiling& ceiling : model.links.ceilings) track(ceiling.column);
  for (const Rule& rule : model.links.rules) {
    track(rule.first.column);
    track(rule.second.column);
  }
  for (const Condition& limit : limits) {
    model.check(limit);
    track(limit.column);
  }
}

void Logic::add(const Lookup& lookup) {
  Role& role = roles_[lookup.column];
  role.lookup = &lookup;
  role.listed.resize(model_.columns[lookup.column].states() + 1);
  for (const int entry : lookup.labels) {
    if (entry >= 0) role.listed[entry] += 1 / static_cast<float>(lookup.labels.size());
  }
  role.skips = role.listed.back() > 0;
  for (const Lookup* other : roles_[lookup.source].users) {
    if (!lookup.soft || !other->soft) continue;
    if (fixes(*other, lookup)) {
      role.fixers.push_back(other);
    } else if (fixes(lookup, *other)) {
      roles_[other->column].fixers.push_back(&lookup);
    }
  }
  roles_[lookup.source].users.push_back(&lookup);
  for (const int column : {lookup.column, lookup.inner, lookup.equal}) {
    if (column >= 0) track(column);
  }
}

void Logic::track(int column) {
  if (tracks(column) || !model_.columns[column].numbers) return;
  roles_[column].slot = static_cast<int>(tracked_.size());
  tracked_.push_back(column);
}

const NumberCodec& Logic::codec(int column) const { return model_.columns[column].codec(); }

void Logic::set_number(Table& table, int column, std::int64_t row, double value) const {
  if (!std::isfinite(value)) value = kNoNumber;
  const NumberCodec::Cell cell = codec(column).encode(value);
  table.states(column, row) = cell.state;
  table.leans(column, row) = cell.lean;
  number(table, column, row) = value;
}

void Logic::forget(Table& table, int column, std::int64_t row) const {
  table.states(column, row) = kUnknown;
  table.leans(column, row) = 0;
  if (tracks(column)) number(table, column, row) = kNoNumber;
}

void Logic::encode_free(Table& table) const {
  for (const int column : tracked_) {
    for (std::int64_t row = 0; column < model_.free_columns() && row < table.rows; ++row) {
      set_number(table, column, row, number(table, column, row));
    }
  }
}

Table Logic::copy(TableView view, std::int64_t first, std::int64_t count) const {
  const auto columns = static_cast<int>(model_.columns.size());
  Table table{count,
              {columns, count, kUnknown},
              {columns, count, 0.0F},
              {static_cast<int>(tracked_.size()), count, kNoNumber},
              {0, count, -1}};
  if (view.states == nullptr) return table;
  table.states.read(view.states + first, view.rows);
  table.leans.read(view.leans + first, view.rows);
  if (!tracked_.empty()) table.numbers.read(view.numbers + first, view.rows);
  return table;
}

bool Logic::is_open(const Table& table, std::int64_t row) const {
  const auto rests_on_several = [&](const Formula& formula) {
    return table.knows(formula.column, row) && unknown_parts(formula, table, row) > 1;
  };
  const auto rests_on_derived = [&](const Lookup& lookup) {
    return lookup.source >= model_.free_columns() && table.knows(lookup.column, row) &&
           !table.knows(lookup.source, row);
  };
  const Links& links = model_.links;
  return std::any_of(links.formulas.begin(), links.formulas.end(), rests_on_several) ||
         std::any_of(links.lookups.begin(), links.lookups.end(), rests_on_derived);
}

void Logic::propagate(Table& table, const State* given, const Terms& terms) const {
  const auto on_rows = [&](const auto& step) {
    bool learnt = false;
    for (std::int64_t row = 0; row < table.rows; ++row) learnt |= step(row);
    return learnt;
  };
  // Each pass may settle a column that another link was waiting for.
  for (bool learnt = true; std::exchange(learnt, false);) {
    for (const Formula& formula : model_.links.formulas) {
      learnt |= on_rows([&](auto row) { return apply(formula, table, row, given, terms.lenient); });
    }
    for (const Lookup& lookup : model_.links.lookups) {
      learnt |= on_rows([&](auto row) { return apply(lookup, table, row, terms.lenient); });
    }
  }
}

Deduced Logic::deduce(Table table, const Terms& terms) const {
  const Grid<State> given = table.states;
  Deduced deduced{std::move(table), {}, List<float>(given.rows())};
  Table& rows = deduced.table;
  Masking masking(*this, terms, deduced);
  propagate(rows, given.data(), terms);
  // Tied columns can settle a formula's part, which can then settle another tied column.
  if (masking.mask_sources()) {
    propagate(rows, given.data(), terms);
    masking.mask_sources();
  }
  for (std::int64_t row = 0; row < rows.rows && !model_.links.rules.empty(); ++row) {
    if (const int rule = broken_rule(rows, row); rule >= 0) {
      throw Contradiction(Contradiction::Kind::kRule, rule, row);
    }
  }
  for (const Formula& formula : model_.links.formulas) {
    for (std::int64_t row = 0; formula.narrow && terms.stand_ins && row < rows.rows; ++row) {
      if (!guess(formula, rows, row)) continue;
      for (const Formula& other : model_.links.formulas) {
        if (&other != &formula && other.narrow) apply(other, rows, row, given.data(), true);
      }
    }
  }
  masking.finish();
  return deduced;
}

List<std::uint64_t> Logic::keys_of(int source, const Table& table) const {
  List<std::uint64_t> keys(table.rows);
  for (const Lookup* lookup : users_of(source)) {
    const bool has_others = lookup->inner >= 0 || lookup->equal >= 0;
    for (std::int64_t row = 0; row < table.rows; ++row) {
      std::uint64_t seen = table.states(lookup->column, row);
      if (has_others && seen != kUnknown && !is_listed(lookup->column, static_cast<int>(seen))) {
        seen = kUnknown + 1 + (fits(*lookup, Lookup::kInner, table, row) ? 1 : 0) +
               (fits(*lookup, Lookup::kEqual, table, row) ? 2 : 0);
      }
      keys[row] = scramble(keys[row] + kGoldenGamma + seen);
    }
  }
  return keys;
}

int Logic::entry(const Lookup& lookup, const Table& table, std::int64_t row) const {
  const std::size_t state = table.states(lookup.source, row);
  // A source that is skipped, or that has no value, leaves the first entry.
  return lookup.labels[state < lookup.labels.size() ? state : 0];
}

void Logic::copy_cell(Table& table, int from, int to, std::int64_t row) const {
  if (tracks(to)) {
    set_number(table, to, row, number(table, from, row));
  } else if (table.states(from, row) < model_.columns[to].states()) {
    table.states(to, row) = table.states(from, row);
  }
}

bool Logic::fill(const Lookup& lookup, int entry, Table& table, std::int64_t row) const {
  const int column = lookup.column;
  if (entry < 0) {
    copy_cell(table, entry == Lookup::kInner ? lookup.inner : lookup.equal, column, row);
    return table.knows(column, row);
  }
  if (tracks(column) && entry < codec(column).states()) {
    const auto state = static_cast<State>(entry);
    const double value = codec(column).decode(state, 0);
    if (value != codec(column).decode(state, 1)) return false;
    number(table, column, row) = value;
  }
  table.states(column, row) = static_cast<State>(entry);
  return true;
}

Logic::Fit Logic::fit_of(const Lookup& lookup, const Table& table, std::int64_t row) const {
  const int state = table.states(lookup.column, row);
  if (is_listed(lookup.column, state)) return {state, false, false};
  if (lookup.equal < 0 || !table.knows(lookup.equal, row)) return {state, true, true};
  const bool same = number(table, lookup.equal, row) == number(table, lookup.column, row);
  return {state, !same, same};
}

bool Logic::apply(const Lookup& lookup, Table& table, std::int64_t row, bool lenient) const {
  const int column = lookup.column;
  const bool has_source = table.knows(lookup.source, row);
  if (!table.knows(column, row)) {
    return has_source && fill(lookup, entry(lookup, table, row), table, row);
  }
  if (!lookup.soft && has_source && !fits(lookup, entry(lookup, table, row), table, row)) {
    if (!lenient) throw Contradiction(Contradiction::Kind::kLink, column, row);
    forget(table, column, row);
    return fill(lookup, entry(lookup, table, row), table, row);
  }
  const int holder = lookup.inner >= 0 ? lookup.inner : lookup.equal;
  if (holder < 0 || table.knows(holder, row) || !fits(lookup, Lookup::kInner, table, row)) {
    return false;
  }
  copy_cell(table, column, holder, row);
  return table.knows(holder, row);
}

bool Logic::meets(const Condition& condition, const Table& table, std::int64_t row) const {
  const int column = condition.column;
  const State state = table.states(column, row);
  if (contains(condition.labels, state)) return true;
  if (!model_.columns[column].numbers || codec(column).is_code(state)) return false;
  return is_within(condition, number(table, column, row));
}

int Logic::broken_rule(const Table& table, std::int64_t row) const {
  const auto& rules = model_.links.rules;
  for (int i = 0; i < static_cast<int>(rules.size()); ++i) {
    if (meets(rules[i].first, table, row) && meets(rules[i].second, table, row)) return i;
  }
  return -1;
}

// Bins are cut at a rule's bounds, so a state's centre speaks for all its values.
bool Logic::state_meets(const Condition& condition, int column, int state) const {
  if (const Lookup* lookup = lookup_of(condition.column); lookup && lookup->source == column) {
    const int entry = lookup->labels[state];
    return entry >= 0 && state_meets(condition, condition.column, entry);
  }
  if (condition.column != column) return false;
  if (!model_.columns[column].numbers) return contains(condition.labels, state);
  return !codec(column).is_code(state) && is_within(condition, codec(column).centres()[state]);
}

void Logic::exclude(int column, const Table& table, std::int64_t row, float* probabilities) const {
  for (const Rule& rule : model_.links.rules) {
    const bool first = meets(rule.first, table, row);
    if (!first && !meets(rule.second, table, row)) continue;
    for (int state = 0; state < model_.columns[column].states(); ++state) {
      if (state_meets(first ? rule.second : rule.first, column, state)) probabilities[state] = 0;
    }
  }
}

}  // namespace mdcrbm
