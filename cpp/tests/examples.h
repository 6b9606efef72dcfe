// Small models for the tests of the core.
#pragma once

#include <string>

#include "backend/random.h"
#include "model/model.h"

namespace mdcrbm::tests {

/// Hours on a grid of 0.1: bins [0, 8), [8, 16) and [16, 24), and a spike at 12.
inline NumberTable clock_table() {
  return {4,
          3,
          24,
          0,
          10,
          1,
          {0, 8, 12, 12, 16},
          {8, 12, 12, 16, 24},
          {1, 0.5, 1, 0.5, 1},
          {0, 1, 3, 1, 2},
          {}};
}

/// Columns of 3, 4 and 21 states with random parameters, and a pool of one member.
inline Model random_model(int hidden) {
  Model model;
  model.columns = {{"mode", {"car", "bus", "vélo"}, {}},
                   {"departure", {}, NumberCodec(clock_table())},
                   {"zone", {}, {}}};
  for (int zone = 0; zone < 21; ++zone) model.columns[2].labels.push_back(std::to_string(zone));
  Random random(1, 2, 3);
  const auto fill = [&](std::vector<float>& values, int count) {
    for (int i = 0; i < count; ++i) values.push_back(2 * random.uniform() - 1);
  };
  fill(model.weights, 28 * hidden);
  fill(model.visible_bias, 28);
  fill(model.hidden_bias, hidden);
  model.pool_bits.assign(bytes_for(hidden), 1);
  model.pool_weights = {1};
  return model;
}

}  // namespace mdcrbm::tests
