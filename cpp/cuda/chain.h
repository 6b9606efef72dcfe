// One Gibbs chain on one warp: block sweeps for every family of unit, and collapsed ones.
#pragma once

#include "backend/random.h"
#include "workspace.h"

namespace mdcrbm::cuda {

/// Many uniform numbers from one draw, so that each lane can take its own.
class Burst {
 public:
  MDCRBM_DEVICE explicit Burst(Random& random) : key_(random.bits()) {}
  MDCRBM_DEVICE float operator[](int index) const {
    return Random::burst(key_, key_ >> 32U, index);
  }

 private:
  std::uint64_t key_;
};

class Chain : public Workspace {
 public:
  MDCRBM_DEVICE Chain(const Network& model, Warp warp) : Workspace(model, Carver(warp.near)) {}

  /// Unknown cells add nothing to the field until they are drawn.
  MDCRBM_DEVICE void sum_field() const {
    for (int j = lane(); j < network.width; j += 2 * kLanes) {
      float one = network.hidden_bias[j];
      float other = network.hidden_bias[j + kLanes];
      for_each_unit([&](int state, float amount) {
        one += amount * network.weights[network.at(state, j)];
        other += amount * network.weights[network.at(state, j + kLanes)];
      });
      field[j] = one;
      field[j + kLanes] = other;
    }
  }

  /// The logarithm of the sum over h, given the field.
  [[nodiscard]] MDCRBM_DEVICE float log_latent_sum(const float* given_field) const {
    float sum = 0;
    for (int j = lane(); j < network.hidden; j += kLanes) sum += maths::softplus(given_field[j]);
    return sum_of(sum);
  }

  MDCRBM_DEVICE void draw_latents() {
    const Burst uniforms(random);
    activate_where([&](int j) { return uniforms[j] < maths::sigmoid(field[j]); });
  }

  /// `bits` is laid out like `Pool::bits`.
  MDCRBM_DEVICE void set_latents(const std::uint8_t* bits) {
    activate_where([&](int j) { return ((bits[j / 8] >> (j % 8)) & 1) != 0; });
  }

  /// Sums the free columns' inputs. Most latent units are off, so states lie
  /// across the lanes and only the rows of the active units are read.
  MDCRBM_DEVICE void sum_inputs() const {
    const bool all_free = free_count == network.columns;
    sync_warp();
    for (int i = 0; i < (all_free ? 1 : free_count); ++i) {
      const int first = all_free ? 0 : free_span(i).first;
      const int end = all_free ? network.states : first + free_span(i).size;
      for (int state = first + lane(); state < end; state += kLanes) {
        float sum = network.visible_bias[state];
        for (int n = 0; n < active_count; ++n) {
          sum += network.by_unit[std::ptrdiff_t{active[n]} * network.states + state];
        }
        inputs[state] = sum;
      }
    }
    sync_warp();
  }

  /// A finite column's inputs, with its mask added.
  [[nodiscard]] MDCRBM_DEVICE float* masked_inputs(int column) const {
    const Span& span = network.spans[column];
    const float* mask = masks[column];
    for (int k = lane(); mask != nullptr && k < span.size; k += kLanes) {
      inputs[span.first + k] += mask[k];
    }
    return inputs + span.first;
  }

  /// Draws the free columns from their inputs. Only those of real-valued units survive it.
  MDCRBM_DEVICE void draw_columns() {
    for (int i = 0; i < free_count; ++i) {
      if (!free_span(i).finite()) continue;
      const Distribution states(masked_inputs(free[i]), free_span(i).size);
      const int drawn = states.locate(random.uniform());
      if (lane() == 0) cells[free[i]] = drawn;
    }
    draw_reals();
  }

  MDCRBM_DEVICE void draw_reals() {
    const Burst uniforms(random);
    sync_warp();
    for (int i = lane(); network.reals > 0 && i < free_count; i += kLanes) {
      const Span& span = free_span(i);
      if (span.finite()) continue;
      const auto normals = maths::standard_normals(uniforms[2 * i], uniforms[2 * i + 1]);
      for (int unit = 0; unit < span.size; ++unit) {
        values[span.first_real + unit] = maths::draw_real(
            span.coding.family, inputs[span.first + unit], unit == 0 ? normals[0] : normals[1]);
      }
      cells[free[i]] = kUnknown;
    }
    sync_warp();
  }

  /// Draws the free columns given a latent state, and then takes block sweeps.
  MDCRBM_DEVICE void run_from(const std::uint8_t* bits, int sweeps) {
    set_latents(bits);
    for (int sweep = 0; sweep <= sweeps; ++sweep) block_sweep(sweep > 0);
  }

  MDCRBM_DEVICE void block_sweep(bool new_latents = true) {
    if (new_latents) {
      sum_field();
      draw_latents();
    }
    sum_inputs();
    draw_columns();
  }

  /// A finite column's logits given a field, in which it has the state `own`. Latent units lie
  /// across the lanes. Two factors cannot overflow, so each pair of them takes one logarithm.
  MDCRBM_DEVICE float* logits(const Span& span, const float* given_field, int own) const {
    for (int j = lane(); j < network.width; j += kLanes) {
      const float weight = own != kUnknown ? network.weights[network.at(span.first + own, j)] : 0;
      against[j] = min(maths::exp(weight - given_field[j]), maths::kMostOdds);
      const auto shares = maths::on_and_off(against[j]);
      on[j] = shares[0];
      off[j] = shares[1];
    }
    for (int first = span.first; first < span.first + span.size; first += kTile) {
      float sums[kTile] = {};
      for (int j = lane(); j < network.width; j += 2 * kLanes) {
        for (int k = 0; k < kTile; ++k) {
          const float* odds = network.odds + network.at(first + k, j);
          sums[k] +=
              quick_log(maths::conditional_factor(on[j], off[j], odds[0]) *
                        maths::conditional_factor(on[j + kLanes], off[j + kLanes], odds[kLanes]));
        }
      }
      const float sum = sum_tile(sums);
      const int state = first + lane() / 4;
      if (lane() % 4 == 0 && state < span.first + span.size) {
        inputs[state] = network.visible_bias[state] + sum;
      }
    }
    sync_warp();
    return inputs + span.first;
  }

  /// A finite column's exact distribution given the other cells. The field must be up to date.
  [[nodiscard]] MDCRBM_DEVICE Distribution condition(int column) const {
    logits(network.spans[column], field, cells[column]);
    return {masked_inputs(column), network.spans[column].size};
  }

  /// Redraws the free columns in turn, and keeps the field up to date. It returns the last one's
  /// total mass, and leaves its masses in `inputs`.
  MDCRBM_DEVICE float collapsed_sweep() {
    float total = 0;
    for (int i = 0; i < free_count; ++i) {
      const int column = free[i];
      const int first = network.spans[column].first;
      const int old = cells[column];
      const Distribution states = condition(column);
      const int drawn = states.locate(random.uniform());
      total = states.total;
      if (drawn == old) continue;
      for (int j = lane(); j < network.width; j += kLanes) {
        const float before = old != kUnknown ? network.weights[network.at(first + old, j)] : 0;
        field[j] += network.weights[network.at(first + drawn, j)] - before;
      }
      if (lane() == 0) cells[column] = drawn;
    }
    sync_warp();
    return total;
  }

  Random random;  ///< the same in every lane
};

}  // namespace mdcrbm::cuda
