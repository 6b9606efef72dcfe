#include "cpu/block_engine.h"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "backend/maths/queries.h"
#include "cpu/block.h"
#include "cpu/parallel.h"
#include "cpu/real_units.h"

namespace mdcrbm::cpu {
namespace {

using maths::kAveragedSweeps;
using maths::kClampedSweeps;
using maths::kFreeSweeps;

static_assert(kChains == maths::kBlockChains);

/// One thread's working memory. Spare chains repeat the last row.
class BlockQuery {
 public:
  explicit BlockQuery(const Prepared& model)
      : model_(model),
        network_(model.network),
        block_(network_),
        conditional_(network_),
        softmax_(network_.most_states) {}

  void sample(std::int64_t first, int count, Randomness randomness) {
    block_.free_all();
    for (int chain = 0; chain < kChains; ++chain) {
      start(chain, random_for(first + std::min(chain, count - 1), randomness));
    }
    run_from_latents(kFreeSweeps);
  }

  void complete(Cells cells, std::int64_t first, int count, Randomness randomness) {
    load(cells, first, count);
    for (int chain = 0; chain < kChains; ++chain) {
      start(chain, random_for(first + std::min(chain, count - 1), randomness));
    }
    run_from_latents(kClampedSweeps);
  }

  void advance(Cells cells, std::int64_t first, int count, int sweeps, Randomness randomness) {
    load(cells, first, count);
    block_.free_all();
    for (int chain = 0; chain < count; ++chain)
      block_.seed(chain, random_for(first + chain, randomness).bits());
    for (int sweep = 0; sweep < sweeps; ++sweep) block_.sweep();
  }

  /// Known cells are copied, since a trip through a unit's value could move them by a state.
  void write_states(const State* given, std::int64_t first, int count, std::int64_t rows,
                    State* out) const {
    for (int chain = 0; chain < count; ++chain) {
      block_.visible.write(network_, chain, out + first + chain, rows);
      for (int column = 0; given != nullptr && column < network_.columns(); ++column) {
        const std::int64_t at = column * rows + first + chain;
        if (given[at] != kUnknown) out[at] = given[at];
      }
    }
  }

  void draw_latents(std::int64_t first, int count, std::uint8_t* out) {
    block_.sum_fields();
    block_.activate();
    block_.draw_latents();
    for (int chain = 0; chain < count; ++chain) {
      block_.write_latents(chain, out + (first + chain) * bytes_for(network_.hidden));
    }
  }

  void probabilities(Cells cells, std::int64_t first, int count, int column, float* out) {
    const Span& span = network_.spans[column];
    const std::int64_t size = span.coding.states;
    if (span.finite()) {
      load(cells, first, count, column);
      std::fill_n(out + first * size, count * size, 0.0F);
      condition(column);
      for (int chain = 0; chain < count; ++chain)
        softmax_.add_to(out + (first + chain) * size, chain, 1);
    }
    for (std::int64_t index = first; index < first + count; ++index) {
      const Row row = Row::of(cells, index, column);
      if (!span.finite()) {
        average_real(row, column, out + index * size);
      } else if (unknowns(row) > 1) {
        average_finite(row, column, out + index * size);
      }
    }
  }

  void activations(Cells cells, std::int64_t first, int count, float* out) {
    const int hidden = network_.hidden;
    load(cells, first, count);
    block_.sum_fields();
    block_.activate();
    Matrix::Map(out + first * hidden, count, hidden) =
        block_.activations.topLeftCorner(count, hidden);
    for (std::int64_t index = first; index < first + count; ++index) {
      const Row row = Row::of(cells, index);
      if (unknowns(row) == 0) continue;
      auto mean = Vector::Map(out + index * hidden, hidden).setZero();
      average(row, [&] {
        for (int chain = 0; chain < kChains; ++chain)
          mean += block_.activations.row(chain).head(hidden);
      });
      mean /= kChains * kAveragedSweeps;
    }
  }

 private:
  static Random random_for(std::int64_t row, Randomness randomness) {
    return {randomness.seed, randomness.key(row), randomness.step};
  }

  [[nodiscard]] int unknowns(const Row& row) const {
    int count = 0;
    for (int column = 0; column < network_.columns(); ++column) {
      count += static_cast<int>(row.state(column) == kUnknown);
    }
    return count;
  }

  void load(Cells cells, std::int64_t first, int count, int hidden_column = -1) {
    for (int chain = 0; chain < kChains; ++chain) {
      block_.load(chain, Row::of(cells, first + std::min(chain, count - 1), hidden_column));
    }
  }

