#include "queries/zoned_engine.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "queries/placing.h"

namespace mdcrbm {
namespace {

/// A run of rows holds about this many probabilities of zones at once.
constexpr std::int64_t kChancesAtOnce = 1 << 19;
constexpr std::int64_t kFewestRows = 512;
/// Of proportional fitting, where several known zones bear on one.
constexpr int kPasses = 4;

class ZonedEngine final : public Engine {
 public:
  ZonedEngine(std::unique_ptr<const Engine> engine, const Model& model)
      : engine_(std::move(engine)),
        layout_(model.layout()),
        geography_(model.geography),
        rings_(geography_, layout_, model.visible_bias) {}

  void sample(std::int64_t rows, Randomness randomness, Execution execution,
              State* out) const override {
    engine_->sample(rows, randomness, execution, out);
    in_runs({rows, out, nullptr}, execution, [&](ZoneRows& drawn, std::int64_t first) {
      const List<std::uint64_t> keys = keys_of(randomness, first, drawn.rows);
      const Randomness keyed{randomness.seed, keys.data(), randomness.step};
      Placing(rings_, *engine_, nullptr, drawn, keyed, execution).run();
      write(drawn, out + first, rows);
    });
  }

  void complete(Cells cells, Randomness randomness, Execution execution,
                State* out) const override {
    in_runs(cells, execution, [&](ZoneRows& given, std::int64_t first) {
      const List<std::uint64_t> keys = keys_of(randomness, first, given.rows);
      const Randomness keyed{randomness.seed, keys.data(), randomness.step};
      for (int end = 0; end < static_cast<int>(geography_.columns.size()); ++end)
        draw_within_sets(end, given, keyed, execution);
      ZoneRows drawn = given;
      given.deduce(rings_);
      engine_->complete(given.cells(), keyed, execution, drawn.states.data());
      Placing(rings_, *engine_, &given, drawn, keyed, execution).run();
      write(drawn, out + first, cells.rows);
    });
  }

  void probabilities(Cells cells, int column, Execution execution, float* out) const override {
    const int end = end_of(column);
    in_runs(cells, execution, [&](ZoneRows& given, std::int64_t first) {
      float* chances = out + first * layout_.states_of(column);
      if (end >= 0) {
        chances_of_zones(end, given, execution, chances);
      } else {
        given.deduce(rings_);
        engine_->probabilities(given.cells(), column, execution, chances);
      }
    });
  }

  void activations(Cells cells, Execution execution, float* out) const override {
    in_runs(cells, execution, [&](ZoneRows& given, std::int64_t first) {
      given.deduce(rings_);
      engine_->activations(given.cells(), execution, out + first * layout_.hidden());
    });
  }

  void sweep(Cells cells, Sweep kind, int sweeps, Randomness randomness, Execution execution,
             State* out) const override {
    engine_->sweep(cells, kind, sweeps, randomness, execution, out);
  }

  void draw_latents(Cells cells, Sweep kind, int sweeps, Randomness randomness, Execution execution,
                    std::uint8_t* out) const override {
    engine_->draw_latents(cells, kind, sweeps, randomness, execution, out);
  }

  void in_parts(std::int64_t rows, Execution execution, const RowWork& work) const override {
    engine_->in_parts(rows, execution, work);
  }

 private:
  template <typename Work>
  void in_runs(Cells cells, Execution execution, const Work& work) const {
    const std::int64_t size = std::max(kChancesAtOnce / rings_.most_states(), kFewestRows);
    for (std::int64_t first = 0; first < cells.rows; first += size) {
      ZoneRows run(layout_, cells, first, std::min(size, cells.rows - first));
      work(run, first);
      if (execution.poll != nullptr) execution.poll();
    }
  }

  static List<std::uint64_t> keys_of(Randomness randomness, std::int64_t first,
                                     std::int64_t count) {
    List<std::uint64_t> keys(count);
    for (std::int64_t row = 0; row < count; ++row) keys[row] = randomness.key(first + row);
    return keys;
  }

  static void write(const ZoneRows& run, State* out, std::int64_t stride) {
    for (int column = 0; column < run.columns; ++column) {
      std::copy_n(run.states.data() + column * run.rows, run.rows, out + column * stride);
    }
  }

  /// -1 unless the column holds zones.
  [[nodiscard]] int end_of(int column) const {
    int end = static_cast<int>(geography_.columns.size()) - 1;
    while (end >= 0 && rings_.column(end) != column) --end;
    return end;
  }

  // A mask comes last: a band is only as likely as the part of its ring that the mask leaves.
  void chances_of_zones(int end, ZoneRows& run, Execution execution, float* out) const {
    const int column = rings_.column(end);
    const int size = rings_.states(end);
    List<std::int32_t> masks(run.rows, -1);
    if (!run.masks.empty()) std::swap_ranges(masks.begin(), masks.end(), &run.mask_of(column, 0));
    forget(end, run);
    run.deduce(rings_);
    engine_->probabilities(run.cells(), column, execution, out);
    follow_separations(end, run, execution, out);
    for (std::int64_t row = 0; row < run.rows; ++row, out += size) {
      if (masks[row] < 0) continue;
      const float* mask = &run.masks[masks[row]];
      const float best = *std::max_element(mask, mask + size);
      float total = 0;
      for (int k = 0; k < size; ++k) total += out[k] = (out[k] + 1e-30F) * std::exp(mask[k] - best);
      for (int k = 0; k < size; ++k) out[k] /= total;
    }
  }

