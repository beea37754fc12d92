#include <tactor/step.hpp>

#include "core/check.hpp"
#include "runtime/session_state.hpp"

namespace tactor {
namespace {

RunRequest make_request(const PreparedStep& step, FeedValues feeds, const RunOptions& options) {
  RunRequest request{std::move(feeds).take(), options.deadline_from_now(), options.cancel,
                     options.tracer};
  step.check_feeds(request.feeds);
  return request;
}

}  // namespace

std::optional<std::chrono::steady_clock::time_point> RunOptions::deadline_from_now() const {
  if (!timeout) return deadline;
  const auto now = std::chrono::steady_clock::now();
  const auto never = std::chrono::steady_clock::time_point::max();
  return std::min(deadline.value_or(never), now + std::min(*timeout, never - now));
}

std::vector<Tensor> Step::run(FeedValues feeds, const RunOptions& options) const {
  RunRequest request = make_request(*step_, std::move(feeds), options);
  PlanActors& actors = step_->actors(request.feeds, options.inter_op_thread_pool);
  return session_->engine().run(actors, std::move(request));
}

void Step::start(FeedValues feeds, Callback done, const RunOptions& options) const {
  require(static_cast<bool>(done), "the callback is empty");
  // The callback may destroy this Step and its session before the call returns.
  const Step self = *this;
  RunCallback finish = [step = std::optional(self), done = std::move(done),
                        pending = session_->pending_callbacks()](
                           std::vector<Tensor> values, std::optional<Error> error) mutable {
    done(error ? Result(*std::move(error)) : Result(std::move(values)));
    // Session::close returns at zero, and must then find the last references to be its own.
    done = nullptr;
    step.reset();
    pending->add(-1);
  };
  SessionState& session = *self.session_;
  session.pending_callbacks()->add(1);
  ThreadPool* pool = &session.pool(0);
  PlanActors* actors = nullptr;
  RunRequest request;
  try {
    pool = &session.pool(options.inter_op_thread_pool);
    request = make_request(*self.step_, std::move(feeds), options);
    actors = &self.step_->actors(request.feeds, options.inter_op_thread_pool);
  } catch (...) {
    Engine::post(*pool,
                 [finish = std::move(finish), error = Error::current()] { finish({}, error); });
    return;
  }
  session.engine().start(*actors, std::move(request), std::move(finish));
}

std::future<std::vector<Tensor>> Step::future(FeedValues feeds, const RunOptions& options) const {
  auto promise = std::make_shared<std::promise<std::vector<Tensor>>>();
  std::future<std::vector<Tensor>> result = promise->get_future();
  start(
      std::move(feeds),
      [promise](Result outcome) {
        if (outcome.ok()) {
          promise->set_value(std::move(outcome).values());
        } else {
          promise->set_exception(std::make_exception_ptr(*outcome.error()));
        }
      },
      options);
  return result;
}

AsyncRun Step::async(FeedValues feeds, const RunOptions& options) const {
  return AsyncRun([step = *this, feeds = std::move(feeds), options](Callback done) mutable {
    step.start(std::move(feeds), std::move(done), options);
  });
}

}  // namespace tactor
