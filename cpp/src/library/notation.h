// How users write a column's numbers, as far as that differs from the model's own scale.
#pragma once

#include <mdcrbm/mdcrbm.h>

#include <vector>

#include "model/model.h"

namespace mdcrbm::library {

struct Notation {
  int column = 0;  ///< in the model
  mdcrbm_kind kind = MDCRBM_LABELS;
  bool digits = false;          ///< 730 means 07:30, which the model holds as seconds
  std::vector<double> missing;  ///< codes that count as unknown
  std::vector<double> codes;    ///< that are no magnitudes

  /// Throws `std::invalid_argument` for digits that are no time.
  [[nodiscard]] double read(double number) const;
  [[nodiscard]] double write(double value) const;
};

/// For the columns that users see, in their order. Throws `ModelFileError`.
std::vector<Notation> notations_of(const Model& model);

}  // namespace mdcrbm::library
