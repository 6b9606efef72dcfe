// A few packets of doubles, which the choice kernels treat as one number.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <type_traits>

#include "backend/platform.h"

namespace mdcrbm::choice {

namespace ei = Eigen::internal;

template <typename Packet, int kPackets>
struct Lanes {
  static constexpr int kWidth = ei::unpacket_traits<Packet>::size;
  static constexpr int kCount = kWidth * kPackets;

  Lanes() = default;
  Lanes(double x) {
    MDCRBM_UNROLL
    for (int i = 0; i < kPackets; ++i) packets[i] = ei::pset1<Packet>(x);
  }

  /// The first `count` numbers at `from`, and `filler` in any lanes that are left.
  static Lanes load(const double* from, int count, double filler) {
    std::array<double, kCount> padded;
    if (count < kCount) {
      padded.fill(filler);
      std::copy_n(from, count, padded.data());
      from = padded.data();
    }
    return each([from](int i) { return ei::ploadu<Packet>(from + std::ptrdiff_t{i} * kWidth); });
  }

  /// `value` in the first `count` lanes, and `filler` in the rest.
  static Lanes head(double value, int count, double filler) {
    std::array<double, kCount> values;
    values.fill(value);
    return load(values.data(), count, filler);
  }

  template <typename Make>
  static EIGEN_ALWAYS_INLINE Lanes each(const Make& make) {
    Lanes result;
    MDCRBM_UNROLL
    for (int i = 0; i < kPackets; ++i) result.packets[i] = make(i);
    return result;
  }

  friend Lanes operator+(const Lanes& a, const Lanes& b) {
    return each([&](int i) { return ei::padd(a.packets[i], b.packets[i]); });
  }
  friend Lanes operator-(const Lanes& a, const Lanes& b) {
    return each([&](int i) { return ei::psub(a.packets[i], b.packets[i]); });
  }
  friend Lanes operator*(const Lanes& a, const Lanes& b) {
    return each([&](int i) { return ei::pmul(a.packets[i], b.packets[i]); });
  }
  friend Lanes operator/(const Lanes& a, const Lanes& b) {
    return each([&](int i) { return ei::pdiv(a.packets[i], b.packets[i]); });
  }
  friend Lanes multiply_add(const Lanes& a, const Lanes& b, const Lanes& c) {
    return each([&](int i) { return ei::pmadd(a.packets[i], b.packets[i], c.packets[i]); });
  }
  friend Lanes max(const Lanes& a, const Lanes& b) {
    return each([&](int i) { return ei::pmax(a.packets[i], b.packets[i]); });
  }
  friend Lanes min(const Lanes& a, const Lanes& b) {
    return each([&](int i) { return ei::pmin(a.packets[i], b.packets[i]); });
  }
  friend Lanes log(const Lanes& x) {
    return each([&](int i) { return ei::plog(x.packets[i]); });
  }

  /// For x up to 700. Below -300 it stays there, which keeps products of two from being denormal.
  /// It takes a third of the time of Eigen's, which also serves overflow and NaN.
  friend EIGEN_ALWAYS_INLINE Lanes exp(const Lanes& unbounded) {
    const Lanes x = max(unbounded, -300);
    if constexpr (std::is_same_v<Packet, double>) {
      return std::exp(x.packets[0]);
    } else {
      // Adding this constant rounds to an integer, and leaves its biased exponent in the low bits.
      const Lanes rounder = 0x1.8p52 + 1023;
      const Lanes shifted = multiply_add(x, 1.4426950408889634, rounder);
      const Lanes rest = multiply_add(shifted - rounder, -0.6931471805599453, x);
      Lanes series = multiply_add(rest, 1.0 / 39916800, 1.0 / 3628800);
      series = multiply_add(multiply_add(series, rest, 1.0 / 362880), rest, 1.0 / 40320);
      series = multiply_add(multiply_add(series, rest, 1.0 / 5040), rest, 1.0 / 720);
      series = multiply_add(multiply_add(series, rest, 1.0 / 120), rest, 1.0 / 24);
      series = multiply_add(multiply_add(series, rest, 1.0 / 6), rest, 0.5);
      series = multiply_add(multiply_add(series, rest, 1), rest, 1);
      return series * each([&](int i) {
               using Integers = typename ei::unpacket_traits<Packet>::integer_packet;
               const auto bits = ei::preinterpret<Integers>(shifted.packets[i]);
               return ei::preinterpret<Packet>(ei::plogical_shift_left<52>(bits));
             });
    }
  }

  [[nodiscard]] double sum() const {
    Packet total = packets[0];
    for (int i = 1; i < kPackets; ++i) total = ei::padd(total, packets[i]);
    return ei::predux(total);
  }
  [[nodiscard]] double largest() const {
    Packet top = packets[0];
    for (int i = 1; i < kPackets; ++i) top = ei::pmax(top, packets[i]);
    return ei::predux_max(top);
  }

  std::array<Packet, kPackets> packets;
};

using OneLane = Lanes<double, 1>;
/// Four packets give the processor independent work during each long chain.
using ManyLanes = Lanes<ei::packet_traits<double>::type, 4>;

}  // namespace mdcrbm::choice
