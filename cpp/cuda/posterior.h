// Queries on finite rows with any set of unknown cells: exact where that is cheap, else from the
// pool and from collapsed chains that the pool starts.
#pragma once

#include "enumeration.h"
#include "weighing.h"

namespace mdcrbm::cuda {

struct Complete {
  Members pool;

  MDCRBM_DEVICE void operator()(Chain& chain, const Job<State>& job) const {
    chain.load(job.chunk.cells, job.row);
    int sweeps = 1;  // draws a lone unknown exactly
    if (chain.free_count > 1 && enumerable(chain, maths::kSweepsOfDraw)) {
      int chosen = 0;
      enumerate(chain, [&](int index, const Distribution& /*widest*/, LogSum::Shares shares) {
        if (chain.random.uniform() < shares.fresh) chosen = index;
      });
      set_digits(chain, chosen);
      chain.free_count = 1;
    } else if (chain.free_count > 1) {
      if (pool.missing(job.chunk)) return;
      const Weighing::Choice choice = Weighing(pool, chain, job.far).choose_one(chain.random);
      chain.run_from(pool[choice.member], 0);
      sweeps = maths::sweeps_after_choice(choice.among);
    }
    chain.sum_field();
    for (int sweep = 0; sweep < sweeps; ++sweep) chain.collapsed_sweep();
    chain.write(job.out, job.chunk.cells.rows);
  }
};

/// One row's probabilities or activations, as they are summed. A lane owns every 32nd.
struct Answer {
  float* out;
  int size;

  template <typename Term>
  MDCRBM_DEVICE void set(const Term& term) const {
    for (int k = lane(); k < size; k += kLanes) out[k] = term(k);
  }
  template <typename Term>
  MDCRBM_DEVICE void add(float weight, const Term& term) const {
    set([&](int k) { return out[k] + weight * term(k); });
  }
  MDCRBM_DEVICE void add_activations(float weight, const Chain& chain) const {
    add(weight, [&](int j) { return maths::sigmoid(chain.field[j]); });
  }
};

/// A column's probabilities, or the latent activations if `column` is -1.
struct Estimate {
  Members pool;
  int column;

  MDCRBM_DEVICE void operator()(Chain& chain, const Job<float>& job) const {
    const Network& network = chain.network;
    const Answer answer{job.out, column < 0 ? network.hidden : network.spans[column].size};
    answer.set([](int /*k*/) { return 0.0F; });
    chain.load(job.chunk.cells, job.row, column);
    const int sweeps = column < 0 ? maths::kSweepsOfActivation
                                  : maths::kStarts * (maths::kBurnIn + maths::kAveraged);
    if (chain.free_count == 0) {
      chain.sum_field();
      answer.add_activations(1, chain);
    } else if (enumerable(chain, sweeps)) {
      sum_exactly(chain, answer);
    } else if (!pool.missing(job.chunk)) {
      const Weighing weighing(pool, chain, job.far);
      float trust = 0;
      Distribution members = weighing.weigh(trust);
      add_pool(chain, weighing, members, trust / members.total, answer);
      if (trust < 1) {
        const float scale = (1 - trust) / weighing.choose_starts(members);
        add_chains(chain, members, scale, answer);
      }
    }
    answer.set([&](int k) { return min(answer.out[k], 1); });
  }

 private:
  MDCRBM_DEVICE void sum_exactly(Chain& chain, const Answer& answer) const {
    const Network& network = chain.network;
    enumerate(chain, [&](int /*index*/, const Distribution& widest, LogSum::Shares shares) {
      answer.set([&](int k) { return answer.out[k] * shares.kept; });
      const float scale = shares.fresh / widest.total;
      if (column == chain.free[0]) {
        answer.add(scale, [&](int k) { return widest.mass[k]; });
      } else if (column >= 0) {
        answer.add(shares.fresh, [&](int k) { return k == chain.cells[column] ? 1.0F : 0.0F; });
      }
      for (int k = 0; column < 0 && k < widest.size; ++k) {
        const float share = scale * widest.mass[k];
        if (share < maths::kNegligible) continue;
        const float* odds = network.odds + network.at(chain.free_span(0).first + k);
        answer.add(share,
                   [&](int j) { return maths::activation_with(odds[j], chain.against[j], 1.0F); });
      }
    });
  }

  MDCRBM_DEVICE void add_pool(const Chain& chain, const Weighing& weighing,
                              const Distribution& members, float scale,
                              const Answer& answer) const {
    const int first = column < 0 ? 0 : chain.network.spans[column].first;
    const float* mask = column < 0 ? nullptr : chain.masks[column];
    for (int from = 0; from < members.size; from += kLanes) {
      const int m = from + lane() < members.size ? from + lane() : 0;
      const float mass = from + lane() < members.size ? members.mass[m] : 0;
      // A member's states are normalised within the mask.
      const float within = column < 0 ? 0 : weighing.masked(column, m);
      for (int k = 0; k < answer.size; ++k) {
        const float limit = mask != nullptr ? mask[k] : 0;
        if (limit <= kExcluded) continue;
        const float term = column < 0
                               ? static_cast<float>((pool[m][k / 8] >> (k % 8)) & 1)
                               : maths::exp(pool.log_likelihood(first + k, m) + limit - within);
        const float sum = sum_of(mass * term);
        if (lane() == k % kLanes) answer.out[k] += scale * sum;
      }
    }
  }

  /// The random numbers depend on the starts alone, so that rows which differ a little share them.
  MDCRBM_DEVICE void add_chains(Chain& chain, const Distribution& members, float scale,
                                const Answer& answer) const {
    // The column that was asked about goes last, so that each sweep leaves its conditional.
    for (int i = 0; i < chain.free_count - 1; ++i) {
      if (chain.free[i] == column) chain.swap_free(i, chain.free_count - 1);
    }
    for (int start = 0; start < maths::kStarts; ++start) {
      const int member = chain.starts[start];
      int copy = 0;
      int copies = 0;
      for (int other = 0; other < maths::kStarts; ++other) {
        if (other == start) copy = copies;
        copies += static_cast<int>(chain.starts[other] == member);
      }
      const float weight =
          scale * members.mass[member] / static_cast<float>(copies * maths::kAveraged);
      chain.random = Random(0, member, copy);
      chain.run_from(pool[member], 0);
      chain.sum_field();
      for (int sweep = 0; sweep < maths::kBurnIn + maths::kAveraged; ++sweep) {
        const float total = chain.collapsed_sweep();
        if (sweep < maths::kBurnIn) continue;
        if (column < 0) {
          answer.add_activations(weight, chain);
        } else {
          const float* masses = chain.inputs + chain.network.spans[column].first;
          answer.add(weight / total, [&](int k) { return masses[k]; });
        }
      }
    }
  }
};

}  // namespace mdcrbm::cuda
