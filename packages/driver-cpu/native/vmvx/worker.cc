// A worker thread's side of the pool. The thread may be terminated during any Node-API call, which then only fails.
#include <cstring>

#include "binding.h"

namespace rt::vmvx {
namespace {

struct Worker {
  std::shared_ptr<Pool> pool;
  Member member;
  // Of the bindings of its job.
  std::vector<napi_ref> views;
};

thread_local Worker* this_worker = nullptr;

napi_value NumberOf(napi_env env, double value) {
  napi_value number = nullptr;
  napi_create_double(env, value, &number);
  return number;
}

napi_value CopyOf(napi_env env, std::span<const uint32_t> words) {
  napi_value buffer = nullptr;
  void* data = nullptr;
  if (napi_create_arraybuffer(env, words.size_bytes(), &data, &buffer) != napi_ok) return nullptr;
  if (!words.empty()) memcpy(data, words.data(), words.size_bytes());
  return buffer;
}

// `Leave` detaches it. An access beyond the longest view fails as out of range.
napi_value ViewOf(napi_env env, Worker& worker, const rt_binding& binding) {
  if (!binding.host || binding.length == 0) return CopyOf(env, {});
  const uint64_t length = std::min(binding.length, kLongestView);
  napi_value buffer;
  napi_ref view;
  if (napi_create_external_arraybuffer(env, binding.host, length, nullptr, nullptr, &buffer) != napi_ok) return nullptr;
  if (napi_create_reference(env, buffer, 1, &view) != napi_ok) return nullptr;
  worker.views.push_back(view);
  return buffer;
}

// No JavaScript runs any more, so nothing can reach the views.
void OnThreadEnd(void*) {
  const std::unique_ptr<Worker> worker(std::exchange(this_worker, nullptr));
  worker->pool->Remove(worker->member);
}

Status JoinPool(Call& call) {
  if (this_worker) return Fail(RT_FAILED_PRECONDITION, "this thread is already in a vmvx pool");
  std::shared_ptr<Pool> pool;
  RT_TRY(FindPool(call.Number(0), &pool));
  napi_value name;
  napi_threadsafe_function wake;
  if (napi_create_string_utf8(call.env, "rt:vmvx", NAPI_AUTO_LENGTH, &name) != napi_ok ||
      napi_create_threadsafe_function(call.env, call.Value(1), nullptr, name, 0, 1, nullptr, nullptr, nullptr, nullptr,
                                      &wake) != napi_ok) {
    return Fail(RT_INTERNAL, "Node gave no way to wake this thread");
  }
  this_worker = new Worker{pool, {}, {}};
  this_worker->member.wake = [wake] { napi_call_threadsafe_function(wake, nullptr, napi_tsfn_nonblocking); };
  // Later hooks run first, so the worker leaves the pool before Node frees `wake`.
  napi_add_env_cleanup_hook(call.env, OnThreadEnd, nullptr);
  pool->Join(this_worker->member);
  return nullptr;
}

void TakeJob(Call& call, Worker& worker) {
  const Job* job = worker.member.job ? nullptr : worker.pool->Take(worker.member);
  if (!job) return;
  napi_create_array(call.env, &call.result);
  uint32_t count = 0;
  const auto append = [&](napi_value field) { napi_set_element(call.env, call.result, count++, field); };
  append(NumberOf(call.env, job->program->id));
  append(NumberOf(call.env, job->ordinal));
  for (uint32_t size : job->workgroup_count) append(NumberOf(call.env, size));
  append(CopyOf(call.env, job->constants));
  for (const rt_binding& binding : job->bindings) append(ViewOf(call.env, worker, binding));
}

void ProgramImage(Call& call, Worker& worker) {
  if (!worker.member.job) return;
  const Ref<rt_bytes>& image = worker.member.job->program->image;
  ToSlot(call.base, call.Number(0), image, image->size);
  call.result = NumberOf(call.env, static_cast<double>(image->size));
}

void ProgramConstants(Call& call, Worker& worker) {
  if (worker.member.job) call.result = CopyOf(call.env, worker.member.job->program->constants);
}

void ClaimWorkgroup(Call& call, Worker& worker) {
  Job* job = worker.member.job;
  const uint64_t workgroup = job && !job->stopped ? job->next++ : UINT64_MAX;
  call.result = NumberOf(call.env, job && workgroup < job->total ? static_cast<double>(workgroup) : -1);
}

void IsStopped(Call& call, Worker& worker) {
  napi_get_boolean(call.env, !worker.member.job || worker.member.job->stopped, &call.result);
}

void LeaveJob(Call& call, Worker& worker) {
  if (!worker.member.job) return;
  for (napi_ref view : worker.views) {
    napi_value buffer;
    if (napi_get_reference_value(call.env, view, &buffer) == napi_ok) napi_detach_arraybuffer(call.env, buffer);
    napi_delete_reference(call.env, view);
  }
  worker.views.clear();
  const auto code = static_cast<rt_code>(call.Number(0));
  worker.pool->Leave(worker.member, code == RT_OK ? nullptr : Fail(code, "%s", call.Text(1).c_str()));
}

void HasProgram(Call& call, Worker& worker) {
  napi_get_boolean(call.env, worker.pool->HasProgram(call.Number(0)), &call.result);
}

void ReserveWorker(Call& call, Worker& worker) {
  napi_get_boolean(call.env, worker.pool->ReserveMember(), &call.result);
}

template <void (*kBody)(Call&, Worker&)>
Status OnWorker(Call& call) {
  if (!this_worker) return Fail(RT_FAILED_PRECONDITION, "this thread is in no vmvx pool");
  kBody(call, *this_worker);
  return nullptr;
}

}  // namespace

void RegisterWorkerFunctions(napi_env env, napi_value exports, rt_base* base) {
  Define<JoinPool>(env, exports, base, "joinPool");
  Define<OnWorker<TakeJob>>(env, exports, base, "takeJob");
  Define<OnWorker<ProgramImage>>(env, exports, base, "programImage");
  Define<OnWorker<ProgramConstants>>(env, exports, base, "programConstants");
  Define<OnWorker<ClaimWorkgroup>>(env, exports, base, "claimWorkgroup");
  Define<OnWorker<IsStopped>>(env, exports, base, "isStopped");
  Define<OnWorker<LeaveJob>>(env, exports, base, "leaveJob");
  Define<OnWorker<HasProgram>>(env, exports, base, "hasProgram");
  Define<OnWorker<ReserveWorker>>(env, exports, base, "reserveWorker");
}

}  // namespace rt::vmvx
