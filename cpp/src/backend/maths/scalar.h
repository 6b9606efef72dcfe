// The headers in this folder are the mathematics that every back end compiles. A `Number` is a CPU
// packet or a float, and these are a float's versions of the operations on packets.
#pragma once

#include <cmath>

#ifdef __CUDACC__
#define MDCRBM_SHARED __host__ __device__ inline
#else
#define MDCRBM_SHARED inline
#endif

namespace mdcrbm::maths {

/// `x` in every lane. A packet type specialises it.
template <typename Number>
MDCRBM_SHARED Number all(float x) {
  return x;
}

MDCRBM_SHARED float multiply_add(float a, float b, float c) { return a * b + c; }
MDCRBM_SHARED float min(float a, float b) { return ::fminf(a, b); }
MDCRBM_SHARED float max(float a, float b) { return ::fmaxf(a, b); }
MDCRBM_SHARED float within(float x, float limit) { return min(max(x, -limit), limit); }
MDCRBM_SHARED float abs(float x) { return ::fabsf(x); }
MDCRBM_SHARED float sqrt(float x) { return ::sqrtf(x); }
MDCRBM_SHARED float exp(float x) { return ::expf(x); }
MDCRBM_SHARED float log(float x) { return ::logf(x); }
MDCRBM_SHARED float sigmoid(float x) { return 1 / (1 + exp(min(-x, 80))); }
MDCRBM_SHARED float softplus(float x) { return max(x, 0) + ::log1pf(exp(-abs(x))); }
MDCRBM_SHARED float if_less(float a, float b, float then, float otherwise) {
  return a < b ? then : otherwise;
}

}  // namespace mdcrbm::maths
