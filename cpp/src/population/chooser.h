// A household is walked through step by step, and a chooser is asked at each. So the rows that a
// step is trained on are made by the very code that later draws from it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "backend/random.h"
#include "population/board.h"

namespace mdcrbm::population {

struct Question {
  int step;
  const State* board;
  /// What each state's probability is multiplied by. 0 rules it out. Null if all are 1.
  const float* sizes;
  int observed;  ///< -1 if it is not known
};

class Chooser {
 public:
  virtual ~Chooser() = default;

  /// The observed state if there is one. Otherwise a draw, or -1 if this chooser makes none.
  virtual int choose(const Question& question, Random& random) = 0;
  /// The chance of an observed value within its state.
  virtual void weigh(double /*chance*/) {}
  [[nodiscard]] virtual bool draws() const { return false; }
};

/// The rows on which one step is trained.
struct Examples {
  std::vector<State> boards;  ///< rows x `slots`
  int slots = 0;
  std::vector<State> chosen;
  std::vector<float> sizes;  ///< rows x states, or empty
  std::vector<std::int64_t> households;
};

class Recorder final : public Chooser {
 public:
  Recorder(const Layout& layout, std::size_t most_rows);

  int choose(const Question& question, Random& random) override;

  std::int64_t household = 0;
  std::vector<Examples> examples;  ///< by step

 private:
  const Layout& layout_;
  std::size_t most_rows_;
};

/// The trained steps, prepared by a back end. Threads may share it.
class Engines {
 public:
  Engines(const Backend& backend, const Model& model, const Layout& layout);

 private:
  friend class Drawer;

  const Backend& backend_;
  const Model& model_;
  const Layout& layout_;
  std::vector<std::unique_ptr<Engine>> engines_;  ///< null for a step without inputs
  std::vector<std::vector<float>> shares_;        ///< of such a step's states
};

class Drawer final : public Chooser {
 public:
  explicit Drawer(const Engines& engines);

  int choose(const Question& question, Random& random) override;
  void weigh(double chance) override;
  [[nodiscard]] bool draws() const override { return true; }

  /// While this is on, the chances of what was observed add up in `log_chance`.
  bool weighing = false;
  double log_chance = 0;

 private:
  /// Fills `allowed_`, and returns its sum.
  double find_masses(const Question& question);
  void lift(const Question& question, int states);
  void rule_out(const Question& question, int states);

  const Engines& engines_;
  std::vector<std::unique_ptr<Scratch>> scratches_;
  std::vector<State> row_;
  std::vector<float> masses_;
  std::vector<float> allowed_;  ///< the masses times the sizes, and 0 where they are ruled out
  std::vector<std::uint8_t> ruled_out_;
};

/// The position at which the running sum of `mass(i)` passes `share` of `total`. Its mass is not 0.
template <typename Mass>
int locate(int first, int end, double share, double total, const Mass& mass) {
  double left = share * total;
  int found = first;
  for (int i = first; i < end && left >= 0; ++i) {
    const double own = mass(i);
    if (own > 0) found = i;
    left -= own;
  }
  return found;
}

}  // namespace mdcrbm::population
