// The few MPI functions that a job uses, over the binary interfaces of Open MPI and of MPICH.
#pragma once

#include <string>
#include <vector>

#include "rt/object.h"

namespace rt::mpi {

// A pointer in Open MPI and an int in MPICH. Either fits here, and is passed in the same way.
using Handle = uintptr_t;

// Calls must not overlap. Lengths are below 2^31.
class Library {
 public:
  static constexpr int kAnyRank = -1;

  // Tries each name in turn.
  Status Open(const std::vector<std::string>& names);
  // Returns once every rank has called it.
  Status Initialize(int* rank, int* count);
  void Finalize();

  Status StartSend(const void* data, size_t length, int rank, int tag, Handle* request);
  Status StartReceive(void* data, size_t length, int rank, int tag, Handle* request);
  // Moves all transfers along, and sets `request` to 0 where that one has ended.
  Status Poll(Handle* request);

 private:
  Status Bind(void* library, const std::string& name);
  Status Check(const char* function, int result);

  int (*initialized_)(int* flag);
  int (*init_thread_)(int* argc, char*** argv, int wanted, int* provided);
  int (*finalize_)();
  int (*comm_rank_)(Handle communicator, int* rank);
  int (*comm_size_)(Handle communicator, int* size);
  int (*comm_set_errhandler_)(Handle communicator, Handle handler);
  int (*isend_)(const void* data, int count, Handle type, int rank, int tag, Handle communicator, Handle* request);
  int (*irecv_)(void* data, int count, Handle type, int rank, int tag, Handle communicator, Handle* request);
  int (*test_)(Handle* request, int* has_ended, void* status);
  int (*error_string_)(int error, char* text, int* length);

  Handle world_;
  Handle byte_;
  Handle errors_return_;
  int any_source_;
};

}  // namespace rt::mpi
