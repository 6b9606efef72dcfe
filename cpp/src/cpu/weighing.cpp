#include "cpu/weighing.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "cpu/tile.h"

namespace mdcrbm::cpu {
namespace {

// Groups times states that one average may read, and the fewest groups that it rests on.
constexpr int kAverageBudget = 12000;
constexpr int kFewestGroups = 128;
constexpr int kGroupPackets = kGroup / kLanes;
// No cue counts as less than this, so that a float has room for the product of a pass.
constexpr float kLeastCue = 1e-9F;
constexpr int kCuesPerPass = 4;
constexpr int kRankedParts = 256;
/// The groups that are kept lie too far apart for the processor to foresee.
constexpr std::size_t kGroupsAhead = 8;

/// `masses` times a cue.
inline Group times(Group masses, const Evidence::Mix& mix, int first) {
  const Group own = load_group(mix.rows[0], first);
  const Floats factor = splat(mix.factors[0]);
  if (mix.rows[1] == nullptr) {
    MDCRBM_UNROLL
    for (int k = 0; k < kGroupPackets; ++k) {
      masses[k] = masses[k] * multiply_add(factor, own[k], splat(kLeastCue));
    }
    return masses;
  }
  const Group other = load_group(mix.rows[1], first);
  MDCRBM_UNROLL
  for (int k = 0; k < kGroupPackets; ++k) {
    const Floats rest = multiply_add(splat(mix.factors[1]), other[k], splat(kLeastCue));
    masses[k] = masses[k] * multiply_add(factor, own[k], rest);
  }
  return masses;
}

/// The place at which the running sum passes `position`. It is never one without mass.
int locate(const float* masses, int size, float position) {
  int at = 0;
  for (; at + kGroup < size; at += kGroup) {
    const float mass = sum_of(load_strip<kGroupPackets>(masses + at));
    if (position < mass) break;
    position -= mass;
  }
  for (const int last = at + kGroup - 1; at < last && position >= masses[at]; ++at) {
    position -= masses[at];
  }
  while (at > 0 && masses[at] == 0) --at;
  return at;
}

}  // namespace

Weighing::Weighing(const Prepared& model, Downward& spare)
    : model_(model),
      spare_(spare),
      evidence_(model, spare),
      size_(model.weighed()),
      masses_(size_),
      shares_(size_),
      starts_(kStarts),
      sums_(model.network.most_states) {
  ranked_.reserve(kStarts + 1);
  kept_.reserve(size_ / kGroup);
  open_.reserve(model.network.most_states);
}

Weighing::Moments Weighing::multiply(const Halves* weights, const Evidence::Mix* mixes, int count,
                                     float scale, int first, int size, float* masses) {
  Floats peak = splat(0);
  Floats sum = peak;
  Floats squares = peak;
  for (int at = 0; at < size; at += kGroup) {
    Group mass;
    if (weights != nullptr) {
      mass = load_group(weights, first + at);
    } else {
      MDCRBM_UNROLL
      for (std::ptrdiff_t k = 0; k < kGroupPackets; ++k) {
        mass[k] = load(masses + at + k * kLanes) * splat(scale);
      }
    }
    for (int i = 0; i < count; ++i) mass = times(mass, mixes[i], first + at);
    MDCRBM_UNROLL
    for (std::ptrdiff_t k = 0; k < kGroupPackets; ++k) store(masses + at + k * kLanes, mass[k]);
    Floats own_peak = mass[0];
    Floats own_sum = mass[0];
    Floats own_squares = mass[0] * mass[0];
    MDCRBM_UNROLL
    for (int k = 1; k < kGroupPackets; ++k) {
      own_peak = max(own_peak, mass[k]);
      own_sum = own_sum + mass[k];
      own_squares = multiply_add(mass[k], mass[k], own_squares);
    }
    peak = max(peak, own_peak);
    sum = sum + own_sum;
    squares = squares + own_squares;
  }
  return {0, max_of(peak), sum_of(sum), sum_of(squares)};
}

Weighing::Moments Weighing::score(int first_chunk, int end_chunk, float* out) {
  const int first = first_chunk * kCandidateChunk;
  const int size = end_chunk * kCandidateChunk - first;
  const Halves* weights = model_.candidates().weights();
  auto cue = evidence_.cues().begin();
  const auto end = evidence_.cues().end();
  Moments moments{0, 1, 0, 0};
  // Small masses take a pass with no cues, so that their squares do not vanish.
  do {
    std::array<Evidence::Mix, kCuesPerPass> mixes{};
    int count = 0;
    while (count < kCuesPerPass && cue != end) {
      mixes[count++] = evidence_.mix_of(*cue++, first_chunk, end_chunk);
    }
    const float log_unit = moments.log_unit + std::log(moments.peak);
    moments = multiply(std::exchange(weights, nullptr), mixes.data(), count, 1 / moments.peak,
                       first, size, out);
    moments.log_unit = log_unit;
  } while (moments.peak > 0 && (cue != end || moments.peak < kLeastCue));
  return moments;
}

Weighing::Choice Weighing::choose_one(const Row& row, Random& random) {
  evidence_.read(row);
  const std::optional<Choice> exact = evidence_.draw(random);
  return exact ? *exact : choose_among_chunks(random);
}

Weighing::Choice Weighing::choose_among_chunks(Random& random) {
  const int chunks = size_ / kCandidateChunk;
  const auto& cues = evidence_.cues();
  const auto is_cell = [](const Evidence::Cue& cue) { return cue.mask < 0; };
  const auto known = static_cast<int>(std::count_if(cues.begin(), cues.end(), is_cell));
  const int most_chunks = std::clamp(maths::kMostReads / std::max(known, 1), 1, chunks);
  const int first_chunk = random.below(chunks);

  int chosen = 0;
  float chosen_sum = 0;
  float among = 0;
  double log_unit = std::numeric_limits<float>::lowest();
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < most_chunks && among < maths::kEnoughCandidates; ++i) {
    const int chunk = (first_chunk + i) % chunks;
    const Moments own = score(chunk, chunk + 1, masses_.data());
    if (own.peak == 0) continue;
    const double lower =
        log_unit == own.log_unit ? 1 : std::exp(-std::abs(log_unit - own.log_unit));
    const double old_scale = own.log_unit > log_unit ? lower : 1;
    const double scale = own.log_unit > log_unit ? 1 : lower;
    log_unit = std::max<double>(log_unit, own.log_unit);
    sum = sum * old_scale + own.sum * scale;
    squares = squares * old_scale * old_scale + own.squares * scale * scale;
    among = static_cast<float>(sum * sum / squares);
    if (random.precise_uniform() * sum < own.sum * scale) {
      chosen = chunk;
      chosen_sum = own.sum;
      masses_.swap(shares_);
    }
  }
  const int place =
      chosen_sum > 0 ? locate(shares_.data(), kCandidateChunk, random.uniform() * chosen_sum) : 0;
  return {chosen * kCandidateChunk + place, maths::sweeps_after_choice(among)};
}

