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
struct DownwardWeights {
  DownwardWeights(const Network& network, Pool pool);

  std::vector<std::uint8_t> usual_bits;
  Vector usual_logits;
  Matrix departures;
};

class Downward {
 public:
  Downward(const Network& network, const DownwardWeights& weights);

  void load(int chain, const std::uint8_t* bits);
  /// Sums the logits of the columns in [first, end), for the two methods below.
  void condition(int first, int end, const Selection& selection);
  Softmax& logits(int column, const Selection& selection);
  [[nodiscard]] const float* logits_of(int chain, int column) const {
    return row_of(logits_, chain) + network_.spans[column].first;
  }
  Softmax& distributions(int column, const Selection& selection);

 private:
  const Network& network_;
  const DownwardWeights& weights_;
  Eigen::Array<int, kChains, Eigen::Dynamic, Eigen::RowMajor> offsets_;  ///< into `departures`
  std::array<int, kChains> counts_{};
  Matrix logits_;
  Softmax softmax_;
};

}  // namespace mdcrbm::cpu
