#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "backend/dispatch.h"
#include "backend/random.h"
#include "backend/require.h"
#include "library/loaded.h"
#include "library/notation.h"
#include "queries/predictor.h"
#include "queries/simulator.h"
#include "queries/zoned_engine.h"

namespace mdcrbm::library {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

class LoadedRbm final : public Loaded {
 public:
  explicit LoadedRbm(Model read)
      : model(std::move(read)),
        notations(notations_of(model)),
        logic(model),
        backend(own_backend(instruction_set = chosen_instruction_set())),
        engine(new_zoned_engine(backend, model)),
        simulator(model, logic, *engine),
        predictor(model, logic, *engine) {
    latent_units = static_cast<int>(model.hidden_bias.size());
    for (const Notation& notation : notations) {
      const Column& column = model.columns[notation.column];
      add(column.name, notation.kind, column.labels);
    }
  }

  [[nodiscard]] std::unique_ptr<Rows> new_rows(std::int64_t rows, int threads) const override;

  /// The most values that a query gives for one row.
  [[nodiscard]] std::size_t widest_answer() const {
    int widest = latent_units;
    for (const Column& column : model.columns) widest = std::max(widest, column.states() + 1);
    return widest;
  }

  const Model model;
  const std::vector<Notation> notations;
  const Logic logic;
  const Backend& backend;
  const std::unique_ptr<const Engine> engine;
  const Simulator simulator;
  const Predictor predictor;
};

/// Limits need the values of their columns to be tracked, and so a logic of their own.
struct Limited {
  Limited(const LoadedRbm& rbm, std::vector<Condition> conditions)
      : limits(std::move(conditions)),
        logic(rbm.model, limits),
        simulator(rbm.model, logic, *rbm.engine) {}

  const std::vector<Condition> limits;
  const Logic logic;
  const Simulator simulator;
};

class RbmRows final : public Rows {
 public:
  RbmRows(const LoadedRbm& rbm, std::int64_t rows, int threads)
      : rbm_(rbm),
        rows_(rows),
        execution_{threads},
        states_(rbm.model.columns.size() * rows, kUnknown),
        leans_(states_.size()),
        values_(states_.size(), kNaN),
        tracked_(rbm.logic.tracked().size() * rows, kNaN),
        drawn_states_(states_.size()),
        drawn_tracked_(tracked_.size()),
        drawn_values_(states_.size()),
        set_aside_(rows) {
    if (rows == 1) prepare_for_one_agent();
  }

  void set(std::int64_t row, int field, double cell) override {
    const Notation& notation = rbm_.notations[field];
    const std::int64_t at = notation.column * rows_ + row;
    const auto& numbers = rbm_.model.columns[notation.column].numbers;
    if (!numbers) {
      states_[at] = std::isnan(cell) ? kUnknown : static_cast<State>(cell);
      return;
    }
    const NumberCodec::Cell encoded = numbers->encode(values_[at] = notation.read(cell));
    states_[at] = encoded.state;
    leans_[at] = encoded.lean;
  }

  void limit(int field, Condition&& condition) override {
    const Notation& notation = rbm_.notations[field];
    condition.column = notation.column;
    for (double* end : {&condition.low, &condition.high}) {
      if (notation.digits && std::isfinite(*end)) *end = notation.read(*end);
    }
    std::vector<Condition> limits{std::move(condition)};
    for (std::size_t i = 0; limited_ && i < limited_->limits.size(); ++i) {
      if (limited_->limits[i].column != notation.column) limits.push_back(limited_->limits[i]);
    }
    // The order in which they were set must not change a draw.
    std::sort(limits.begin(), limits.end(),
              [](const Condition& a, const Condition& b) { return a.column < b.column; });
    auto limited = std::make_unique<const Limited>(rbm_, std::move(limits));
    const std::size_t size =
        std::max<std::size_t>(tracked_.size(), limited->logic.tracked().size() * rows_);
    tracked_.resize(size);
    drawn_tracked_.resize(size);
    limited_ = std::move(limited);
  }

  void clear() override {
    std::fill(states_.begin(), states_.end(), kUnknown);
    std::fill(leans_.begin(), leans_.end(), 0.0F);
    std::fill(values_.begin(), values_.end(), kNaN);
    limited_.reset();
  }

  void sample(std::uint64_t seed, const std::uint64_t* keys) override {
    const Logic& logic = limited_ ? limited_->logic : rbm_.logic;
    const Terms terms{false, true, limited_ ? &limited_->limits : nullptr};
    run([&] {
      (limited_ ? limited_->simulator : rbm_.simulator)
          .complete(given(logic), terms, {seed, keys, 0}, execution_,
                    {drawn_states_.data(), drawn_tracked_.data()});
    });
    for (const Notation& notation : rbm_.notations) {
      const int column = notation.column;
      const auto& numbers = rbm_.model.columns[column].numbers;
      for (std::int64_t row = 0, at = column * rows_; numbers && row < rows_; ++row, ++at) {
        double value = values_[at];
        if (std::isnan(value) && logic.tracks(column)) {
          value = drawn_tracked_[logic.slot(column) * rows_ + row];
        } else if (std::isnan(value)) {
          // Python decodes with the same stream.
          value = numbers->decode(drawn_states_[at],
                                  Random(seed, keys[row], 1 + column).precise_uniform());
        }
        drawn_values_[at] = notation.write(value);
      }
    }
  }

