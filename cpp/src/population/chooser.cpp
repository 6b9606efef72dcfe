#include "population/chooser.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace mdcrbm::population {
namespace {

// What the model rules out may still be observed, and must not void all that is observed with it.
constexpr double kLeastChance = 1e-9;
constexpr float kLeastMass = 1e-20F;

/// Whether the sizes leave one state alone, which is then `only`.
bool is_settled(const float* sizes, int states, int& only) {
  if (sizes == nullptr) return false;
  int open = 0;
  for (int state = 0; state < states && open < 2; ++state) {
    if (sizes[state] > 0) only = state;
    open += static_cast<int>(sizes[state] > 0);
  }
  return open == 1;
}

std::unique_ptr<Engine> engine_of(const Backend& backend, const Machine& machine,
                                  const Layout& layout) {
  std::vector<std::int32_t> first_state{0};
  std::vector<Coding> codings;
  const auto add = [&](int states) {
    first_state.push_back(first_state.back() + states);
    codings.push_back({Family::kFinite, states, 0, 1, {0, 0}, {1, 1}});
  };
  for (const int slot : machine.inputs) add(layout.slots[slot].states);
  std::vector<float> bias(first_state.back());
  bias.insert(bias.end(), machine.bias.begin(), machine.bias.end());
  add(static_cast<int>(machine.bias.size()));
  const std::vector<std::int32_t> ladder(codings.size());
  const Shape shape{static_cast<int>(codings.size()), static_cast<int>(machine.hidden_bias.size()),
                    first_state.data(), ladder.data(), codings.data()};
  const Parameters parameters{machine.weights.data(), bias.data(), machine.hidden_bias.data()};
  return std::unique_ptr<Engine>(backend.new_engine(shape, parameters, {0, nullptr, nullptr}));
}

}  // namespace

Recorder::Recorder(const Layout& layout, std::size_t most_rows)
    : examples(layout.steps.size()), layout_(layout), most_rows_(most_rows) {
  for (std::size_t step = 0; step < examples.size(); ++step) {
    examples[step].slots =
        layout.steps[step].of_days ? static_cast<int>(layout.slots.size()) : layout.member_slots;
  }
}

int Recorder::choose(const Question& question, Random& /*random*/) {
  const auto [step, board, sizes, observed] = question;
  const int states = layout_.steps[step].states;
  Examples& own = examples[step];
  int only = 0;
  if (observed < 0 || own.chosen.size() == most_rows_ || is_settled(sizes, states, only) ||
      (sizes != nullptr && !(sizes[observed] > 0))) {
    return observed;
  }
  own.boards.insert(own.boards.end(), board, board + own.slots);
  if (sizes != nullptr) {
    own.sizes.resize(own.chosen.size() * states, 1);
    own.sizes.insert(own.sizes.end(), sizes, sizes + states);
  }
  own.chosen.push_back(static_cast<State>(observed));
  if (!own.sizes.empty()) own.sizes.resize(own.chosen.size() * states, 1);
  own.households.push_back(household);
  return observed;
}

Engines::Engines(const Backend& backend, const Model& model, const Layout& layout)
    : backend_(backend), model_(model), layout_(layout) {
  for (const Machine& machine : model.machines) {
    std::vector<float>& shares = shares_.emplace_back(machine.bias);
    // A step that the survey never took takes its first state, if it can.
    if (shares.empty()) shares.push_back(0);
    shares.resize(layout.steps[engines_.size()].states, kExcluded);
    const float peak = *std::max_element(shares.begin(), shares.end());
    for (float& share : shares) share = std::exp(share - peak);
    engines_.push_back(machine.inputs.empty() ? nullptr : engine_of(backend, machine, layout));
  }
}

Drawer::Drawer(const Engines& engines) : engines_(engines), row_(kMaxColumns) {
  for (const Step& step : engines.layout_.steps) {
    scratches_.emplace_back(engines.backend_.new_scratch());
    masses_.resize(std::max<std::size_t>(masses_.size(), step.states));
  }
  allowed_.resize(masses_.size());
  ruled_out_.resize(bytes_for(static_cast<int>(masses_.size())));
}

void Drawer::lift(const Question& question, int states) {
  const Machine& machine = engines_.model_.machines[question.step];
  const std::int32_t* codes = machine.codes.data();
  const auto next_code = [&](int slot) {
    return std::exchange(codes, codes + engines_.layout_.slots[slot].states)[question.board[slot]];
  };
  float* masses = masses_.data();
  for (std::size_t i = 0; i < machine.crossed.size(); i += 2) {
    std::size_t row = next_code(machine.crossed[i]);
    row += next_code(machine.crossed[i + 1]);
    const float* lifts = &machine.lifts[row * states];
    for (int state = 0; state < states; ++state) masses[state] *= lifts[state];
  }
}

void Drawer::rule_out(const Question& question, int states) {
  const Machine& machine = engines_.model_.machines[question.step];
  const std::ptrdiff_t width = bytes_for(states);
  std::uint8_t* bits = ruled_out_.data();
  std::fill_n(bits, width, 0);
  const std::uint8_t* rows = machine.ruled_out.data();
  for (const int slot : machine.guards) {
    const std::uint8_t* row = rows + question.board[slot] * width;
    for (std::ptrdiff_t byte = 0; byte < width; ++byte) bits[byte] |= row[byte];
    rows += engines_.layout_.slots[slot].states * width;
  }
}

double Drawer::find_masses(const Question& question) {
  const Machine& machine = engines_.model_.machines[question.step];
  const int states = engines_.layout_.steps[question.step].states;
  float* masses = masses_.data();
  if (const Engine* engine = engines_.engines_[question.step].get()) {
    const auto inputs = static_cast<int>(machine.inputs.size());
    for (int i = 0; i < inputs; ++i) row_[i] = question.board[machine.inputs[i]];
    row_[inputs] = kUnknown;
    engine->probabilities({1, row_.data(), nullptr}, inputs,
                          {1, nullptr, scratches_[question.step].get()}, masses);
  } else {
    std::copy_n(engines_.shares_[question.step].data(), states, masses);
  }
  lift(question, states);
  rule_out(question, states);
  const float* sizes = question.sizes;
  float* allowed = allowed_.data();
  const std::uint8_t* bits = ruled_out_.data();
  float total = 0;
  for (int state = 0; state < states; ++state) {
    const bool out = (bits[state / 8] >> (state % 8) & 1) != 0 || masses[state] <= kLeastMass;
    allowed[state] = out ? 0 : masses[state] * (sizes != nullptr ? sizes[state] : 1);
    total += allowed[state];
  }
  if (total > 0) return total;
  // Given cells may leave nothing that the survey has, and the model must then answer alone.
  for (int state = 0; state < states; ++state) {
    allowed[state] = std::max(masses[state], kLeastMass) * (sizes != nullptr ? sizes[state] : 1);
    total += allowed[state];
  }
  return total;
}

int Drawer::choose(const Question& question, Random& random) {
  if (question.observed >= 0) {
    if (!weighing) return question.observed;
    const double total = find_masses(question);
    weigh(total > 0 ? allowed_[question.observed] / total : 0);
    return question.observed;
  }
  const int states = engines_.layout_.steps[question.step].states;
  if (int only = 0; is_settled(question.sizes, states, only)) return only;
  const double total = find_masses(question);
  return locate(0, states, random.precise_uniform(), total, [&](int i) { return allowed_[i]; });
}

void Drawer::weigh(double chance) {
  if (weighing) log_chance += std::log(std::max(chance, kLeastChance));
}

}  // namespace mdcrbm::population
