#include "cpu/posterior.h"

#include <algorithm>
#include <numeric>

#include "backend/maths/queries.h"

namespace mdcrbm::cpu {
namespace {

constexpr int kRounds = kStarts / kChains;
/// What an exact probability is weighed against: the one round that most estimates need.
constexpr int kSweepsOfProbability = kChains * (maths::kBurnIn + maths::kAveraged);
/// The bits of a likeness that stand for columns. Those above them hold the sweeps.
constexpr int kColumnBits = 56;
/// Chains are added until the squared errors of an answer's probabilities sum to less than this.
constexpr float kSquaredError = 0.001F;
/// Starts that are chosen among this many members already follow the row.
constexpr float kMembersWithoutBurnIn = 8;

}  // namespace

Posterior::Posterior(const Prepared& model)
    : model_(model),
      network_(model.network),
      rows_(network_),
      samples_(network_),
      enumeration_(network_),
      downward_(network_, model.downward),
      weighing_(model, downward_),
      column_bits_(network_.columns()),
      activations_(network_.width),
      by_chain_(network_.most_states, kChains),
      sums_(network_.most_states),
      squares_(network_.most_states),
      answers_(network_) {
  unknowns_.reserve(network_.columns());
  plans_.reserve(kRowsToComplete);
  std::vector<int> columns(network_.columns());
  std::iota(columns.begin(), columns.end(), 0);
  std::sort(columns.begin(), columns.end(),
            [&](int a, int b) { return network_.spans[a].size > network_.spans[b].size; });
  std::uint64_t bit = std::uint64_t{1} << kColumnBits;
  for (const int column : columns) column_bits_[column] = bit /= 2;
}

bool Posterior::enumerable(int sweeps) const {
  return enumeration_cost(unknowns_) <= maths::kWorthOfExactness * sweeps * sweep_cost(unknowns_);
}

void Posterior::start(Chains& chains, const Selection& among, const BySlot<int>& sweeps) {
  const auto lacking = [&](int column) {
    Selection selection;
    for (const int chain : among) {
      if (chains.state(chain, column) == kUnknown) selection.add(chain);
    }
    return selection;
  };
  for (int column = 0, end = 0; column < network_.columns();) {
    // Neighbours that the same chains lack are summed in one go.
    const Selection selection = lacking(column);
    for (++end; end < network_.columns() && lacking(end) == selection;) ++end;
    if (selection.empty()) column = end;
    if (column < end) downward_.condition(column, end, selection);
    for (; column < end; ++column) {
      const BySlot<int> states = downward_.draw(column, selection, chains);
      for (int slot = 0; slot < selection.size(); ++slot) {
        const int chain = selection[slot];
        const auto state = static_cast<State>(states[slot]);
        sweeps[chain] > 0 ? chains.set(chain, column, state)
                          : chains.set_last(chain, column, state);
      }
    }
  }
}

Posterior::Plan Posterior::plan(const Row& row, std::int64_t index, Random random) {
  find_unknowns(network_, row, unknowns_);
  Plan plan{0, index, random, -1, 0};
  if (unknowns_.size() <= 1) {
    plan.sweeps = 1;  // draws a lone unknown exactly
  } else if (!enumerable(maths::kSweepsOfDraw)) {
    const Weighing::Choice choice = weighing_.choose_one(row, plan.random);
    platform::prefetch(model_.member(choice.member));
    plan.member = choice.member;
    plan.sweeps = choice.sweeps;
  }
  plan.likeness = static_cast<std::uint64_t>(plan.sweeps) << kColumnBits;
  for (const Unknown& unknown : unknowns_) plan.likeness |= column_bits_[unknown.column];
  return plan;
}

void Posterior::follow(const Plan* plans, int count, Cells cells, State* out) {
  BySlot<int> sweeps{};
  Selection from_pool;
  for (int chain = 0; chain < count; ++chain) {
    const Plan& plan = plans[chain];
    const Row row = Row::of(cells, plan.row);
    plan.sweeps > 0 ? rows_.load(chain, row) : rows_.load_cells(chain, row);
    rows_.random(chain) = plan.random;
    sweeps[chain] = plan.sweeps;
    if (plan.member >= 0) {
      downward_.load(chain, model_.member(plan.member));
      from_pool.add(chain);
    } else if (plan.sweeps == 0) {
      find_unknowns(network_, row, unknowns_);
      enumeration_.solve(row, unknowns_);
      enumeration_.draw(rows_, chain);
    }
  }
  if (!from_pool.empty()) start(rows_, from_pool, sweeps);
  const int most_sweeps = *std::max_element(sweeps.begin(), sweeps.end());
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    for (int column = 0; column < network_.columns(); ++column) {
      const State* given = cells.states + column * cells.rows;
      Selection selection;
      for (int chain = 0; chain < count; ++chain) {
        if (sweeps[chain] > sweep && given[plans[chain].row] == kUnknown) selection.add(chain);
      }
      rows_.redraw(column, selection);
    }
  }
  for (int chain = 0; chain < count; ++chain)
    rows_.write(chain, out + plans[chain].row, cells.rows);
}

