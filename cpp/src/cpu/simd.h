// A thin layer over Eigen's packets. Nothing else knows the instruction set.
#pragma once

#include <Eigen/Core>
#include <array>
#include <cstdint>

namespace mdcrbm::cpu {

using Matrix = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Vector = Eigen::Array<float, 1, Eigen::Dynamic>;

template <typename RowMajor>
auto* row_of(RowMajor& matrix, Eigen::Index row) {
  return matrix.data() + row * matrix.cols();
}

namespace ei = Eigen::internal;
using Packet = ei::packet_traits<float>::type;
using IntPacket = ei::unpacket_traits<Packet>::integer_packet;

inline constexpr int kLanes = ei::packet_traits<float>::size;
static_assert(kLanes % 4 == 0, "mdcrbm needs a target that Eigen can vectorise");

/// Times a positive float, this is always less than it.
inline constexpr float kBelowOne = 1 - 0x1p-23F;

constexpr int round_up(int size, int multiple = kLanes) {
  return (size + multiple - 1) / multiple * multiple;
}

struct Floats {
  Packet lanes;
};

inline Floats splat(float x) { return {ei::pset1<Packet>(x)}; }
inline Floats load(const float* from) { return {ei::ploadu<Packet>(from)}; }
inline void store(float* to, Floats x) { ei::pstoreu(to, x.lanes); }

inline Floats operator+(Floats a, Floats b) { return {ei::padd(a.lanes, b.lanes)}; }
inline Floats operator-(Floats a, Floats b) { return {ei::psub(a.lanes, b.lanes)}; }
inline Floats operator*(Floats a, Floats b) { return {ei::pmul(a.lanes, b.lanes)}; }
inline Floats operator/(Floats a, Floats b) { return {ei::pdiv(a.lanes, b.lanes)}; }
inline Floats multiply_add(Floats a, Floats b, Floats c) {
  return {ei::pmadd(a.lanes, b.lanes, c.lanes)};
}
inline Floats min(Floats a, Floats b) { return {ei::pmin(a.lanes, b.lanes)}; }
inline Floats max(Floats a, Floats b) { return {ei::pmax(a.lanes, b.lanes)}; }
inline Floats within(Floats x, Floats limit) { return min(max(x, splat(0) - limit), limit); }
inline Floats abs(Floats x) { return {ei::pabs(x.lanes)}; }
inline Floats sqrt(Floats x) { return {ei::psqrt(x.lanes)}; }
inline float sum_of(Floats x) { return ei::predux(x.lanes); }
inline float max_of(Floats x) { return ei::predux_max(x.lanes); }

inline Floats if_less(Floats a, Floats b, Floats then, Floats otherwise) {
  return {ei::pselect(ei::pcmp_lt(a.lanes, b.lanes), then.lanes, otherwise.lanes)};
}

/// The first `count` lanes of `x`, and `filler` in the rest.
inline Floats head(Floats x, int count, float filler) {
  return if_less({ei::plset<Packet>(0.0F)}, splat(static_cast<float>(count)), x, splat(filler));
}

/// exp(x) for x up to 88, and exactly zero below -88, from a polynomial for small x.
template <std::size_t Terms>
inline Floats exp_by(Floats x, const std::array<float, Terms>& highest_first) {
  x = max(x, splat(-88.0F));
  // Adding this constant rounds to an integer, and leaves its biased exponent in the low bits.
  const Floats rounder = splat(0x1.8p23F + 127.0F);
  const Floats shifted = multiply_add(x, splat(1.44269504F), rounder);
  const Floats rest = multiply_add(shifted - rounder, splat(-0.693147181F), x);
  Floats series = splat(highest_first[0]);
  for (std::size_t i = 1; i < Terms; ++i) {
    series = multiply_add(series, rest, splat(highest_first[i]));
  }
  const IntPacket power = ei::plogical_shift_left<23>(ei::preinterpret<IntPacket>(shifted.lanes));
  return series * Floats{ei::preinterpret<Packet>(power)};
}

/// It takes half the time of Eigen's, which also serves overflow, denormals and NaN.
inline Floats exp(Floats x) {
  return exp_by<7>(x, {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F});
}

/// Within a share of 0.00008.
inline Floats rough_exp(Floats x) {
  return exp_by<4>(x, {0.1656673F, 0.5049642F, 1.0001644F, 0.9999280F});
}

inline Floats sigmoid(Floats x) {
  return splat(1) / (splat(1) + exp(min(splat(0) - x, splat(80))));
}
/// A product of positive factors that is too long for a float's exponent.
class LongProduct {
 public:
  void multiply(Floats factor) { mantissa_ = mantissa_ * factor; }

  /// Must be called before the mantissa can leave the normal range, and before `log`.
  void split_exponent() {
    // Counting from sqrt(1/2) leaves the mantissa near 1, where the series below is short.
    const IntPacket bits = ei::preinterpret<IntPacket>(mantissa_.lanes);
    const IntPacket exponent =
        ei::parithmetic_shift_right<23>(ei::psub(bits, ei::pset1<IntPacket>(0x3F3504F3)));
    mantissa_ = {ei::preinterpret<Packet>(ei::psub(bits, ei::plogical_shift_left<23>(exponent)))};
    exponent_ = ei::padd(exponent_, exponent);
  }