  [[nodiscard]] double sampled(std::int64_t row, int field) const override {
    const Notation& notation = rbm_.notations[field];
    const std::int64_t at = notation.column * rows_ + row;
    if (notation.kind != MDCRBM_LABELS) return drawn_values_[at];
    const bool is_skipped = drawn_states_[at] >= rbm_.model.columns[notation.column].states();
    return is_skipped ? kNaN : drawn_states_[at];
  }

  void probabilities(int field, double* out) override {
    const int column = rbm_.notations[field].column;
    // The column's own cells must count as unknown, and be there again afterwards.
    struct Aside {
      State* cells;
      std::vector<State>& others;
      void swap() const { std::swap_ranges(others.begin(), others.end(), cells); }
      ~Aside() { swap(); }
    };
    std::fill(set_aside_.begin(), set_aside_.end(), kUnknown);
    const Aside aside{&states_[column * rows_], set_aside_};
    aside.swap();
    // What the labels leave of 1 is the chance that the question is skipped.
    answer(rbm_.logic.outcomes(column), rbm_.model.columns[column].states(), out,
           [&](float* found) {
             rbm_.predictor.probabilities(given(rbm_.logic), false, column, execution_, found);
           });
  }

  void activations(double* out) override {
    answer(rbm_.latent_units, rbm_.latent_units, out, [&](float* found) {
      rbm_.predictor.activations(given(rbm_.logic), false, execution_, found);
    });
  }

 private:
  /// Sets aside all the memory that a later call could want.
  void prepare_for_one_agent() {
    scratch_.reset(execution_.scratch = rbm_.backend.new_scratch());
    answers_.reserve(rbm_.widest_answer());
    // A query holds a few tables of particles and their answers, in blocks up to twice too large.
    const std::size_t particle = 64 + 32 * states_.size() + sizeof(float) * rbm_.widest_answer();
    arena_.emplace(rbm_.model.links.empty() ? 1024 : std::size_t{16} * kParticles * particle);
    // The first call of each kind makes the engine's workers and tables.
    rbm_.engine->sample(1, {0, nullptr, 0}, execution_, drawn_states_.data());
    rbm_.engine->complete({1, states_.data(), nullptr}, {0, nullptr, 0}, execution_,
                          drawn_states_.data());
    answers_.resize(rbm_.latent_units);
    rbm_.engine->activations({1, states_.data(), nullptr}, execution_, answers_.data());
  }

  [[nodiscard]] TableView given(const Logic& logic) {
    for (const int column : logic.tracked()) {
      std::copy_n(values_.data() + column * rows_, rows_,
                  tracked_.data() + logic.slot(column) * rows_);
    }
    return {rows_, states_.data(), leans_.data(), tracked_.data()};
  }

  template <typename Work>
  void run(const Work& work) try {
    const Arena::Use use(arena_ ? &*arena_ : nullptr);
    work();
  } catch (const Contradiction& error) {
    if (error.kind == Contradiction::Kind::kLink) {
      throw ImpossibleRow(error.row,
                          "contradicts the link of '" + rbm_.model.columns[error.index].name + "'");
    }
    if (error.kind == Contradiction::Kind::kNoDraw) {
      throw ImpossibleRow(error.row,
                          "is met by no trip that the model knows, with its links and rules");
    }
    const Rule& rule = rbm_.model.links.rules[error.index];
    throw ImpossibleRow(error.row, "breaks the rule on '" +
                                       rbm_.model.columns[rule.first.column].name + "' and '" +
                                       rbm_.model.columns[rule.second.column].name + "'");
  }

  template <typename Work>
  void answer(int width, int kept, double* out, const Work& work) {
    require(!limited_, "limits apply only to samples");
    answers_.resize(rows_ * width);
    run([&] { work(answers_.data()); });
    for (std::int64_t row = 0; row < rows_; ++row) {
      std::copy_n(&answers_[row * width], kept, out + row * kept);
    }
  }

  const LoadedRbm& rbm_;
  std::int64_t rows_;
  Execution execution_;
  std::unique_ptr<Scratch> scratch_;
  std::optional<Arena> arena_;
  std::unique_ptr<const Limited> limited_;

  // All are columns x rows.
  std::vector<State> states_;
  std::vector<float> leans_;
  std::vector<double> values_;
  std::vector<double> tracked_;
  std::vector<State> drawn_states_;
  std::vector<double> drawn_tracked_;
  std::vector<double> drawn_values_;
  std::vector<State> set_aside_;
  std::vector<float> answers_;
};

std::unique_ptr<Rows> LoadedRbm::new_rows(std::int64_t rows, int threads) const {
  return std::make_unique<RbmRows>(*this, rows, threads);
}

}  // namespace

std::shared_ptr<const Loaded> load(Model model) {
  return std::make_shared<LoadedRbm>(std::move(model));
}

}  // namespace mdcrbm::library
