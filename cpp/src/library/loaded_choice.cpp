#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "backend/dispatch.h"
#include "backend/require.h"
#include "choice/chooser.h"
#include "choice/destinations.h"
#include "file/model_file.h"
#include "library/loaded.h"

namespace mdcrbm::library {
namespace {

constexpr double kUnknownCell = std::numeric_limits<double>::quiet_NaN();

/// Its fields are the inputs of a row, and then the choice or the amount of each good.
class LoadedChoice final : public Loaded {
 public:
  explicit LoadedChoice(choice::Model read)
      : model(std::move(read)),
        inputs(model.structure.row_inputs()),
        kernels(*own_backend(instruction_set = chosen_instruction_set()).choice_kernels()) {
    const choice::Structure& structure = model.structure;
    latent_units = structure.units;
    reads_infinity_as_unknown = true;
    for (int i = 0; i < inputs; ++i) {
      const choice::Input& input = structure.inputs[i];
      add(input.name, input.labels.empty() ? MDCRBM_NUMBERS : MDCRBM_LABELS, input.labels);
    }
    for (const choice::Alternative& alternative : structure.alternatives) {
      if (structure.budget) {
        add(alternative.label, MDCRBM_NUMBERS, labels_);
      } else {
        labels_.push_back(alternative.label);
      }
    }
    if (!structure.budget) add(structure.choice, MDCRBM_LABELS, labels_);
  }

  [[nodiscard]] std::unique_ptr<Rows> new_rows(std::int64_t rows, int threads) const override;

  const choice::Model model;
  const int inputs;
  const choice::Kernels& kernels;

 private:
  std::vector<std::string> labels_;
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
        groups_(rows),
        features_(structure_.feature_count()),
        chooser_(structure_, loaded.model.parameters.data(), loaded.model.points, loaded.kernels) {
    if (structure_.origin >= 0) zones_.emplace(structure_, loaded.model.table_starts());
  }

  void set(std::int64_t row, int field, double cell) override {
    cells_[row * width_ + field] = cell;
  }
  void set_group(std::int64_t row, std::uint64_t key) override { groups_[row] = key; }
  void clear() override { std::fill(cells_.begin(), cells_.end(), kUnknownCell); }

  void sample(std::uint64_t seed, const std::uint64_t* keys) override {
    drawn_ = cells_;
    const std::int64_t outcomes = width_ - loaded_.inputs;
    for (std::int64_t row = 0; row < rows_; ++row) {
      double* outcome = &drawn_[row * width_ + loaded_.inputs];
      const auto unknown =
          std::count_if(outcome, outcome + outcomes, [](double x) { return std::isnan(x); });
      if (unknown == 0) continue;
      if (unknown < outcomes) throw ImpossibleRow(row, "has some amounts, but not all");
      const choice::Keys own{seed, keys[row], groups_[row].value_or(keys[row])};
      if (structure_.budget) {
        chooser_.draw_amounts(features_of(row), own, outcome);
      } else {
        *outcome = chooser_.draw(features_of(row), own);
      }
    }
  }

  [[nodiscard]] double sampled(std::int64_t row, int field) const override {
    return drawn_[row * width_ + field];
  }

  void probabilities(int field, double* out) override {
    require(field == width_ - 1 && !structure_.budget,
            "a choice model gives probabilities only for its choice");
    for (std::int64_t row = 0; row < rows_; ++row, out += structure_.alternatives.size()) {
      chooser_.probabilities(features_of(row), out);
    }
  }

  void activations(double* out) override {
    for (std::int64_t row = 0; row < rows_; ++row) {
      chooser_.activations(features_of(row), out + row * structure_.units);
    }
  }

 private:
  const double* features_of(std::int64_t row) {
    const double* inputs = &cells_[row * width_];
    if (zones_) {
      zones_->features(inputs, features_.data());
    } else {
      structure_.features({inputs}, features_.data());
    }
    const int fault = structure_.fault(features_.data(), static_cast<int>(features_.size()));
    if (fault == choice::kNothingAvailable)
      throw ImpossibleRow(row, "has no available alternative");
    if (fault != choice::kUsable) {
      std::string unknown;
      for (int i = 0; i < loaded_.inputs; ++i) {
        if (std::isnan(inputs[i])) unknown += " '" + loaded_.fields[i].name + "'";
      }
      throw ImpossibleRow(
          row, "gives a formula no finite value" + (unknown.empty() ? "" : "; it lacks" + unknown));
    }
    return features_.data();
  }

  const LoadedChoice& loaded_;
  const choice::Structure& structure_;
  std::int64_t rows_;
  std::int64_t width_;
  std::vector<double> cells_;  ///< rows x fields
  std::vector<double> drawn_;
  std::vector<std::optional<std::uint64_t>> groups_;
  std::vector<double> features_;
  choice::Chooser chooser_;
  std::optional<choice::ZoneFormulas> zones_;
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
