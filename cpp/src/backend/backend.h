// The boundary between the host code and a back end.
//
// Each back end is its own shared module, because objects built for different instruction sets
// cannot share one library: the linker would merge their inline functions. So only tables of
// virtual functions, pointers and sizes cross this header.
#pragma once

#include <array>
#include <cstdint>

namespace mdcrbm {

using State = std::uint16_t;
inline constexpr State kUnknown = 0xFFFF;

/// The kernels work with exp(weight) in single precision, and are exact up to this magnitude.
inline constexpr float kMaxWeight = 30.0F;

inline constexpr float kExcluded = -1e30F;
inline constexpr double kTurn = 6.283185307179586;

enum class Family : std::uint8_t { kFinite, kGaussian, kSoftplus, kCircle };

/// How a column's cells relate to its visible units.
///
/// A finite column has a unit per state. The others have one real-valued unit, or two for the sine
/// and cosine of an angle, and their states are only an even grid on which values enter and leave.
struct Coding {
  Family family;
  int states;
  /// State k stands for `first + k * spacing`, which is the unit's value or else the angle.
  float first;
  float spacing;
  /// The sine and the cosine are `mean + spread * value` of their units.
  std::array<float, 2> mean;
  std::array<float, 2> spread;
};

/// The visible units of all columns are numbered in one sequence. Most are states, and the kernels
/// call them so.
struct Shape {
  int columns;
  int hidden;
  const std::int32_t* first_state;  ///< `columns + 1` offsets into that sequence
  const std::int32_t* ladder;       ///< per column, how many leading states are ordered bins
  const Coding* codings;
};

struct Parameters {
  const float* weights;  ///< states x hidden, row-major
  const float* visible_bias;
  const float* hidden_bias;
};

/// Latent states that stand for the model's distribution over them, as does any first part.
struct Pool {
  std::int64_t size;
  const std::uint8_t* bits;  ///< size x `bytes_for(hidden)`, lowest bit first
  const float* weights;
};

constexpr int bytes_for(int hidden) { return (hidden + 7) / 8; }

/// An encoded table, column-major.
struct Cells {
  std::int64_t rows;
  const State* states;
  /// In [-1, 1]: how far a number lies from its state towards the one below or above. May be null.
  const float* leans;
  /// An unknown cell may be limited to some states. This is then where its mask starts in `masks`,
  /// and otherwise -1. A mask adds to each state's logit, and `kExcluded` rules it out. May be
  /// null.
  const std::int32_t* mask_of = nullptr;
  const float* masks = nullptr;
};

/// A row's random numbers depend on these alone, and so not on threads or on other rows.
struct Randomness {
  std::uint64_t seed;
  const std::uint64_t* keys;  ///< one per row; if null, the row's position
  std::uint64_t step;         ///< tells apart calls that share a seed and keys

  [[nodiscard]] std::uint64_t key(std::int64_t row) const {
    return keys != nullptr ? keys[row] : static_cast<std::uint64_t>(row);
  }
};

/// Working memory that one engine's queries can keep between calls, on one thread at a time.
class Scratch {
 public:
  virtual ~Scratch() = default;
};

struct Execution {
  int threads = 0;           ///< 0 takes OpenMP's current default
  void (*poll)() = nullptr;  ///< called now and then on the calling thread; throws to cancel
  /// With this, a query stays on the calling thread, and allocates only the first time.
  Scratch* scratch = nullptr;
};

/// Work on a run of rows, which may call the engine with the `Execution` that it is given.
class RowWork {
 public:
  virtual void run(std::int64_t first, std::int64_t count, Execution) const = 0;

