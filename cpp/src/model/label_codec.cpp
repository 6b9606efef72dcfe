#include "model/label_codec.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "backend/random.h"
#include "backend/require.h"

namespace mdcrbm {
namespace {

// Texts are loaded and stored this many bytes at once, so that their lengths cause no branch.
constexpr std::size_t kHeadBytes = 16;
using Words = std::array<std::uint64_t, 2>;

/// For each size, the bits of a head that belong to the text.
constexpr std::array<Words, kHeadBytes + 1> kMasks = [] {
  std::array<Words, kHeadBytes + 1> masks{};
  for (std::size_t byte = 0; byte < kHeadBytes; ++byte) {
    masks[byte + 1] = masks[byte];
    masks[byte + 1][byte / 8] |= std::uint64_t{0xFF} << (8 * (byte % 8));
  }
  return masks;
}();

}  // namespace

LabelCodec::LabelCodec(const std::vector<std::string>& labels) : starts_{0} {
  require(labels.size() < kStray, "a column has too many labels");
  for (const std::string& each : labels) starts_.push_back((bytes_ += each).size());
  bytes_.append(kHeadBytes, '\0');

  // A collision costs a mispredicted branch, so the table is kept nearly empty.
  unsigned bits = 8;
  while ((std::size_t{1} << bits) < 4 * labels.size()) ++bits;
  slots_.assign(std::size_t{1} << bits, {{}, kStray});
  shift_ = 64 - bits;
  for (std::size_t state = 0; state < labels.size(); ++state) {
    const Head head = head_of(labels[state], labels[state].size());
    slots_[find(labels[state], head)] = {head, static_cast<State>(state)};
  }
}

inline LabelCodec::Head LabelCodec::head_of(std::string_view text, std::size_t readable) {
  const auto load = [&](const char* from) {
    Words words;
    std::memcpy(words.data(), from, kHeadBytes);
    const Words& mask = kMasks[std::min(text.size(), kHeadBytes)];
    return Head{words[0] & mask[0], words[1] & mask[1], text.size()};
  };
  if (readable >= kHeadBytes) return load(text.data());
  std::array<char, kHeadBytes> padded{};
  text.copy(padded.data(), kHeadBytes);
  return load(padded.data());
}

inline std::size_t LabelCodec::find(std::string_view text, Head head) const {
  const bool is_long = text.size() > kHeadBytes;
  const std::uint64_t hash =
      is_long ? std::hash<std::string_view>{}(text) : scramble(head.low + head.high * kGoldenGamma);
  for (std::size_t at = hash >> shift_;; at = (at + 1) & (slots_.size() - 1)) {
    const auto& [other, state] = slots_[at];
    if (state == kStray) return at;
    const auto gap = (other.low ^ head.low) | (other.high ^ head.high) | (other.size ^ head.size);
    if (gap == 0 && (!is_long || label(state) == text)) return at;
  }
}

template <typename Offset>
std::int64_t LabelCodec::encode(Texts<Offset> texts, State* states) const {
  std::int64_t strays = 0;
  for (std::int64_t row = 0; row < texts.rows; ++row) {
    const auto bit = static_cast<std::uint64_t>(texts.first_bit + row);
    if (texts.valid != nullptr && (texts.valid[bit / 8] & (1U << (bit % 8))) == 0) {
      states[row] = kUnknown;
      continue;
    }
    const auto start = static_cast<std::size_t>(texts.offsets[row]);
    const auto end = static_cast<std::size_t>(texts.offsets[row + 1]);
    require(start <= end && end <= texts.bytes.size(), "a text lies outside its buffer");
    const std::string_view text(texts.bytes.data() + start, end - start);
    states[row] = slots_[find(text, head_of(text, texts.bytes.size() - start))].state;
    strays += states[row] == kStray ? 1 : 0;
  }
  return strays;
}

template std::int64_t LabelCodec::encode(Texts<std::int32_t>, State*) const;
template std::int64_t LabelCodec::encode(Texts<std::int64_t>, State*) const;

void LabelCodec::measure(const State* states, std::int64_t rows, std::int64_t* offsets) const {
  const std::size_t labels = starts_.size() - 1;
  std::int64_t end = offsets[0] = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    require(states[row] < labels, "a cell is not a state of its column");
    offsets[row + 1] = end += static_cast<std::int64_t>(label(states[row]).size());
  }
}

void LabelCodec::decode(const State* states, std::int64_t rows, const std::int64_t* offsets,
                        char* bytes) const {
  const std::int64_t last_with_room = offsets[rows] - static_cast<std::int64_t>(kHeadBytes);
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::string_view text = label(states[row]);
    if (text.size() <= kHeadBytes && offsets[row] <= last_with_room) {
      std::memcpy(bytes + offsets[row], text.data(),
                  kHeadBytes);  // later rows overwrite the excess
    } else {
      text.copy(bytes + offsets[row], text.size());
    }
  }
}

}  // namespace mdcrbm
