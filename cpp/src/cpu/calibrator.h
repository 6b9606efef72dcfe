#pragma once

#include "backend/backend.h"
#include "cpu/prepared.h"

namespace mdcrbm::cpu {

class CpuCalibrator final : public Calibrator {
 public:
  explicit CpuCalibrator(const Prepared& model) : model_(model) {}

  void shift_pool(const float* shift, Execution, double* weights, double* totals) const override;
  void expect(Statistics, Execution, float* out) const override;

 private:
  const Prepared& model_;
};

}  // namespace mdcrbm::cpu