 protected:
  ~RowWork() = default;
};

/// This bounds the memory of a query. It is no power of two, or all of a row's cells would compete
/// for one set of the cache.
inline constexpr std::int64_t kRowsAtOnce = 65 * 512 + 32;

enum class Sweep : std::uint8_t { kBlock, kCollapsed };

/// Sums over one column's states, of each one's probability times a score.
struct Statistics {
  int count;
  const std::int32_t* column;
  /// Where the scores start in `scores`. If negative, they are the probabilities of column
  /// `~source`, which has as many states, and the sum is the chance that the two agree.
  const std::int32_t* source;
  const float* scores;
  int all_scores;
};

/// What each member of the pool makes of the columns, without sampling noise.
class Calibrator {
 public:
  virtual ~Calibrator() = default;

  /// What adding `shift` to the visible biases would do: the new weight of each member, and each
  /// state's probability summed with those weights. Neither is normalised.
  virtual void shift_pool(const float* shift, Execution, double* weights, double* totals) const = 0;
  /// The statistics given each member, as statistics x members.
  virtual void expect(Statistics, Execution, float* out) const = 0;
};

/// Fixed parameters, prepared for queries. It copies what it is given and is safe to share.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Draws whole rows from the pool. `out` is laid out like `Cells::states`, here and below.
  virtual void sample(std::int64_t rows, Randomness, Execution, State* out) const = 0;
  /// Draws each row's unknown cells given its known ones.
  virtual void complete(Cells, Randomness, Execution, State* out) const = 0;
  /// P(column | the row's other known cells, and all its masks), as rows x states.
  virtual void probabilities(Cells, int column, Execution, float* out) const = 0;
  /// P(h = 1 | the row's known cells), as rows x hidden.
  virtual void activations(Cells, Execution, float* out) const = 0;

  /// Advances one Gibbs chain from each complete row. Real-valued units know only block sweeps.
  virtual void sweep(Cells, Sweep, int sweeps, Randomness, Execution, State* out) const = 0;
  /// Advances the same chains, and then draws h, laid out like `Pool::bits`.
  virtual void draw_latents(Cells, Sweep, int sweeps, Randomness, Execution,
                            std::uint8_t* out) const = 0;

  /// Runs `work` on parts of the rows, which may be at once. Of several exceptions, that of the
  /// earliest part comes out.
  virtual void in_parts(std::int64_t rows, Execution execution, const RowWork& work) const {
    for (std::int64_t first = 0; first < rows; first += kRowsAtOnce) {
      work.run(first, rows - first < kRowsAtOnce ? rows - first : kRowsAtOnce, execution);
      if (execution.poll != nullptr) execution.poll();
    }
  }

  /// Null if the model has real-valued units.
  [[nodiscard]] virtual const Calibrator* calibrator() const { return nullptr; }
};

/// A state's weights are a sparse mix of coefficient rows.
struct Basis {
  int coefficients;
  const std::int32_t* first_term;  ///< `states + 1` offsets into the next two
  const std::int32_t* coefficient;
  const float* factor;
};

enum class Method : std::uint8_t { kPseudoLikelihood, kContrastive, kPersistent };

/// A GPU keeps places among a trainer's masks as floats, which are exact up to here.
inline constexpr int kMostMaskFloats = 1 << 24;

struct Objective {
  Method method;
  int gibbs_steps;  ///< of a contrastive method
  int contrasts;    ///< a conditional with more rival states than this samples them
  const float* row_weights;
  const float* column_weights;
  /// For the squared error, states x 3: two coordinates and then 1, or zeros if it has no place.
  const float* places;
  /// What `Cells::mask_of` refers to in any table. Only pseudo-likelihood reads it.
  const float* masks = nullptr;
  std::int64_t mask_floats = 0;
};

struct Descent {
  /// Plain gradient steps with momentum, which need one term per state in the basis, and none of
  /// the other settings. Otherwise Adam on centred parameters.
  bool plain;
  float momentum;
  const float* state_shares;  ///< the means on which the visible units are centred
  const float* penalty;       ///< slope of the sparsity penalty at zero, per coefficient row
  float penalty_taper;        ///< the magnitude at which that slope has fallen to zero
};

