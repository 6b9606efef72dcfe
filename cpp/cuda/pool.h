// The pool on the device, and the queries that start from it or make it.
#pragma once

#include "stream.h"

namespace mdcrbm::cuda {

struct Members {
  int size;
  int bytes;  ///< of one member
  const std::uint8_t* bits;
  const float* weights;
  const maths::Alias* aliases;
  /// The leading members, which conditional queries weigh.
  int candidates;
  const float* log_likelihoods;  ///< log P(state | member), as states x candidates

  MDCRBM_DEVICE const std::uint8_t* operator[](std::int64_t member) const {
    return bits + member * bytes;
  }
  MDCRBM_DEVICE const std::uint8_t* draw(Random& random) const {
    const int slot = random.below(size);
    return (*this)[random.uniform() < aliases[slot].own_share ? slot : aliases[slot].other];
  }
  [[nodiscard]] MDCRBM_DEVICE float log_likelihood(std::ptrdiff_t state, int member) const {
    return log_likelihoods[state * candidates + member];
  }
  /// If there is no pool, this tells the host that a row needed one.
  [[nodiscard]] MDCRBM_DEVICE bool missing(const Chunk& chunk) const {
    if (size == 0 && lane() == 0) atomic_add(chunk.lacks_pool, 1);
    return size == 0;
  }
};

/// Draws the unknown cells given a member, and takes block sweeps.
struct SampleFromPool {
  Members pool;
  int sweeps;

  MDCRBM_DEVICE void operator()(Chain& chain, const Job<State>& job) const {
    if (pool.missing(job.chunk)) return;
    chain.load(job.chunk.cells, job.row);
    const std::uint8_t* member = pool.draw(chain.random);
    if (chain.free_count > 0) chain.run_from(member, sweeps);
    chain.write(job.out, job.chunk.cells.rows);
  }
};

/// Advances a chain from each row, and gives its states or else draws its latent bits.
struct Advance {
  Sweep kind;
  int sweeps;

  MDCRBM_DEVICE void run(Chain& chain, const Cells& cells, std::int64_t row) const {
    chain.load(cells, row);
    chain.free_all();
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      if (kind == Sweep::kBlock) {
        chain.block_sweep();
      } else {
        chain.sum_field();
        chain.collapsed_sweep();
      }
    }
  }

  MDCRBM_DEVICE void operator()(Chain& chain, const Job<State>& job) const {
    run(chain, job.chunk.cells, job.row);
    chain.write(job.out, job.chunk.cells.rows);
  }

  MDCRBM_DEVICE void operator()(Chain& chain, const Job<std::uint8_t>& job) const {
    run(chain, job.chunk.cells, job.row);
    chain.sum_field();
    chain.draw_latents();
    for (int byte = lane(); byte < bytes_for(chain.network.hidden); byte += kLanes) {
      unsigned bits = 0;
      for (int n = 0; n < chain.active_count; ++n) {
        if (chain.active[n] / 8 == byte) bits |= 1U << (chain.active[n] % 8);
      }
      job.out[byte] = static_cast<std::uint8_t>(bits);
    }
  }
};

/// Fills `Members::log_likelihoods`.
struct ScoreCandidates {
  Network network;
  Members pool;
  float* out;

  MDCRBM_DEVICE void operator()(Warp warp) const {
    Chain chain(network, warp);
    chain.free_all();
    for (int member = warp.index; member < pool.candidates; member += warp.count) {
      chain.set_latents(pool[member]);
      chain.sum_inputs();
      for (int column = 0; column < network.columns; ++column) {
        const Span& span = network.spans[column];
        const float* logits = chain.inputs + span.first;
        const float normaliser = log_sum_exp(span.size, [&](int k) { return logits[k]; });
        for (std::ptrdiff_t k = lane(); k < span.size; k += kLanes) {
          out[(span.first + k) * pool.candidates + member] = logits[k] - normaliser;
        }
      }
    }
  }
};

/// See `Calibrator::expect`. A row is a member.
struct Expect {
  Members pool;
  Statistics statistics;

  MDCRBM_DEVICE void operator()(Chain& chain, const Job<float>& job) const {
    const Network& network = chain.network;
    chain.free_all();
    chain.set_latents(pool[job.chunk.first + job.row]);
    chain.sum_inputs();
    for (int column = 0; column < network.columns; ++column) {
      const Span& span = network.spans[column];
      const Distribution states(chain.inputs + span.first, span.size);
      for (int k = lane(); k < span.size; k += kLanes) states.mass[k] /= states.total;
    }
    sync_warp();
    for (int i = 0; i < statistics.count; ++i) {
      const Span& span = network.spans[statistics.column[i]];
      const int source = statistics.source[i];
      const float* scores =
          source < 0 ? chain.inputs + network.spans[~source].first : statistics.scores + source;
      float sum = 0;
      for (int k = lane(); k < span.size; k += kLanes)
        sum += chain.inputs[span.first + k] * scores[k];
      sum = sum_of(sum);
      if (lane() == 0) job.out[i * job.chunk.cells.rows] = sum;
    }
  }
};

/// See `Calibrator::shift_pool`. A row is a fixed block of members, and its results are their
/// totals and then their weights.
struct ShiftPool {
  Members pool;
  const float* shift;
  int block;

  MDCRBM_DEVICE void operator()(Chain& chain, const Job<double>& job) const {
    const Network& network = chain.network;
    const std::int64_t first = (job.chunk.first + job.row) * block;
    for (int i = lane(); i < network.states + block; i += kLanes) job.out[i] = 0;
    chain.free_all();
    for (int i = 0; i < block && first + i < pool.size; ++i) {
      chain.set_latents(pool[first + i]);
      chain.sum_inputs();
      double weight = pool.weights[first + i];
      for (int column = 0; column < network.columns; ++column) {
        const Span& span = network.spans[column];
        Distribution states(chain.inputs + span.first, span.size);
        const float before = states.total;
        for (int k = lane(); k < span.size; k += kLanes) {
          states.mass[k] *= maths::exp(shift[span.first + k]);
        }
        states.recount();
        for (int k = lane(); k < span.size; k += kLanes) states.mass[k] /= states.total;
        weight *= states.total / before;
      }
      sync_warp();
      for (int k = lane(); k < network.states; k += kLanes) job.out[k] += weight * chain.inputs[k];
      if (lane() == 0) job.out[network.states + i] = weight;
    }
  }
};

}  // namespace mdcrbm::cuda
