// Lets the templates in this folder take the CPU's packets.
#pragma once

#include "backend/maths/scalar.h"
#include "cpu/simd.h"

template <>
inline mdcrbm::cpu::Floats mdcrbm::maths::all(float x) {
  return cpu::splat(x);
}
