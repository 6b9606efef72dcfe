#include "cpu/optimiser.h"

#include <algorithm>

#include "cpu/tile.h"

namespace mdcrbm::cpu {
namespace {

/// Writes the sum of `factor[term]` times row `index[term]`, over the terms in [first, end).
void mix_rows(const Matrix& rows, const std::int32_t* index, const float* factor, int first,
              int end, float* out) {
  for_tiles(static_cast<int>(rows.cols()), [&](auto packets, int from) {
    constexpr int kWide = decltype(packets)::value;
    Strip<kWide> sum = zero_strip<kWide>();
    for (int term = first; term < end; ++term) {
      add_scaled(sum, load_strip<kWide>(row_of(rows, index[term]) + from), factor[term]);
    }
    store(out + from, sum);
  });
}

}  // namespace

Optimiser::Optimiser(Network& network, Basis basis)
    : network_(network),
      transposed_(basis, network.states),
      first_term_(basis.first_term, basis.first_term + network.states + 1),
      term_coefficient_(basis.coefficient, basis.coefficient + first_term_.back()),
      term_factor_(basis.factor, basis.factor + first_term_.back()),
      coefficients_(Matrix::Zero(basis.coefficients, network.width)),
      unpadded_(Vector::Zero(network.width)) {
  unpadded_.head(network.hidden).setOnes();
}

Vector Optimiser::gather_latents(const Parts& parts, Tallies Sums::* field) const {
  Tallies total = Tallies::Zero(1, network_.width);
  for (const Sums* part : parts.sums) total += part->*field;
  return total.row(0).cast<float>() * unpadded_;
}

float Optimiser::gather_state(const Parts& parts, int state, float* out) const {
  for (int j = 0, width = network_.width; j < width; j += kLanes) {
    Counter sum;
    for (const Sums* part : parts.sums) sum.add(row_of(part->weights, state) + j);
    store(out + j, sum.value() * load(&unpadded_[j]));
  }
  std::int32_t bias = 0;
  for (const Sums* part : parts.sums) bias += part->visible_bias(state);
  return static_cast<float>(bias);
}

void Optimiser::collect(int row, const Matrix& by_state, float* out) const {
  mix_rows(by_state, transposed_.state.data(), transposed_.factor.data(),
           transposed_.first_term[row], transposed_.first_term[row + 1], out);
}

void Optimiser::expand(int state, float* out) const {
  mix_rows(coefficients_, term_coefficient_.data(), term_factor_.data(), first_term_[state],
           first_term_[state + 1], out);
  for (int j = 0, width = network_.width; j < width; j += kLanes) {
    store(out + j, within(load(out + j), splat(kMaxWeight)));
  }
}

void Optimiser::gradient(const Parts& parts, Variables out) const {
  const int hidden = network_.hidden;
  Matrix by_state(network_.states, network_.width);
  for (int state = 0; state < network_.states; ++state) {
    out.visible_bias[state] = parts.to_mean * gather_state(parts, state, row_of(by_state, state));
  }
  Matrix sums(coefficients_.rows(), network_.width);
  for (int row = 0; row < sums.rows(); ++row) collect(row, by_state, row_of(sums, row));
  Matrix::Map(out.coefficients, sums.rows(), hidden) = parts.to_mean * sums.leftCols(hidden);
  Vector::Map(out.hidden_bias, hidden) =
      parts.to_mean * gather_latents(parts, &Sums::hidden_bias).head(hidden);
}

void Optimiser::read(Variables out) const {
  const int hidden = network_.hidden;
  const int states = network_.states;
  Matrix::Map(out.coefficients, coefficients_.rows(), hidden) = coefficients_.leftCols(hidden);
  Vector::Map(out.visible_bias, states) = network_.visible_bias.head(states);
  Vector::Map(out.hidden_bias, hidden) = network_.hidden_bias.head(hidden);
}

void Optimiser::write(Variables from) {
  const int hidden = network_.hidden;
  const int states = network_.states;
  coefficients_.leftCols(hidden) = Matrix::Map(from.coefficients, coefficients_.rows(), hidden);
  for (int state = 0; state < states; ++state) expand(state, row_of(network_.weights, state));
  for (int column = 0; column < network_.columns(); ++column) network_.refresh(column);
  network_.visible_bias.head(states) = Vector::Map(from.visible_bias, states);
  network_.hidden_bias.head(hidden) = Vector::Map(from.hidden_bias, hidden);
}

}  // namespace mdcrbm::cpu
