#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/require.h"
#include "choice/logit.h"
#include "file/model_file.h"
#include "library/loaded.h"

namespace mdcrbm::library {
namespace {

constexpr double kUnknownCell = std::numeric_limits<double>::quiet_NaN();

/// Its fields are the inputs, and then the choice.
class LoadedChoice final : public Loaded {
 public:
  explicit LoadedChoice(choice::Model read)
      : model(std::move(read)), logit(model.structure, model.parameters.data()) {
    latent_units = model.structure.units;
    for (const choice::Input& input : model.structure.inputs) {
      add(input.name, input.labels.empty() ? MDCRBM_NUMBERS : MDCRBM_LABELS, input.labels);
    }
    for (const auto& alternative : model.structure.alternatives)
      alternatives_.push_back(alternative.label);
    add(model.structure.choice, MDCRBM_LABELS, alternatives_);
  }

  [[nodiscard]] std::unique_ptr<Rows> new_rows(std::int64_t rows, int threads) const override;

  const choice::Model model;
  const choice::Logit logit;

 private:
  std::vector<std::string> alternatives_;
};

class ChoiceRows final : public Rows {
 public:
  ChoiceRows(const LoadedChoice& loaded, std::int64_t rows)
      : loaded_(loaded),
        structure_(loaded.model.structure),
        rows_(rows),
        width_(static_cast<std::int64_t>(loaded.fields.size())),
        cells_(rows * width_, kUnknownCell),
        drawn_(cells_),
        features_(structure_.feature_count()),
        evaluation_(structure_) {}

  void set(std::int64_t row, int field, double cell) override {
    cells_[row * width_ + field] = cell;
  }
  void clear() override { std::fill(cells_.begin(), cells_.end(), kUnknownCell); }

  void sample(std::uint64_t seed, const std::uint64_t* keys) override {
    drawn_ = cells_;
    for (std::int64_t row = 0; row < rows_; ++row) {
      double& chosen = drawn_[(row + 1) * width_ - 1];
      if (std::isnan(chosen)) chosen = loaded_.logit.draw(evaluate(row), seed, keys[row]);
    }
  }

  [[nodiscard]] double sampled(std::int64_t row, int field) const override {
    return drawn_[row * width_ + field];
  }

  void probabilities(int field, double* out) override {
    require(field == width_ - 1, "a choice model gives probabilities only for its choice");
    for (std::int64_t row = 0; row < rows_; ++row) {
      const std::vector<double>& found = evaluate(row).probability;
      out = std::copy(found.begin(), found.end(), out);
    }
  }

  void activations(double* out) override {
    for (std::int64_t row = 0; row < rows_; ++row) {
      loaded_.logit.activations(evaluate(row), out + row * structure_.units);
    }
  }

 private:
  const choice::Evaluation& evaluate(std::int64_t row) {
    const double* inputs = &cells_[row * width_];
    structure_.features({inputs}, features_.data());
    const int fault = structure_.fault(features_.data(), static_cast<int>(features_.size()));
    if (fault == choice::kNothingAvailable)
      throw ImpossibleRow(row, "has no available alternative");
    if (fault != choice::kUsable) {
      std::string unknown;
      for (std::int64_t i = 0; i + 1 < width_; ++i) {
        if (std::isnan(inputs[i])) unknown += " '" + loaded_.fields[i].name + "'";
      }
      throw ImpossibleRow(
          row, "gives a formula no finite value" + (unknown.empty() ? "" : "; it lacks" + unknown));
    }
    loaded_.logit.evaluate(features_.data(), evaluation_);
    return evaluation_;
  }

  const LoadedChoice& loaded_;
  const choice::Structure& structure_;
  std::int64_t rows_;
  std::int64_t width_;
  std::vector<double> cells_;  ///< rows x fields
  std::vector<double> drawn_;
  std::vector<double> features_;
  choice::Evaluation evaluation_;
};

std::unique_ptr<Rows> LoadedChoice::new_rows(std::int64_t rows, int /*threads*/) const {
  return std::make_unique<ChoiceRows>(*this, rows);
}

}  // namespace

std::shared_ptr<const Loaded> load(choice::Model model) try {
  return std::make_shared<LoadedChoice>(std::move(model));
} catch (const std::invalid_argument& error) {
  throw ModelFileError(error.what());
}

}  // namespace mdcrbm::library