/// What training adjusts, or a gradient with respect to it.
struct Variables {
  float* coefficients;  ///< coefficient rows x hidden, row-major
  float* visible_bias;
  float* hidden_bias;
};

struct Step {
  float rate;
  float penalty;  ///< multiplies `Descent::penalty`
};

/// Positions in the trainer's table.
struct Rows {
  std::int64_t count;
  const std::int64_t* index;
};

/// What is summed, with the rows' weights, over each column's cells that are not empty. A cell is
/// predicted from the rest of its row under pseudo-likelihood, and else from h drawn given the row.
enum Score : std::uint8_t {
  kLoss,  ///< -log P(cell), or half the squared error of real-valued units
  kHits,
  kSquaredError,
  kScores
};

/// Holds a table and the parameters while they are fitted.
///
/// Empty cells are redrawn from the model whenever their row is visited. One with a mask is drawn
/// within it, and then counts as known. `scores` receives `kScores` x columns sums.
class Trainer {
 public:
  virtual ~Trainer() = default;

  /// One optimiser step per `batch` rows, each at its own entry of `steps`. Weights are kept
  /// within `kMaxWeight`.
  virtual void train(Rows, int batch, const Step* steps, Randomness, Execution, double* scores) = 0;
  virtual void score(Rows, Randomness, Execution, double* scores) = 0;
  /// The method's gradient of a weighted mean over the rows, without the penalty.
  virtual void gradient(Rows, Randomness, Execution, Variables out) = 0;

  virtual void read(Variables out, float* weights) const = 0;
  virtual void write(Variables) = 0;
  /// The table with its empty cells as they were last drawn.
  virtual void read_table(State* out) const = 0;
  /// Goes on with other rows. Their empty cells start as in `drawn`, unless that is null.
  virtual void write_table(Cells, const float* row_weights, const State* drawn) = 0;
  /// Pseudo-likelihood adds these, rows x states, to the logits of the table's last column, as a
  /// logit model adds the sizes of its alternatives. False if the back end cannot.
  virtual bool write_offsets(const float* /*offsets*/) { return false; }

  /// All else that later steps depend on: the optimiser's averages, and any persistent chains.
  /// Returns its size, and writes it unless `out` is null. Only this back end need understand it.
  virtual std::int64_t read_memory(float* out) = 0;
  virtual void write_memory(const float* memory, std::int64_t size) = 0;
};

/// How to sum the model's mass over latent states and unknown cells.
struct Summing {
  int steps;             ///< of annealed importance sampling; 0 enumerates the latent states
  const float* typical;  ///< roughly the mean of each visible unit, which is where annealing starts
};

namespace choice {
class Kernels;
}  // namespace choice

class Backend {
 public:
  virtual ~Backend() = default;

  /// How many threads a call that asks for `requested` would get.
  [[nodiscard]] virtual int threads(int requested) const = 0;
  [[nodiscard]] virtual bool has_openmp() const = 0;
  /// The caller owns the results of these three. A back end may have no scratch to offer.
  [[nodiscard]] virtual Scratch* new_scratch() const { return nullptr; }
  [[nodiscard]] virtual Engine* new_engine(Shape, Parameters, Pool) const = 0;
  [[nodiscard]] virtual Trainer* new_trainer(Shape, Basis, Objective, Descent, Cells,
                                             Variables) const = 0;
  /// Rows x 2: the logarithm of each row's unnormalised mass, and its standard error. With no cell
  /// known that is the partition function. A softplus unit counts as Gaussian.
  virtual void log_masses(Shape, Parameters, Cells, Summing, Randomness, Execution,
                          double* out) const = 0;
  /// Only the CPU's back ends have them.
  [[nodiscard]] virtual const choice::Kernels* choice_kernels() const { return nullptr; }
};

}  // namespace mdcrbm

/// The one symbol that a back end exports.
extern "C" const mdcrbm::Backend* mdcrbm_backend();
