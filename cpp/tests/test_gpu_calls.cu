// The host's side of gpu.h, on a pretended runtime with two GPUs. It needs nvcc, but no GPU.
#include <cooperative_groups.h>
#include <cuda_runtime.h>

#include <string>
#include <vector>

#include "check.h"

namespace {

int installed = CUDART_VERSION;
cudaDeviceProp card{"Tesla V100"};
int current = 1;
std::vector<int> used;

cudaError_t use() {
  used.push_back(current);
  return cudaSuccess;
}

}  // namespace

#define cudaDriverGetVersion(version) (*(version) = installed, cudaSuccess)
#undef cudaGetDeviceProperties
#define cudaGetDeviceProperties(properties, device) (*(properties) = card, cudaSuccess)
#define cudaDeviceGetAttribute(value, which, device) (*(value) = 1, cudaSuccess)
#define cudaGetDevice(device) (*(device) = current, cudaSuccess)
#define cudaSetDevice(device) [&] { return current = (device), cudaSuccess; }()
#define cudaFree(...) use()
#define cudaFuncGetAttributes(attributes, kernel) ((void)(attributes), use())
#define cudaLaunchCooperativeKernel(...) use()
#define cudaLaunchKernel(entry, blocks, threads, arguments, shared) \
  ((void)(entry), (void)(arguments), (void)(shared), use())
#define cudaMalloc(...) use()
#define cudaMemcpy(...) use()
#define cudaMemGetInfo(free, total) (*(free) = *(total), use())
#define cudaMemset(...) use()
#define cudaOccupancyMaxActiveBlocksPerMultiprocessor(...) use()
#define cudaStreamSynchronize(...) use()

#include "gpu.h"

using namespace mdcrbm::cuda;

bool refusal_says(const char* words) {
  try {
    device_name();
  } catch (const std::runtime_error& error) {
    return std::string(error.what()).find(words) != std::string::npos;
  }
  return false;
}

int main() {
  card.major = 7;
  CHECK(refusal_says("Tesla V100 is sm_70, and this build needs sm_75"));
  CHECK(refusal_says("MDCRBM_CUDA_ARCHITECTURES=70"));
  card.minor = 5;
  installed = CUDART_VERSION - 1000;
  CHECK(refusal_says("needs an NVIDIA driver for CUDA"));
  installed = CUDART_VERSION / 1000 * 1000;
  CHECK(device_name() == card.name);

  release(allocate(1));
  upload(nullptr, nullptr, 0);
  download(nullptr, nullptr, 0);
  set_zero(nullptr, 0);
  finish();
  free_bytes();
  resident_blocks<Idle>(0);
  start(Idle{}, Grid{}, false);
  start(Idle{}, Grid{}, true);
  CHECK(used == std::vector<int>(12, kDevice));
  CHECK(current == 1);
  return mdcrbm::tests::failures != 0 ? 1 : 0;
}
