#include "queries/simulator.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "backend/random.h"
#include "queries/soundness.h"

namespace mdcrbm {
namespace {

// Given cells can force a derived number out of its range, so soft tests are dropped in the end.
constexpr int kTriesInRange = 32;
constexpr int kTriesInOrder = 100;
// To keep the shares of all else, a row first redraws what is to blame, and then all its numbers.
constexpr int kTriesOfBlamed = 8;
constexpr int kTriesHoldingLabels = 20;
constexpr int kMostTries = 200;
// A limit on a formula's column is met only by chance.
constexpr int kMostTriesOfLimits = 20000;
constexpr int kCopiesOfOpenRow = 48;

/// One of a row's particles in proportion to its weight, or -1 if they have none.
std::int64_t choose(const Particles& particles, std::int64_t row, Random random) {
  std::int64_t chosen = -1;
  double total = 0;
  for (auto i = row * particles.copies; i < (row + 1) * particles.copies; ++i) {
    total += particles.weights[i];
    if (random.precise_uniform() * total < particles.weights[i]) chosen = i;
  }
  return chosen;
}

/// The keys of a part of a table.
List<std::uint64_t> keys_from(Randomness randomness, std::int64_t first, std::int64_t count) {
  List<std::uint64_t> keys(count);
  for (std::int64_t row = 0; row < count; ++row) keys[row] = randomness.key(first + row);
  return keys;
}

}  // namespace

Drawn Simulator::from_row(Drawn out, std::int64_t row) const {
  return {out.states + row, logic_.tracked().empty() ? nullptr : out.numbers + row};
}

/// Proposes completions for one part of a query, until each row has one that may be kept.
///
/// A row whose numbers miss a range or an order keeps most of its cells for some more tries.
/// Drawing it all again would thin out the rows that miss most often.
class Simulator::Drawing {
 public:
  /// `given` is null for free samples. `out` starts at the part's first row, and has `all_rows`.
  Drawing(const Simulator& owner, const Deduced* given, std::int64_t rows, const Terms& terms,
          Randomness randomness, Execution execution, Drawn out, std::int64_t all_rows)
      : owner_(owner),
        given_(given),
        terms_(terms),
        randomness_(randomness),
        execution_(execution),
        out_(out),
        all_rows_(all_rows),
        misses_(rows) {}

  void run(List<std::int64_t> rows, int copies) {
    const int most_tries = terms_.limits != nullptr ? kMostTriesOfLimits : kMostTries;
    for (const std::int64_t row : rows) misses_[row] = 0;
    List<std::int64_t> holding;
    for (int attempt = 0; !rows.empty() || !holding.empty(); ++attempt) {
      if (attempt == most_tries) {
        throw Contradiction(Contradiction::Kind::kNoDraw, 0,
                            (rows.empty() ? holding : rows).front());
      }
      Left left;
      if (!rows.empty()) try_once(given_, rows, copies, attempt, left);
      if (held_ && !holding.empty()) try_once(&*held_, holding, copies, attempt, left);
      rows.swap(left.afresh);
      holding.swap(left.holding);
      if (execution_.poll != nullptr) execution_.poll();
    }
  }

 private:
  struct Left {
    List<std::int64_t> afresh;
    List<std::int64_t> holding;
  };

  [[nodiscard]] Particles propose(const Deduced* from, const List<std::int64_t>& rows, int copies,
                                  Randomness keyed) const {
    const Proposer& proposer = owner_.proposer_;
    Particles particles = from != nullptr ? proposer.propose(*from, rows, copies, keyed, execution_)
                                          : proposer.propose(static_cast<std::int64_t>(rows.size()),
                                                             keyed, execution_);
    for (std::size_t i = 0; terms_.limits != nullptr && i < terms_.limits->size(); ++i) {
      for (std::int64_t at = 0; at < particles.table.rows; ++at) {
        if (!owner_.logic_.meets((*terms_.limits)[i], particles.table, at))
          particles.weights[at] = 0;
      }
    }
    particles.prefer_sound();
    return particles;
  }

  void try_once(const Deduced* from, const List<std::int64_t>& rows, int copies, int attempt,
                Left& left) {
    const auto count = static_cast<std::int64_t>(rows.size());
    List<std::uint64_t> keys(count);
    for (std::int64_t i = 0; i < count; ++i) keys[i] = randomness_.key(rows[i]);
    const Randomness keyed{randomness_.seed, keys.data(), combine(randomness_.step, attempt)};
    const Particles particles = propose(from, rows, copies, keyed);
    const Table& drawn = particles.table;
    // Most rows are kept at once, and a run of them is written faster than each alone.
    const bool is_run = attempt == 0 && copies == 1 && rows.back() - rows.front() == count - 1;
    if (is_run) {
      drawn.states.write(out_.states + rows.front(), all_rows_);
      drawn.numbers.write(owner_.from_row(out_, rows.front()).numbers, all_rows_);
    }
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t row = rows[i];
      const std::int64_t chosen =
          copies == 1 ? (particles.weights[i] > 0 ? i : -1)
                      : choose(particles, i, Random(keyed.seed, keys[i], keyed.step));
      if (chosen < 0 || (particles.strained[chosen] != 0 && ++misses_[row] <= kTriesInRange)) {
        left.afresh.push_back(row);
      } else if (Soundness numbers(owner_.logic_, drawn, chosen, given_table(), row);
                 !passes(numbers, row)) {
        const bool holds = ++misses_[row] <= kTriesHoldingLabels;
        if (holds) hold(drawn, chosen, row, numbers);
        (holds ? left.holding : left.afresh).push_back(row);
      } else if (!is_run) {
        drawn.states.write(chosen, out_.states + row, all_rows_);
        drawn.numbers.write(chosen, owner_.from_row(out_, row).numbers, all_rows_);
      }
    }
  }

