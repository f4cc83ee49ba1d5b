// The addresses that kernels work in: one region, with terabytes that fault between it and everything of Node's.
#pragma once

#include <cstdint>

#include "rt/object.h"

namespace rt {

constexpr uint64_t RoundUp(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

uint64_t PageSize();
// Memory and swap, or less where the container has a limit.
uint64_t MemoryLimit();

// As `admit_mappings` of rt/base.h.
rt_status* AdmitMappings(int count);
// Whether so many mappings are in use that blocks of memory should share theirs.
bool AreMappingsScarce();

// Addresses that fault until they are committed or mapped, between gaps that always do. `size` is a multiple of the
// page size, and will be split into at most `parts` mappings. The first page is for slack: in a large reservation, the
// second starts a huge page.
Status ReserveAddresses(uint64_t size, int parts, uint8_t** start);
// Backs reserved addresses with zeroed memory.
bool CommitMemory(uint8_t* start, uint64_t size);
// For memory that will be used all over.
void PreferHugePages(uint8_t* start, uint64_t size);
// Frees the pages of committed memory, which then reads as zeros.
void DiscardMemory(uint8_t* start, uint64_t size);
// Drops whatever is mapped in a whole reservation.
void ReleaseAddresses(uint8_t* start, uint64_t size);

}  // namespace rt
