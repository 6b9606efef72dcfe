// The parameters in the layout that the kernels read.
#pragma once

#include "backend/backend.h"
#include "warp.h"

namespace mdcrbm::cuda {

struct Span {
  int first;       ///< the column's first state in the overall sequence
  int size;        ///< its number of states
  int ladder;      ///< see `Shape::ladder`
  int first_real;  ///< among the real-valued units of all columns
  Coding coding;

  [[nodiscard]] MDCRBM_SHARED bool finite() const { return coding.family == Family::kFinite; }
};

/// Latent units are padded with zero weights, which change no probability.
struct Network {
  int columns;
  int hidden;
  int width;  ///< `hidden`, padded to two units for every lane
  int states;
  int reals;
  const Span* spans;
  float* weights;  ///< states x width
  float* odds;     ///< exp(weights), with spare rows for a tile to overrun; may be null
  float* by_unit;  ///< the weights as hidden x states; may be null
  float* visible_bias;
  float* hidden_bias;

  [[nodiscard]] MDCRBM_SHARED std::ptrdiff_t at(std::ptrdiff_t row, int unit = 0) const {
    return row * width + unit;
  }

  MDCRBM_DEVICE void set_weight(int state, int unit, float weight) const {
    weights[at(state, unit)] = weight;
    if (odds != nullptr) odds[at(state, unit)] = maths::exp(weight);
    if (by_unit != nullptr && unit < hidden)
      by_unit[std::ptrdiff_t{unit} * states + state] = weight;
  }
};

/// Derives the other forms of the weights.
struct Refresh {
  Network network;

  MDCRBM_DEVICE void operator()(Warp warp) const {
    for (int state = warp.index; state < network.states; state += warp.count) {
      for (int j = lane(); j < network.width; j += kLanes) {
        network.set_weight(state, j, network.weights[network.at(state, j)]);
      }
    }
  }
};

/// Owns the arrays of a `Network`.
class DeviceNetwork {
 public:
  /// Block sweeps need no odds, and collapsed ones no weights by unit.
  DeviceNetwork(Shape shape, bool collapsed, bool block) {
    view.columns = shape.columns;
    view.hidden = shape.hidden;
    view.width = (shape.hidden + 2 * kLanes - 1) / (2 * kLanes) * 2 * kLanes;
    view.states = shape.first_state[shape.columns];
    for (int column = 0; column < shape.columns; ++column) {
      const int first = shape.first_state[column];
      const int size = shape.first_state[column + 1] - first;
      spans.push_back({first, size, shape.ladder[column], view.reals, shape.codings[column]});
      if (!spans.back().finite()) view.reals += size;
    }
    view.spans = spans_.assign(spans);
    view.weights = weights_.zeros(view.at(view.states));
    if (collapsed) view.odds = odds_.zeros(view.at(view.states + kTile));
    if (block) view.by_unit = by_unit_.resize(static_cast<std::size_t>(view.hidden) * view.states);
    view.visible_bias = visible_bias_.resize(view.states);
    view.hidden_bias = hidden_bias_.zeros(view.width);
  }

  void write(Parameters parameters) {
    weights_.assign(padded(parameters.weights, view.states));
    write_biases(parameters.visible_bias, parameters.hidden_bias);
    Launcher<Refresh>()({view}, view.states);
  }
  void write_biases(const float* visible, const float* hidden) {
    visible_bias_.assign(visible, view.states);
    hidden_bias_.assign(padded(hidden, 1));
  }
  void read(float* weights, float* visible_bias, float* hidden_bias) const {
    unpad(weights_.read(), weights);
    download(visible_bias, view.visible_bias, view.states * sizeof(float));
    unpad(hidden_bias_.read(), hidden_bias);
  }

  [[nodiscard]] std::vector<float> padded(const float* matrix, int rows) const {
    std::vector<float> wide(view.at(rows));
    for (std::ptrdiff_t row = 0; row < rows; ++row) {
      std::copy_n(matrix + row * view.hidden, view.hidden, &wide[view.at(row)]);
    }
    return wide;
  }
  void unpad(const std::vector<float>& wide, float* matrix) const {
    for (std::size_t at = 0; at < wide.size(); at += view.width) {
      matrix = std::copy_n(&wide[at], view.hidden, matrix);
    }
  }

  Network view{};
  std::vector<Span> spans;

 private:
  Buffer<Span> spans_;
  Buffer<float> weights_;
  Buffer<float> odds_;
  Buffer<float> by_unit_;
  Buffer<float> visible_bias_;
  Buffer<float> hidden_bias_;
};

}  // namespace mdcrbm::cuda
