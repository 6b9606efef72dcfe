// Arithmetic on one row's inputs, such as `cost * (season_ticket == 0)`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace mdcrbm::choice {

/// In order of how many operands they take: none, one, then two.
enum class Operation : std::uint8_t {
  kNumber,
  kInput,
  kLog,
  kExp,
  kKnown,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kPower,
  kMin,
  kMax,
  kEqual,
  kLess,
  kAnd,
};

/// As the model file spells them. `operation_named` throws on any other name.
Operation operation_named(std::string_view name);
std::string_view name_of(Operation operation);

struct Instruction {
  Operation operation;
  double operand;  ///< the number, or the position of the input
};

/// The inputs of a few rows, which share the cost of interpreting a formula. Input i of row r is
/// `values[i * rows + r]`, so one row is a plain array.
struct Tile {
  static constexpr int kMostRows = 32;

  const double* values;
  int rows = 1;
};

/// A program in postfix order. An empty cell is NaN, and makes what depends on it NaN.
class Formula {
 public:
  static constexpr int kDeepest = 32;

  /// Throws `std::invalid_argument` unless the program leaves one value and reads only `inputs`.
  Formula(std::vector<Instruction> program, int inputs);

  [[nodiscard]] const std::vector<Instruction>& program() const { return *program_; }
  /// The positions of those that it reads.
  [[nodiscard]] std::vector<int> inputs() const;

  /// These write one number for each row, `stride` apart.
  void values(Tile inputs, double* out, std::ptrdiff_t stride) const;
  /// The derivative with respect to the logarithm of the input `varied`.
  void slopes(Tile inputs, int varied, double* out, std::ptrdiff_t stride) const;

 private:
  std::shared_ptr<const std::vector<Instruction>> program_;  ///< all zones have the same
};

}  // namespace mdcrbm::choice
