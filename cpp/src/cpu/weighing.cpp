#include "cpu/weighing.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace mdcrbm::cpu {
namespace {

// Groups times states that one average may read, and the fewest groups that it rests on.
constexpr int kAverageBudget = 24000;
constexpr int kFewestGroups = 128;
constexpr std::size_t kMostRememberedChunks = 1 << 15;

/// Of the masses exp(score - peak).
struct Moments {
  float peak;
  float sum;
  float squares;
};

Moments moments_of(const std::vector<float>& scores) {
  const int size = static_cast<int>(scores.size());
  Floats peak = load(scores.data());
  for (int k = kLanes; k < size; k += kLanes) peak = max(peak, load(&scores[k]));
  peak = splat(max_of(peak));
  Floats sum = splat(0);
  Floats squares = splat(0);
  for (int k = 0; k < size; k += kLanes) {
    const Floats mass = exp(load(&scores[k]) - peak);
    sum = sum + mass;
    squares = multiply_add(mass, mass, squares);
  }
  return {max_of(peak), sum_of(sum), sum_of(squares)};
}

}  // namespace

Weighing::Weighing(const Prepared& model)
    : model_(model), members_(model.padded_candidates()), starts_(kStarts) {
  scores_.reserve(model.padded_candidates());
  priorities_.reserve(model.padded_candidates());
  ranked_.reserve(kStarts + 1);
  groups_.reserve(model.padded_candidates() / kChains);
}

void Weighing::score(const Row& row, int chunk, float* out) {
  const Candidates& candidates = model_.candidates();
  const int first = chunk * kCandidateChunk;
  std::copy_n(candidates.log_weights.data() + first, kCandidateChunk, out);
  row.for_each_known(model_.network, [&](int column, int state, float share) {
    const int overall = model_.network.spans[column].first + state;
    add_scaled(out, row_of(candidates.log_likelihoods, overall) + first, share, kCandidateChunk);
  });
  for (int column = 0; column < model_.network.columns(); ++column) {
    if (row.mask(column) == nullptr) continue;
    add_scaled(out, masked(row, column, chunk), 1, kCandidateChunk);
  }
}

const float* Weighing::masked(const Row& row, int column, int chunk) {
  const float* mask = row.mask(column);
  float* out = fresh_.data();
  if (remembers_ && row.stride > 1) {
    if (remembered_.size() == kMostRememberedChunks) forget();
    const auto [entry, is_new] = remembered_.try_emplace({mask, chunk});
    out = entry->second.data();
    if (!is_new) return out;
  }
  const Span& span = model_.network.spans[column];
  std::array<Floats, kCandidateChunk / kLanes> allowed;
  allowed.fill(splat(std::numeric_limits<float>::min()));
  for (int state = 0; state < span.size; ++state) {
    if (mask[state] <= kExcluded) continue;
    const float* from = row_of(model_.candidates().log_likelihoods, span.first + state) +
                        std::ptrdiff_t{chunk} * kCandidateChunk;
    for (std::size_t i = 0; i < allowed.size(); ++i) {
      allowed[i] = allowed[i] + exp(load(from + i * kLanes) + splat(mask[state]));
    }
  }
  for (std::size_t i = 0; i < allowed.size(); ++i) store(out + i * kLanes, log(allowed[i]));
  return out;
}

Weighing::Choice Weighing::choose_one(const Row& row, Random& random) {
  const int chunks = model_.candidates().chunks;
  int known = 0;
  for (int column = 0; column < model_.network.columns(); ++column) {
    known += static_cast<int>(row.state(column) != kUnknown);
  }
  const int most_chunks = std::clamp(maths::kMostReads / std::max(known, 1), 1, chunks);
  const int first_chunk = random.below(chunks);
  // The scores of the chunk that is chosen so far wait in `priorities_`.
  scores_.resize(kCandidateChunk);
  priorities_.resize(kCandidateChunk);

  int chosen = 0;
  float among = 0;
  double peak = std::numeric_limits<float>::lowest();
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < most_chunks && among < maths::kEnoughCandidates; ++i) {
    const int chunk = (first_chunk + i) % chunks;
    score(row, chunk, scores_.data());
    const Moments own = moments_of(scores_);
    const double lower = std::exp(-std::abs(peak - own.peak));
    const double old_scale = own.peak > peak ? lower : 1;
    const double scale = own.peak > peak ? 1 : lower;
    peak = std::max<double>(peak, own.peak);
    sum = sum * old_scale + own.sum * scale;
    squares = squares * old_scale * old_scale + own.squares * scale * scale;
    among = static_cast<float>(sum * sum / squares);
    if (random.precise_uniform() * sum < own.sum * scale) {
      chosen = chunk;
      scores_.swap(priorities_);
    }
  }
  members_.assign(priorities_.data(), kCandidateChunk);
  return {chosen * kCandidateChunk + members_.draw(random.uniform()), among};
}

