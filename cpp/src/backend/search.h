#pragma once

#include <cstdint>

namespace mdcrbm {

/// `std::upper_bound` without branches, which random targets would mispredict half the time.
template <int Stride = 1, typename Number>
std::int64_t count_at_most(const Number* sorted, std::int64_t size, Number target) {
  const auto passes = [&](std::int64_t at) {
    return static_cast<std::int64_t>(sorted[at * Stride] <= target);
  };
  std::int64_t first = 0;
  // Each round waits for the last, so it makes three comparisons at once.
  while (size > 4) {
    const std::int64_t part = size / 4;
    const std::int64_t last = first + part - 1;
    first += part * (passes(last) + passes(last + part) + passes(last + 2 * part));
    size -= 3 * part;
  }
  std::int64_t count = first;
  for (std::int64_t i = 0; i < size; ++i) count += passes(first + i);
  return count;
}

}  // namespace mdcrbm
