#include <memory>
#include <utility>
#include <variant>

#include "bindings.h"
#include "queries/zoned_engine.h"

namespace mdcrbm::bindings {
namespace {

/// Cells are arrays of columns x rows.
class BoundEngine {
 public:
  BoundEngine(const Backend& backend, const Model& model, bool zoned)
      : layout_(model.layout()),
        pool_size_(model.pool().size),
        engine_(zoned ? new_zoned_engine(backend, model).release()
                      : backend.new_engine(layout_.shape(), model.parameters(), model.pool())) {}

  [[nodiscard]] Array<State> sample(py::ssize_t rows, std::uint64_t seed, int threads) const {
    return filled<State>(layout_.columns(), rows, threads, [&](Execution execution, State* out) {
      engine_->sample(rows, {seed, nullptr, 0}, execution, out);
    });
  }

  [[nodiscard]] Array<State> complete(const Array<State>& states, const Leans& leans,
                                      std::uint64_t seed, const Keys& keys, std::uint64_t step,
                                      int threads) const {
    const Cells cells = cells_of(layout_, states, leans, true);
    const Randomness randomness = randomness_of(seed, keys, cells.rows, step);
    return filled<State>(layout_.columns(), cells.rows, threads,
                         [&](Execution execution, State* out) {
                           engine_->complete(cells, randomness, execution, out);
                         });
  }

  [[nodiscard]] Array<float> probabilities(const Array<State>& states, const Leans& leans,
                                           int column, int threads) const {
    const Cells cells = cells_of(layout_, states, leans, true);
    return filled<float>(cells.rows, states_of(column), threads,
                         [&](Execution execution, float* out) {
                           engine_->probabilities(cells, column, execution, out);
                         });
  }

  [[nodiscard]] Array<float> activations(const Array<State>& states, const Leans& leans,
                                         int threads) const {
    const Cells cells = cells_of(layout_, states, leans, true);
    return filled<float>(
        cells.rows, layout_.hidden(), threads,
        [&](Execution execution, float* out) { engine_->activations(cells, execution, out); });
  }

  [[nodiscard]] Array<State> sweep(const Array<State>& states, Sweep kind, int sweeps,
                                   std::uint64_t seed, std::uint64_t step, int threads) const {
    const Cells cells = cells_of(layout_, states, std::nullopt, false);
    return filled<State>(
        layout_.columns(), cells.rows, threads, [&](Execution execution, State* out) {
          engine_->sweep(cells, kind, sweeps, {seed, nullptr, step}, execution, out);
        });
  }

  [[nodiscard]] Array<std::uint8_t> draw_latents(const Array<State>& states, Sweep kind, int sweeps,
                                                 std::uint64_t seed, std::uint64_t step,
                                                 int threads) const {
    const Cells cells = cells_of(layout_, states, std::nullopt, false);
    return filled<std::uint8_t>(cells.rows, bytes_for(layout_.hidden()), threads,
                                [&](Execution execution, std::uint8_t* out) {
                                  engine_->draw_latents(cells, kind, sweeps, {seed, nullptr, step},
                                                        execution, out);
                                });
  }

  [[nodiscard]] py::tuple shift_pool(const Array<float>& shift, int threads) const {
    const float* by_state = sized(shift, layout_.states());
    std::vector<double> weights(pool_size_);
    std::vector<double> totals(layout_.states());
    run_released(threads, [&](Execution execution) {
      calibrator().shift_pool(by_state, execution, weights.data(), totals.data());
    });
    return py::make_tuple(to_array(weights), to_array(totals));
  }

  /// A statistic is a column, with a score for each state or else a column to agree with.
  using Statistic = std::pair<int, std::variant<int, std::vector<float>>>;

  [[nodiscard]] Array<float> expect(const std::vector<Statistic>& statistics, int threads) const {
    std::vector<std::int32_t> columns;
    std::vector<std::int32_t> sources;
    std::vector<float> scores;
    for (const auto& [column, scoring] : statistics) {
      const int* other = std::get_if<int>(&scoring);
      const auto* own = std::get_if<std::vector<float>>(&scoring);
      require(states_of(column) == (other ? states_of(*other) : static_cast<int>(own->size())),
              "a statistic needs a score for each state");
      columns.push_back(column);
      sources.push_back(other ? ~*other : static_cast<int>(scores.size()));
      if (own != nullptr) scores.insert(scores.end(), own->begin(), own->end());
    }
    const Statistics all{static_cast<int>(columns.size()), columns.data(), sources.data(),
                         scores.data(), static_cast<int>(scores.size())};
    return filled<float>(all.count, pool_size_, threads, [&](Execution execution, float* out) {
      calibrator().expect(all, execution, out);
    });
  }

 private:
  [[nodiscard]] int states_of(int column) const {
    require(column >= 0 && column < layout_.columns(), "there is no such column");
    return layout_.states_of(column);
  }

  [[nodiscard]] const Calibrator& calibrator() const {
    require(engine_->calibrator() != nullptr, "calibration needs finite columns");
    return *engine_->calibrator();
  }

  Layout layout_;
  std::int64_t pool_size_;
  std::unique_ptr<const Engine> engine_;
};

Array<double> log_masses(const Backend& backend, const Model& model, const Array<State>& states,
                         const Leans& leans, int steps, const Array<float>& typical,
                         std::uint64_t seed, const Keys& keys, int threads) {
  const Layout layout = model.layout();
  require(steps > 0 || (steps == 0 && layout.hidden() < 40), "there are too many latent states");
  const Cells cells = cells_of(layout, states, leans, true);
  const Summing summing{steps, sized(typical, layout.states())};
  const Randomness randomness = randomness_of(seed, keys, cells.rows, 0);
  return filled<double>(cells.rows, 2, threads, [&](Execution execution, double* out) {
    backend.log_masses(layout.shape(), model.parameters(), cells, summing, randomness, execution,
                       out);
  });
}

}  // namespace

void bind_engine(py::module_& module) {
  module.def("log_masses", &log_masses);
  py::enum_<Sweep>(module, "Sweep")
      .value("BLOCK", Sweep::kBlock)
      .value("COLLAPSED", Sweep::kCollapsed);
  py::class_<BoundEngine>(module, "Engine")
      .def(py::init<const Backend&, const Model&, bool>(), py::arg("backend"), py::arg("model"),
           py::arg("zoned") = false)
      .def("sample", &BoundEngine::sample)
      .def("complete", &BoundEngine::complete)
      .def("probabilities", &BoundEngine::probabilities)
      .def("activations", &BoundEngine::activations)
      .def("sweep", &BoundEngine::sweep)
      .def("draw_latents", &BoundEngine::draw_latents)
      .def("expect", &BoundEngine::expect)
      .def("shift_pool", &BoundEngine::shift_pool);
}

}  // namespace mdcrbm::bindings
