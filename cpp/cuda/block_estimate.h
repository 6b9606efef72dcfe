// `Estimate` for a model with real-valued units, which only block Gibbs chains can serve.
#pragma once

#include "backend/maths/grid.h"
#include "posterior.h"

namespace mdcrbm::cuda {

struct BlockEstimate {
  Members pool;
  int column;
  // Of that column, if it is real-valued.
  const float* edges;
  const maths::Ray* rays;
  const int* first_ray;  ///< `states + 1` offsets

  MDCRBM_DEVICE void operator()(Chain& chain, const Job<float>& job) const {
    const Network& network = chain.network;
    const bool real = column >= 0 && !network.spans[column].finite();
    const Answer answer{job.out, column < 0 ? network.hidden : network.spans[column].coding.states};
    answer.set([&](int /*k*/) { return real ? maths::kLeastGridMass : 0; });
    chain.load(job.chunk.cells, job.row, column);
    float count = 1;
    if (!real && chain.free_count == (column < 0 ? 0 : 1)) {
      add(chain, answer);
    } else if (!pool.missing(job.chunk)) {
      count = maths::kBlockChains * maths::kAveragedSweeps;
      for (int index = 0; index < maths::kBlockChains; ++index) add_chain(chain, index, answer);
    }
    float sum = 0;
    for (int k = lane(); k < answer.size; k += kLanes) sum += answer.out[k];
    sum = column < 0 ? count : sum_of(sum);
    answer.set([&](int k) { return answer.out[k] / sum; });
  }

 private:
  /// Every row has the same random numbers, so that rows which differ a little get answers that do.
  MDCRBM_DEVICE void add_chain(Chain& chain, int index, const Answer& answer) const {
    chain.random = Random(0, index, 0);
    chain.set_latents(pool.draw(chain.random));
    for (int sweep = 0; sweep <= maths::kClampedSweeps + maths::kAveragedSweeps; ++sweep) {
      chain.block_sweep(sweep > 0);
      if (sweep > maths::kClampedSweeps) add(chain, answer);
    }
  }

  MDCRBM_DEVICE void add(Chain& chain, const Answer& answer) const {
    if (column >= 0 && !chain.network.spans[column].finite()) {
      const Span& span = chain.network.spans[column];
      const float* inputs = chain.inputs + span.first;
      answer.add(1, [&](int k) {
        return span.size == 2 ? arc_mass(span.coding, inputs, k)
                              : line_mass(span.coding, *inputs, k);
      });
      return;
    }
    chain.sum_field();
    if (column < 0) {
      answer.add_activations(1, chain);
    } else {
      const Distribution states = chain.condition(column);
      answer.add(1 / states.total, [&](int k) { return states.mass[k]; });
    }
  }

  [[nodiscard]] MDCRBM_DEVICE float line_mass(const Coding& coding, float input, int state) const {
    const float precision = maths::precision_of(coding.family, input);
    const auto below = [&](int edge) {
      return maths::normal_cdf((edges[edge] - input) * precision);
    };
    return max((state + 1 < coding.states ? below(state) : 1) - (state > 0 ? below(state - 1) : 0),
               0);
  }

  MDCRBM_DEVICE float arc_mass(const Coding& coding, const float* inputs, int state) const {
    const float x = maths::from_centre(coding, 0, inputs[0]);
    const float y = maths::from_centre(coding, 1, inputs[1]);
    float sum = 0;
    for (int ray = first_ray[state]; ray < first_ray[state + 1]; ++ray) {
      sum = maths::add_ray_mass(rays[ray], x, y, sum);
    }
    return sum;
  }
};

}  // namespace mdcrbm::cuda
