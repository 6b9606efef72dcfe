// The CUDA back end, as one translation unit. nvcc makes it a module for the GPU, and any other
// compiler one that runs the same kernels on the emulator.
#include "backend/platform.h"
#include "engine.h"
#include "masses.h"
#include "trainer.h"

namespace mdcrbm::cuda {
namespace {

class CudaBackend final : public Backend {
 public:
  [[nodiscard]] int threads(int /*requested*/) const override { return 1; }
  [[nodiscard]] bool has_openmp() const override { return false; }

  [[nodiscard]] Engine* new_engine(Shape shape, Parameters parameters, Pool pool) const override {
    return new CudaEngine(shape, parameters, pool);
  }

  [[nodiscard]] Trainer* new_trainer(Shape shape, Basis basis, Objective objective, Descent descent,
                                     Cells cells, Variables start) const override {
    return new CudaTrainer(shape, basis, objective, descent, cells, start);
  }

  void log_masses(Shape shape, Parameters parameters, Cells cells, Summing summing,
                  Randomness randomness, Execution execution, double* out) const override {
    cuda::log_masses(shape, parameters, cells, summing, randomness, execution, out);
  }
};

}  // namespace
}  // namespace mdcrbm::cuda

extern "C" MDCRBM_EXPORT const mdcrbm::Backend* mdcrbm_backend() {
  static const mdcrbm::cuda::CudaBackend backend;
  return &backend;
}

/// The GPU that the back end would use. It throws, with the reason, if there is none that it can.
extern "C" MDCRBM_EXPORT const char* mdcrbm_device_name() {
  static const std::string name = mdcrbm::cuda::device_name();
  return name.c_str();
}