  [[nodiscard]] const Table* given_table() const {
    return given_ != nullptr ? &given_->table : nullptr;
  }

  bool passes(Soundness& numbers, std::int64_t row) const {
    const bool in_range = misses_[row] >= kTriesInRange || numbers.in_range();
    return (misses_[row] >= kTriesInOrder || numbers.in_order()) && in_range;
  }

  /// Takes the drawn cells as known, but for the numbers that are to be drawn again.
  void hold(const Table& drawn, std::int64_t chosen, std::int64_t row, const Soundness& numbers) {
    const Logic& logic = owner_.logic_;
    if (!held_) {
      const auto rows = static_cast<std::int64_t>(misses_.size());
      held_ = given_ != nullptr
                  ? *given_
                  : Deduced{logic.copy({rows, nullptr, nullptr, nullptr}, 0, rows), {}, {}};
    }
    Table& held = held_->table;
    const bool frees_all = misses_[row] > kTriesOfBlamed || numbers.is_bound();
    for (int column = 0; column < owner_.model_.free_columns(); ++column) {
      if (given_ != nullptr && given_->table.knows(column, row)) continue;
      const bool is_number = owner_.model_.columns[column].numbers.has_value();
      const bool is_freed = is_number && (frees_all || numbers.blames(column));
      if (is_freed) {
        logic.forget(held, column, row);
      } else {
        held.states(column, row) = drawn.states(column, chosen);
        if (logic.tracks(column))
          logic.number(held, column, row) = logic.number(drawn, column, chosen);
      }
      if (given_ != nullptr && !held.mask_of.empty())
        held.mask_of(column, row) = is_freed ? given_->table.mask_of(column, row) : -1;
    }
  }

  const Simulator& owner_;
  const Deduced* given_;
  const Terms& terms_;
  Randomness randomness_;
  Execution execution_;
  Drawn out_;
  std::int64_t all_rows_;
  List<int> misses_;  ///< of the tests that are dropped in the end
  std::optional<Deduced> held_;
};

void Simulator::sample(std::int64_t rows, Randomness randomness, Execution execution,
                       Drawn out) const {
  if (model_.links.empty()) {
    engine_.sample(rows, randomness, execution, out.states);
    return;
  }
  const Terms terms;
  in_parts(engine_, rows, execution, [&](std::int64_t first, std::int64_t count, Execution own) {
    const List<std::uint64_t> keys = keys_from(randomness, first, count);
    Drawing(*this, nullptr, count, terms, {randomness.seed, keys.data(), randomness.step}, own,
            from_row(out, first), rows)
        .run(rows_where(count, [](std::int64_t /*row*/) { return true; }), 1);
  });
}

void Simulator::complete(TableView given, const Terms& terms, Randomness randomness,
                         Execution execution, Drawn out) const {
  const auto columns = static_cast<int>(model_.columns.size());
  const bool is_plain = terms.limits == nullptr && terms.shift == nullptr;
  const auto blank = rows_where(is_plain ? given.rows : 0, [&](std::int64_t row) {
    int column = 0;
    while (column < columns && given.states[column * given.rows + row] == kUnknown) ++column;
    return column == columns;
  });
  const auto count = static_cast<std::int64_t>(blank.size());
  if (count == given.rows) {
    sample(count, randomness, execution, out);
    return;
  }
  if (is_plain && model_.links.empty()) {
    engine_.complete({given.rows, given.states, given.leans}, randomness, execution, out.states);
  } else {
    complete_linked(given, terms, randomness, execution, out);
  }
  if (count == 0) return;
  List<std::uint64_t> keys;
  for (const std::int64_t row : blank) keys.push_back(randomness.key(row));
  Grid<State> states(columns, count, kUnknown);
  Grid<double> numbers(static_cast<int>(logic_.tracked().size()), count, 0.0);
  sample(count, {randomness.seed, keys.data(), randomness.step}, execution,
         {states.data(), numbers.data()});
  for (std::int64_t i = 0; i < count; ++i) {
    states.write(i, out.states + blank[i], given.rows);
    if (!logic_.tracked().empty()) numbers.write(i, out.numbers + blank[i], given.rows);
  }
}

void Simulator::complete_linked(TableView given, const Terms& terms, Randomness randomness,
                                Execution execution, Drawn out) const {
  in_parts(engine_, logic_, given, execution, [&](Table table, std::int64_t first, Execution own) {
    const List<std::uint64_t> keys = keys_from(randomness, first, table.rows);
    const Deduced deduced = logic_.deduce(std::move(table), terms);
    Drawing drawing(*this, &deduced, deduced.table.rows, terms,
                    {randomness.seed, keys.data(), randomness.step}, own, from_row(out, first),
                    given.rows);
    for (const bool open : {false, true}) {
      const int copies = open ? kCopiesOfOpenRow : 1;
      const auto rows = rows_where(deduced.table.rows, [&](std::int64_t row) {
        return logic_.is_open(deduced.table, row) == open;
      });
      // One row goes first, so that a condition which no row can meet fails quickly.
      if (rows.size() > 1 && (first == 0 || terms.limits != nullptr))
        drawing.run({rows.front()}, copies);
      in_chunks(rows, copies, own,
                [&](const List<std::int64_t>& chunk) { drawing.run(chunk, copies); });
    }
  });
}

}  // namespace mdcrbm