float Weighing::weigh(const Row& row) {
  const int size = model_.candidates().chunks * kCandidateChunk;
  scores_.resize(size);
  for (int first = 0; first < size; first += kCandidateChunk) {
    score(row, first / kCandidateChunk, &scores_[first]);
  }
  members_.assign(scores_.data(), size);
  return members_.total() * members_.total() /
         Eigen::Map<const Vector>(members_.mass(), size).square().sum();
}

void Weighing::rank(const float* values, int count) {
  const auto higher = [](const Ranked& a, const Ranked& b) { return a.value > b.value; };
  ranked_.assign(count, {std::numeric_limits<float>::lowest(), 0});
  for (int first = 0; first < static_cast<int>(scores_.size()); first += kLanes) {
    if (max_of(load(values + first)) <= ranked_.back().value) continue;
    for (int member = first; member < first + kLanes; ++member) {
      const Ranked entry{values[member], member};
      if (!higher(entry, ranked_.back())) continue;
      ranked_.pop_back();
      ranked_.insert(std::upper_bound(ranked_.begin(), ranked_.end(), entry, higher), entry);
    }
  }
}

void Weighing::soften() {
  rank(scores_.data(),
       static_cast<int>(std::min<std::int64_t>(maths::kSoftened, model_.pool_size())));
  const float power = maths::softening(members_.peak() - ranked_.back().value);
  if (power == 1) return;
  float before = 0;
  float after = 0;
  for (const Ranked& best : ranked_) {
    before += std::exp(best.value - members_.peak());
    after += std::exp(power * (best.value - members_.peak()));
  }
  const float level = members_.peak() + std::log(before / after);
  for (const Ranked& best : ranked_)
    scores_[best.member] = level + power * (best.value - members_.peak());
  members_.assign(scores_.data(), static_cast<int>(scores_.size()));
}

// Priority sampling (Duffield, Lund and Thorup): keep the members with the highest mass over a
// fixed uniform, and raise their masses to the first priority that was left out.
std::array<Weighing::Start, kStarts> Weighing::choose_starts() {
  soften();
  const Vector& luck = model_.candidates().luck;
  const float* mass = members_.mass();
  priorities_.resize(luck.size());
  Vector::Map(priorities_.data(), luck.size()) = luck * Vector::Map(mass, luck.size());
  rank(priorities_.data(), kStarts + 1);
  const float least = std::max(ranked_.back().value, std::numeric_limits<float>::min());
  std::array<float, kStarts> logits{};
  for (int i = 0; i < kStarts; ++i) logits[i] = std::log(std::max(mass[ranked_[i].member], least));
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
  const float* luck = model_.candidates().luck.data();
  const float threshold = members_.total() / static_cast<float>(budget);
  float total = 0;
  groups_.clear();
  for (int first = 0; first < static_cast<int>(scores_.size()); first += kChains) {
    const float mass = Eigen::Array<float, 1, kChains>::Map(members_.mass() + first).sum();
    if (mass * luck[first] < threshold) continue;
    groups_.push_back({first, std::max(threshold / mass, 1.0F)});
    total += std::max(threshold, mass);
  }
  for (Group& group : groups_) group.scale /= total;
}

void Weighing::add_probabilities(const Row& row, float weight, float* out) {
  const Span& span = model_.network.spans[row.hidden_column];
  const float* mask = row.mask(row.hidden_column);
  const auto is_open = [](float limit) { return limit > kExcluded; };
  const auto open = mask != nullptr ? std::count_if(mask, mask + span.size, is_open) : span.size;
  thin(std::max(kAverageBudget / static_cast<int>(open), kFewestGroups));
  // A member's states are normalised within the mask.
  priorities_.assign(scores_.size(), 0);
  for (int chunk = 0; mask != nullptr && chunk < model_.candidates().chunks; ++chunk) {
    std::copy_n(masked(row, row.hidden_column, chunk), kCandidateChunk,
                &priorities_[static_cast<std::size_t>(chunk) * kCandidateChunk]);
  }
  const float* mass = members_.mass();
  for (int state = 0; state < span.size; ++state) {
    if (mask != nullptr && !is_open(mask[state])) continue;
    const float* log_likelihoods = row_of(model_.candidates().log_likelihoods, span.first + state);
    const Floats limit = splat(mask != nullptr ? mask[state] : 0);
    Floats sum = splat(0);
    for (const Group& group : groups_) {
      for (int member = group.first; member < group.first + kChains; member += kLanes) {
        const Floats share = load(mass + member) * splat(group.scale);
        const Floats logit = load(log_likelihoods + member) + limit - load(&priorities_[member]);
        sum = multiply_add(share, exp(logit), sum);
      }
    }
    out[state] += weight * sum_of(sum);
  }
}

void Weighing::add_activations(float weight, float* out) {
  thin(2 * kFewestGroups);
  const int bytes = bytes_for(model_.network.hidden);
  for (const Group& group : groups_) {
    for (int member = group.first; member < group.first + kChains; ++member) {
      const float share = weight * group.scale * members_.mass()[member];
      if (share == 0) continue;
      for_each_bit(model_.member(member), nullptr, bytes, [&](int unit) { out[unit] += share; });
    }
  }
}

}  // namespace mdcrbm::cpu
