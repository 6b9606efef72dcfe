// The columns given binary latent states: the downward half of block Gibbs sampling.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "backend/platform.h"
#include "cpu/chains.h"

namespace mdcrbm::cpu {

/// Calls `visit(unit)` for each bit that differs from `usual`, or that is set if `usual` is null.
template <typename Visit>
void for_each_bit(const std::uint8_t* bits, const std::uint8_t* usual, int bytes,
                  const Visit& visit) {
  const auto word_at = [bytes](const std::uint8_t* from, int first) {
    std::uint64_t word = 0;
    if (first + 8 <= bytes) {
      std::memcpy(&word, from + first, 8);  // little-endian, as the model file already assumes
      return word;
    }
    for (int byte = bytes - 1; byte >= first; --byte) word = word << 8U | from[byte];
    return word;
  };
  for (int first = 0; first < bytes; first += 8) {
    std::uint64_t word = word_at(bits, first) ^ (usual != nullptr ? word_at(usual, first) : 0);
    for (; word != 0; word &= word - 1) visit(8 * first + platform::lowest_bit(word));
  }
}

/// The weights by latent unit. Each unit is counted as a departure from its commoner value, so
/// that a latent state sums as few rows as it can.
///
/// Reading those rows is most of the work, so a state's weights are rounded to 16 bits, in steps
/// that no sum can overflow. That moves a logit by about a thousandth, and its mean over the pool
/// not at all.
struct DownwardWeights {
  DownwardWeights(const Network& network, Pool pool);
  /// Rounds nothing, for sums that must be exact.
  explicit DownwardWeights(const Network& network);

  std::vector<std::uint8_t> usual_bits;
  Vector usual_logits;
  /// Only one of these has rows. The rounded ones are `Twins` of states i and i + `kLanes`.
  Matrix exact;
  Tallies rounded;
  Vector steps;
};

class Downward {
 public:
  Downward(const Network& network, const DownwardWeights& weights);

  void load(int chain, const std::uint8_t* bits);
  /// Sums the logits of the columns in [first, end), for the methods below.
  void condition(int first, int end, const Selection& selection);
  Softmax& logits(int column, const Selection& selection);
  [[nodiscard]] const float* logits_of(int chain, int column) const {
    return row_of(logits_, chain) + network_.spans[column].first;
  }
  Softmax& distributions(int column, const Selection& selection);
  /// With the masks and the random numbers of `chains`.
  BySlot<int> draw(int column, const Selection& selection, Chains& chains);

 private:
  /// The chain's sum over some packets of rows that start at `departures`.
  template <int Packets, typename Number>
  auto sum(int chain, const Number* departures) const;
  BySlot<int> draw_wide(int column, const Selection& selection, Chains& chains);

  const Network& network_;
  const DownwardWeights& weights_;
  Eigen::Array<int, kChains, Eigen::Dynamic, Eigen::RowMajor> offsets_;  ///< of the rows
  std::array<int, kChains> counts_{};
  Matrix logits_;
  Matrix running_;  ///< see `exponentiate`
  Softmax softmax_;
};

}  // namespace mdcrbm::cpu