float Weighing::weigh(const Row& row) {
  evidence_.read(row);
  const Moments moments = score(0, size_ / kCandidateChunk, masses_.data());
  total_ = moments.sum;
  return moments.sum * moments.sum / moments.squares;
}

void Weighing::rank(const float* values, int count) {
  const auto higher = [](const Ranked& a, const Ranked& b) { return a.value > b.value; };
  // The best of each of many parts give a bar that few other values pass.
  std::array<float, kRankedParts> best{};
  for (int first = 0; first < size_; first += kRankedParts) {
    for (int i = 0; i < kRankedParts; i += kLanes) {
      store(&best[i], max(load(&best[i]), load(values + first + i)));
    }
  }
  std::nth_element(best.begin(), best.end() - count, best.end());
  ranked_.assign(count, {std::nextafter(*(best.end() - count), 0.0F), 0});
  for (int first = 0; first < size_; first += kGroup) {
    if (max_of(load_strip<kGroupPackets>(values + first)) <= ranked_.back().value) continue;
    for (int member = first; member < first + kGroup; ++member) {
      const Ranked entry{values[member], member};
      if (!higher(entry, ranked_.back())) continue;
      ranked_.pop_back();
      ranked_.insert(std::upper_bound(ranked_.begin(), ranked_.end(), entry, higher), entry);
    }
  }
}

void Weighing::soften() {
  rank(masses_.data(), maths::kSoftened);
  while (!ranked_.empty() && ranked_.back().value == 0) ranked_.pop_back();
  if (ranked_.empty()) return;
  const float peak = ranked_.front().value;
  const float power = maths::softening(std::log(peak) - std::log(ranked_.back().value));
  if (power == 1) return;
  float before = 0;
  float after = 0;
  for (Ranked& best : ranked_) {
    before += best.value;
    after += best.value = std::exp(power * (std::log(best.value) - std::log(peak)));
  }
  for (const Ranked& best : ranked_) masses_[best.member] = best.value * before / after;
}

// Priority sampling (Duffield, Lund and Thorup): keep the members with the highest mass over a
// fixed uniform, and raise their masses to the first priority that was left out.
std::array<Weighing::Start, kStarts> Weighing::choose_starts() {
  soften();
  shares_ = model_.candidates().luck() * masses_;
  rank(shares_.data(), kStarts + 1);
  const float least = std::max(ranked_.back().value, std::numeric_limits<float>::min());
  std::array<float, kStarts> logits{};
  for (int i = 0; i < kStarts; ++i) {
    logits[i] = std::log(std::max(ranked_[i].value > 0 ? masses_[ranked_[i].member] : 0, least));
  }
  starts_.assign(logits.data(), kStarts);

  // Chains go where the weight is: a heavy member gets several, and a negligible one none.
  std::array<int, kStarts> source{};
  std::array<int, kStarts> copies{};
  std::array<Start, kStarts> starts{};
  for (int chain = 0; chain < kStarts; ++chain) {
    source[chain] = starts_.draw((static_cast<float>(chain) + 0.5F) / kStarts);
    starts[chain] = {ranked_[source[chain]].member, copies[source[chain]]++, 0};
  }
  float total = 0;
  for (int chain = 0; chain < kStarts; ++chain) {
    const int i = source[chain];
    total += starts[chain].weight = starts_.mass()[i] / static_cast<float>(copies[i]);
  }
  for (Start& start : starts) start.weight /= total;
  return starts;
}

