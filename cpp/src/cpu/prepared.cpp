#include "cpu/prepared.h"

#include <stdexcept>

#include "backend/platform.h"

namespace mdcrbm::cpu {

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
  candidates_built_.run(
      [this] { candidates_.emplace(network, Pool{pool_size(), bits_.data(), weights_.data()}); });
  return *candidates_;  // NOLINT(bugprone-unchecked-optional-access)
}

}  // namespace mdcrbm::cpu
