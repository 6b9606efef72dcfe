#include "choice/destinations.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace mdcrbm::choice {

ZoneFormulas::ZoneFormulas(const Structure& structure, std::vector<const double*> tables,
                           int varied)
    : structure_(structure),
      tables_(std::move(tables)),
      varied_(varied),
      zones_(static_cast<int>(structure.alternatives.size())),
      own_(structure.row_inputs()),
      formulas_{&structure.alternatives[0].available},
      last_(own_),
      tile_(structure.inputs.size() * Tile::kMostRows) {
  for (const Term& term : structure.alternatives[0].terms) formulas_.push_back(&term.formula);
  for (const Formula* formula : formulas_) reads_.push_back(formula->inputs());
  values_.resize(formulas_.size() * zones_);
}

bool ZoneFormulas::update(const double* inputs) {
  const auto differs = [&](int input) {
    if (structure_.inputs[input].scope == Scope::kZone) return false;
    const int own = input < own_ ? input : structure_.origin;
    return inputs[own] != last_[own];
  };
  bool changed = false;
  for (std::size_t f = 0; f < formulas_.size(); ++f) {
    if (!is_fresh_ && std::none_of(reads_[f].begin(), reads_[f].end(), differs)) continue;
    evaluate(f, inputs);
    changed = true;
  }
  std::copy_n(inputs, own_, last_.begin());
  is_fresh_ = false;
  return changed;
}

void ZoneFormulas::evaluate(std::size_t formula, const double* inputs) {
  for (int first = 0; first < zones_; first += Tile::kMostRows) {
    const Tile tile{tile_.data(), std::min(Tile::kMostRows, zones_ - first)};
    for (const int input : reads_[formula]) read(input, inputs, first, tile.rows);
    double* out = &values_[formula * zones_ + first];
    if (varied_ >= 0 && formula > 0) {
      formulas_[formula]->slopes(tile, varied_, out, 1);
    } else {
      formulas_[formula]->values(tile, out, 1);
    }
  }
}

void ZoneFormulas::read(int input, const double* inputs, int first, int count) {
  double* to = &tile_[static_cast<std::size_t>(input) * count];
  const double origin =
      structure_.inputs[input].scope == Scope::kPair ? inputs[structure_.origin] : 0;
  if (input < own_) {
    std::fill_n(to, count, inputs[input]);
  } else if (origin >= 0 && origin < zones_) {
    std::copy_n(tables_[input - own_] + static_cast<std::ptrdiff_t>(origin) * zones_ + first, count,
                to);
  } else {
    std::fill_n(to, count, std::numeric_limits<double>::quiet_NaN());
  }
}

void ZoneFormulas::features(const double* inputs, double* out) {
  update(inputs);
  for (int zone = 0; zone < zones_; ++zone) {
    const double available = values_[zone];
    *out++ = varied_ < 0 ? available : 0;
    for (std::size_t f = 1; f < formulas_.size(); ++f) {
      *out++ = available == 0 ? 0 : values_[f * zones_ + zone];
    }
  }
}

ZoneLikelihood::ZoneLikelihood(const Structure& structure, std::vector<const double*> tables,
                               const double* parameters, const Kernels& kernels)
    : structure_(structure),
      kernels_(kernels),
      formulas_(structure, std::move(tables)),
      offsets_(structure.alternatives.size()),
      values_(formulas_.values().size() - offsets_.size()),
      scratch_(2 * offsets_.size()),
      slopes_(structure.alternatives[0].terms.size()),
      information_(slopes_.size() * slopes_.size()) {
  for (const Term& term : structure.alternatives[0].terms) {
    coefficients_.push_back(parameters[term.coefficient]);
  }
}

double ZoneLikelihood::add(const double* inputs, int chosen, double weight, double* gradient,
                           double* information) {
  const std::size_t zones = offsets_.size();
  if (formulas_.update(inputs)) {
    const double* found = formulas_.values().data();
    for (std::size_t k = 0; k < zones; ++k) {
      offsets_[k] = found[k] != 0 ? structure_.alternatives[k].constant : kUnavailable;
    }
    for (std::size_t first = 0; first < values_.size(); first += zones) {
      for (std::size_t k = 0; k < zones; ++k) {
        const double value = found[zones + first + k];
        values_[first + k] = found[k] != 0 ? value : 0;
      }
    }
  }
  const std::vector<Term>& terms = structure_.alternatives[0].terms;
  const Zoning zoning{static_cast<int>(zones), static_cast<int>(terms.size()), coefficients_.data(),
                      values_.data(), offsets_.data()};
  const double log_likelihood =
      kernels_.zone_log_likelihood(zoning, chosen, scratch_.data(), slopes_.data(),
                                   information != nullptr ? information_.data() : nullptr);
  for (std::size_t t = 0; t < terms.size(); ++t) {
    gradient[terms[t].coefficient] += weight * slopes_[t];
    for (std::size_t s = 0; information != nullptr && s < terms.size(); ++s) {
      information[terms[t].coefficient * structure_.coefficients + terms[s].coefficient] +=
          weight * information_[t * terms.size() + s];
    }
  }
  return log_likelihood;
}

}  // namespace mdcrbm::choice
