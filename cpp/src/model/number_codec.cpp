#include "model/number_codec.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "backend/random.h"
#include "backend/require.h"
#include "backend/search.h"

namespace mdcrbm {
namespace {

// A value is a spike if it differs from it only by the rounding of ordinary arithmetic.
constexpr double kSameValue = 1e-13;
// With this many, a guide's step seldom holds the end of a span.
constexpr int kStepsPerSpan = 4;
constexpr int kMostGuided = 1 << 16;

void check(const NumberTable& table) {
  const std::size_t pieces = table.low.size();
  require(
      table.high.size() == pieces && table.share.size() == pieces && table.state.size() == pieces,
      "the tables of a numeric column differ in length");
  require(table.ladder >= 1 && table.ladder <= table.states &&
              table.states + table.codes.size() < kUnknown,
          "a numeric column has an impossible number of states");
  for (const double setting : {table.period, table.scale, table.step}) {
    require(std::isfinite(setting) && setting >= 0, "a period or grid is negative or not finite");
  }
  for (const double code : table.codes) require(std::isfinite(code), "a code is not finite");
  require(std::isfinite(table.origin) && (table.scale == 0) == (table.step == 0),
          "a numeric column has an impossible grid");
  for (std::size_t i = 0; i < pieces; ++i) {
    require(std::isfinite(table.high[i] - table.low[i]) && table.low[i] <= table.high[i] &&
                (i == 0 || table.high[i - 1] <= table.low[i]),
            "the pieces of a numeric column are out of order");
    require(table.share[i] > 0 && table.share[i] <= 1, "a piece has an impossible share");
    require(table.state[i] >= 0 && table.state[i] < table.states, "a piece belongs to no state");
  }
}

}  // namespace

NumberCodec::NumberCodec(NumberTable table) : table_(std::move(table)) {
  check(table_);
  index_pieces();
  index_spans();
  index_states();
  trim_spans();
}

// A value that was rounded out of its piece could lie in another state, such as the next day's.
void NumberCodec::trim_spans() {
  const double over_half = 0.5001 * grid();
  for (Span& span : spans_) {
    const double low = snap(span.low) < span.low ? snap(span.low) + over_half : span.low;
    const double high = snap(span.high) > span.high ? snap(span.high) - over_half : span.high;
    // An exact value stays as it is, and so does one so large that snapping overflows.
    if (!(span.low <= low && low < high && high <= span.high)) continue;
    span.low = low;
    span.high = high;
  }
}

void NumberCodec::index_pieces() {
  first_span_.assign(states() + 1, 0);
  for (const int state : table_.state) ++first_span_[state + 1];
  std::fill(first_span_.begin() + table_.states + 1, first_span_.end(), 1);
  std::partial_sum(first_span_.begin(), first_span_.end(), first_span_.begin());
  spans_.resize(table_.state.size());
  for (const double code : table_.codes) spans_.push_back({0, 1, 1, code, code});

  std::vector<int> next = first_span_;
  std::vector<double> totals(table_.states);
  for (std::size_t i = 0; i < table_.state.size(); ++i) {
    const int state = table_.state[i];
    const double from = totals[state];
    if (runs_.empty() || runs_.back().state != state) {
      runs_.push_back({state, from, 0, (table_.low[i] + table_.high[i]) / 2});
    }
    runs_.back().to = totals[state] += table_.share[i];
    spans_[next[state]++] = {from, totals[state], table_.share[i], table_.low[i], table_.high[i]};
  }
  for (const double total : totals) {
    require(std::abs(total - 1) < 1e-6, "the shares of a state do not sum to one");
  }
}

void NumberCodec::index_spans() {
  for (int state = 0; state < states(); ++state) {
    int at = first_span_[state];
    const int end = first_span_[state + 1];
    spans_[end - 1].to = std::numeric_limits<double>::infinity();
    int steps = 1;
    while (steps < std::min(end - at - 1, kMostGuided) * kStepsPerSpan) steps *= 2;
    guide_of_.push_back({guides_.size(), static_cast<double>(steps)});
    // The step after the last serves a uniform of 1.
    for (int step = 0; step <= steps; ++step) {
      while (spans_[at].to * steps <= step) ++at;
      guides_.push_back(at);
    }
  }
}

void NumberCodec::index_states() {
  centres_.assign(table_.states, 0);
  cosines_ = sines_ = centres_;
  for (std::size_t i = 0; i < table_.state.size(); ++i) {
    const int state = table_.state[i];
    const double middle = table_.low[i] + (table_.high[i] - table_.low[i]) / 2;
    centres_[state] += table_.share[i] * middle;
    if (table_.period == 0) continue;
    cosines_[state] += table_.share[i] * std::cos(kTurn * middle / table_.period);
    sines_[state] += table_.share[i] * std::sin(kTurn * middle / table_.period);
  }
  for (int state = 0; state < table_.states; ++state) {
    const double low = spans_[first_span_[state]].low;
    if (state >= table_.ladder) {
      require(state == table_.ladder || centres_[state - 1] < low, "spikes are out of order");
      spike_floors_.push_back(low - kSameValue * std::abs(low));
    } else if (state > 0) {
      const double below = spans_[first_span_[state] - 1].high;
      require(below <= low && centres_[state - 1] < centres_[state], "bins are out of order");
      edges_.push_back(below + (low - below) / 2);
    }
  }
}

double NumberCodec::wrap(double value) const {
  if (table_.period == 0) return value;
  const double wrapped =
      value - table_.period * std::floor((value - table_.origin) / table_.period);
  return wrapped < table_.origin + table_.period ? wrapped : table_.origin;
}

double NumberCodec::snap(double value) const {
  if (table_.scale == 0) return value;
  return std::rint(value * table_.scale / table_.step) * table_.step / table_.scale + 0.0;
}

NumberCodec::Cell NumberCodec::encode(double value) const {
  if (std::isnan(value)) return {kUnknown, 0};
  for (std::size_t code = 0; code < table_.codes.size(); ++code) {
    if (value == table_.codes[code]) return {static_cast<State>(table_.states + code), 0};
  }
  value = wrap(value);
  const int ladder = table_.ladder;
  const auto spike = count_at_most(spike_floors_.data(), table_.states - ladder, value) - 1;
  if (spike >= 0 && value - centres_[ladder + spike] <= kSameValue * std::abs(value)) {
    return {static_cast<State>(ladder + spike), 0};
  }

  const auto bin = count_at_most(edges_.data(), ladder - 1, value);
  const double offset = value - centres_[bin];
  const auto neighbour = bin + 2 * static_cast<std::int64_t>(offset > 0) - 1;
  double spacing = table_.period - (centres_[ladder - 1] - centres_[0]);
  if (neighbour >= 0 && neighbour < ladder) {
    spacing = std::abs(centres_[neighbour] - centres_[bin]);
  } else if (table_.period == 0 || spacing <= 0) {
    return {static_cast<State>(bin), 0};
  }
  return {static_cast<State>(bin), static_cast<float>(std::clamp(offset / spacing, -1.0, 1.0))};
}

// Surveys round their numbers, so most values have just been seen and need no search.
void NumberCodec::encode(const double* values, std::int64_t count, State* states,
                         float* leans) const {
  struct Seen {
    double value;
    Cell cell;
  };
  const int bits = count < 4096 ? 1 : 13;
  std::vector<Seen> recent(std::size_t{1} << bits, {std::nan(""), {}});
  for (std::int64_t i = 0; i < count; ++i) {
    std::uint64_t pattern = 0;
    std::memcpy(&pattern, values + i, sizeof pattern);
    Seen& seen = recent[scramble(pattern) >> (64 - bits)];
    if (seen.value != values[i]) seen = {values[i], encode(values[i])};
    states[i] = seen.cell.state;
    leans[i] = seen.cell.lean;
  }
}

inline const NumberCodec::Span& NumberCodec::span_at(State state, double uniform) const {
  const Guide& guide = guide_of_[state];
  const Span* span = &spans_[guides_[guide.first + static_cast<int>(uniform * guide.steps)]];
  span += static_cast<int>(span->to <= uniform);  // the likely step, without a branch
  while (span->to <= uniform) ++span;
  return *span;
}

inline double NumberCodec::within(const Span& span, double uniform) const {
  const double position = std::min((uniform - span.from) / span.share, 1.0);
  return round(span.low + position * (span.high - span.low));
}

double NumberCodec::decode(State state, double uniform) const {
  const Span& span = span_at(state, uniform > 0 ? std::min(uniform, 1.0) : 0);
  return span.low == span.high ? span.low : within(span, uniform);
}

// Exact values and ranges come in random order, so the ranges are put off rather than branched on.
void NumberCodec::decode(const State* states, std::int64_t count, Randomness randomness,
                         double* values) const {
  struct Range {
    const Span* span;
    double uniform;
    double* value;
  };
  constexpr std::int64_t kBlock = 256;
  std::array<double, kBlock> uniforms;
  std::array<Range, kBlock> ranges;
  for (std::int64_t first = 0; first < count; first += kBlock) {
    const std::int64_t size = std::min(kBlock, count - first);
    for (std::int64_t i = 0; i < size; ++i) {
      uniforms[i] =
          Random(randomness.seed, randomness.key(first + i), randomness.step).precise_uniform();
    }
    std::size_t waiting = 0;
    for (std::int64_t i = 0; i < size; ++i) {
      require(states[first + i] < guide_of_.size(), "a cell is not a state of its column");
      const Span& span = span_at(states[first + i], uniforms[i]);
      values[first + i] = span.low;
      ranges[waiting] = {&span, uniforms[i], values + first + i};
      waiting += static_cast<std::size_t>(span.low < span.high);
    }
    for (std::size_t i = 0; i < waiting; ++i) {
      *ranges[i].value = within(*ranges[i].span, ranges[i].uniform);
    }
  }
}

double NumberCodec::likelihood(double value) const {
  // Rounding leaves gaps between pieces, where a value is unlikely but not impossible.
  constexpr double kInAGap = 1e-9;
  value = wrap(value);
  const double noise = kSameValue * std::abs(value);
  const auto pieces = static_cast<std::int64_t>(table_.state.size());
  const auto i = count_at_most(table_.low.data(), pieces, value + noise) - 1;
  if (i < 0 || value - noise > table_.high[i]) return kInAGap;
  const double width = table_.high[i] - table_.low[i];
  if (width <= grid()) return table_.share[i];
  return table_.share[i] * (grid() > 0 ? grid() : 1) / width;
}

double NumberCodec::magnitude_mass(const float* probabilities) const {
  return std::accumulate(probabilities, probabilities + table_.states, 1e-300);
}

double NumberCodec::mean(const float* probabilities) const {
  const auto expect = [&](const std::vector<double>& values, double around) {
    double sum = 0;
    for (int state = 0; state < table_.states; ++state) {
      sum += probabilities[state] * (values[state] - around);
    }
    return around + sum / magnitude_mass(probabilities);
  };
  // Measuring from a state keeps single-precision probabilities from moving a large value.
  if (table_.period == 0) return expect(centres_, centres_[0]);
  return wrap(std::atan2(expect(sines_, 0), expect(cosines_, 0)) / kTurn * table_.period);
}

template <typename Level>
void NumberCodec::quantiles(const float* probabilities, std::size_t count, const Level& level,
                            double* out) const {
  std::size_t start = 0;
  if (table_.period > 0) {
    const double opposite = wrap(mean(probabilities) + table_.period / 2);
    while (start < runs_.size() && runs_[start].middle < opposite) ++start;
  }
  const double total = magnitude_mass(probabilities);
  double before = 0;
  for (std::size_t i = 0, done = 0; done < count; ++i) {
    const Run& run = runs_[start + i - (start + i < runs_.size() ? 0 : runs_.size())];
    const double probability = probabilities[run.state] / total;
    const double after = before + probability * (run.to - run.from);
    for (; done < count && (level(done) < after || i + 1 == runs_.size()); ++done) {
      const double inside =
          level(done) < after ? run.from + (level(done) - before) / probability : run.to;
      out[done] =
          decode(static_cast<State>(run.state), std::min(inside, std::nextafter(run.to, 0.0)));
    }
    before = after;
  }
}

void NumberCodec::quantiles(const float* probabilities, const std::vector<double>& levels,
                            double* out) const {
  for (auto first = levels.begin(); first != levels.end();) {
    const auto end = std::is_sorted_until(first, levels.end());
    const double* rising = &*first;
    const auto level = [&](std::size_t i) { return rising[i]; };
    quantiles(probabilities, end - first, level, out + (first - levels.begin()));
    first = end;
  }
}

void NumberCodec::even_quantiles(const float* probabilities, std::vector<double>& out) const {
  const auto middle = [&](std::size_t i) {
    return (static_cast<double>(i) + 0.5) / static_cast<double>(out.size());
  };
  quantiles(probabilities, out.size(), middle, out.data());
}

}  // namespace mdcrbm
