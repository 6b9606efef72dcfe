#include "cpu/enumeration.h"

#include <algorithm>
#include <limits>

#include "backend/maths/queries.h"

namespace mdcrbm::cpu {

void find_unknowns(const Network& network, const Row& row, std::vector<int>& unknowns) {
  unknowns.clear();
  for (int column = 0; column < network.columns(); ++column) {
    if (row.state(column) != kUnknown) continue;
    unknowns.push_back(column);
    if (network.spans[column].size > network.spans[unknowns.front()].size) {
      std::swap(unknowns.front(), unknowns.back());
    }
  }
}

double sweep_cost(const Network& network, const std::vector<int>& unknowns) {
  double cost = 0;
  for (const int column : unknowns) cost += network.spans[column].size + maths::kOverhead;
  return cost;
}

double enumeration_cost(const Network& network, const std::vector<int>& unknowns) {
  if (unknowns.empty()) return 0;
  double cost = network.spans[unknowns.front()].size + 2 * maths::kOverhead;
  for (std::size_t i = 1; i < unknowns.size(); ++i) cost *= network.spans[unknowns[i]].size;
  return cost <= maths::kMostJointStates ? cost : std::numeric_limits<double>::infinity();
}

Enumeration::Enumeration(const Network& network)
    : network_(network), known_(network), chains_(network), joint_(maths::kMostJointStates) {
  unknowns_.reserve(network.columns());
  logits_.reserve(maths::kMostJointStates);
}

void Enumeration::set_digits(Chains& chains, int chain, std::size_t first, int index) const {
  for (std::size_t i = first; i < unknowns_.size(); ++i) {
    const int size = size_of(unknowns_[i]);
    chains.set(chain, unknowns_[i], static_cast<State>(index % size));
    index /= size;
  }
}

// The widest column is summed by one conditional for each joint state of the others.
void Enumeration::solve(const Row& row, const std::vector<int>& unknowns) {
  unknowns_ = unknowns;
  known_.load(0, row);
  const int inner = size_of(unknowns.front());
  joint_states_ = 1;
  for (const int column : unknowns) joint_states_ *= size_of(column);
  logits_.resize(round_up(joint_states_));

  const int outer = joint_states_ / inner;
  for (int first = 0; first < outer; first += kChains) {
    const Selection selection = Selection::first(std::min(kChains, outer - first));
    for (const int chain : selection) {
      chains_.copy(chain, known_, 0);
      set_digits(chains_, chain, 1, first + chain);
    }
    const Softmax& inner_logits = chains_.condition(unknowns.front(), selection);
    for (const int chain : selection) {
      float base = chains_.log_latent_sum(chain);
      for (std::size_t i = 1; i < unknowns.size(); ++i) {
        const int column = unknowns[i];
        const State state = chains_.state(chain, column);
        base += network_.visible_bias[network_.spans[column].first + state];
        if (const float* mask = row.mask(column)) base += mask[state];
      }
      for (int state = 0; state < inner; ++state) {
        logits_[(first + chain) * inner + state] = base + inner_logits.values(state)[chain];
      }
    }
  }
  joint_.assign(logits_.data(), joint_states_);
}

void Enumeration::add_probabilities(int column, float* out) const {
  int repeats = 1;
  for (std::size_t i = 0; unknowns_[i] != column; ++i) repeats *= size_of(unknowns_[i]);
  const float scale = 1 / joint_.total();
  const float* mass = joint_.mass();
  for (int index = 0; index < joint_states_;) {
    for (int state = 0; state < size_of(column); ++state) {
      float sum = 0;
      for (const int end = index + repeats; index < end; ++index) sum += mass[index];
      out[state] += sum * scale;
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
  set_digits(chains, chain, 0, joint_.draw(chains.random(chain).uniform()));
}

}  // namespace mdcrbm::cpu
