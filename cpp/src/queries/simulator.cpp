#include "queries/simulator.h"

#include <limits>

#include "backend/random.h"

namespace mdcrbm {
namespace {

// Given cells can force a derived number out of its range, so that test is dropped in the end.
constexpr int kTriesInRange = 24;
constexpr int kMostTries = 200;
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

}  // namespace

template <typename Propose>
void Simulator::draw_until_valid(const Table* given, List<std::int64_t> rows, std::int64_t all_rows,
                                 Randomness randomness, Drawn out, const Propose& propose) const {
  for (int attempt = 0; !rows.empty(); ++attempt) {
    if (attempt == kMostTries) throw Contradiction(Contradiction::Kind::kNoDraw, 0, rows.front());
    List<std::uint64_t> keys;
    keys.reserve(rows.size());
    for (const std::int64_t row : rows) keys.push_back(randomness.key(row));
    const std::uint64_t step = combine(randomness.step, attempt);
    const Particles particles = propose(rows, Randomness{randomness.seed, keys.data(), step});

    List<std::int64_t> again;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::int64_t chosen =
          choose(particles, static_cast<std::int64_t>(i), Random(randomness.seed, keys[i], step));
      if (chosen < 0 || (attempt < kTriesInRange &&
                         !proposer_.in_range(particles.table, chosen, given, rows[i]))) {
        again.push_back(rows[i]);
        continue;
      }
      particles.table.states.write(chosen, out.states + rows[i], all_rows);
      particles.table.numbers.write(chosen, out.numbers + rows[i], all_rows);
    }
    rows = again;
  }
}

void Simulator::sample(std::int64_t rows, Randomness randomness, Execution execution,
                       Drawn out) const {
  if (model_.links.empty()) {
    engine_.sample(rows, randomness, execution, out.states);
    return;
  }
  const auto propose = [&](const List<std::int64_t>& which, Randomness keyed) {
    const auto count = static_cast<std::int64_t>(which.size());
    const auto columns = static_cast<int>(model_.columns.size());
    const auto tracked = static_cast<int>(logic_.tracked().size());
    Particles particles{{count,
                         {columns, count, kUnknown},
                         {columns, count, 0.0F},
                         {tracked, count, std::numeric_limits<double>::quiet_NaN()},
                         {0, count, -1}},
                        1,
                        List<double>(count, 1)};
    engine_.sample(count, keyed, execution, particles.table.states.data());
    proposer_.decode(particles.table, keyed);
    for (std::int64_t row = 0; row < count; ++row) {
      logic_.derive(particles.table, row);
      if (logic_.broken_rule(particles.table, row) >= 0) particles.weights[row] = 0;
    }
    return particles;
  };
  const auto all = rows_where(rows, [](std::int64_t /*row*/) { return true; });
  in_chunks(all, 1, execution, [&](const List<std::int64_t>& chunk) {
    draw_until_valid(nullptr, chunk, rows, randomness, out, propose);
  });
}

void Simulator::complete(TableView given, bool lenient, Randomness randomness, Execution execution,
                         Drawn out) const {
  const auto columns = static_cast<int>(model_.columns.size());
  const auto blank = rows_where(given.rows, [&](std::int64_t row) {
    int column = 0;
    while (column < columns && given.states[column * given.rows + row] == kUnknown) ++column;
    return column == columns;
  });
  const auto count = static_cast<std::int64_t>(blank.size());
  if (count == given.rows) {
    sample(count, randomness, execution, out);
    return;
  }
  complete_informed(given, lenient, randomness, execution, out);
  if (count == 0) return;

  List<std::uint64_t> keys;
  for (const std::int64_t row : blank) keys.push_back(randomness.key(row));
  Grid<State> states(columns, count, kUnknown);
  Grid<double> numbers(static_cast<int>(logic_.tracked().size()), count, 0.0);
  sample(count, {randomness.seed, keys.data(), randomness.step}, execution,
         {states.data(), numbers.data()});
  for (std::int64_t i = 0; i < count; ++i) {
    states.write(i, out.states + blank[i], given.rows);
    numbers.write(i, out.numbers + blank[i], given.rows);
  }
}

void Simulator::complete_informed(TableView given, bool lenient, Randomness randomness,
                                  Execution execution, Drawn out) const {
  if (model_.links.empty()) {
    engine_.complete({given.rows, given.states, given.leans}, randomness, execution, out.states);
    return;
  }
  const Deduced deduced = logic_.deduce(given, lenient);
  for (const bool open : {false, true}) {
    const int copies = open ? kCopiesOfOpenRow : 1;
    const auto propose = [&](const List<std::int64_t>& rows, Randomness keyed) {
      return proposer_.propose(deduced, rows, copies, keyed, execution);
    };
    const auto rows = rows_where(
        given.rows, [&](std::int64_t row) { return logic_.is_open(deduced.table, row) == open; });
    const auto draw = [&](const List<std::int64_t>& chunk) {
      draw_until_valid(&deduced.table, chunk, given.rows, randomness, out, propose);
    };
    // One row goes first, so that a condition which no row can meet fails quickly.
    if (rows.size() > 1) draw({rows.front()});
    in_chunks(rows, copies, execution, draw);
  }
}

}  // namespace mdcrbm
