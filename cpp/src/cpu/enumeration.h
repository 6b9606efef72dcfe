// The exact joint distribution of a row's unknown cells, where their joint states are few.
#pragma once

#include <vector>

#include "cpu/chains.h"
#include "cpu/discrete.h"

namespace mdcrbm::cpu {

struct Unknown {
  int column;
  int size;  ///< how many states its mask leaves
};

/// The unknown columns of a row, the one with most states first.
void find_unknowns(const Network& network, const Row& row, std::vector<Unknown>& unknowns);

/// Costs are counted in states of one conditional, so that the two can be compared.
double sweep_cost(const std::vector<Unknown>& unknowns);
double enumeration_cost(const std::vector<Unknown>& unknowns);

class Enumeration {
 public:
  explicit Enumeration(const Network& network);

  void solve(const Row& row, const std::vector<Unknown>& unknowns);

  void add_probabilities(int column, float* out) const;
  void add_activations(float* out);
  /// Sets the unknown cells of a chain that has loaded the same row, by `Chains::set_last`.
  void draw(Chains& chains, int chain) const;

 private:
  /// Sets the unknowns from `first` on to the digits of `index`, lowest first.
  void set_digits(Chains& chains, int chain, std::size_t first, int index) const;
  /// By digit.
  [[nodiscard]] const int* states_of(int column) const {
    return &open_[network_.spans[column].first];
  }

  const Network& network_;
  Chains known_;
  Chains chains_;
  std::vector<Unknown> unknowns_;
  std::vector<int> open_;
  int joint_states_ = 0;
  std::vector<float> logits_;
  Discrete joint_;
};

}  // namespace mdcrbm::cpu
