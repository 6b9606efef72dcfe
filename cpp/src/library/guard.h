// What every function of the C interface needs: exceptions become a status and a message.
#pragma once

#include <mdcrbm/mdcrbm.h>

#include <string>

#include "backend/require.h"
#include "library/loaded.h"

namespace mdcrbm::library {

/// Keeps the message for `mdcrbm_error`.
mdcrbm_status fail(mdcrbm_status status, const char* message, const char* opening = "") noexcept;

template <typename Work>
mdcrbm_status guarded(const Work& work) noexcept {
  try {
    work();
    return MDCRBM_OK;
  } catch (const ModelFileError& error) {
    return fail(MDCRBM_BAD_FILE, error.what(), "cannot load the model: ");
  } catch (const ImpossibleRow& error) {
    return fail(MDCRBM_CONTRADICTION, error.what());
  } catch (const std::invalid_argument& error) {
    return fail(MDCRBM_BAD_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    return fail(MDCRBM_NO_MEMORY, "there is not enough memory");
  } catch (const std::exception& error) {
    return fail(MDCRBM_FAILED, error.what());
  }
}

template <typename T>
T& at(T* pointer) {
  require(pointer != nullptr, "a pointer is null");
  return *pointer;
}

/// Throws `ModelFileError`.
std::string read_file(const std::string& path);

}  // namespace mdcrbm::library