void Posterior::complete(Cells cells, std::int64_t first, int count, Randomness randomness,
                         State* out) {
  if (first == 0) weighing_.forget();
  plans_.clear();
  for (std::int64_t row = first; row < first + count; ++row) {
    const Random random(randomness.seed, randomness.key(row), randomness.step);
    plans_.push_back(plan(Row::of(cells, row), row, random));
  }
  // Most rows of a table that lacks whole columns have the same work, and need no sorting.
  const std::uint64_t usual = plans_[count / 2].likeness;
  std::sort(std::partition(plans_.begin(), plans_.end(),
                           [&](const Plan& plan) { return plan.likeness == usual; }),
            plans_.end(), [](const Plan& a, const Plan& b) { return a.likeness < b.likeness; });
  for (int done = 0; done < count; done += kChains) {
    follow(&plans_[done], std::min(kChains, count - done), cells, out);
  }
}

// The random numbers depend on the starts alone, so that rows which differ a little share them.
template <typename Visit>
BySlot<float> Posterior::run(const Row& row, const Starts& starts, int round, int burn_in,
                             const Visit& visit) {
  const Selection all = Selection::first(kChains);
  // The column that was asked about goes last, so that `visit` finds its conditionals.
  const auto asked = std::find_if(unknowns_.begin(), unknowns_.end(), [&](const Unknown& unknown) {
    return unknown.column == row.hidden_column;
  });
  if (asked != unknowns_.end()) std::swap(*asked, unknowns_.back());
  BySlot<float> weights;
  for (const int chain : all) {
    // Starts come in order of priority, so each round takes an even sample of them.
    const Weighing::Start& from = starts[chain * kRounds + (round + chain) % kRounds];
    chain == 0 ? samples_.load(0, row) : samples_.copy(chain, samples_, 0);
    samples_.random(chain) = Random(0, from.member, from.copy);
    downward_.load(chain, model_.member(from.member));
    weights[chain] = from.weight;
  }
  BySlot<int> sweeps;
  sweeps.fill(burn_in + maths::kAveraged);
  start(samples_, all, sweeps);
  for (int sweep = 0; sweep < sweeps[0]; ++sweep) {
    for (std::size_t i = 0; i + 1 < unknowns_.size(); ++i)
      samples_.redraw(unknowns_[i].column, all);
    const Softmax& last = samples_.redraw(unknowns_.back().column, all);
    if (sweep >= burn_in) visit(last, weights);
  }
  return weights;
}

