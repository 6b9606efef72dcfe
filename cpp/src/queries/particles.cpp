#include "queries/particles.h"

#include <algorithm>
#include <cmath>

#include "backend/random.h"

namespace mdcrbm {
namespace {

struct Pick {
  double value;
  double alternatives;  ///< how many values it stands for, or what length if there is no grid
};

/// Any value within a solution's leeway gives the same rounded column, so one is picked at random.
Pick pick_within(Logic::Solution solution, double grid, double uniform) {
  const double width = 2 * solution.leeway;
  if (grid == 0) return {solution.value + (uniform - 0.5) * width, width};
  const double low = (solution.value - solution.leeway) / grid;
  const double high = (solution.value + solution.leeway) / grid;
  const double first = std::ceil(low + 1e-6);
  const double count = std::floor(high - 1e-6) - first + 1;
  if (!(count >= 1)) return {solution.value, width / grid};
  // A value right on an edge may be rounded either way, so it is never picked but counts half.
  const double with_edges = std::floor(high + 1e-6) - std::ceil(low - 1e-6) + 1;
  return {(first + std::floor(uniform * count)) * grid, (count + with_edges) / 2};
}

}  // namespace

void Proposer::decode(Table& table, Randomness randomness) const {
  for (const int column : logic_.tracked()) {
    if (column >= model_.free_columns()) continue;
    const NumberCodec& codec = logic_.codec(column);
    const std::uint64_t step = combine(randomness.step, column);
    for (std::int64_t row = 0; row < table.rows; ++row) {
      double& value = logic_.number(table, column, row);
      if (!std::isnan(value)) continue;
      Random random(randomness.seed, randomness.key(row), step);
      value = codec.decode(table.states(column, row), random.precise_uniform());
    }
  }
}

Particles Proposer::propose(const Deduced& given, const List<std::int64_t>& rows, int copies,
                            Randomness randomness, Execution execution) const {
  List<std::int64_t> source;
  List<std::uint64_t> keys;
  source.reserve(rows.size() * copies);
  keys.reserve(rows.size() * copies);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (int copy = 0; copy < copies; ++copy) {
      source.push_back(rows[i]);
      keys.push_back(combine(randomness.key(static_cast<std::int64_t>(i)), copy));
    }
  }
  randomness.keys = keys.data();
  const Table before = given.table.take(source);
  Particles particles{before, copies, List<double>(source.size(), 1)};
  Table& table = particles.table;
  engine_.complete(given.cells(before), randomness, execution, table.states.data());
  decode(table, randomness);

  Grid<State> loose(model_.free_columns(), table.rows, State{0});
  for (const Formula& formula : model_.links.formulas) {
    for (const int part : formula.parts) {
      for (std::int64_t row = 0; row < table.rows; ++row) {
        loose(part, row) = before.knows(part, row) ? 0 : 1;
      }
    }
  }
  for (const Formula& formula : model_.links.formulas) {
    constrain(formula, loose, particles, randomness, execution);
  }
  for (std::int64_t row = 0; row < table.rows; ++row) {
    logic_.derive(table, row);
    if (logic_.broken_rule(table, row) >= 0) particles.weights[row] = 0;
    for (const Formula& formula : model_.links.formulas) {
      const bool was_open =
          before.knows(formula.column, row) && Logic::unknown_parts(formula, before, row) > 1;
      if (was_open && !logic_.holds(formula, table, row)) particles.weights[row] = 0;
    }
  }
  return particles;
}

void Proposer::constrain(const Formula& formula, Grid<State>& loose, Particles& particles,
                         Randomness randomness, Execution execution) const {
  for (int position = 0; position < static_cast<int>(formula.parts.size()); ++position) {
    List<std::int64_t> rows;
    for (std::int64_t row = 0; row < particles.table.rows; ++row) {
      if (!particles.table.knows(formula.column, row) || loose(formula.parts[position], row) == 0) {
        continue;
      }
      rows.push_back(row);
      for (const int part : formula.parts) loose(part, row) = 0;
    }
    if (!rows.empty()) solve_for(formula, position, rows, particles, randomness, execution);
  }
}

void Proposer::solve_for(const Formula& formula, int position, const List<std::int64_t>& rows,
                         Particles& particles, Randomness randomness, Execution execution) const {
  const int part = formula.parts[position];
  const NumberCodec& codec = logic_.codec(part);
  const std::size_t states = model_.columns[part].states();
  Table others = particles.table.take(rows);
  logic_.encode_free(others);
  List<float> probabilities(rows.size() * states);
  engine_.probabilities({others.rows, others.states.data(), others.leans.data()}, part, execution,
                        probabilities.data());

  Table& table = particles.table;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Random random(randomness.seed, randomness.key(rows[i]), combine(~randomness.step, part));
    const Pick pick = pick_within(logic_.solve(formula, position, table, rows[i]), codec.grid(),
                                  random.precise_uniform());
    const double value = logic_.settle(formula, position, pick.value);
    const bool has_range = !(formula.dated && position == 0);
    if (!std::isfinite(value) || (has_range && !codec.covers(value))) {
      particles.weights[rows[i]] = 0;
      continue;
    }
    logic_.set_number(table, part, rows[i], value);
    particles.weights[rows[i]] *= probabilities[i * states + table.states(part, rows[i])] *
                                  codec.likelihood(value) * pick.alternatives;
  }
}

bool Proposer::in_range(const Table& drawn, std::int64_t row, const Table* given,
                        std::int64_t given_row) const {
  const auto was_given = [&](int column) {
    return given != nullptr && given->knows(column, given_row);
  };
  const auto& formulas = model_.links.formulas;
  return std::all_of(formulas.begin(), formulas.end(), [&](const Formula& formula) {
    if (std::all_of(formula.parts.begin(), formula.parts.end(), was_given)) return true;
    if (was_given(formula.column) || (formula.dated && was_given(formula.parts[0]))) return true;
    return logic_.codec(formula.column).covers(logic_.number(drawn, formula.column, row));
  });
}

}  // namespace mdcrbm
