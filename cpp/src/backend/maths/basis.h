// The basis by coefficient row, which is how gradients are collected.
#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "backend/backend.h"

namespace mdcrbm::maths {

struct TransposedBasis {
  TransposedBasis(Basis basis, int all_states)
      : first_term(basis.coefficients + 1),
        state(basis.first_term[all_states]),
        factor(state.size()) {
    for (std::size_t term = 0; term < state.size(); ++term)
      ++first_term[basis.coefficient[term] + 1];
    std::partial_sum(first_term.begin(), first_term.end(), first_term.begin());
    std::vector<std::int32_t> next = first_term;
    for (int own = 0; own < all_states; ++own) {
      for (int term = basis.first_term[own]; term < basis.first_term[own + 1]; ++term) {
        const int at = next[basis.coefficient[term]]++;
        state[at] = own;
        factor[at] = basis.factor[term];
      }
    }
  }

  std::vector<std::int32_t> first_term;  ///< `coefficients + 1` offsets into the next two
  std::vector<std::int32_t> state;
  std::vector<float> factor;
};

}  // namespace mdcrbm::maths
