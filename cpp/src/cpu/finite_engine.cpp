#include "cpu/finite_engine.h"

#include "cpu/gibbs.h"
#include "cpu/parallel.h"
#include "cpu/posterior.h"

namespace mdcrbm::cpu {

void CpuEngine::sample(std::int64_t rows, Randomness randomness, Execution execution,
                       State* out) const {
  for_chains<Gibbs>(model_, rows, execution, [&](Gibbs& gibbs, std::int64_t first, int count) {
    gibbs.start_from_pool(first, count, randomness);
    if (model_.thin_pool()) gibbs.sweep(Sweep::kBlock);
    gibbs.write_states(out, rows);
  });
}

void CpuEngine::complete(Cells cells, Randomness randomness, Execution execution,
                         State* out) const {
  for_chains<Posterior, Posterior::kRowsToComplete>(
      model_, cells.rows, execution, [&](Posterior& posterior, std::int64_t first, int count) {
        posterior.complete(cells, first, count, randomness, out);
      });
}

void CpuEngine::probabilities(Cells cells, int column, Execution execution, float* out) const {
  for_chains<Posterior>(model_, cells.rows, execution,
                        [&](Posterior& posterior, std::int64_t first, int count) {
                          posterior.probabilities(cells, first, count, column, out);
                        });
}

void CpuEngine::activations(Cells cells, Execution execution, float* out) const {
  for_chains<Posterior>(model_, cells.rows, execution,
                        [&](Posterior& posterior, std::int64_t first, int count) {
                          posterior.activations(cells, first, count, out);
                        });
}

void CpuEngine::sweep(Cells cells, Sweep kind, int sweeps, Randomness randomness,
                      Execution execution, State* out) const {
  for_chains<Gibbs>(model_, cells.rows, execution,
                    [&](Gibbs& gibbs, std::int64_t first, int count) {
                      gibbs.start_from_rows(cells, first, count, randomness);
                      for (int sweep = 0; sweep < sweeps; ++sweep) gibbs.sweep(kind);
                      gibbs.write_states(out, cells.rows);
                    });
}

void CpuEngine::draw_latents(Cells cells, Sweep kind, int sweeps, Randomness randomness,
                             Execution execution, std::uint8_t* out) const {
  for_chains<Gibbs>(model_, cells.rows, execution,
                    [&](Gibbs& gibbs, std::int64_t first, int count) {
                      gibbs.start_from_rows(cells, first, count, randomness);
                      for (int sweep = 0; sweep < sweeps; ++sweep) gibbs.sweep(kind);
                      gibbs.draw_latents(out);
                    });
}

// A thread takes a part whole, so that it stays in the cache and no step of the work is serial.
void CpuEngine::in_parts(std::int64_t rows, Execution execution, const RowWork& work) const {
  constexpr std::int64_t kMostRows = 12000;
  constexpr std::int64_t kFewestShared = 500;
  constexpr std::int64_t kFewestParts = 4;  // for each thread, so that they end together
  if (execution.scratch != nullptr) return Engine::in_parts(rows, execution, work);
  Team team(execution);
  const std::int64_t share =
      team.threads() > 1 ? rows / (kFewestParts * team.threads()) + 1 : kMostRows;
  if (share < kFewestShared) return Engine::in_parts(rows, execution, work);
  team.for_blocks(
      rows, static_cast<int>(std::min(share, kMostRows)),
      [](int /*thread*/) { return KeptWorkers(); },
      [&](KeptWorkers& workers, std::int64_t first, int count) {
        work.run(first, count, {1, Team::poll_own, &workers});
      });
}

}  // namespace mdcrbm::cpu
