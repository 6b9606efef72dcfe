#include "cpu/enumeration.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "backend/maths/queries.h"

namespace mdcrbm::cpu {

void find_unknowns(const Network& network, const Row& row, std::vector<Unknown>& unknowns) {
  unknowns.clear();
  std::size_t widest = 0;
  for (int column = 0, most = 0, end = network.columns(); column < end; ++column) {
    if (row.state(column) != kUnknown) continue;
    const int size = count_open(row.mask(column), network.spans[column].size);
    if (size > most) {
      most = size;
      widest = unknowns.size();
    }
    unknowns.push_back({column, size});
  }
  if (widest > 0) std::swap(unknowns.front(), unknowns[widest]);
}

double sweep_cost(const std::vector<Unknown>& unknowns) {
  double cost = 0;
  for (const Unknown& unknown : unknowns) cost += unknown.size + maths::kOverhead;
  return cost;
}

double enumeration_cost(const std::vector<Unknown>& unknowns) {
  if (unknowns.empty()) return 0;
  double cost = unknowns.front().size + 2 * maths::kOverhead;
  for (std::size_t i = 1; i < unknowns.size() && cost <= maths::kMostJointStates; ++i) {
    cost *= unknowns[i].size;
  }
  return cost <= maths::kMostJointStates ? cost : std::numeric_limits<double>::infinity();
}

Enumeration::Enumeration(const Network& network)
    : network_(network),
      known_(network),
      chains_(network),
      open_(network.states),
      joint_(maths::kMostJointStates) {
  unknowns_.reserve(network.columns());
  logits_.reserve(maths::kMostJointStates);
}

void Enumeration::set_digits(Chains& chains, int chain, std::size_t first, int index) const {
  for (std::size_t i = first; i < unknowns_.size(); ++i) {
    const auto [column, size] = unknowns_[i];
    chains.set(chain, column, static_cast<State>(states_of(column)[index % size]));
    index /= size;
  }
}

// The widest column is summed by one conditional for each joint state of the others.
void Enumeration::solve(const Row& row, const std::vector<Unknown>& unknowns) {
  unknowns_ = unknowns;
  known_.load(0, row);
  joint_states_ = 1;
  for (const auto [column, size] : unknowns) {
    const Span& span = network_.spans[column];
    list_open(row.mask(column), span.size, &open_[span.first]);
    joint_states_ *= size;
  }
  logits_.resize(round_up(joint_states_));

  const auto [widest, inner] = unknowns.front();
  const int* states = states_of(widest);
  const int outer = joint_states_ / inner;
  for (int first = 0; first < outer; first += kChains) {
    const Selection selection = Selection::first(std::min(kChains, outer - first));
    for (const int chain : selection) {
      chains_.copy(chain, known_, 0);
      set_digits(chains_, chain, 1, first + chain);
    }
    const Softmax& inner_logits = chains_.condition(widest, selection);
    for (const int chain : selection) {
      float base = chains_.log_latent_sum(chain);
      for (std::size_t i = 1; i < unknowns.size(); ++i) {
        const int column = unknowns[i].column;
        const State state = chains_.state(chain, column);
        base += network_.visible_bias[network_.spans[column].first + state];
        if (const float* mask = row.mask(column)) base += mask[state];
      }
      for (int digit = 0; digit < inner; ++digit) {
        logits_[(first + chain) * inner + digit] = base + inner_logits.values(states[digit])[chain];
      }
    }
  }
  joint_.assign(logits_.data(), joint_states_);
}

void Enumeration::add_probabilities(int column, float* out) const {
  int repeats = 1;
  auto own = unknowns_.begin();
  for (; own->column != column; ++own) repeats *= own->size;
  const float scale = 1 / joint_.total();
  const int* states = states_of(column);
  for (const float *mass = joint_.mass(), *end = mass + joint_states_; mass != end;) {
    for (int digit = 0; digit < own->size; ++digit, mass += repeats) {
      out[states[digit]] += scale * std::accumulate(mass + 1, mass + repeats, *mass);
    }
  }
}

void Enumeration::add_activations(float* out) {
  for (int index = 0; index < joint_states_; ++index) {
    const float probability = joint_.mass()[index] / joint_.total();
    if (probability < maths::kNegligible) continue;
    chains_.copy(0, known_, 0);
    set_digits(chains_, 0, 0, index);
    chains_.add_activations(0, probability, out);
  }
}

void Enumeration::draw(Chains& chains, int chain) const {
  int index = joint_.draw(chains.random(chain).uniform());
  for (const auto [column, size] : unknowns_) {
    chains.set_last(chain, column, static_cast<State>(states_of(column)[index % size]));
    index /= size;
  }
}

}  // namespace mdcrbm::cpu
