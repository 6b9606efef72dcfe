#include <array>

#include "backend/random.h"
#include "check.h"

using namespace mdcrbm;
using namespace mdcrbm::tests;

namespace {

/// Pairs from `draw(i)` must fill an 8 x 8 grid evenly.
template <typename Draw>
void check_independent(const Draw& draw) {
  constexpr int kDraws = 200000;
  std::array<int, 64> counts{};
  for (int i = 0; i < kDraws; ++i) {
    const std::array<float, 2> pair = draw(i);
    ++counts.at(static_cast<int>(pair[0] * 8) * 8 + static_cast<int>(pair[1] * 8));
  }
  for (const int count : counts) CHECK(near_share(count, kDraws, 1.0 / 64));
}

}  // namespace

int main() {
  using Pair = std::array<float, 2>;
  check_independent(
      [](int i) { return Pair{Random(0, i, 0).uniform(), Random(0, i + 1, 0).uniform()}; });
  check_independent(
      [](int i) { return Pair{Random(0, i, 0).uniform(), Random(1, i, 0).uniform()}; });
  check_independent(
      [](int i) { return Pair{Random(0, i, 1).uniform(), Random(1, i, 0).uniform()}; });
  check_independent([](int i) {
    Pair pair{};
    Random(0, i, 0).fill(pair.data(), 2);
    return pair;
  });
  CHECK(key_of("12") != key_of("21") && key_of("0") != key_of("00"));
  return failures != 0 ? 1 : 0;
}
