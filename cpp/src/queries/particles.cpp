#include "queries/particles.h"

#include <algorithm>
#include <cmath>
#include <tuple>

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

// What a completion may still do with a cell.
enum Hold : std::uint8_t {
  kLoose,  ///< it was drawn or derived, and may be solved for
  kUsed,   ///< another cell was solved from it
  kFixed   ///< it was given or solved for, and what it follows from must suit it
};

}  // namespace

/// Makes completions suit their given derived cells, from the last column down to the free ones.
class Proposer::Solver {
 public:
  Solver(const Proposer& owner, const Table& given, Particles& particles, Grid<State>& holds,
         Randomness randomness, Execution execution)
      : owner_(owner),
        logic_(owner.logic_),
        given_(given),
        particles_(particles),
        table_(particles.table),
        holds_(holds),
        randomness_(randomness),
        execution_(execution) {}

  /// Returns whether any cell has changed.
  bool run() {
    const Model& model = owner_.model_;
    for (auto column = static_cast<int>(model.columns.size()) - 1; column >= model.free_columns();
         --column) {
      for (std::int64_t row = 0; row < table_.rows; ++row) {
        if (holds_(column, row) != kFixed) continue;
        if (const Formula* formula = logic_.formula_of(column)) {
          suit(*formula, row);
        } else {
          suit(*logic_.lookup_of(column), row);
        }
      }
      weigh_moves();
    }
    return has_moved_;
  }

 private:
  void fail(bool soft, std::int64_t row) {
    if (soft) {
      particles_.strained[row] = 1;
    } else {
      particles_.weights[row] = 0;
    }
  }

  /// The column that holds a looked-up column's value in this row, or -1.
  [[nodiscard]] int holder(const Lookup& lookup, std::int64_t row) const {
    const int entry = logic_.entry(lookup, table_, row);
    return entry >= 0 ? -1 : (entry == Lookup::kInner ? lookup.inner : lookup.equal);
  }

  [[nodiscard]] bool can_move(int column, std::int64_t row) const {
    if (column < 0 || holds_(column, row) != kLoose) return false;
    if (const Lookup* lookup = logic_.lookup_of(column)) return can_move(holder(*lookup, row), row);
    const Formula* formula = logic_.formula_of(column);
    return formula == nullptr || std::any_of(formula->parts.begin(), formula->parts.end(),
                                             [&](int part) { return can_move(part, row); });
  }

  /// The state of a sum's free part that holds zero and nothing else, or unknown.
  [[nodiscard]] State zero_of(const Formula& formula, int part) const {
    const bool is_sum = !formula.is_ratio && !formula.is_product;
    if (!is_sum || part >= owner_.model_.free_columns()) return kUnknown;
    const State state = logic_.codec(part).encode(0).state;
    return logic_.codec(part).is_spike(state) && logic_.codec(part).centres()[state] == 0
               ? state
               : kUnknown;
  }

  struct Target {
    int position;
    State barred;
  };
  /// A solution hardly ever hits a common zero. So parts that were drawn as zero stay so, and the
  /// next is solved for given that it is not zero. The last may be anything.
  [[nodiscard]] Target target_of(const Formula& formula, std::int64_t row) const {
    Target last{-1, kUnknown};
    for (int position = 0; position < static_cast<int>(formula.parts.size()); ++position) {
      const int part = formula.parts[position];
      if (!can_move(part, row)) continue;
      if (last.position >= 0 && table_.states(formula.parts[last.position], row) != last.barred)
        return last;
      last = {position, zero_of(formula, part)};
      if (last.barred == kUnknown) break;
    }
    return {last.position, kUnknown};
  }

  void use(int column, std::int64_t row) {
    if (column < 0 || holds_(column, row) != kLoose) return;
    holds_(column, row) = kUsed;
    if (const Lookup* lookup = logic_.lookup_of(column)) {
      use(lookup->source, row);
      use(holder(*lookup, row), row);
    } else if (const Formula* formula = logic_.formula_of(column)) {
      for (const int part : formula->parts) use(part, row);
    }
  }

