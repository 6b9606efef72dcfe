// Puts a model through every call of the public interface, whatever its columns are.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <mdcrbm/mdcrbm.hpp>
#include <random>
#include <string>
#include <vector>

namespace mdcrbm::tests {

inline constexpr std::array kStoredModels{"version_1",
                                          "version_1_classic",
                                          "version_1_linked",
                                          "version_2_tied",
                                          "version_2_ceiling",
                                          "version_2_zones",
                                          "version_2_crossed",
                                          "choice_version_1",
                                          "choice_version_2_mixed",
                                          "choice_version_2_long",
                                          "choice_version_2_zones"};

inline std::string stored(const std::string& folder, const std::string& name) {
  std::ifstream file(folder + "/" + name + ".safetensors", std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// A view of some doubles, as the interface takes them.
struct Doubles {
  double* first;
  std::size_t count;

  [[nodiscard]] double* data() const { return first; }
  [[nodiscard]] std::size_t size() const { return count; }
};

class Exercise {
 public:
  explicit Exercise(const Model& model, std::int64_t rows = 1, int threads = 1)
      : model_(model),
        rows_(rows),
        query_(model, rows, threads),
        is_choice_(gives_only_a_choice()) {
    std::size_t widest = model.latent_units();
    for (int i = 0; i < model.columns(); ++i)
      widest = std::max<std::size_t>(widest, model.describe(i).labels);
    answers_.resize(rows * widest);
  }

  /// Queries for agents with keys from `first_key`, each knowing some cells of a possible trip.
  /// Calls `see(row, value)` on all that comes back.
  template <typename See>
  void run(std::uint64_t first_key, const See& see) {
    query_.clear();
    for (std::int64_t row = 0; row < rows_; ++row) query_.set_key(first_key + row, row);
    if (!is_choice_) query_.sample(1);
    for (std::int64_t row = 0; row < rows_; ++row) reveal(row, first_key + row);
    query_.sample(2);
    for (int column = 0; column < model_.columns(); ++column) {
      const int labels = model_.describe(column).labels;
      for (std::int64_t row = 0; row < rows_; ++row) {
        see(row, labels > 0 ? query_.label(column, row) : query_.number(column, row));
      }
      if (labels == 0 || (is_choice_ && column + 1 < model_.columns())) continue;
      query_.probabilities(column, room(labels));
      show(labels, see);
    }
    query_.activations(room(model_.latent_units()));
    show(model_.latent_units(), see);
  }

  /// Draws with a column held to some of its labels or to a range. Setting a limit allocates.
  void run_within_limits(std::uint64_t key) {
    if (is_choice_) return;
    const int column = static_cast<int>(key % model_.columns());
    query_.clear();
    query_.sample(1);
    if (const int labels = model_.describe(column).labels; labels > 0) {
      query_.limit_labels(column, std::array<std::int32_t, 2>{0, labels - 1});
    } else {
      query_.limit_range(column, query_.number(column) / 2, 1 + query_.number(column));
    }
    query_.sample(2);
  }

 private:
  /// A choice model draws nothing unless its inputs are known.
  bool gives_only_a_choice() try {
    query_.sample(0);
    return false;
  } catch (const Error&) {
    return true;
  }

  void reveal(std::int64_t row, std::uint64_t key) {
    std::mt19937 random(key);
    const unsigned fifths = 1 + key % 5;
    for (int column = 0; column < model_.columns() - (is_choice_ ? 1 : 0); ++column) {
      const int labels = model_.describe(column).labels;
      if (!is_choice_ && random() % 5 >= fifths) continue;
      if (labels > 0) {
        query_.set_label(
            column, is_choice_ ? static_cast<int>(random() % labels) : query_.label(column, row),
            row);
      } else {
        query_.set_number(
            column,
            is_choice_ ? static_cast<double>(1 + random() % 30) : query_.number(column, row), row);
      }
    }
  }

  Doubles room(int width) { return {answers_.data(), static_cast<std::size_t>(rows_ * width)}; }

  template <typename See>
  void show(int width, const See& see) const {
    for (std::int64_t i = 0; i < rows_ * width; ++i) see(i / width, answers_[i]);
  }

  Model model_;
  std::int64_t rows_;
  Query query_;
  bool is_choice_;
  std::vector<double> answers_;
};

}  // namespace mdcrbm::tests
