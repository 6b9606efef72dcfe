// How a launch's threads form warps, and where each warp's scratch memory lies.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/maths/scalar.h"

namespace mdcrbm::cuda {

inline constexpr int kLanes = 32;
inline constexpr int kBlockWarps = 4;
inline constexpr int kBlockThreads = kBlockWarps * kLanes;
/// Blocks that should fit on a multiprocessor, which leaves a thread 128 registers.
inline constexpr int kLeastBlocks = 4;

/// A kernel's view of the launch.
struct Warp {
  int index;
  int count;
  char* near;  ///< in shared memory if it fits
  float* far;  ///< in global memory
};

struct Grid {
  /// What every GPU gives a block without being asked for more.
  static constexpr std::size_t kMostSharedBytes = std::size_t{48} * 1024;

  int blocks;
  std::size_t near_bytes;  ///< per warp, a multiple of 16
  std::size_t far_floats;
  char* near;  ///< null if shared memory holds it
  float* far;

  [[nodiscard]] std::size_t shared_bytes() const {
    return near_bytes * kBlockWarps <= kMostSharedBytes ? near_bytes * kBlockWarps : 0;
  }

  [[nodiscard]] MDCRBM_SHARED Warp warp(int block, int thread, char* shared) const {
    const int in_block = thread / kLanes;
    const int index = block * kBlockWarps + in_block;
    return {index, blocks * kBlockWarps,
            near != nullptr ? near + index * near_bytes : shared + in_block * near_bytes,
            far + index * far_floats};
  }
};

}  // namespace mdcrbm::cuda
