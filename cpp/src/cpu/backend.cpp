#include "backend/backend.h"

#include <algorithm>

#include "backend/choice_kernels.h"
#include "backend/platform.h"
#include "cpu/block_engine.h"
#include "cpu/finite_engine.h"
#include "cpu/masses.h"
#include "cpu/trainer.h"

namespace mdcrbm::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] int threads(int requested) const override { return thread_count(requested); }

  [[nodiscard]] bool has_openmp() const override {
#ifdef _OPENMP
    return true;
#else
    return false;
#endif
  }

  [[nodiscard]] const choice::Kernels* choice_kernels() const override {
    return &choice::cpu_kernels();
  }
  [[nodiscard]] Scratch* new_scratch() const override { return new KeptWorkers; }

  [[nodiscard]] Engine* new_engine(Shape shape, Parameters parameters, Pool pool) const override {
    const auto finite = [](const Coding& coding) { return coding.family == Family::kFinite; };
    if (std::all_of(shape.codings, shape.codings + shape.columns, finite))
      return new CpuEngine(shape, parameters, pool);
    return new BlockEngine(shape, parameters, pool);
  }

  [[nodiscard]] Trainer* new_trainer(Shape shape, Basis basis, Objective objective, Descent descent,
                                     Cells cells, Variables start) const override {
    return new CpuTrainer(shape, basis, objective, descent, cells, start);
  }

  void log_masses(Shape shape, Parameters parameters, Cells cells, Summing summing,
                  Randomness randomness, Execution execution, double* out) const override {
    cpu::log_masses(shape, parameters, cells, summing, randomness, execution, out);
  }
};

}  // namespace
}  // namespace mdcrbm::cpu

extern "C" MDCRBM_EXPORT const mdcrbm::Backend* mdcrbm_backend() {
  static const mdcrbm::cpu::CpuBackend backend;
  return &backend;
}
