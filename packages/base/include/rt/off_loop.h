// Work on Node's thread pool, for which a call from JavaScript gets a promise.
#pragma once

#include <functional>
#include <memory>

#include "rt/call.h"

namespace rt {

// `run` must hold a reference to all that it uses. The promise gets its failure, or else `kConvert` of its result.
template <typename Result, napi_value (*kConvert)(const Values&, const Result&)>
Status RunOffLoop(Call& call, const char* name, std::function<Status(Result&)> run) {
  struct Job {
    std::function<Status(Result&)> run;
    rt_base* base;
    Result result = {};
    Status failure = {};
    napi_deferred deferred = nullptr;
    napi_async_work work = nullptr;
  };
  const auto execute = [](napi_env, void* argument) {
    Job& job = *static_cast<Job*>(argument);
    job.failure = job.run(job.result);
  };
  const auto settle = [](napi_env env, napi_status, void* argument) {
    const std::unique_ptr<Job> job(static_cast<Job*>(argument));
    napi_delete_async_work(env, job->work);
    job->run = nullptr;
    // A worker that is being terminated runs no JavaScript, and its table of @rt/base may be gone.
    napi_value global, value;
    if (napi_get_global(env, &global) != napi_ok || napi_get_named_property(env, global, "Array", &value) != napi_ok)
      return;
    if (!job->failure) {
      napi_resolve_deferred(env, job->deferred, kConvert({env}, job->result));
    } else if (void* error = job->base->make_error(job->base, job->failure.get())) {
      napi_reject_deferred(env, job->deferred, static_cast<napi_value>(error));
    }
  };
  std::unique_ptr<Job> job(new Job{std::move(run), call.base});
  if (napi_create_promise(call.env, &job->deferred, &call.result) != napi_ok ||
      napi_create_async_work(call.env, nullptr, call.MakeText(name), execute, settle, job.get(), &job->work) !=
          napi_ok ||
      napi_queue_async_work(call.env, job->work) != napi_ok) {
    return Fail(RT_UNAVAILABLE, "Node took no work for its thread pool");
  }
  job.release();
  return nullptr;
}

}  // namespace rt
