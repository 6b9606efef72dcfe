// How long chains run, when a sum is exact, and how far the pool is trusted.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "backend/backend.h"
#include "backend/maths/scalar.h"

namespace mdcrbm::maths {

// Models with real-valued units, which only block sweeps serve.

/// The pool already follows the model, so these only keep rows from sharing latent states.
inline constexpr int kFreeSweeps = 3;
inline constexpr int kClampedSweeps = 40;
inline constexpr int kAveragedSweeps = 32;
/// Chains behind one average over block sweeps, or one annealed estimate.
inline constexpr int kBlockChains = 16;

// Models of finite columns.

/// Chains behind one estimated probability, and their sweeps before and during the average.
inline constexpr int kStarts = 64;
inline constexpr int kBurnIn = 2;
inline constexpr int kAveraged = 3;
/// The sweeps that an exact draw and an exact activation are weighed against.
inline constexpr int kSweepsOfDraw = 3;
inline constexpr int kSweepsOfActivation = 16;

/// An exact answer is worth this many times the cost of an estimate.
inline constexpr double kWorthOfExactness = 3;
/// The work around one conditional, counted in states.
inline constexpr double kOverhead = 24;
/// No enumeration costs more than this.
inline constexpr int kMostJointStates = 1 << 20;
/// The probability below which a joint state adds nothing to an activation.
inline constexpr float kNegligible = 1e-9F;

/// Pool members are scored in chunks of this many.
inline constexpr int kCandidateChunk = 512;
/// The bias of importance resampling falls as one over the effective number of candidates.
inline constexpr float kEnoughCandidates = 32;
/// The sweeps that take a chain from such a start to a draw.
MDCRBM_SHARED int sweeps_after_choice(float candidates) {
  if (candidates >= kEnoughCandidates) return 1;
  return 4 * candidates >= kEnoughCandidates ? 4 : 12;
}
/// Chunks that one choice may read, over all known cells. With many known cells no amount would
/// find a close match, and sweeps are the better use of time.
inline constexpr int kMostReads = 64;
/// Where hardly a member fits, chance decides which fits best, and chains may be unable to leave
/// its island. So the best few share their mass more evenly: each is raised to this power, given
/// the logarithm of the first over the last.
inline constexpr int kSoftened = 32;
MDCRBM_SHARED float softening(float gap) { return 3 / max(gap, 3); }

/// How many of the pool's members conditional queries weigh.
inline int candidate_count(std::int64_t pool_size, int states) {
  constexpr std::int64_t kFewest = 2048;
  constexpr std::int64_t kMost = 32768;
  constexpr std::int64_t kFloats = 16 << 20;
  return static_cast<int>(std::min(std::clamp(kFloats / states, kFewest, kMost), pool_size));
}

/// Whether so few members count that a large sample would show their noise. A free sample then
/// takes a block sweep, which gives each row a latent state of its own.
inline bool is_thin(Pool pool) {
  constexpr double kEnoughMembers = 40000;
  const float* end = pool.weights + pool.size;
  const double sum = std::accumulate(pool.weights, end, 0.0);
  const double squares = std::accumulate(
      pool.weights, end, 0.0, [](double total, double weight) { return total + weight * weight; });
  return sum * sum < kEnoughMembers * squares;
}

/// The share of an answer that the pool gives, if it has this many effective members. The pool and
/// the chains count by their precision, and chains fade out as they cease to matter.
MDCRBM_SHARED float trust_in(float members) {
  constexpr float kWorthOfChains = 150;
  constexpr float kPoolAlone = 400;
  return members / (members + kWorthOfChains * max(1 - members / kPoolAlone, 0));
}

/// Walker's alias method: each member's slot is topped up to the mean weight by one other member.
struct Alias {
  float own_share;
  int other;
};

inline std::vector<Alias> aliases_of(Pool pool) {
  const double mean = std::accumulate(pool.weights, pool.weights + pool.size, 0.0) /
                      static_cast<double>(std::max<std::int64_t>(pool.size, 1));
  std::vector<Alias> aliases;
  std::vector<double> fill;
  std::vector<int> light;
  std::vector<int> heavy;
  for (int index = 0; index < pool.size; ++index) {
    fill.push_back(pool.weights[index] / mean);
    (fill.back() < 1 ? light : heavy).push_back(index);
    aliases.push_back({1, index});
  }
  while (!light.empty() && !heavy.empty()) {
    const int donor = heavy.back();
    aliases[light.back()] = {static_cast<float>(fill[light.back()]), donor};
    fill[donor] -= 1 - fill[light.back()];
    light.pop_back();
    if (fill[donor] >= 1) continue;
    heavy.pop_back();
    light.push_back(donor);
  }
  return aliases;
}

}  // namespace mdcrbm::maths
