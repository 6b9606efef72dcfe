#include "backend/choice_kernels.h"
#include "cpu/choice/nested_draws.h"

namespace mdcrbm::choice {
namespace {

class CpuKernels final : public Kernels {
 public:
  [[nodiscard]] std::size_t scratch_size(const Mixing& mixing, int rows) const override {
    return mixing.tastes > 0 ? Many::scratch_size(mixing, rows) : One::scratch_size(mixing, rows);
  }

  double log_likelihood(const Mixing& mixing, Situations rows, const int* chosen, double* scratch,
                        double* slopes) const override {
    return mixing.tastes > 0 ? Many(mixing, rows, scratch).log_likelihood(chosen, slopes)
                             : One(mixing, rows, scratch).log_likelihood(chosen, slopes);
  }

  double expect(const Mixing& mixing, Situations row, int money, double* scratch,
                double* probabilities) const override {
    return mixing.tastes > 0 ? Many(mixing, row, scratch).expect(money, probabilities)
                             : One(mixing, row, scratch).expect(money, probabilities);
  }

  double zone_log_likelihood(const Zoning& zoning, int chosen, double* scratch, double* slopes,
                             double* information) const override {
    using Read = Eigen::Map<const Eigen::ArrayXd>;
    const std::ptrdiff_t zones = zoning.zones;
    const auto term = [&](int t) { return Read(zoning.values + t * zones, zones); };
    Eigen::Map<Eigen::ArrayXd> mass(scratch, zones);
    Eigen::Map<Eigen::ArrayXd> weighted(scratch + zones, zones);

    mass = Read(zoning.offsets, zones);
    for (int t = 0; t < zoning.terms; ++t) mass += zoning.coefficients[t] * term(t);
    const double largest = mass.maxCoeff();
    const double own = mass[chosen] - largest;
    mass = (mass - largest).max(-300).exp();
    const double total = mass.sum();

    // Until the end, `slopes` holds the mean of each term.
    for (int t = 0; t < zoning.terms; ++t) slopes[t] = (mass * term(t)).sum() / total;
    for (int t = 0; information != nullptr && t < zoning.terms; ++t) {
      weighted = mass * (term(t) - slopes[t]);
      for (int s = 0; s <= t; ++s) {
        information[t * zoning.terms + s] = information[s * zoning.terms + t] =
            (weighted * (term(s) - slopes[s])).sum() / total;
      }
    }
    for (int t = 0; t < zoning.terms; ++t) slopes[t] = term(t)[chosen] - slopes[t];
    return own - std::log(total);
  }

 private:
  using One = NestedDraws<OneLane>;
  using Many = NestedDraws<ManyLanes>;
};

}  // namespace

const Kernels& cpu_kernels() {
  static const CpuKernels kernels;
  return kernels;
}

}  // namespace mdcrbm::choice
