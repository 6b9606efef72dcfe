#include "choice/formula.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "backend/require.h"

namespace mdcrbm::choice {
namespace {

constexpr std::array<std::string_view, 15> kNames = {"number", "input", "log", "exp", "known",
                                                     "+",      "-",     "*",   "/",   "**",
                                                     "min",    "max",   "==",  "<",   "and"};
constexpr double kEmpty = std::numeric_limits<double>::quiet_NaN();

/// A value and its derivative. Where only values are wanted, the compiler drops the other half.
struct Dual {
  double value;
  double slope;
};

int operands_of(Operation operation) {
  if (operation <= Operation::kInput) return 0;
  return operation <= Operation::kKnown ? 1 : 2;
}

Dual dual(double x) { return {x, 0}; }
Dual dual(Dual x) { return x; }
void store(double& to, Dual x) { to = x.value; }
void store(Dual& to, Dual x) { to = x; }

Dual logarithm(Dual x, Dual /*unused*/) {
  return {std::log(x.value), x.slope == 0 ? 0 : x.slope / x.value};
}
Dual exponential(Dual x, Dual /*unused*/) {
  const double value = std::exp(x.value);
  return {value, value * x.slope};
}
Dual known(Dual x, Dual /*unused*/) { return dual(std::isnan(x.value) ? 0 : 1); }

Dual sum(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
Dual difference(Dual a, Dual b) { return {a.value - b.value, a.slope - b.slope}; }
Dual product(Dual a, Dual b) { return {a.value * b.value, a.slope * b.value + a.value * b.slope}; }
Dual ratio(Dual a, Dual b) {
  const double value = a.value / b.value;
  return {value, (a.slope - value * b.slope) / b.value};
}

Dual unless_empty(Dual a, Dual b, Dual result) {
  return {std::isunordered(a.value, b.value) ? kEmpty : result.value, result.slope};
}
Dual power(Dual a, Dual b) {
  const double value = std::pow(a.value, b.value);
  double slope = 0;
  if (a.slope != 0) slope += b.value * std::pow(a.value, b.value - 1) * a.slope;
  if (b.slope != 0) slope += value * std::log(a.value) * b.slope;
  return unless_empty(a, b, {value, slope});
}

/// At a kink the slope is that for a growing input.
bool precedes(Dual a, Dual b) { return a.value == b.value ? a.slope < b.slope : a.value < b.value; }
Dual smaller(Dual a, Dual b) { return unless_empty(a, b, precedes(a, b) ? a : b); }
Dual larger(Dual a, Dual b) { return unless_empty(a, b, precedes(a, b) ? b : a); }

Dual equal(Dual a, Dual b) { return unless_empty(a, b, dual(a.value == b.value ? 1.0 : 0.0)); }
Dual less(Dual a, Dual b) { return unless_empty(a, b, dual(a.value < b.value ? 1.0 : 0.0)); }
Dual both(Dual a, Dual b) {
  const double otherwise = unless_empty(a, b, dual(1)).value;
  return dual(a.value == 0 || b.value == 0 ? 0 : otherwise);
}

template <Dual (*kFunction)(Dual, Dual), typename Number>
void each(Number* a, const Number* b, int rows) {
  for (int row = 0; row < rows; ++row) store(a[row], kFunction(dual(a[row]), dual(b[row])));
}

template <typename Number>
void apply(Operation operation, Number* a, const Number* b, int rows) {
  switch (operation) {
    case Operation::kLog:
      return each<logarithm>(a, b, rows);
    case Operation::kExp:
      return each<exponential>(a, b, rows);
    case Operation::kKnown:
      return each<known>(a, b, rows);
    case Operation::kAdd:
      return each<sum>(a, b, rows);
    case Operation::kSubtract:
      return each<difference>(a, b, rows);
    case Operation::kMultiply:
      return each<product>(a, b, rows);
    case Operation::kDivide:
      return each<ratio>(a, b, rows);
    case Operation::kPower:
      return each<power>(a, b, rows);
    case Operation::kMin:
      return each<smaller>(a, b, rows);
    case Operation::kMax:
      return each<larger>(a, b, rows);
    case Operation::kEqual:
      return each<equal>(a, b, rows);
    case Operation::kLess:
      return each<less>(a, b, rows);
    default:
      return each<both>(a, b, rows);
  }
}

/// Calls `take(row, result)` for each row.
template <typename Number, typename Take>
void run(const std::vector<Instruction>& program, Tile inputs, int varied, const Take& take) {
  const std::ptrdiff_t rows = inputs.rows;
  std::array<Number, std::size_t{Formula::kDeepest} * Tile::kMostRows> stack;
  Number* end = stack.data();
  for (const auto& [operation, operand] : program) {
    const int operands = operands_of(operation);
    Number* top = end - operands * rows;
    if (operation == Operation::kNumber) {
      for (int row = 0; row < rows; ++row) store(top[row], dual(operand));
    } else if (operation == Operation::kInput) {
      const double* input = inputs.values + static_cast<int>(operand) * rows;
      const bool varies = operand == varied;
      for (int row = 0; row < rows; ++row) store(top[row], {input[row], varies ? input[row] : 0});
    } else {
      apply(operation, top, end - rows, inputs.rows);
    }
    end = top + rows;
  }
  for (int row = 0; row < rows; ++row) take(row, stack[row]);
}

}  // namespace

Operation operation_named(std::string_view name) {
  const auto* found = std::find(kNames.begin(), kNames.end(), name);
  require(found != kNames.end(), "a formula has an unknown operation");
  return static_cast<Operation>(found - kNames.begin());
}

std::string_view name_of(Operation operation) { return kNames.at(static_cast<int>(operation)); }

Formula::Formula(std::vector<Instruction> program, int inputs)
    : program_(std::make_shared<const std::vector<Instruction>>(std::move(program))) {
  int depth = 0;
  for (const auto& [operation, operand] : *program_) {
    require(std::isfinite(operand), "a formula holds a number that is not finite");
    require(operation != Operation::kInput ||
                (operand >= 0 && operand < inputs && operand == std::floor(operand)),
            "a formula reads an input that does not exist");
    depth += 1 - operands_of(operation);
    require(depth >= 1, "a formula lacks an operand");
    require(depth <= kDeepest, "a formula is nested too deeply");
  }
  require(depth == 1, "a formula does not give one value");
}

std::vector<int> Formula::inputs() const {
  std::set<int> read;
  for (const auto& [operation, operand] : *program_) {
    if (operation == Operation::kInput) read.insert(static_cast<int>(operand));
  }
  return {read.begin(), read.end()};
}

void Formula::values(Tile inputs, double* out, std::ptrdiff_t stride) const {
  run<double>(*program_, inputs, -1, [&](int row, double value) { out[row * stride] = value; });
}

void Formula::slopes(Tile inputs, int varied, double* out, std::ptrdiff_t stride) const {
  run<Dual>(*program_, inputs, varied, [&](int row, Dual x) { out[row * stride] = x.slope; });
}

}  // namespace mdcrbm::choice
