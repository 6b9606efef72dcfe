// The arithmetic of formulas.
#include <algorithm>
#include <cmath>

#include "queries/constraints.h"

namespace mdcrbm {
namespace {

constexpr double kArithmeticError = 1e-9;

}  // namespace

int Logic::unknown_parts(const Formula& formula, const Table& table, std::int64_t row) {
  return static_cast<int>(std::count_if(formula.parts.begin(), formula.parts.end(),
                                        [&](int part) { return !table.knows(part, row); }));
}

double Logic::term(const Formula& formula, int position, const Table& table,
                   std::int64_t row) const {
  return formula.factors[position] * number(table, formula.parts[position], row);
}

double Logic::evaluate(const Formula& formula, const Table& table, std::int64_t row) const {
  if (formula.is_ratio) return term(formula, 0, table, row) / term(formula, 1, table, row);
  if (formula.is_product) return term(formula, 0, table, row) * term(formula, 1, table, row);
  double sum = formula.constant;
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
      slack += std::abs(formula.factors[i]) * slack_of(i);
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
  if (formula.is_product) {
    const double other = term(formula, 1 - position, table, row) * factor;
    return {wanted / other, rounding / std::abs(other)};
  }
  wanted -= formula.constant;
  for (int i = 0; i < static_cast<int>(formula.parts.size()); ++i) {
    if (i != position) wanted -= term(formula, i, table, row);
  }
  const double period = column.table().period;
  if (period > 0 && codec(formula.parts[position]).table().period == 0) {
    // A duration that rounding has made slightly negative is zero, and not a whole day.
    wanted = std::max(wanted - period * std::floor((wanted + rounding) / period), 0.0);
  }
  return {wanted / factor, rounding / std::abs(factor)};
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
    if (&other == &formula || other.soft || found == other.parts.end() ||
        !table.knows(other.column, row) || unknown_parts(other, table, row) > 1) {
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

void Logic::compute(const Formula& formula, Table& table, std::int64_t row) const {
  set_number(table, formula.column, row,
             codec(formula.column).round(evaluate(formula, table, row)));
}

bool Logic::solve_lone(const Formula& formula, Table& table, std::int64_t row,
                       const State* given) const {
  const int unknown = unknown_parts(formula, table, row);
  if (unknown != 1) return unknown > 1 || formula.soft || holds(formula, table, row, given);
  int position = 0;
  while (table.knows(formula.parts[position], row)) ++position;
  const int part = formula.parts[position];
  const double value = settle(formula, position, solve_all(formula, position, table, row));
  // Such as a trip that would end before it starts.
  const bool impossible = value < 0 && codec(part).table().low.front() >= 0;
  if (impossible && !formula.soft) return false;
  set_number(table, part, row, impossible ? 0 : value);
  return true;
}

bool Logic::solve_by_trial(const Formula& formula, Table& table, std::int64_t row) const {
  int few = -1;
  int other = -1;
  for (int i = 0; i < static_cast<int>(formula.parts.size()); ++i) {
    if (table.knows(formula.parts[i], row)) continue;
    if (few < 0 && roles_[formula.parts[i]].is_few) {
      few = i;
    } else {
      other = i;
    }
  }
  if (few < 0) return false;
  if (roles_[formula.parts[other]].is_few &&
      codec(formula.parts[other]).states() < codec(formula.parts[few]).states()) {
    std::swap(few, other);
  }
  // Each count has the last value that it counted.
  struct Found {
    int count = 0;
    double value = 0;
  } on_grid, in_range;
  const NumberCodec& solved = codec(formula.parts[other]);
  for (const double value : codec(formula.parts[few]).centres()) {
    number(table, formula.parts[few], row) = value;
    const Solution solution = solve(formula, other, table, row);
    const double room = doubt(formula, other, solution, table, row) * (1 + kArithmeticError);
    if (!(std::abs(solved.snap(solution.value) - solution.value) <= room)) continue;
    on_grid = {on_grid.count + 1, value};
    if (solved.covers(settle(formula, other, solution.value)))
      in_range = {in_range.count + 1, value};
  }
  const Found found = on_grid.count == 1 ? on_grid : in_range;
  set_number(table, formula.parts[few], row, found.count == 1 ? found.value : kNoNumber);
  return found.count == 1;
}

bool Logic::apply(const Formula& formula, Table& table, std::int64_t row, const State* given,
                  bool lenient) const {
  const int unknown = unknown_parts(formula, table, row);
  const bool was_known = table.knows(formula.column, row);
  if (was_known) {
    if (unknown == 2) return solve_by_trial(formula, table, row);
    if (solve_lone(formula, table, row, given)) return unknown_parts(formula, table, row) < unknown;
    if (!lenient) throw Contradiction(Contradiction::Kind::kLink, formula.column, row);
    forget(table, formula.column, row);
  }
  if (unknown > 0) return false;
  compute(formula, table, row);
  return !was_known && table.knows(formula.column, row);
}

bool Logic::guess(const Formula& formula, Table& table, std::int64_t row) const {
  const int first = formula.parts.front();
  const int last = formula.parts.back();
  if (!table.knows(formula.column, row) || table.knows(first, row) || table.knows(last, row) ||
      unknown_parts(formula, table, row) > 2) {
    return false;
  }
  number(table, last, row) = formula.typical;
  const NumberTable& range = codec(first).table();
  const double value = solve(formula, 0, table, row).value;
  set_number(table, first, row, std::clamp(value, range.low.front(), range.high.back()));
  number(table, last, row) = kNoNumber;
  return table.knows(first, row);
}

// Any other known first part would have settled the last.
bool Logic::is_guessed(const Formula& formula, const Table& table, std::int64_t row) {
  return formula.narrow && table.knows(formula.column, row) &&
         !table.knows(formula.parts.back(), row) && unknown_parts(formula, table, row) == 1;
}

}  // namespace mdcrbm
