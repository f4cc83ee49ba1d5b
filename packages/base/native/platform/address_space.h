// The addresses that kernels work in: one region, with terabytes that fault between it and everything of Node's.
#pragma once

#include <cstdint>

namespace rt {

constexpr uint64_t RoundUp(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

uint64_t PageSize();
// Memory and swap, or less where the container has a limit.
uint64_t MemoryLimit();

// Addresses that fault until they are committed or mapped. `size` is a multiple of the page size. Null if there are
// none.
// The first page is for slack: in a large reservation, the second starts a huge page.
uint8_t* ReserveAddresses(uint64_t size);
// Backs reserved addresses with zeroed memory.
bool CommitMemory(uint8_t* start, uint64_t size);
// Drops whatever is mapped in a whole reservation.
void ReleaseAddresses(uint8_t* start, uint64_t size);

}  // namespace rt
