// Block Gibbs sampling of `kChains` chains at once, for every family of unit.
//
// The upward pass has latent units across the lanes, and sums one row of weights per finite column.
// The downward pass has chains across the lanes, and is a dense product.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backend/random.h"
#include "cpu/row.h"

namespace mdcrbm::cpu {

/// The visible side of the chains. Real values are kept as drawn, and not on their grid.
struct Visible {
  explicit Visible(const Network& network);

  /// Unknown cells add nothing to the field until they are drawn.
  void set(const Network& network, int chain, const Row& row);
  /// Writes the chain's states into one row of a column-major table.
  void write(const Network& network, int chain, State* cell, std::int64_t stride) const;

  std::vector<BySlot<int>> states;  ///< by column, for the finite ones
  Matrix values;                    ///< a row per unit of `Network::real_units`
};

class Block {
 public:
  explicit Block(const Network& network);

  /// The row's unknown cells become the chain's free ones, which sweeps redraw.
  void load(int chain, const Row& row);
  /// Bit i of `chains` frees the column in chain i.
  void set_free(int column, unsigned chains) { free_[column] = chains; }
  void free_all();
  void seed(int chain, std::uint64_t bits);

  void sum_fields();
  void activate();
  void draw_latents();
  /// Sums the inputs of the columns that are free in any chain.
  void sum_inputs();
  void draw_columns();
  void sweep();

  /// A finite column's inputs, within its masks.
  Softmax& logits(int column);
  /// `normalised` is from `logits`.
  void draw_finite(int column, const Softmax& normalised);
  void draw_reals();

  /// Both are laid out like `Pool::bits`.
  void set_latents(int chain, const std::uint8_t* bits);
  void write_latents(int chain, std::uint8_t* bits) const;

  /// By finite column, where the weights of each chain's state lay at the last `sum_fields`.
  [[nodiscard]] const std::vector<BySlot<int>>& offsets() const { return offsets_; }

  Visible visible;
  Matrix fields;       ///< a row per chain
  Matrix activations;  ///< likewise
  Matrix latents;      ///< a row per latent unit
  Matrix inputs;       ///< a row per visible unit

 private:
  /// A draw's numbers have fixed places in the stream, whatever the other chains need.
  [[nodiscard]] BySlot<float> uniforms(int index) const;
  void find_offsets();
  void sum_tile(int first_state);

  const Network& network_;
  std::vector<unsigned> free_;
  std::array<Row, kChains> rows_{};
  bool masked_ = false;
  Matrix leaning_;  ///< the latent biases, and what leans add to them
  std::array<const float*, kChains> starts_{};
  BySlot<std::uint32_t> stream_{};
  BySlot<std::uint32_t> salt_{};
  std::uint32_t drawn_ = 0;
  std::vector<BySlot<int>> offsets_;
  Matrix normals_;  ///< a row per real-valued unit, and a spare one
  Softmax softmax_;
};

}  // namespace mdcrbm::cpu
