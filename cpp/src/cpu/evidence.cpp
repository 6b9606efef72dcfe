#include "cpu/evidence.h"

#include <algorithm>
#include <cmath>

#include "cpu/tile.h"

namespace mdcrbm::cpu {
namespace {

constexpr int kRememberedMasks = 384;
constexpr int kRememberedTerms = 1 << 17;
/// A draw that succeeds within n tries shows that about one in n of the members that suit its
/// rarest cue suit the whole row. With this many, and a cue that the pool is trusted for, it needs
/// no sweep.
constexpr float kPlenty = 64;
constexpr float kMostFitsRead = 1024;
/// A draw is not begun if it would succeed more rarely than this, were the cues independent.
constexpr float kLeastChance = 0.05F;

}  // namespace

Evidence::Evidence(const Prepared& model, Downward& spare)
    : model_(model),
      spare_(spare),
      weighed_(model.weighed()),
      sums_(kRememberedMasks + model.network.columns(), weighed_ / 2 + kGroupWords) {
  cues_.reserve(model.network.columns());
  cell_terms_.reserve(std::size_t{2} * model.network.columns());
  mask_terms_.reserve(kRememberedTerms + model.network.states);
  masks_.reserve(sums_.rows());
}

void Evidence::forget() {
  for (Mask& mask : masks_) mask.seen_at = nullptr;
}

void Evidence::read(const Row& row) {
  if (candidates_ == nullptr) candidates_ = &model_.candidates();
  if (masks_.size() > kRememberedMasks || mask_terms_.size() > kRememberedTerms) {
    masks_.clear();
    mask_terms_.clear();
  }
  cues_.clear();
  cell_terms_.clear();
  for (int column = 0; column < model_.network.columns(); ++column) {
    if (row.state(column) != kUnknown) {
      cues_.push_back(cue_of_cell(row, column));
    } else if (const float* mask = row.mask(column)) {
      cues_.push_back(cue_of_mask(mask, column));
    }
  }
}

Evidence::Cue Evidence::finish(std::vector<Term>& terms, std::size_t first, int column) const {
  Cue cue{&terms[first], static_cast<int>(terms.size() - first), 0, 0, column, -1};
  float noise = 0;
  for (std::size_t i = first; i < terms.size(); ++i) {
    const Candidates::Summary& summary = candidates_->summary(terms[i].state);
    noise += terms[i].factor * summary.mean / summary.members;
    terms[i].share = cue.mean += terms[i].factor * summary.mean;
    terms[i].factor /= summary.peak;
  }
  cue.members = cue.mean / noise;
  return cue;
}

// A number between two bins gets the same mix of what each bin alone would.
Evidence::Cue Evidence::cue_of_cell(const Row& row, int column) {
  candidates_->prepare(column, spare_);
  const int first = model_.network.spans[column].first;
  const int own = first + row.state(column);
  const float lean = std::abs(row.lean(column));
  const std::size_t start = cell_terms_.size();
  cell_terms_.push_back({own, 1, 0});
  if (lean > 0) {
    const int other = first + row.neighbour(model_.network, column);
    const float kept = (1 - lean) * candidates_->summary(other).mean;
    const float moved = lean * candidates_->summary(own).mean;
    cell_terms_.back().factor = kept / (kept + moved);
    cell_terms_.push_back({other, moved / (kept + moved), 0});
  }
  return finish(cell_terms_, start, column);
}

Evidence::Cue Evidence::cue_of_mask(const float* mask, int column) {
  for (const Mask& each : masks_) {
    if (each.seen_at == mask && each.cue.column == column) return each.cue;
  }
  const Span& span = model_.network.spans[column];
  const std::uint64_t hash = hash_of(mask, span.size) + scramble(column);
  for (Mask& each : masks_) {
    if (each.hash != hash) continue;
    each.seen_at = mask;
    return each.cue;
  }

  candidates_->prepare(column, spare_);
  const float best = *std::max_element(mask, mask + span.size);
  const auto most_of = [&](int k) {
    const Candidates::Summary& summary = candidates_->summary(span.first + k);
    const double limit = mask[k] == best ? 1 : std::exp(mask[k] - best);
    return limit * std::max(summary.scale * summary.peak, 1e-30);
  };
  const std::size_t start = mask_terms_.size();
  double bound = 0;
  for (int k = 0; k < span.size; ++k) {
    if (mask[k] <= kExcluded && mask[k] != best) continue;
    mask_terms_.push_back({span.first + k, static_cast<float>(most_of(k)), 0});
    bound += mask_terms_.back().factor;
  }
  for (std::size_t i = start; i < mask_terms_.size(); ++i) {
    mask_terms_[i].factor /= static_cast<float>(std::min(bound, 1.0));
  }
  Cue cue = finish(mask_terms_, start, column);
  cue.mask = static_cast<int>(masks_.size());
  masks_.push_back({hash, mask, cue, 0});
  return cue;
}

Evidence::Mix Evidence::mix_of(const Cue& cue, int first_chunk, int end_chunk) {
  const Term* terms = cue.terms;
  if (cue.size == 1) return {{candidates_->fits(terms[0].state), nullptr}, {terms[0].factor, 0}};
  if (cue.size == 2) {
    return {{candidates_->fits(terms[0].state), candidates_->fits(terms[1].state)},
            {terms[0].factor, terms[1].factor}};
  }
  Halves* row = row_of(sums_, cue.mask);
  for (int chunk = first_chunk; chunk < end_chunk; ++chunk) {
    std::uint64_t& summed = masks_[cue.mask].summed;
    if ((summed >> chunk & 1U) != 0) continue;
    summed |= std::uint64_t{1} << chunk;
    const int first = chunk * kCandidateChunk;
    std::array<Group, kCandidateChunk / kGroup> sums;
    sums.fill(zero_strip<kGroup / kLanes>());
    for (const Term* term = terms; term != terms + cue.size; ++term) {
      const Halves* fits = candidates_->fits(term->state);
      for (int i = 0; i < kCandidateChunk; i += kGroup) {
        add_scaled(sums[i / kGroup], load_group(fits, first + i), term->factor);
      }
    }
    for (int i = 0; i < kCandidateChunk; i += kGroup) store_group(row, first + i, sums[i / kGroup]);
  }
  return {{row, nullptr}, {1, 0}};
}

float Evidence::value_of(const Cue& cue, int member) {
  if (cue.size > 2 && member < weighed_) {
    const int chunk = member / kCandidateChunk;
    return number_at(mix_of(cue, chunk, chunk + 1).rows[0], member);
  }
  float value = 0;
  for (const Term* term = cue.terms; term != cue.terms + cue.size; ++term) {
    value += term->factor * number_at(candidates_->fits(term->state), member);
  }
  return value;
}

// Rejection sampling. The rarest cue proposes members from its lists, and the others accept them.
// The number of tries says nothing of the member that is accepted, so giving up adds no bias.
std::optional<Evidence::Choice> Evidence::draw(Random& random) {
  const auto rarest = std::min_element(cues_.begin(), cues_.end(),
                                       [](const Cue& a, const Cue& b) { return a.mean < b.mean; });
  if (rarest == cues_.end() || rarest->members < maths::kEnoughCandidates) return std::nullopt;
  float chance = 1;
  int reads = 1;
  for (const Cue& cue : cues_) {
    if (&cue == &*rarest) continue;
    chance *= cue.mean;
    reads += cue.size;
  }
  const float tries = std::min(rarest->members / maths::kEnoughCandidates,
                               kMostFitsRead / static_cast<float>(reads));
  if (tries * chance < kLeastChance) return std::nullopt;

  const Term* term = rarest->terms;
  Candidates::List list = candidates_->list(term->state);
  for (int attempt = 1; attempt <= static_cast<int>(tries); ++attempt) {
    if (rarest->size > 1) {
      term = std::upper_bound(rarest->terms, rarest->terms + rarest->size - 1,
                              random.uniform() * rarest->mean,
                              [](float position, const Term& own) { return position < own.share; });
      list = candidates_->list(term->state);
    }
    const int member = list.members[random.below(list.size)];
    const float needed = random.uniform();
    float value = 1;
    for (auto cue = cues_.begin(); cue != cues_.end() && value > needed; ++cue) {
      if (cue != rarest) value *= value_of(*cue, member);
    }
    if (value <= needed) continue;
    const bool is_plenty = maths::trust_in(rarest->members) == 1 &&
                           rarest->members >= kPlenty * static_cast<float>(attempt);
    return Choice{member, is_plenty ? 0 : maths::sweeps_after_choice(maths::kEnoughCandidates)};
  }
  return std::nullopt;
}

}  // namespace mdcrbm::cpu