  void moved(int column, std::int64_t row, State barred = kUnknown) {
    has_moved_ = true;
    holds_(column, row) = kFixed;
    if (column < owner_.model_.free_columns()) moves_.emplace_back(column, row, barred);
  }

  void suit(const Formula& formula, std::int64_t row) {
    if (given_.knows(formula.column, row) && Logic::unknown_parts(formula, given_, row) <= 1)
      return;
    const auto [position, barred] = target_of(formula, row);
    if (position < 0) {
      if (!logic_.holds(formula, table_, row)) fail(formula.soft, row);
      return;
    }
    const int part = formula.parts[position];
    const NumberCodec& codec = logic_.codec(part);
    Random random(randomness_.seed, randomness_.key(row), combine(~randomness_.step, part));
    const Pick pick = pick_within(logic_.solve(formula, position, table_, row), codec.grid(),
                                  random.precise_uniform());
    const double value = logic_.settle(formula, position, pick.value);
    const bool has_range = !(formula.dated && position == 0);
    if (!std::isfinite(value) || (has_range && !codec.covers(value))) {
      fail(formula.soft, row);
      return;
    }
    logic_.set_number(table_, part, row, value);
    particles_.weights[row] *= pick.alternatives;
    moved(part, row, barred);
    for (const int other : formula.parts) use(other, row);
    // A narrow formula is not worth missing a part's grid for.
    if (!formula.narrow && !logic_.holds(formula, table_, row)) fail(formula.soft, row);
  }

  void suit(const Lookup& lookup, std::int64_t row) {
    // The masks have dealt with a cell that was given, as far as it can be.
    const bool masked =
        given_.knows(lookup.column, row) && lookup.source < owner_.model_.free_columns();
    const int to = holder(lookup, row);
    if (can_move(to, row) && !logic_.is_listed(lookup.column, table_.states(lookup.column, row))) {
      logic_.copy_cell(table_, lookup.column, to, row);
      moved(to, row);
    } else if (!masked && !given_.knows(lookup.source, row) &&
               !logic_.fits(lookup, logic_.entry(lookup, table_, row), table_, row)) {
      fail(lookup.soft, row);
    }
    if (!masked) use(lookup.source, row);
  }

  /// Weights the rows by the exact conditional of each free cell that has just been solved for.
  void weigh_moves() {
    std::sort(moves_.begin(), moves_.end());
    for (auto first = moves_.begin(); first != moves_.end();) {
      const int column = std::get<0>(*first);
      List<std::int64_t> rows;
      List<State> barred;
      for (; first != moves_.end() && std::get<0>(*first) == column; ++first) {
        rows.push_back(std::get<1>(*first));
        barred.push_back(std::get<2>(*first));
      }
      Table others = table_.take(rows);
      logic_.encode_free(others);
      const std::size_t states = logic_.outcomes(column);
      List<float> probabilities(rows.size() * states);
      owner_.engine_.probabilities({others.rows, others.states.data(), others.leans.data()}, column,
                                   execution_, probabilities.data());
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const State state = table_.states(column, rows[i]);
        double& weight = particles_.weights[rows[i]];
        // The floor keeps a value that the model finds all but impossible from being refused.
        weight *= state < states ? probabilities[i * states + state] + 1e-30 : 0;
        if (barred[i] != kUnknown) {
          weight *= state == barred[i] ? 0 : 1 / (1.000001 - probabilities[i * states + barred[i]]);
        }
        if (logic_.tracks(column)) {
          weight *= logic_.codec(column).likelihood(logic_.number(table_, column, rows[i]));
        }
      }
    }
    moves_.clear();
  }

  const Proposer& owner_;
  const Logic& logic_;
  const Table& given_;
  Particles& particles_;
  Table& table_;
  Grid<State>& holds_;
  Randomness randomness_;
  Execution execution_;
  bool has_moved_ = false;
  List<std::tuple<int, std::int64_t, State>> moves_;  ///< column, row and barred state
};

