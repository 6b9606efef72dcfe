#include "queries/simulator.h"

#include <numeric>

#include "backend/random.h"

namespace mdcrbm {
namespace {

// Given cells can force a derived number out of its range, so soft tests are dropped in the end.
constexpr int kTriesInRange = 24;
constexpr int kMostTries = 200;
// A limit on a formula's column is met only by chance.
constexpr int kMostTriesOfLimits = 20000;
constexpr int kCopiesOfOpenRow = 48;

/// One of a row's particles in proportion to its weight, or -1 if they have none.
std::int64_t choose(const Particles& particles, std::int64_t row, Random random) {
  if (particles.copies == 1) return particles.weights[row] > 0 ? row : -1;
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

void Simulator::apply_limits(const Terms& terms, Particles& particles) const {
  for (std::size_t i = 0; terms.limits != nullptr && i < terms.limits->size(); ++i) {
    for (std::int64_t row = 0; row < particles.table.rows; ++row) {
      if (!logic_.meets((*terms.limits)[i], particles.table, row)) particles.weights[row] = 0;
    }
  }
}

void Simulator::draw(const Task& task, List<std::int64_t> rows, int copies) const {
  const Table* given = task.given != nullptr ? &task.given->table : nullptr;
  const int most_tries = task.terms.limits != nullptr ? kMostTriesOfLimits : kMostTries;
  List<int> misses(rows.size());  // of the soft tests
  for (int attempt = 0; !rows.empty(); ++attempt) {
    if (attempt == most_tries) throw Contradiction(Contradiction::Kind::kNoDraw, 0, rows.front());
    const auto count = static_cast<std::int64_t>(rows.size());
    List<std::uint64_t> keys(count);
    for (std::int64_t i = 0; i < count; ++i) keys[i] = task.randomness.key(rows[i]);
    const Randomness keyed{task.randomness.seed, keys.data(),
                           combine(task.randomness.step, attempt)};
    Particles particles = given != nullptr
                              ? proposer_.propose(*task.given, rows, copies, keyed, task.execution)
                              : proposer_.propose(count, keyed, task.execution);
    apply_limits(task.terms, particles);
    particles.prefer_sound();
    const Table& drawn = particles.table;
    // Most rows are kept at once, and a run of them is written faster than each alone.
    const bool is_run = copies == 1 && rows.back() - rows.front() == count - 1;
    if (is_run) {
      drawn.states.write(task.out.states + rows.front(), task.all_rows);
      drawn.numbers.write(task.out.numbers + rows.front(), task.all_rows);
    }
    std::size_t left = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t row = rows[i];
      const std::int64_t chosen = choose(particles, i, Random(keyed.seed, keys[i], keyed.step));
      const bool kept =
          chosen >= 0 &&
          (misses[i] >= kTriesInRange ||
           (particles.strained[chosen] == 0 && proposer_.in_range(drawn, chosen, given, row))) &&
          (misses[i] >= kMostTries / 2 || proposer_.in_order(drawn, chosen, given, row));
      if (!kept) {
        misses[left] = misses[i] + (chosen >= 0 ? 1 : 0);
        rows[left++] = row;
      } else if (!is_run) {
        drawn.states.write(chosen, task.out.states + row, task.all_rows);
        drawn.numbers.write(chosen, task.out.numbers + row, task.all_rows);
      }
    }
    rows.resize(left);
    if (task.execution.poll != nullptr) task.execution.poll();
  }
}

void Simulator::sample(std::int64_t rows, Randomness randomness, Execution execution,
                       Drawn out) const {
  if (model_.links.empty()) {
    engine_.sample(rows, randomness, execution, out.states);
    return;
  }
  const Terms terms;
  const auto all = rows_where(rows, [](std::int64_t /*row*/) { return true; });
  in_chunks(all, 1, execution, [&](const List<std::int64_t>& chunk) {
    draw({nullptr, terms, randomness, execution, out, rows}, chunk, 1);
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
    numbers.write(i, out.numbers + blank[i], given.rows);
  }
}

void Simulator::complete_linked(TableView given, const Terms& terms, Randomness randomness,
                                Execution execution, Drawn out) const {
  in_parts(logic_, given, execution, [&](Table table, std::int64_t first) {
    const List<std::uint64_t> keys = keys_from(randomness, first, table.rows);
    const Drawn to{out.states + first, out.numbers + (logic_.tracked().empty() ? 0 : first)};
    const Deduced deduced = logic_.deduce(std::move(table), terms);
    const Task task{&deduced,  terms, {randomness.seed, keys.data(), randomness.step},
                    execution, to,    given.rows};
    for (const bool open : {false, true}) {
      const int copies = open ? kCopiesOfOpenRow : 1;
      const auto rows = rows_where(deduced.table.rows, [&](std::int64_t row) {
        return logic_.is_open(deduced.table, row) == open;
      });
      // One row goes first, so that a condition which no row can meet fails quickly.
      if (rows.size() > 1 && first == 0) draw(task, {rows.front()}, copies);
      in_chunks(rows, copies, execution,
                [&](const List<std::int64_t>& chunk) { draw(task, chunk, copies); });
    }
  });
}

}  // namespace mdcrbm
