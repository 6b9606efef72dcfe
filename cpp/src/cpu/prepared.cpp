#include "cpu/prepared.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "backend/platform.h"

namespace mdcrbm::cpu {
namespace {

constexpr float kAbsent = -1e30F;

}  // namespace

Prepared::Prepared(Shape shape, Parameters parameters, Pool pool)
    : network(shape, parameters),
      downward(network, pool),
      bits_(pool.bits, pool.bits + pool.size * bytes_for(shape.hidden)),
      weights_(pool.weights, pool.weights + pool.size),
      aliases_(maths::aliases_of(pool)),
      thin_pool_(maths::is_thin(pool)) {}

void Prepared::require_pool() const {
  if (weights_.empty()) throw std::logic_error("this query needs a pool of latent states");
}

// The pool outgrows the near caches, so all chains ask for their memory before any waits for it.
BySlot<const std::uint8_t*> Prepared::draw_members(Random* random, int count) const {
  require_pool();
  BySlot<int> slots{};
  for (int i = 0; i < count; ++i) {
    slots[i] = random[i].below(static_cast<int>(pool_size()));
    platform::prefetch(&aliases_[slots[i]]);
    platform::prefetch(member(slots[i]));
  }
  BySlot<const std::uint8_t*> members{};
  for (int i = 0; i < count; ++i) {
    const maths::Alias alias = aliases_[slots[i]];
    members[i] = member(random[i].uniform() < alias.own_share ? slots[i] : alias.other);
    platform::prefetch(members[i]);
  }
  return members;
}

const Candidates& Prepared::candidates() const {
  require_pool();
  std::call_once(candidates_built_, [this] { build_candidates(); });
  return candidates_;
}

void Prepared::build_candidates() const {
  const int count = maths::candidate_count(pool_size(), network.states);
  const int padded = padded_candidates();
  candidates_.chunks = padded / kCandidateChunk;
  candidates_.log_weights = Vector::Constant(padded, kAbsent);
  candidates_.luck = Vector::Zero(padded);
  // The odd row length keeps the strided writes below out of a single cache set.
  candidates_.log_likelihoods = Matrix::Zero(network.states, padded + kChains);

  Downward pass(network, downward);
  Random random(0, 0, 0);
  for (int first = 0; first < count; first += kChains) {
    const Selection selection = Selection::first(std::min(kChains, count - first));
    for (const int chain : selection) pass.load(chain, member(first + chain));
    pass.condition(0, network.columns(), selection);
    for (const int chain : selection) {
      candidates_.log_weights[first + chain] = std::log(weights_[first + chain]);
      candidates_.luck[first + chain] = 1 / (1 - random.uniform());
    }
    for (int column = 0; column < network.columns(); ++column) {
      const Span& span = network.spans[column];

      auto table =
          candidates_.log_likelihoods.block(span.first, first, span.size, selection.size());
      Softmax& softmax = pass.logits(column, selection);
      table = Eigen::Map<const Matrix>(softmax.values(0), span.size, kChains)
                  .leftCols(selection.size());
      softmax.normalise(span.size, selection.size());
      const Vector normalisers = Vector::Map(softmax.peak(), selection.size()) +
                                 Vector::Map(softmax.total(), selection.size()).log();
      table.rowwise() -= normalisers;
    }
  }
}

}  // namespace mdcrbm::cpu