void Posterior::estimate_probabilities(const Row& row, float* out) {
  using Slots = Eigen::Array<float, 1, kChains>;
  const float members = weighing_.weigh(row);
  const float share = 1 - maths::trust_in(members);
  weighing_.add_probabilities(row, 1 - share, out);
  if (share == 0) return;

  const int size = network_.spans[row.hidden_column].size;
  const Starts starts = weighing_.choose_starts();
  const int burn_in = members >= kMembersWithoutBurnIn ? 0 : maths::kBurnIn;
  sums_.head(size).setZero();
  squares_.head(size).setZero();
  float total = 0;
  for (int round = 0; round < kRounds; ++round) {
    by_chain_.topRows(size).setZero();
    const BySlot<float> own = run(
        row, starts, round, burn_in, [&](const Softmax& softmax, const BySlot<float>& /*weights*/) {
          const Slots scale = (Slots::Map(softmax.total()) * maths::kAveraged).inverse();
          for (int k = 0; k < size; ++k) by_chain_.row(k) += Slots::Map(softmax.values(k)) * scale;
        });
    const Slots weights = Slots::Map(own.data());
    total += weights.sum();
    float spread = 0;
    for (int k = 0; k < size; ++k) {
      const float mean = (sums_[k] += (by_chain_.row(k) * weights).sum()) / total;
      squares_[k] += (by_chain_.row(k).square() * weights).sum();
      spread += squares_[k] / total - mean * mean;
    }
    const float error = share * share * spread / static_cast<float>((round + 1) * kChains);
    if (error < kSquaredError) break;
  }
  Vector::Map(out, size) += share / total * sums_.head(size);
}

void Posterior::probabilities(Cells cells, std::int64_t first, int count, int column, float* out) {
  const std::int64_t size = network_.spans[column].size;
  std::fill_n(out + first * size, count * size, 0.0F);
  if (first == 0) weighing_.forget();
  Selection otherwise_known;
  for (int chain = 0; chain < count; ++chain) {
    const std::int64_t index = first + chain;
    const Row row = Row::of(cells, index, column);
    find_unknowns(network_, row, unknowns_);
    if (unknowns_.size() == 1) {
      rows_.load(chain, row);
      if (std::int64_t{2} * unknowns_.front().size < size) {
        rows_.add_open_probabilities(chain, column, out + index * size);
      } else {
        otherwise_known.add(chain);
      }
      continue;
    }
    answers_.answer(row, static_cast<int>(size), out + index * size, [&] {
      if (enumerable(kSweepsOfProbability)) {
        enumeration_.solve(row, unknowns_);
        enumeration_.add_probabilities(column, out + index * size);
      } else {
        estimate_probabilities(row, out + index * size);
      }
    });
  }
  if (otherwise_known.empty()) return;
  Softmax& exact = rows_.condition(column, otherwise_known);
  exact.normalise(static_cast<int>(size), otherwise_known.size());
  for (int slot = 0; slot < otherwise_known.size(); ++slot) {
    exact.add_to(out + (first + otherwise_known[slot]) * size, slot, 1);
  }
}

void Posterior::estimate_activations(const Row& row, float* out) {
  const float share = 1 - maths::trust_in(weighing_.weigh(row));
  weighing_.add_activations(1 - share, out);
  if (share == 0) return;
  const Starts starts = weighing_.choose_starts();
  for (int round = 0; round < kRounds; ++round) {
    run(row, starts, round, maths::kBurnIn,
        [&](const Softmax& /*last*/, const BySlot<float>& weights) {
          for (int chain = 0; chain < kChains; ++chain) {
            samples_.add_activations(chain, share * weights[chain] / maths::kAveraged, out);
          }
        });
  }
}

void Posterior::activations(Cells cells, std::int64_t first, int count, float* out) {
  if (first == 0) weighing_.forget();
  for (std::int64_t index = first; index < first + count; ++index) {
    const Row row = Row::of(cells, index);
    float* sum = activations_.setZero().data();
    find_unknowns(network_, row, unknowns_);
    if (unknowns_.empty()) {
      rows_.load(0, row);
      rows_.add_activations(0, 1, sum);
    } else {
      answers_.answer(row, network_.hidden, sum, [&] {
        if (enumerable(maths::kSweepsOfActivation)) {
          enumeration_.solve(row, unknowns_);
          enumeration_.add_activations(sum);
        } else {
          estimate_activations(row, sum);
        }
      });
    }
    Eigen::Map<Vector>(out + index * network_.hidden, network_.hidden) =
        activations_.head(network_.hidden).min(1.0F);
  }
}

}  // namespace mdcrbm::cpu
