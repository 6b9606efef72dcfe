// The engine that answers a model's queries: the back end's, with the map on top.
#pragma once

#include <memory>

#include "model/model.h"

namespace mdcrbm {

/// It deduces separations from known zones, and places unknown zones by their separations. A model
/// that has none gets the back end's own engine. The result copies what it is given.
std::unique_ptr<const Engine> new_zoned_engine(const Backend& backend, const Model& model);

}  // namespace mdcrbm
