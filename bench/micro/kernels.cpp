// Each kernel on one core, by instruction set and model size.
//
// `%_of_peak` is the arithmetic that the mathematics needs, over what the core can do.
// Exponentials, random numbers and searches are not counted, so kernels that are made of them score
// low.
#include <benchmark/benchmark.h>

#include <cmath>
#include <ctime>
#include <functional>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "backend/dispatch.h"
#include "backend/random.h"
#include "model/model.h"
#include "peak.h"

using namespace mdcrbm;

namespace {

constexpr int kRows = 4096;
constexpr int kBatch = 256;
constexpr int kPool = 65536;
constexpr float kShareOn = 0.125F;
constexpr Execution kOneThread{1};
constexpr Randomness kSeed{1, nullptr, 0};

struct Size {
  const char* name;
  int hidden;
  std::vector<int> states;
};

/// A model with random parameters, and rows drawn from it.
struct Subject {
  Subject(const Backend& on, const Size& size)
      : backend(on), model(random_model(size)), layout(model.layout()) {
    engine.reset(backend.new_engine(layout.shape(), model.parameters(), model.pool()));
    out = states = std::vector<State>(std::size_t{kRows} * layout.columns());
    engine->sample(kRows, kSeed, kOneThread, states.data());
  }

  static Model random_model(const Size& size) {
    Model model;
    Random random(1, 2, 3);
    for (const int count : size.states) {
      model.columns.push_back({"", std::vector<std::string>(count), {}});
      for (int i = 0; i < count * size.hidden; ++i)
        model.weights.push_back(0.5F * random.uniform() - 0.25F);
    }
    model.visible_bias.resize(model.weights.size() / size.hidden);
    model.hidden_bias.assign(size.hidden, -2);
    model.pool_weights.assign(kPool, 1);
    model.pool_bits.resize(std::size_t{kPool} * bytes_for(size.hidden));
    for (std::uint8_t& byte : model.pool_bits) byte = random.bits() & random.bits() & random.bits();
    return model;
  }

  [[nodiscard]] Cells cells() const { return {kRows, states.data(), nullptr}; }

  const Backend& backend;
  Model model;
  Layout layout;
  std::unique_ptr<Engine> engine;
  std::vector<State> states;
  std::vector<State> out;
};

/// An epoch over the subject's rows, with a step for each batch.
std::function<void()> epoch(const Subject& subject, Method method) {
  Model start = subject.model;
  const int states = subject.layout.states();
  std::vector<std::int32_t> counting(states + 1);
  std::iota(counting.begin(), counting.end(), 0);
  const std::vector<float> ones(std::max(states, kRows), 1);
  const std::vector<float> zeros(std::size_t{3} * states);
  const Shape shape = subject.layout.shape();
  const std::shared_ptr<Trainer> trainer(subject.backend.new_trainer(
      shape, {states, counting.data(), counting.data(), ones.data()},
      {method, 1, 4, ones.data(), ones.data(), zeros.data()},
      {method == Method::kContrastive, 0.9F, zeros.data(), zeros.data(), 1}, subject.cells(),
      {start.weights.data(), start.visible_bias.data(), start.hidden_bias.data()}));
  std::vector<std::int64_t> rows(kRows);
  std::iota(rows.begin(), rows.end(), 0);
  return [trainer, rows, steps = std::vector<Step>(kRows / kBatch, {1e-4F, 0}),
          scores = std::vector<double>(std::size_t{kScores} * shape.columns)]() mutable {
    trainer->train({kRows, rows.data()}, kBatch, steps.data(), kSeed, kOneThread, scores.data());
  };
}

struct Kernel {
  const char* name;
  double operations;  ///< per row
  std::function<void()> run;
};

std::vector<Kernel> kernels(Subject& s) {
  const double hidden = s.layout.hidden();
  const double states = s.layout.states();
  const double columns = s.layout.columns();
  const int widest = s.layout.columns() - 1;
  const double up = hidden * columns;
  const double down = kShareOn * hidden * states;
  const double conditionals = 3 * hidden * states;
  const auto floats = std::make_shared<std::vector<float>>(
      std::size_t{kRows} * std::max(s.layout.hidden(), s.layout.states()));
  const auto sweep = [&s](Sweep kind) {
    return [&s, kind] { s.engine->sweep(s.cells(), kind, 1, kSeed, kOneThread, s.out.data()); };
  };
  return {
      {"activations", up,
       [&s, floats] { s.engine->activations(s.cells(), kOneThread, floats->data()); }},
      {"conditional", up + 3 * hidden * s.layout.states_of(widest),
       [&s, floats, widest] {
         s.engine->probabilities(s.cells(), widest, kOneThread, floats->data());
       }},
      {"collapsed_sweep", up + conditionals, sweep(Sweep::kCollapsed)},
      {"block_sweep", up + down, sweep(Sweep::kBlock)},
      {"sample", down, [&s] { s.engine->sample(kRows, kSeed, kOneThread, s.out.data()); }},
      {"pseudo_likelihood_step", conditionals + 25 * up, epoch(s, Method::kPseudoLikelihood)},
      {"contrastive_step", 2 * hidden * states + 4 * up, epoch(s, Method::kContrastive)},
  };
}

}  // namespace

int main(int count, char** arguments) {
  benchmark::Initialize(&count, arguments);
  const std::vector<Size> sizes{{"small", 32, {2, 4, 6, 9, 20, 32}},
                                {"medium", 128, {2, 4, 6, 9, 80, 80, 100, 100}},
                                {"large", 256, {2, 4, 6, 9, 80, 80, 100, 100, 1000, 1000}}};
  std::vector<std::unique_ptr<Subject>> subjects;
  for (const std::string& set : usable_instruction_sets()) {
    const double peak = bench::peak(set);
    benchmark::AddCustomContext("peak of " + set,
                                std::to_string(static_cast<int>(peak / 1e9)) + " GFLOP/s");
    for (const Size& size : sizes) {
      subjects.push_back(std::make_unique<Subject>(load_backend(MODULE_FOLDER, set), size));
      for (const Kernel& kernel : kernels(*subjects.back())) {
        const std::string name = std::string(kernel.name) + "/" + set + "/" + size.name;
        benchmark::RegisterBenchmark(name.c_str(), [kernel, peak](benchmark::State& state) {
          const std::clock_t start = std::clock();
          while (state.KeepRunning()) kernel.run();
          const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
          const double rows = kRows * static_cast<double>(state.iterations());
          state.counters["rows"] = {rows, benchmark::Counter::kIsRate};
          state.counters["%_of_peak"] = std::round(100 * rows * kernel.operations / seconds / peak);
        })->Unit(benchmark::kMillisecond);
      }
    }
  }
  benchmark::RunSpecifiedBenchmarks();
}