  void start(int chain, Random random) {
    block_.set_latents(chain, model_.draw_members(&random, 1)[0]);
    block_.seed(chain, random.bits());
  }

  void run_from_latents(int sweeps) {
    block_.sum_inputs();
    block_.draw_columns();
    for (int sweep = 0; sweep < sweeps; ++sweep) block_.sweep();
  }

  /// Every row has the same random numbers, so that rows which differ a little get answers that do.
  template <typename Visit>
  void average(const Row& row, const Visit& visit) {
    for (int chain = 0; chain < kChains; ++chain) {
      block_.load(chain, row);
      start(chain, Random(0, chain, 0));
    }
    run_from_latents(kClampedSweeps);
    for (int sweep = 0; sweep < kAveragedSweeps; ++sweep) {
      block_.sweep();
      visit();
    }
  }

  /// A finite column's exact distribution, given each chain's other cells.
  void condition(int column) {
    const BySlot<int> states = block_.visible.states[column];
    block_.visible.states[column].fill(kUnknown);
    block_.sum_fields();
    block_.visible.states[column] = states;
    block_.fields = (-block_.fields).exp().min(kMostOdds);
    conditional_.logits(column, block_.fields, Selection::first(kChains), {}, softmax_);
    softmax_.normalise(network_.spans[column].size, kChains);
  }

  void average_finite(const Row& row, int column, float* out) {
    std::fill_n(out, network_.spans[column].size, 0.0F);
    average(row, [&] {
      condition(column);
      for (int chain = 0; chain < kChains; ++chain) {
        softmax_.add_to(out, chain, 1.0F / (kChains * kAveragedSweeps));
      }
    });
  }

  void average_real(const Row& row, int column, float* out) {
    GridMasses& masses = masses_ ? *masses_ : masses_.emplace(network_.spans[column].coding);
    masses.clear();
    average(row, [&] { masses.add(row_of(block_.inputs, network_.spans[column].first)); });
    masses.write(out);
  }

  const Prepared& model_;
  const Network& network_;
  Block block_;
  Conditional conditional_;
  Softmax softmax_;
  std::optional<GridMasses> masses_;  ///< of the one column that this object is asked about
};

}  // namespace

void BlockEngine::sample(std::int64_t rows, Randomness randomness, Execution execution,
                         State* out) const {
  for_chains<BlockQuery>(model_, rows, execution,
                         [&](BlockQuery& query, std::int64_t first, int count) {
                           query.sample(first, count, randomness);
                           query.write_states(nullptr, first, count, rows, out);
                         });
}

void BlockEngine::complete(Cells cells, Randomness randomness, Execution execution,
                           State* out) const {
  for_chains<BlockQuery>(model_, cells.rows, execution,
                         [&](BlockQuery& query, std::int64_t first, int count) {
                           query.complete(cells, first, count, randomness);
                           query.write_states(cells.states, first, count, cells.rows, out);
                         });
}

void BlockEngine::probabilities(Cells cells, int column, Execution execution, float* out) const {
  for_chains<BlockQuery>(model_, cells.rows, execution,
                         [&](BlockQuery& query, std::int64_t first, int count) {
                           query.probabilities(cells, first, count, column, out);
                         });
}

void BlockEngine::activations(Cells cells, Execution execution, float* out) const {
  for_chains<BlockQuery>(model_, cells.rows, execution,
                         [&](BlockQuery& query, std::int64_t first, int count) {
                           query.activations(cells, first, count, out);
                         });
}

void BlockEngine::sweep(Cells cells, Sweep /*kind*/, int sweeps, Randomness randomness,
                        Execution execution, State* out) const {
  for_chains<BlockQuery>(model_, cells.rows, execution,
                         [&](BlockQuery& query, std::int64_t first, int count) {
                           query.advance(cells, first, count, sweeps, randomness);
                           query.write_states(nullptr, first, count, cells.rows, out);
                         });
}

void BlockEngine::draw_latents(Cells cells, Sweep /*kind*/, int sweeps, Randomness randomness,
                               Execution execution, std::uint8_t* out) const {
  for_chains<BlockQuery>(model_, cells.rows, execution,
                         [&](BlockQuery& query, std::int64_t first, int count) {
                           query.advance(cells, first, count, sweeps, randomness);
                           query.draw_latents(first, count, out);
                         });
}

}  // namespace mdcrbm::cpu