  [[nodiscard]] Floats log() const {
    const Floats s = (mantissa_ - splat(1)) / (mantissa_ + splat(1));
    Floats series = splat(2.0F / 7);
    for (const float coefficient : {2.0F / 5, 2.0F / 3, 2.0F}) {
      series = multiply_add(series, s * s, splat(coefficient));
    }
    return multiply_add({ei::pcast<IntPacket, Packet>(exponent_)}, splat(0.693147181F), series * s);
  }

 private:
  Floats mantissa_ = splat(1);
  IntPacket exponent_ = ei::pset1<IntPacket>(0);
};

/// For a positive normal number. Eigen's also serves all others, and is slower.
inline Floats log(Floats x) {
  LongProduct product;
  product.multiply(x);
  product.split_exponent();
  return product.log();
}

inline Floats softplus(Floats x) {
  return max(x, splat(0)) + log(splat(1) + exp(splat(0) - abs(x)));
}

/// `values` must be readable up to the next multiple of `kLanes`.
inline float sum_of_softplus(const float* values, int size) {
  Floats sum = splat(0);
  LongProduct product;
  for (int j = 0; j < size; j += kLanes) {
    const Floats a = head(load(values + j), size - j, -100);
    sum = sum + max(a, splat(0));
    product.multiply(splat(1) + exp(splat(0) - abs(a)));
    product.split_exponent();
  }
  return sum_of(sum + product.log());
}

/// A count in each lane.
class Counter {
 public:
  void add_if_at_most(Floats a, Floats b) {
    // A true comparison has all bits set, which is the integer -1.
    count_ = ei::psub(count_, ei::preinterpret<IntPacket>(ei::pcmp_le(a.lanes, b.lanes)));
  }
  void add(const std::int32_t* counts) { count_ = ei::padd(count_, ei::ploadu<IntPacket>(counts)); }
  [[nodiscard]] Floats value() const { return {ei::pcast<IntPacket, Packet>(count_)}; }

 private:
  IntPacket count_ = ei::pset1<IntPacket>(0);
};

using Square = std::array<Floats, kLanes>;

inline Square transposed(Square square) {
  ei::PacketBlock<Packet, kLanes> block;
  for (int i = 0; i < kLanes; ++i) block.packet[i] = square[i].lanes;
  ei::ptranspose(block);
  for (int i = 0; i < kLanes; ++i) square[i].lanes = block.packet[i];
  return square;
}

/// `to += factor * from`, for a `size` that is a multiple of `kLanes`.
inline void add_scaled(float* to, const float* from, float factor, int size) {
  const Floats scale = splat(factor);
  for (int i = 0; i < size; i += kLanes) {
    store(to + i, multiply_add(scale, load(from + i), load(to + i)));
  }
}

/// Two signed 16-bit numbers in each lane, as `kUpper` * upper + lower, so that one addition adds
/// both.
struct Twins {
  static constexpr std::int32_t kUpper = 0x10000;

  IntPacket lanes;

  /// The lower numbers, and the upper.
  [[nodiscard]] std::array<Floats, 2> split() const {
    const IntPacket lower = ei::parithmetic_shift_right<16>(ei::plogical_shift_left<16>(lanes));
    const IntPacket upper = ei::parithmetic_shift_right<16>(ei::psub(lanes, lower));
    return {Floats{ei::pcast<IntPacket, Packet>(lower)},
            Floats{ei::pcast<IntPacket, Packet>(upper)}};
  }
};

inline Twins load(const std::int32_t* from) { return {ei::ploadu<IntPacket>(from)}; }
inline Twins operator+(Twins a, Twins b) { return {ei::padd(a.lanes, b.lanes)}; }

/// The floats whose upper 16 bits are the lower halves of some words, and those that have the
/// upper.
inline std::array<Floats, 2> load_halves(const std::int32_t* from) {
  const IntPacket words = ei::ploadu<IntPacket>(from);
  return {Floats{ei::preinterpret<Packet>(ei::plogical_shift_left<16>(words))},
          Floats{ei::preinterpret<Packet>(ei::pand(words, ei::pset1<IntPacket>(-0x10000)))}};
}

/// Rounds both, which must not be negative.
inline void store_halves(std::int32_t* to, Floats lower, Floats upper) {
  const auto rounded = [](Floats x) {
    return ei::padd(ei::preinterpret<IntPacket>(x.lanes), ei::pset1<IntPacket>(0x8000));
  };
  ei::pstoreu(to, ei::por(ei::parithmetic_shift_right<16>(rounded(lower)),
                          ei::pand(rounded(upper), ei::pset1<IntPacket>(-0x10000))));
}

/// Sums in fixed point, which come out the same in any order.
using Tallies = Eigen::Array<std::int32_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Adds the whole part of `x`.
inline void tally(std::int32_t* to, Floats x) {
  ei::pstoreu(to, ei::padd(ei::ploadu<IntPacket>(to), ei::pcast<Packet, IntPacket>(x.lanes)));
}

inline void tally(std::int32_t* to, const float* from, int size) {
  for (int i = 0; i < size; i += kLanes) tally(to + i, load(from + i));
}

/// While it lives, this thread rounds denormals to zero: x86 is very slow on them.
class FlushDenormals {
 public:
#ifdef EIGEN_VECTORIZE_SSE
  FlushDenormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON); }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace mdcrbm::cpu
