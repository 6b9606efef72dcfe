#include "backend/dispatch.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "backend/platform.h"
#include "backend/require.h"

namespace mdcrbm {

std::vector<std::string> usable_instruction_sets() {
  std::vector<std::string> names;
#ifdef MDCRBM_X86
  if (platform::runs_avx512()) names.emplace_back("avx512");
  if (platform::runs_avx2()) names.emplace_back("avx2");
#endif
  names.emplace_back("baseline");
#ifdef MDCRBM_LINKED_ISA
  const auto absent = [](const std::string& name) { return name != MDCRBM_LINKED_ISA; };
  names.erase(std::remove_if(names.begin(), names.end(), absent), names.end());
#endif
  return names;
}

std::string chosen_instruction_set() {
  const std::vector<std::string> usable = usable_instruction_sets();
  if (usable.empty()) throw std::runtime_error("this build needs a newer processor");
  const char* asked = std::getenv("MDCRBM_ISA");
  if (asked == nullptr || *asked == 0) return usable.front();
  if (std::find(usable.begin(), usable.end(), asked) != usable.end()) return asked;
  std::string complaint = "MDCRBM_ISA is '" + std::string(asked) + "', but this machine runs";
  for (const std::string& name : usable) complaint += (name == usable.front() ? " " : ", ") + name;
  throw std::invalid_argument(complaint + ".");
}

const Backend& load_backend([[maybe_unused]] const std::string& folder,
                            const std::string& instruction_set) {
  const std::vector<std::string> usable = usable_instruction_sets();
  require(std::find(usable.begin(), usable.end(), instruction_set) != usable.end(),
          "this processor cannot run that instruction set");
#ifdef MDCRBM_LINKED_ISA
  return *mdcrbm_backend();
#else
  void* entry =
      platform::find_in_module(platform::module_path(folder, instruction_set), "mdcrbm_backend");
  return *reinterpret_cast<decltype(&mdcrbm_backend)>(entry)();
#endif
}

}  // namespace mdcrbm