void Particles::prefer_sound() {
  for (std::int64_t first = 0; copies > 1 && first < table.rows; first += copies) {
    bool any_sound = false;
    for (auto i = first; i < first + copies; ++i) any_sound |= weights[i] > 0 && strained[i] == 0;
    for (auto i = first; any_sound && i < first + copies; ++i) weights[i] *= 1 - strained[i];
  }
}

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

void Proposer::derive(Table& table, const Grid<State>& kept, Randomness randomness) const {
  const auto columns = static_cast<int>(model_.columns.size());
  for (int column = model_.free_columns(); column < columns; ++column) {
    const Formula* formula = logic_.formula_of(column);
    const Lookup* lookup = logic_.lookup_of(column);
    if (formula == nullptr && lookup == nullptr) continue;
    const bool only_labels = lookup != nullptr && lookup->inner < 0 && !logic_.tracks(column);
    for (std::int64_t row = 0; row < table.rows; ++row) {
      if (!kept.empty() && kept(column, row) == kFixed) continue;
      if (formula != nullptr) {
        logic_.compute(*formula, table, row);
        continue;
      }
      const int entry = logic_.entry(*lookup, table, row);
      if (only_labels) {
        table.states(column, row) = static_cast<State>(entry);
        continue;
      }
      logic_.forget(table, column, row);
      if (logic_.fill(*lookup, entry, table, row) || entry < 0) continue;
      Random random(randomness.seed, randomness.key(row), combine(randomness.step, column));
      table.states(column, row) = static_cast<State>(entry);
      logic_.number(table, column, row) =
          logic_.codec(column).decode(static_cast<State>(entry), random.precise_uniform());
    }
  }
}

void Proposer::apply_rules(Particles& particles) const {
  for (std::int64_t row = 0; !model_.links.rules.empty() && row < particles.table.rows; ++row) {
    if (logic_.broken_rule(particles.table, row) >= 0) particles.weights[row] = 0;
  }
}

Particles Proposer::propose(std::int64_t rows, Randomness randomness, Execution execution) const {
  Particles particles(logic_.copy({rows, nullptr, nullptr, nullptr}, 0, rows), 1);
  engine_.sample(rows, randomness, execution, particles.table.states.data());
  decode(particles.table, randomness);
  derive(particles.table, {0, 0, kLoose}, randomness);
  apply_rules(particles);
  return particles;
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
  Particles particles(before, copies);
  Table& table = particles.table;
  engine_.complete(given.cells(before), randomness, execution, table.states.data());
  decode(table, randomness);

  const auto columns = static_cast<int>(model_.columns.size());
  Grid<State> holds(columns, table.rows, kLoose);
  std::transform(before.states.data(), before.states.data() + columns * table.rows, holds.data(),
                 [](State state) { return state == kUnknown ? kLoose : kFixed; });
  // A guess has served to draw the last part, which now settles the first.
  for (const Formula& formula : model_.links.formulas) {
    for (std::int64_t row = 0; formula.narrow && row < table.rows; ++row) {
      if (!Logic::is_guessed(formula, before, row)) continue;
      const int first = formula.parts.front();
      const double value = logic_.settle(formula, 0, logic_.solve(formula, 0, table, row).value);
      const bool is_possible = value >= 0 || logic_.codec(first).covers(value);
      if (is_possible && std::isfinite(value)) logic_.set_number(table, first, row, value);
      holds(formula.parts.back(), row) = kUsed;
    }
  }
  derive(table, holds, randomness);
  const auto has_holder = [&](const Lookup& lookup) {
    return lookup.equal >= 0 || lookup.source >= model_.free_columns();
  };
  const Links& links = model_.links;
  const bool may_solve = !links.formulas.empty() ||
                         std::any_of(links.lookups.begin(), links.lookups.end(), has_holder);
  if (may_solve && Solver(*this, before, particles, holds, randomness, execution).run()) {
    derive(table, holds, randomness);
  }
  apply_rules(particles);
  return particles;
}

}  // namespace mdcrbm
