// Choosing, for each zone, candidate households that add up to control totals.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace mdcrbm::population {

/// What each candidate adds to each control, as compressed sparse rows with rising columns.
/// The candidates of a pool are neighbours.
struct Candidates {
  std::vector<std::int64_t> starts;
  std::vector<std::int32_t> controls;
  std::vector<float> amounts;       ///< in units of which a household typically adds one
  std::vector<std::int32_t> pools;  ///< where each pool starts, and where the last ends
};

struct Demand {
  std::vector<std::int32_t> households;  ///< of each zone
  std::vector<std::int32_t> pool;        ///< of each zone
  std::vector<std::int32_t> goals;       ///< zones x controls: positions in `targets`
  std::vector<double> targets;           ///< NaN where there is none
  std::vector<double> importance;        ///< of each control, from 1
  int local = 0;                         ///< how many of the first controls are each zone's own
};

/// The candidate for each household, zone by zone. `advance` is told the share that is done.
///
/// It anneals a Metropolis chain whose proposals are the model's draws. So it samples the model
/// given the controls, and what they leave open stays as the model has it.
std::vector<std::int32_t> select_households(const Candidates& candidates, const Demand& demand,
                                            std::uint64_t seed,
                                            const std::function<void(double)>& advance);

}  // namespace mdcrbm::population