  /// Draws the zones that must lie in some set or district, so that they count as given.
  void draw_within_sets(int end, ZoneRows& run, Randomness randomness, Execution execution) const {
    const int column = rings_.column(end);
    const int size = rings_.states(end);
    const auto rows = rows_where(run.masks.empty() ? 0 : run.rows, [&](std::int64_t row) {
      const float* mask = run.mask(column, row);
      return run.states(column, row) == kUnknown && mask != nullptr &&
             *std::min_element(mask, mask + size) <= kExcluded;
    });
    if (rows.empty()) return;
    ZoneRows asked(run, rows);
    List<float> chances(rows.size() * size);
    chances_of_zones(end, asked, execution, chances.data());
    float* own = chances.data();
    for (const std::int64_t row : rows) {
      Random random(randomness.seed, randomness.key(row), combine(randomness.step, ~end));
      std::partial_sum(own, own + size, own);
      const float* drawn =
          std::lower_bound(own, own + size, (1 - random.uniform()) * own[size - 1]);
      run.states(column, row) = static_cast<State>(drawn - own);
      own += size;
    }
  }

  /// Empties a zone column, and all that follows from it.
  void forget(int end, ZoneRows& run) const {
    std::fill_n(&run.states(rings_.column(end), 0), run.rows, kUnknown);
    for (const Separation& separation : geography_.separations) {
      if (separation.from != end && separation.to != end) continue;
      std::fill_n(&run.states(separation.column, 0), run.rows, kUnknown);
    }
  }

  [[nodiscard]] View view_of(const Separation& separation, int end, const ZoneRows& run,
                             std::int64_t row) const {
    if (separation.from != end && separation.to != end) return {&separation, end, kNowhere};
    const int far = separation.other_than(end);
    return {&separation, end, rings_.place(far, run.states(rings_.column(far), row))};
  }

  /// Scales a zone column's chances until each ring around a known zone has its band's.
  void follow_separations(int end, const ZoneRows& run, Execution execution, float* out) const {
    List<std::pair<const Separation*, List<float>>> binding;
    for (const Separation& separation : geography_.separations) {
      const auto binds = [&](std::int64_t row) {
        return view_of(separation, end, run, row).anchor != kNowhere;
      };
      if (rows_where(run.rows, binds).empty()) continue;
      List<float> chances(run.rows * separation.states());
      engine_->probabilities(run.cells(), separation.column, execution, chances.data());
      binding.emplace_back(&separation, std::move(chances));
    }
    const int size = rings_.states(end);
    Grid<State> bands(static_cast<int>(binding.size()), size, kUnknown);
    for (std::int64_t row = 0; row < run.rows; ++row) {
      float* chances = out + row * size;
      List<std::pair<int, View>> views;
      for (int i = 0; i < static_cast<int>(binding.size()); ++i) {
        const View view = view_of(*binding[i].first, end, run, row);
        if (view.anchor == kNowhere) continue;
        views.emplace_back(i, view);
        rings_.bands(view, &bands(i, 0));
      }
      const auto measures = [&](const auto& entry) { return rings_.measures(entry.second); };
      if (const auto ring = std::find_if(views.begin(), views.end(), measures); ring != views.end())
        weigh_for_rings(ring->second, chances);
      for (int pass = 0; pass < (views.size() > 1 ? kPasses : 1); ++pass) {
        for (const auto& [i, view] : views) {
          const float* wanted = &binding[i].second[row * view.separation->states()];
          scale(view, &bands(i, 0), wanted, chances);
        }
      }
    }
  }

  /// The zones on the map keep their sum.
  void weigh_for_rings(View view, float* chances) const {
    const int end = view.end;
    const auto counts = [&](State state) {
      return rings_.is_on_map(rings_.place(end, state)) && rings_.is_open(end, state);
    };
    const auto size = static_cast<State>(rings_.states(end));
    double before = 0;
    double after = 0;
    for (State state = 0; state < size; ++state) {
      if (!counts(state)) continue;
      before += chances[state];
      after += chances[state] = rings_.weight(view, end, state, chances[state]);
    }
    for (State state = 0; state < size; ++state) {
      if (counts(state)) chances[state] = static_cast<float>(chances[state] * before / after);
    }
  }

  /// The labels that have a band keep their sum.
  void scale(View view, const State* bands, const float* wanted, float* chances) const {
    std::array<double, kMaxBands + 2> held{};
    std::array<double, kMaxBands + 2> goal{};
    const int count = view.separation->states();
    for (int band = 0; band < count; ++band) {
      goal[rings_.measures(view) ? band : std::min(band, 1)] += wanted[band];
    }
    const int size = rings_.states(view.end);
    for (int state = 0; state < size; ++state) {
      if (bands[state] != kUnknown) held[bands[state]] += chances[state];
    }
    double total = 0;
    double reached = 0;
    for (int band = 0; band < count; ++band) {
      total += held[band];
      reached += held[band] > 0 ? goal[band] : 0;
    }
    if (!(reached > 0)) return;
    for (int band = 0; band < count; ++band) {
      goal[band] = held[band] > 0 ? goal[band] / reached * total / held[band] : 0;
    }
    for (int state = 0; state < size; ++state) {
      if (bands[state] == kUnknown) continue;
      chances[state] = static_cast<float>(chances[state] * goal[bands[state]]);
    }
  }

  std::unique_ptr<const Engine> engine_;
  Layout layout_;
  Geography geography_;
  Rings rings_;
};

}  // namespace

std::unique_ptr<const Engine> new_zoned_engine(const Backend& backend, const Model& model) {
  std::unique_ptr<const Engine> engine(
      backend.new_engine(model.layout().shape(), model.parameters(), model.pool()));
  if (model.geography.separations.empty()) return engine;
  return std::make_unique<ZonedEngine>(std::move(engine), model);
}

}  // namespace mdcrbm
