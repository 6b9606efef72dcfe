// Turns a column's labels into states and back, many at a time.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.h"

namespace mdcrbm {

/// The state of a text that is no label.
inline constexpr State kStray = kUnknown - 1;

/// A column of text as Arrow lays it out.
template <typename Offset>
struct Texts {
  std::int64_t rows;
  const Offset* offsets;  ///< `rows + 1` of them, into `bytes`
  std::string_view bytes;
  const std::uint8_t* valid;  ///< a bit per row, from `first_bit` on; null if no cell is empty
  std::int64_t first_bit;
};

class LabelCodec {
 public:
  /// Throws `std::invalid_argument` if there are too many labels.
  explicit LabelCodec(const std::vector<std::string>& labels);

  /// Matches texts to the letter, and returns how many are strays. An empty cell is unknown.
  template <typename Offset>
  std::int64_t encode(Texts<Offset> texts, State* states) const;

  /// Writes where each row's label starts, and where the last ends.
  void measure(const State* states, std::int64_t rows, std::int64_t* offsets) const;
  /// Writes the labels at the offsets that `measure` gave.
  void decode(const State* states, std::int64_t rows, const std::int64_t* offsets,
              char* bytes) const;

 private:
  /// A text's size and first bytes, which are all of most labels.
  struct Head {
    std::uint64_t low;
    std::uint64_t high;
    std::uint64_t size;
  };
  struct Slot {
    Head head;
    State state;
  };

  /// `readable` bytes from the start of the text on may be loaded.
  static Head head_of(std::string_view text, std::size_t readable);
  /// The slot of this text, or else the free one where it would be.
  [[nodiscard]] std::size_t find(std::string_view text, Head head) const;
  [[nodiscard]] std::string_view label(State state) const {
    return {bytes_.data() + starts_[state], starts_[state + 1] - starts_[state]};
  }

  std::string bytes_;  ///< all labels, and padding that lets each be loaded in whole words
  std::vector<std::size_t> starts_;
  std::vector<Slot> slots_;  ///< a hash table with open addressing
  unsigned shift_ = 0;       ///< from a hash to its slot
};

}  // namespace mdcrbm
