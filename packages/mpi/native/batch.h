// Transfers that a rank starts together.
#pragma once

#include <memory>
#include <vector>

#include "library.h"
#include "rt/collective.h"

namespace rt::mpi {

using namespace collective;

// Goes before each transfer, so that ranks which disagree get an error rather than wrong data.
struct Label {
  uint64_t lane = 0;  // names a sequence of transfers that all its ranks make in the same order
  uint64_t element_count = 0;
  uint64_t length = 0;
  int32_t root = -1;
  Operation operation = {};
  uint8_t padding = 0;

  bool operator==(const Label&) const = default;
};

struct Transfer {
  bool is_send;
  int peer;  // a rank of the job
  uint8_t* data;
  Label label;

  // How far the job has got with it.
  uint64_t sequence = 0;
  Label arrived = {};
  Handle label_request = 0;
  Handle data_request = 0;
  bool has_started_data = false;
};

struct Batch {
  std::vector<Transfer> transfers;
  // All that is received lands here first. After a failure it is never freed, as a network card may still write to it.
  std::shared_ptr<uint8_t[]> storage;
  uint64_t storage_size = 0;
};

}  // namespace rt::mpi
