// One collective, as direct transfers between the ranks of a group.
#pragma once

#include <deque>

#include "job.h"

namespace rt::mpi {

struct Group {
  uint64_t name;
  int rank;
  std::vector<int> members;  // the job's rank of each
};

// What a group's collectives keep between them.
struct Workspace {
  Batch batch;
  // What this rank has sent to itself, and not yet received.
  std::deque<Batch> own_messages;
};

// Counts are as in NCCL: what each rank sends for all_gather, what each receives for reduce_scatter, and the whole
// buffer for all_to_all. The buffers are large enough.
struct Request {
  Operation operation;
  uint32_t parameter = 0;
  const uint8_t* send;
  uint8_t* receive;
  uint64_t element_count;
  const rt_run* run = nullptr;
};

Status RunCollective(const Group& group, Workspace& workspace, const Request& request);

// A name that all ranks derive alike.
inline uint64_t MixName(uint64_t name, uint64_t part) {
  const uint64_t mixed = (name ^ (name >> 29) ^ part) * 0x9e3779b97f4a7c15 + 1;
  return mixed ^ (mixed >> 32);
}

}  // namespace rt::mpi
