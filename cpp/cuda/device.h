// The thin layer that kernels are written on. `gpu.h` and `emulator.h` each implement it.
//
// In a kernel, all lanes of a warp must reach each of these together, and each is a barrier that
// orders their memory accesses:
//   sync_warp(), shuffle(value, source_lane), ballot(vote)
//   sync_grid(), for all warps of a cooperative launch
// A lane may call these by itself:
//   lane(), atomic_add(to, value), count_bits(x), highest_bit(x), quick_log(x)
// On the host, where work is done in the order in which it is asked for, and failures throw:
//   allocate, release, upload, download, set_zero, finish, free_bytes, device_name
//   resident_blocks<Kernel>(shared_bytes), how many blocks can run at once
//   start(kernel, grid, cooperative), which calls kernel(warp) in every lane
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#ifdef __CUDACC__
#include "gpu.h"
#else
#include "emulator.h"
#endif

namespace mdcrbm::cuda {

/// An array on the device.
template <typename T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(const T* values, std::size_t size) { assign(values, size); }
  explicit Buffer(const std::vector<T>& values) { assign(values); }

  /// Makes room, without keeping or setting the contents.
  T* resize(std::size_t size) {
    if (size > capacity_) {
      memory_.reset();
      size_ = capacity_ = 0;
      memory_.reset(static_cast<T*>(allocate(size * sizeof(T))));
      capacity_ = size;
    }
    size_ = size;
    return data();
  }
  T* zeros(std::size_t size) {
    resize(size);
    if (size > 0) set_zero(data(), size * sizeof(T));
    return data();
  }
  T* assign(const T* values, std::size_t size) {
    resize(size);
    if (size > 0) upload(data(), values, size * sizeof(T));
    return data();
  }
  T* assign(const std::vector<T>& values) { return assign(values.data(), values.size()); }

  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> values(size_);
    if (size_ > 0) download(values.data(), data(), size_ * sizeof(T));
    return values;
  }
  [[nodiscard]] T* data() const { return memory_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  struct Release {
    void operator()(T* memory) const { release(memory); }
  };

  std::unique_ptr<T, Release> memory_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

/// Cuts a warp's scratch memory into arrays. Without memory, it only measures them.
class Carver {
 public:
  MDCRBM_SHARED explicit Carver(char* memory) : memory_(memory) {}

  template <typename T>
  MDCRBM_SHARED T* take(int count) {
    const std::size_t first = used_;
    used_ += (count * sizeof(T) + 15) / 16 * 16 + kGuardBytes;
    if (memory_ == nullptr) return nullptr;
    guard(memory_ + used_ - kGuardBytes);
    return reinterpret_cast<T*>(memory_ + first);
  }
  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  char* memory_;
  std::size_t used_ = 0;
};

/// Launches a kernel on as many warps as its tasks can use and as can run at once.
template <typename Kernel>
class Launcher {
 public:
  explicit Launcher(std::size_t near_bytes = 0, std::size_t far_floats = 0)
      : grid_{0, near_bytes, far_floats, nullptr, nullptr} {
    constexpr std::int64_t kMostScratchBytes = std::int64_t{1} << 29;
    const std::size_t warp_bytes = near_bytes + far_floats * sizeof(float);
    const auto block_bytes = static_cast<std::int64_t>(warp_bytes) * kBlockWarps + 1;
    most_blocks_ = std::min<std::int64_t>(resident_blocks<Kernel>(grid_.shared_bytes()),
                                          kMostScratchBytes / block_bytes + 1);
  }

  [[nodiscard]] std::int64_t most_warps() const { return most_blocks_ * kBlockWarps; }

  void operator()(const Kernel& kernel, std::int64_t tasks, bool cooperative = false) {
    if (tasks == 0) return;
    grid_.blocks = static_cast<int>(std::min(most_blocks_, (tasks - 1) / kBlockWarps + 1));
    const auto warps = static_cast<std::size_t>(grid_.blocks) * kBlockWarps;
    if (grid_.shared_bytes() == 0) grid_.near = near_.resize(warps * grid_.near_bytes);
    grid_.far = far_.resize(warps * grid_.far_floats);
    start(kernel, grid_, cooperative);
  }

 private:
  Grid grid_;
  std::int64_t most_blocks_;
  Buffer<char> near_;
  Buffer<float> far_;
};

}  // namespace mdcrbm::cuda
