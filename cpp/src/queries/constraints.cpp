#include "queries/constraints.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

namespace mdcrbm {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kArithmeticError = 1e-9;

bool contains(const std::vector<int>& values, int value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

/// Adds a mask of the source's states that `mask` allows and that have `label`. -1 if none is left.
std::int32_t narrow(List<float>& masks, std::int32_t mask, const Lookup& lookup, int label) {
  const auto narrowed = static_cast<std::int32_t>(masks.size());
  for (std::size_t state = 0; state < lookup.labels.size(); ++state) {
    const bool allowed = lookup.labels[state] == label && (mask < 0 || masks[mask + state] == 0);
    masks.push_back(allowed ? 0 : kExcluded);
  }
  return std::find(masks.begin() + narrowed, masks.end(), 0.0F) != masks.end() ? narrowed : -1;
}

}  // namespace

Logic::Logic(const Model& model) : model_(model), slot_(model.columns.size(), -1) {
  const auto track = [&](int column) {
    if (slot_[column] >= 0 || !model.columns[column].numbers) return;
    slot_[column] = static_cast<int>(tracked_.size());
    tracked_.push_back(column);
  };
  for (const Formula& formula : model.links.formulas) {
    track(formula.column);
    for (const int part : formula.parts) track(part);
  }
  for (const Rule& rule : model.links.rules) {
    track(rule.first.column);
    track(rule.second.column);
  }
}

const NumberCodec& Logic::codec(int column) const {
  const auto& numbers = model_.columns[column].numbers;
  if (!numbers) throw std::invalid_argument("the column is not numeric");
  return *numbers;
}

void Logic::set_number(Table& table, int column, std::int64_t row, double value) const {
  if (!std::isfinite(value)) value = kNaN;
  const NumberCodec::Cell cell = codec(column).encode(value);
  table.states(column, row) = cell.state;
  table.leans(column, row) = cell.lean;
  table.numbers(slot_[column], row) = value;
}

void Logic::encode(Table& table, int column) const {
  if (slot_[column] < 0) return;
  for (std::int64_t row = 0; row < table.rows; ++row) {
    const double value = number(table, column, row);
    set_number(table, column, row, value);
  }
}

void Logic::encode_free(Table& table) const {
  for (int column = 0; column < model_.free_columns(); ++column) encode(table, column);
}

int Logic::unknown_parts(const Formula& formula, const Table& table, std::int64_t row) {
  return static_cast<int>(std::count_if(formula.parts.begin(), formula.parts.end(),
                                        [&](int part) { return !table.knows(part, row); }));
}

bool Logic::is_open(const Table& table, std::int64_t row) const {
  const auto& formulas = model_.links.formulas;
  return std::any_of(formulas.begin(), formulas.end(), [&](const Formula& formula) {
    return table.knows(formula.column, row) && unknown_parts(formula, table, row) > 1;
  });
}

double Logic::term(const Formula& formula, int position, const Table& table,
                   std::int64_t row) const {
  return formula.factors[position] * number(table, formula.parts[position], row);
}

double Logic::evaluate(const Formula& formula, const Table& table, std::int64_t row) const {
  if (formula.is_ratio) return term(formula, 0, table, row) / term(formula, 1, table, row);
  double sum = 0;
  for (int i = 0; i < static_cast<int>(formula.parts.size()); ++i) {
    sum += term(formula, i, table, row);
  }
  return sum;
}

bool Logic::holds(const Formula& formula, const Table& table, std::int64_t row,
                  const State* given) const {
  const auto slack_of = [&](std::size_t i) {
    const int part = formula.parts[i];
    const bool solved = given != nullptr && given[part * table.rows + row] == kUnknown;
    return solved ? std::max(formula.slack[i], codec(part).grid() / 2) : formula.slack[i];
  };
  const double expected = evaluate(formula, table, row);
  if (!std::isfinite(expected)) return true;  // a trip of no duration may have any speed
  const NumberTable& column = codec(formula.column).table();
  double gap = number(table, formula.column, row) - expected;
  if (column.period > 0) gap -= column.period * std::rint(gap / column.period);

  double slack = 0;
  if (formula.is_ratio) {
    const double below = formula.factors[1] * slack_of(1);
    slack = (formula.factors[0] * slack_of(0) + std::abs(expected) * below) /
            std::max(std::abs(term(formula, 1, table, row)) - below, kArithmeticError);
  } else {
    for (std::size_t i = 0; i < formula.parts.size(); ++i) {
      slack += formula.factors[i] * slack_of(i);
    }
  }
  const double arithmetic = kArithmeticError * (formula.dated ? 1e4 : 1 + std::abs(expected));
  return std::abs(gap) <= codec(formula.column).grid() / 2 + slack + arithmetic;
}

Logic::Solution Logic::solve(const Formula& formula, int position, const Table& table,
                             std::int64_t row) const {
  const NumberCodec& column = codec(formula.column);
  const double factor = formula.factors[position];
  double wanted = number(table, formula.column, row);
  const double rounding = std::max(column.grid() / 2, kArithmeticError);
  if (formula.is_ratio) {
    const double other = term(formula, 1 - position, table, row) / factor;
    if (position == 0) return {wanted * other, std::abs(other) * rounding};
    return {other / wanted, std::abs(other) * rounding / (wanted * wanted)};
  }
  for (int i = 0; i < static_cast<int>(formula.parts.size()); ++i) {
    if (i != position) wanted -= term(formula, i, table, row);
  }
  const double period = column.table().period;
  if (period > 0 && codec(formula.parts[position]).table().period == 0) {
    // A duration that rounding has made slightly negative is zero, and not a whole day.
    wanted = std::max(wanted - period * std::floor((wanted + rounding) / period), 0.0);
  }
  return {wanted / factor, rounding / factor};
}

double Logic::settle(const Formula& formula, int position, double value) const {
  const NumberCodec& part = codec(formula.parts[position]);
  return codec(formula.column).table().period > 0 ? part.round(value) : part.snap(value);
}

double Logic::doubt(const Formula& formula, int position, Solution solution, const Table& table,
                    std::int64_t row) const {
  double doubt = solution.leeway;
  for (int i = 0; i < static_cast<int>(formula.parts.size()); ++i) {
    if (i == position) continue;
    const double slope = formula.is_ratio ? solution.value / number(table, formula.parts[i], row)
                                          : formula.factors[i] / formula.factors[position];
    doubt += std::abs(slope) * formula.slack[i];
  }
  return doubt;
}

// Each formula leaves its part some room, so one's solution alone might break another.
double Logic::solve_all(const Formula& formula, int position, const Table& table,
                        std::int64_t row) const {
  const int part = formula.parts[position];
  const Solution own = solve(formula, position, table, row);
  double value = own.value;
  double room = doubt(formula, position, own, table, row);
  for (const Formula& other : model_.links.formulas) {
    const auto found = std::find(other.parts.begin(), other.parts.end(), part);
    if (&other == &formula || found == other.parts.end() || !table.knows(other.column, row) ||
        unknown_parts(other, table, row) > 1) {
      continue;
    }
    const auto place = static_cast<int>(found - other.parts.begin());
    const Solution next = solve(other, place, table, row);
    const double next_room = doubt(other, place, next, table, row);
    const double low = std::max(next.value - next_room, value - room);
    const double high = std::min(next.value + next_room, value + room);
    if (!std::isfinite(next.value + next_room) || low > high + codec(part).grid()) continue;
    value = (low + high) / 2;
    room = std::abs(high - low) / 2;
  }
  return value;
}

bool Logic::apply(const Formula& formula, Table& table, std::int64_t row,
                  const State* given) const {
  const int unknown = unknown_parts(formula, table, row);
  if (unknown != 1) return unknown > 1 || holds(formula, table, row, given);
  int position = 0;
  while (table.knows(formula.parts[position], row)) ++position;
  const int part = formula.parts[position];
  const double value = settle(formula, position, solve_all(formula, position, table, row));
  // Such as a trip that would end before it starts.
  if (value < 0 && codec(part).table().low.front() >= 0) return false;
  set_number(table, part, row, value);
  return true;
}

void Logic::apply_formulas(Table& table, std::int64_t row, const State* given, bool lenient) const {
  // Each pass may solve a part that another formula was waiting for.
  for (bool progress = true; std::exchange(progress, false);) {
    for (const Formula& formula : model_.links.formulas) {
      if (!table.knows(formula.column, row)) continue;
      const int unknown = unknown_parts(formula, table, row);
      if (!apply(formula, table, row, given)) {
        if (!lenient) throw Contradiction(Contradiction::Kind::kLink, formula.column, row);
        set_number(table, formula.column, row, kNaN);
      }
      progress |= unknown_parts(formula, table, row) < unknown;
    }
  }
  derive_numbers(table, row);
}

void Logic::derive_numbers(Table& table, std::int64_t row) const {
  for (const Formula& formula : model_.links.formulas) {
    if (table.knows(formula.column, row) || unknown_parts(formula, table, row) > 0) continue;
    const double value = codec(formula.column).round(evaluate(formula, table, row));
    number(table, formula.column, row) = std::isfinite(value) ? value : kNaN;
  }
}

void Logic::apply_lookups(Table& table, std::int64_t row, bool lenient) const {
  for (const Lookup& lookup : model_.links.lookups) {
    if (!table.knows(lookup.source, row)) continue;
    const int label = lookup.labels[table.states(lookup.source, row)];
    if (!lenient && table.knows(lookup.column, row) && table.states(lookup.column, row) != label) {
      throw Contradiction(Contradiction::Kind::kLink, lookup.column, row);
    }
    table.states(lookup.column, row) = static_cast<State>(label);
  }
}

// A known district leaves its unknown zone only the zones within it.
void Logic::mask_sources(Deduced& deduced, bool lenient) const {
  Table& table = deduced.table;
  List<float>& masks = deduced.masks;
  for (const Lookup& lookup : model_.links.lookups) {
    using Narrowing = std::pair<std::int32_t, int>;
    std::map<Narrowing, std::int32_t, std::less<>,
             FromArena<std::pair<const Narrowing, std::int32_t>>>
        made;
    for (std::int64_t row = 0; row < table.rows; ++row) {
      if (table.knows(lookup.source, row) || !table.knows(lookup.column, row)) continue;
      if (masks.empty()) table.mask_of = {model_.free_columns(), table.rows, -1};
      std::int32_t& mask = table.mask_of(lookup.source, row);
      const int label = table.states(lookup.column, row);
      const auto [entry, is_new] = made.try_emplace({mask, label});
      if (is_new) entry->second = narrow(masks, mask, lookup, label);
      if (entry->second >= 0) {
        mask = entry->second;
      } else if (lenient) {
        table.states(lookup.column, row) = kUnknown;
      } else {
        throw Contradiction(Contradiction::Kind::kLink, lookup.column, row);
      }
    }
  }
}

Table Logic::copy(TableView view) const {
  const auto columns = static_cast<int>(model_.columns.size());
  return {view.rows,
          {columns, view.rows, view.states},
          {columns, view.rows, view.leans},
          {static_cast<int>(tracked_.size()), view.rows, view.numbers},
          {0, view.rows, -1}};
}

Deduced Logic::deduce(TableView view, bool lenient) const {
  Deduced deduced{copy(view), {}};
  for (std::int64_t row = 0; row < view.rows; ++row) {
    apply_formulas(deduced.table, row, view.states, lenient);
    apply_lookups(deduced.table, row, lenient);
    if (const int rule = broken_rule(deduced.table, row); rule >= 0) {
      throw Contradiction(Contradiction::Kind::kRule, rule, row);
    }
  }
  mask_sources(deduced, lenient);
  return deduced;
}

void Logic::derive(Table& table, std::int64_t row) const {
  derive_numbers(table, row);
  apply_lookups(table, row, true);
}

bool Logic::meets(const Condition& condition, const Table& table, std::int64_t row) const {
  const int column = condition.column;
  const State state = table.states(column, row);
  if (slot_[column] < 0) return contains(condition.labels, state);
  if (state != kUnknown && codec(column).is_code(state)) return false;
  const double value = number(table, column, row);
  return value >= condition.low && value < condition.high;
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
  for (const Lookup& lookup : model_.links.lookups) {
    if (lookup.column == condition.column && lookup.source == column) {
      return contains(condition.labels, lookup.labels[state]);
    }
  }
  if (condition.column != column) return false;
  if (slot_[column] < 0) return contains(condition.labels, state);
  if (codec(column).is_code(state)) return false;
  const double centre = codec(column).centres()[state];
  return centre >= condition.low && centre < condition.high;
}

void Logic::exclude(int column, const Table& table, std::int64_t row, float* probabilities) const {
  const auto zero_where = [&](const auto& excluded) {
    for (int state = 0; state < model_.columns[column].states(); ++state) {
      if (excluded(state)) probabilities[state] = 0;
    }
  };
  for (const Lookup& lookup : model_.links.lookups) {
    if (lookup.source != column || !table.knows(lookup.column, row)) continue;
    zero_where([&](int state) { return lookup.labels[state] != table.states(lookup.column, row); });
  }
  for (const Rule& rule : model_.links.rules) {
    const bool first = meets(rule.first, table, row);
    if (!first && !meets(rule.second, table, row)) continue;
    zero_where(
        [&](int state) { return state_meets(first ? rule.second : rule.first, column, state); });
  }
}

}  // namespace mdcrbm
