#include "population/selection.h"

#include "bindings.h"

namespace mdcrbm::bindings {

void bind_selection(py::module_& module) {
  using Numbers = const Array<std::int32_t>&;
  module.def("select_households", [](const Array<std::int64_t>& starts, Numbers controls,
                                     const Array<float>& amounts, Numbers pools, Numbers households,
                                     Numbers pool, Numbers goals, const Array<double>& targets,
                                     const Array<double>& importance, int local, std::uint64_t seed,
                                     const py::function& advance) {
    const population::Candidates candidates{to_vector(starts), to_vector(controls),
                                            to_vector(amounts), to_vector(pools)};
    const population::Demand demand{to_vector(households), to_vector(pool),       to_vector(goals),
                                    to_vector(targets),    to_vector(importance), local};
    std::vector<std::int32_t> chosen;
    run_released(1, [&](const Execution&) {
      chosen = population::select_households(candidates, demand, seed, [&](double done) {
        const py::gil_scoped_acquire acquire;
        advance(done);  // Python code, in which Ctrl-C is noticed
      });
    });
    return to_array(chosen);
  });
}

}  // namespace mdcrbm::bindings
