// Each back end against double precision, with no Python: this is what runs on other processors.
#include <array>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "backend/dispatch.h"
#include "check.h"
#include "examples.h"

using namespace mdcrbm;
using namespace mdcrbm::tests;

namespace {

constexpr int kHidden = 37;
constexpr int kZones = 21;
constexpr int kFirstZone = 7;
constexpr std::int64_t kRows = 20000;

/// P(zone | mode 1, any departure if `departure` is unknown).
std::array<double, kZones> exact_zones(const Model& model, State departure) {
  std::array<double, kZones> masses{};
  for (int time = 0; time < 4; ++time) {
    if (departure != kUnknown && time != departure) continue;
    for (int zone = 0; zone < kZones; ++zone) {
      double mass = std::exp(model.visible_bias[3 + time] + model.visible_bias[kFirstZone + zone]);
      for (int unit = 0; unit < kHidden; ++unit) {
        double field = model.hidden_bias[unit];
        for (const int state : {1, 3 + time, kFirstZone + zone}) {
          field += model.weights[state * kHidden + unit];
        }
        mass *= 1 + std::exp(field);
      }
      masses[zone] += mass;
    }
  }
  const double total = std::accumulate(masses.begin(), masses.end(), 0.0);
  for (double& mass : masses) mass /= total;
  return masses;
}

std::vector<State> repeated_row(State departure) {
  std::vector<State> states(kRows, 1);
  states.resize(2 * kRows, departure);
  states.resize(3 * kRows, kUnknown);
  return states;
}

void check_queries(const Engine& engine, const Model& model, State departure) {
  const std::array<double, kZones> exact = exact_zones(model, departure);
  const std::array<State, 3> row{1, departure, kUnknown};
  std::array<float, kZones> found{};
  engine.probabilities({1, row.data(), nullptr}, 2, {}, found.data());

  const std::vector<State> states = repeated_row(departure);
  std::vector<State> drawn(states.size());
  std::vector<State> again(states.size());
  engine.complete({kRows, states.data(), nullptr}, {1, nullptr, 0}, {1}, drawn.data());
  engine.complete({kRows, states.data(), nullptr}, {1, nullptr, 0}, {2}, again.data());
  CHECK(drawn == again);
  std::array<int, kZones> counts{};
  for (std::int64_t i = 0; i < kRows; ++i) ++counts.at(drawn[2 * kRows + i]);
  for (int zone = 0; zone < kZones; ++zone) {
    CHECK(near(found[zone], exact[zone], 1e-4 * exact[zone]));
    CHECK(exact[zone] < 0.001 || near_share(counts[zone], kRows, exact[zone]));
  }
}

void check_cancelling(const Engine& engine) {
  const std::vector<State> start(3 * kRows, 0);
  std::vector<State> out(start.size());
  const Execution cancelled{2, [] { throw std::runtime_error("cancelled"); }};
  CHECK(throws<std::runtime_error>([&] {
    engine.sweep({kRows, start.data(), nullptr}, Sweep::kCollapsed, 5000, {0, nullptr, 0},
                 cancelled, out.data());
  }));
}

/// The zone copies the mode, so both losses must fall from chance to nearly nothing.
void check_training(const Backend& backend, Model model) {
  constexpr int kStates = kFirstZone + kZones;
  constexpr int kCount = 48;
  const Layout layout = model.layout();
  std::vector<State> states;
  for (const int modulus : {3, 4, 3}) {
    for (int row = 0; row < kCount; ++row) states.push_back(static_cast<State>(row % modulus));
  }
  std::vector<std::int32_t> counting(kStates + 1);
  std::iota(counting.begin(), counting.end(), 0);
  std::vector<std::int64_t> rows(kCount);
  std::iota(rows.begin(), rows.end(), 0);
  const std::vector<float> ones(kCount, 1);
  const std::vector<float> zeros(std::size_t{3} * kStates, 0);
  const std::unique_ptr<Trainer> trainer(backend.new_trainer(
      layout.shape(), {kStates, counting.data(), counting.data(), ones.data()},
      {Method::kPseudoLikelihood, 1, 4, ones.data(), ones.data(), zeros.data()},
      {false, 0, zeros.data(), zeros.data(), 1}, {kCount, states.data(), nullptr},
      {model.weights.data(), model.visible_bias.data(), model.hidden_bias.data()}));
  std::array<double, std::size_t{3} * kScores> losses{};
  const Step step{0.03F, 1};
  for (std::uint64_t i = 0; i < 300; ++i) {
    trainer->train({kCount, rows.data()}, kCount, &step, {0, nullptr, i}, {2}, losses.data());
  }
  CHECK(losses[0] / kCount < 0.01 && losses[2] / kCount < 0.01);
  CHECK(near(losses[1] / kCount, std::log(4), 0.05));
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) return 2;
  const Model model = random_model(kHidden);
  const Layout layout = model.layout();
  for (const std::string& name : usable_instruction_sets()) {
    const Backend& backend = load_backend(arguments[1], name);
    const std::unique_ptr<Engine> engine(
        backend.new_engine(layout.shape(), model.parameters(), model.pool()));
    check_queries(*engine, model, 2);
    check_queries(*engine, model, kUnknown);
    check_cancelling(*engine);
    check_training(backend, model);
  }
  return failures != 0 ? 1 : 0;
}
