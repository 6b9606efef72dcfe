// The thin layer on a GPU, and the only file that calls CUDA. `device.h` describes it.
#pragma once

#include <cooperative_groups.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <new>
#include <stdexcept>
#include <string>

#include "launch_grid.h"

#define MDCRBM_DEVICE __device__ __forceinline__

namespace mdcrbm::cuda {

inline constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

MDCRBM_DEVICE int lane() { return static_cast<int>(threadIdx.x % kLanes); }
MDCRBM_DEVICE void sync_warp() { __syncwarp(kWholeWarp); }
MDCRBM_DEVICE void sync_grid() { cooperative_groups::this_grid().sync(); }

// CUDA's own shuffles and votes do not order memory, so each of ours starts with a barrier.
template <typename T>
MDCRBM_DEVICE T shuffle(T value, int source_lane) {
  sync_warp();
  return __shfl_sync(kWholeWarp, value, source_lane);
}
MDCRBM_DEVICE unsigned ballot(bool vote) {
  sync_warp();
  return __ballot_sync(kWholeWarp, vote);
}

MDCRBM_DEVICE void atomic_add(std::int32_t* to, std::int32_t value) { atomicAdd(to, value); }
MDCRBM_DEVICE void atomic_add(std::int64_t* to, std::int64_t value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(to), static_cast<unsigned long long>(value));
}

MDCRBM_DEVICE int count_bits(unsigned bits) { return __popc(bits); }
MDCRBM_DEVICE int highest_bit(unsigned bits) { return 31 - __clz(static_cast<int>(bits)); }
MDCRBM_DEVICE float quick_log(float x) { return __logf(x); }

inline constexpr int kGuardBytes = 0;
MDCRBM_SHARED void guard(const char* /*first*/) {}

inline void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(std::string("CUDA could not ") + action + ": " +
                           cudaGetErrorString(status));
}

inline constexpr int kDevice = 0;

/// Another library may have selected another GPU for this thread. While this lives ours is
/// selected, and afterwards that one is again.
class OnOurDevice {
 public:
  OnOurDevice() : OnOurDevice(std::nothrow) { check(status_, "find a GPU"); }
  explicit OnOurDevice(std::nothrow_t /*tag*/) : status_(cudaGetDevice(&earlier_)) {
    if (status_ == cudaSuccess && earlier_ != kDevice) status_ = cudaSetDevice(kDevice);
  }
  ~OnOurDevice() {
    if (earlier_ != kDevice) cudaSetDevice(earlier_);
  }
  OnOurDevice(const OnOurDevice&) = delete;
  OnOurDevice& operator=(const OnOurDevice&) = delete;

  [[nodiscard]] cudaError_t status() const { return status_; }

 private:
  int earlier_ = kDevice;
  cudaError_t status_;
};

inline void* allocate(std::size_t bytes) {
  const OnOurDevice selected;
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocate memory");
  return memory;
}

/// A kernel may still be using the memory. Destructors call this, so it cannot throw.
inline void release(void* memory) {
  const OnOurDevice selected(std::nothrow);
  cudaError_t status = selected.status();
  if (status == cudaSuccess) status = cudaStreamSynchronize(nullptr);
  if (status == cudaSuccess) status = cudaFree(memory);
  if (status == cudaSuccess || status == cudaErrorCudartUnloading) return;
  if (std::uncaught_exceptions() > 0) return;
  std::fprintf(stderr, "mdcrbm: CUDA could not free memory: %s\n", cudaGetErrorString(status));
}

inline void upload(void* to, const void* from, std::size_t bytes) {
  const OnOurDevice selected;
  check(cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice), "copy to the GPU");
}
inline void download(void* to, const void* from, std::size_t bytes) {
  const OnOurDevice selected;
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost), "finish a kernel and copy back");
}
inline void set_zero(void* memory, std::size_t bytes) {
  const OnOurDevice selected;
  check(cudaMemset(memory, 0, bytes), "clear memory");
}

inline void finish() {
  const OnOurDevice selected;
  check(cudaStreamSynchronize(nullptr), "finish a kernel");
}

inline std::size_t free_bytes() {
  const OnOurDevice selected;
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "measure free memory");
  return free;
}

inline int attribute(cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, kDevice), "describe the GPU");
  return value;
}

template <typename Kernel>
__global__ void __launch_bounds__(kBlockThreads, kLeastBlocks)
    enter(const __grid_constant__ Kernel kernel, const Grid grid) {
  extern __shared__ __align__(16) char shared[];
  kernel(grid.warp(static_cast<int>(blockIdx.x), static_cast<int>(threadIdx.x), shared));
}

template <typename Kernel>
int resident_blocks(std::size_t shared_bytes) {
  const OnOurDevice selected;
  int each = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, enter<Kernel>, kBlockThreads,
                                                      shared_bytes),
        "size a launch");
  return each * attribute(cudaDevAttrMultiProcessorCount);
}

template <typename Kernel>
void start(Kernel kernel, Grid grid, bool cooperative) {
  const OnOurDevice selected;
  const auto* entry = reinterpret_cast<const void*>(enter<Kernel>);
  void* arguments[] = {&kernel, &grid};
  const dim3 blocks(grid.blocks);
  const dim3 threads(kBlockThreads);
  const std::size_t shared = grid.shared_bytes();
  check(cooperative ? cudaLaunchCooperativeKernel(entry, blocks, threads, arguments, shared)
                    : cudaLaunchKernel(entry, blocks, threads, arguments, shared),
        "launch a kernel");
}

struct Idle {
  MDCRBM_DEVICE void operator()(Warp /*warp*/) const {}
};

/// The runtime that is linked in needs a driver of its own major version, or a later one.
inline void check_driver() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "find a driver");
  if (driver == 0) throw std::runtime_error("no NVIDIA driver is installed");
  if (driver / 1000 >= CUDART_VERSION / 1000) return;
  throw std::runtime_error("this build needs an NVIDIA driver for CUDA " +
                           std::to_string(CUDART_VERSION / 1000) +
                           ", and the one installed is for CUDA " + std::to_string(driver / 1000) +
                           " (update it, or build with an older nvcc)");
}

inline void check_age(const std::string& name, int architecture) {
  constexpr int kLowest = std::min({__CUDA_ARCH_LIST__}) / 10;
  if (architecture >= kLowest) return;
  const std::string number = std::to_string(architecture);
  throw std::runtime_error("the " + name + " is sm_" + number + ", and this build needs sm_" +
                           std::to_string(kLowest) + " or later (build with the CMake option " +
                           "MDCRBM_CUDA_ARCHITECTURES=" + number + ", if your nvcc supports it)");
}

inline std::string device_name() {
  check_driver();
  const OnOurDevice selected;
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, kDevice), "describe the GPU");
  const std::string name = properties.name;
  check_age(name, 10 * properties.major + properties.minor);
  if (attribute(cudaDevAttrCooperativeLaunch) == 0) {
    throw std::runtime_error("the " + name + " has no cooperative launches");
  }
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, enter<Idle>), ("load kernels on the " + name).c_str());
  return name;
}

}  // namespace mdcrbm::cuda
