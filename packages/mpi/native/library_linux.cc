#include <dlfcn.h>

#include "library.h"

namespace rt::mpi {
namespace {

constexpr int kThreadSerialized = 2;

constexpr int kOpenMpiAnySource = -1;
constexpr int kMpichAnySource = -2;
constexpr Handle kMpichWorld = 0x44000000;
constexpr Handle kMpichByte = 0x4c00010d;
constexpr Handle kMpichErrorsReturn = 0x54000001;

}  // namespace

Status Library::Open(const std::vector<std::string>& names) {
  std::string attempts;
  for (const std::string& name : names) {
    // Open MPI's plugins look for its symbols in the global scope.
    // UCX, which many of them link, installs handlers of faults as it loads.
    void* library = KeepingFaultHandlers([&] { return dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL); });
    if (library) return Bind(library, name);
    attempts += std::string("\n  ") + dlerror();
  }
  return Fail(RT_UNAVAILABLE,
              "this process is one rank of a job, but no MPI library could be loaded; install Open MPI or MPICH, or "
              "name the library in RT_MPI_LIBRARY. Tried:%s",
              attempts.c_str());
}

Status Library::Bind(void* library, const std::string& name) {
  const char* missing = nullptr;
  const auto bind = [&]<typename T>(T& target, const char* symbol) {
    target = reinterpret_cast<T>(dlsym(library, symbol));
    if (!target && !missing) missing = symbol;
  };
  bind(initialized_, "MPI_Initialized");
  bind(init_thread_, "MPI_Init_thread");
  bind(finalize_, "MPI_Finalize");
  bind(comm_rank_, "MPI_Comm_rank");
  bind(comm_size_, "MPI_Comm_size");
  bind(comm_set_errhandler_, "MPI_Comm_set_errhandler");
  bind(isend_, "MPI_Isend");
  bind(irecv_, "MPI_Irecv");
  bind(test_, "MPI_Test");
  bind(error_string_, "MPI_Error_string");
  if (missing) return Fail(RT_UNAVAILABLE, "%s is not an MPI library: it lacks %s", name.c_str(), missing);

  // MPICH's own header names this function, so every library with its interface has it.
  if (dlsym(library, "MPIR_Dup_fn")) {
    world_ = kMpichWorld;
    byte_ = kMpichByte;
    errors_return_ = kMpichErrorsReturn;
    any_source_ = kMpichAnySource;
    return nullptr;
  }
  bind(world_, "ompi_mpi_comm_world");
  bind(byte_, "ompi_mpi_byte");
  bind(errors_return_, "ompi_mpi_errors_return");
  any_source_ = kOpenMpiAnySource;
  if (missing) return Fail(RT_INCOMPATIBLE, "%s has the interface of neither Open MPI nor MPICH", name.c_str());
  return nullptr;
}

Status Library::Check(const char* function, int result) {
  if (result == 0) return nullptr;
  char text[1024] = "";
  int length;
  error_string_(result, text, &length);
  return Fail(RT_UNAVAILABLE, "%s failed: %s", function, text);
}

Status Library::Initialize(int* rank, int* count) {
  int is_initialized = 0;
  initialized_(&is_initialized);
  if (is_initialized) return Fail(RT_FAILED_PRECONDITION, "other code in this process has started MPI already");
  int threading = 0;
  const auto start = [&] { return init_thread_(nullptr, nullptr, kThreadSerialized, &threading); };
  RT_TRY(Check("MPI_Init_thread", KeepingFaultHandlers(start)));
  if (threading < kThreadSerialized) return Fail(RT_INCOMPATIBLE, "this MPI library lacks MPI_THREAD_SERIALIZED");
  RT_TRY(Check("MPI_Comm_set_errhandler", comm_set_errhandler_(world_, errors_return_)));
  RT_TRY(Check("MPI_Comm_rank", comm_rank_(world_, rank)));
  return Check("MPI_Comm_size", comm_size_(world_, count));
}

void Library::Finalize() { finalize_(); }

Status Library::StartSend(const void* data, size_t length, int rank, int tag, Handle* request) {
  return Check("MPI_Isend", isend_(data, static_cast<int>(length), byte_, rank, tag, world_, request));
}

Status Library::StartReceive(void* data, size_t length, int rank, int tag, Handle* request) {
  const int source = rank == kAnyRank ? any_source_ : rank;
  return Check("MPI_Irecv", irecv_(data, static_cast<int>(length), byte_, source, tag, world_, request));
}

Status Library::Poll(Handle* request) {
  if (*request == 0) return nullptr;
  uint64_t status[8];
  int has_ended = 0;
  RT_TRY(Check("MPI_Test", test_(request, &has_ended, status)));
  if (has_ended) *request = 0;
  return nullptr;
}

}  // namespace rt::mpi
