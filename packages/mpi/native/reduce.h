#pragma once

#include <span>

#include "rt/collective.h"

namespace rt::mpi {

using namespace collective;

// Combines `count` elements of each source, in the order given, so that a result never depends on timing. f16 and bf16
// are combined as f32 and rounded once. Integers wrap, but their average is exact, rounded toward zero. A NaN wins a
// minimum or a maximum. `target` may be one of the sources, and nothing need be aligned.
void Reduce(Operation operation, std::span<const uint8_t* const> sources, uint8_t* target, uint64_t count);

}  // namespace rt::mpi
