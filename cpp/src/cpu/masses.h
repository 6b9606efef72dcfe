// The model's unnormalised mass, summed over the latent states and a row's unknown cells.
#pragma once

#include "backend/backend.h"

namespace mdcrbm::cpu {

/// See `Backend::log_masses`.
void log_masses(Shape, Parameters, Cells, Summing, Randomness, Execution, double* out);

}  // namespace mdcrbm::cpu