// Priority sampling again, at a set threshold: a light group is kept by luck and then scaled up.
void Weighing::thin(int budget) {
  const float* luck = model_.candidates().luck().data();
  const float threshold = total_ / static_cast<float>(budget);
  kept_.clear();
  for (int first = 0; first < size_; first += kGroup) {
    const Group masses = load_strip<kGroupPackets>(&masses_[first]);
    const float mass = sum_of(masses);
    if (mass * luck[first] < threshold) continue;
    Group shares = zero_strip<kGroupPackets>();
    add_scaled(shares, masses, std::max(threshold / mass, 1.0F) / total_);
    store(&shares_[first], shares);
    kept_.push_back(first);
  }
}

template <int States>
void Weighing::sum_fits(const int* states, const float* shares, float* out) const {
  const Candidates& candidates = model_.candidates();
  std::array<const Halves*, States> rows;
  for (int i = 0; i < States; ++i) rows[i] = candidates.fits(states[i]);
  Strip<States> sums = zero_strip<States>();
  for (std::size_t place = 0; place < kept_.size(); ++place) {
    const int first = kept_[place];
    const int ahead = kept_[std::min(place + kGroupsAhead, kept_.size() - 1)];
    const Group share = load_strip<kGroupPackets>(shares + first);
    MDCRBM_UNROLL
    for (int i = 0; i < States; ++i) {
      platform::prefetch(rows[i] + ahead / 2);
      const Group fits = load_group(rows[i], first);
      Floats sum = share[0] * fits[0];
      MDCRBM_UNROLL
      for (int k = 1; k < kGroupPackets; ++k) sum = multiply_add(share[k], fits[k], sum);
      sums[i] = sums[i] + sum;
    }
  }
  for (int i = 0; i < States; ++i) out[i] = sum_of(sums[i]);
}

void Weighing::add_probabilities(const Row& row, float weight, float* out) {
  const Candidates& candidates = model_.candidates();
  const int column = row.hidden_column;
  const Span& span = model_.network.spans[column];
  candidates.prepare(column, spare_);
  const auto& cues = evidence_.cues();
  const auto mask = std::find_if(cues.begin(), cues.end(),
                                 [&](const Evidence::Cue& cue) { return cue.column == column; });
  const bool is_masked = mask != cues.end();
  const int open = is_masked ? mask->size : span.size;
  open_.clear();
  for (int i = 0; i < open; ++i) open_.push_back(is_masked ? mask->terms[i].state : span.first + i);

  const int budget = std::max(kAverageBudget / open, kFewestGroups);
  const bool takes_all = 2 * budget * kGroup >= size_ && !is_masked;
  if (takes_all) {
    kept_.resize(size_ / kGroup);
    for (int i = 0; i < size_ / kGroup; ++i) kept_[i] = i * kGroup;
  } else {
    thin(budget);
  }
  // A member's states are normalised within the mask.
  if (is_masked) {
    Group ones;
    ones.fill(splat(1));
    const Evidence::Mix mix = evidence_.mix_of(*mask, 0, size_ / kCandidateChunk);
    for (const int first : kept_) {
      const Group within = times(ones, mix, first);
      for (int k = 0, at = first; k < kGroupPackets; ++k, at += kLanes) {
        store(&shares_[at], load(&shares_[at]) / within[k]);
      }
    }
  }
  const float* shares = takes_all ? masses_.data() : shares_.data();
  for_tiles<4>(open * kLanes, [&](auto states, int from) {
    sum_fits<decltype(states)::value>(&open_[from / kLanes], shares, &sums_[from / kLanes]);
  });
  const auto chance_of = [&](int i) {
    return sums_[i] * (is_masked ? mask->terms[i].factor : candidates.summary(open_[i]).scale);
  };
  double total = std::numeric_limits<double>::min();
  for (int i = 0; i < open; ++i) total += chance_of(i);
  for (int i = 0; i < open; ++i) {
    out[open_[i] - span.first] += weight * static_cast<float>(chance_of(i) / total);
  }
}

void Weighing::add_activations(float weight, float* out) {
  thin(kFewestGroups);
  float total = 0;
  for (const int first : kept_) total += sum_of(load_strip<kGroupPackets>(&shares_[first]));
  const int bytes = bytes_for(model_.network.hidden);
  for (const int first : kept_) {
    for (int member = first; member < first + kGroup; ++member) {
      const float share = weight / total * shares_[member];
      if (share < maths::kNegligible) continue;
      for_each_bit(model_.member(member), nullptr, bytes, [&](int unit) { out[unit] += share; });
    }
  }
}

}  // namespace mdcrbm::cpu
