#include "cluster/rpc/switchboard.h"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/struct_codec.h"
#include "cluster/options.h"

namespace fulmar::cluster {
namespace {

struct Answers {
  std::mutex mutex;
  std::condition_variable has_some;
  std::vector<BatchedAnswer> ready;
};

std::string MessageOf(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    return error.what();
  }
}

Error NotAnswered(std::string_view call) { return {kRefused, "the server does not answer {:?} now", call}; }

}  // namespace

std::string StateOf(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    return std::string(error.State());
  } catch (...) {
    return std::string(sqlstate::kInternal);
  }
}

void Switchboard::Handle(const std::string& call, Handler handler) {
  const std::unique_lock lock(mutex_);
  handlers_[call] = std::move(handler);
}

void Switchboard::HandleOn(ElasticPool& pool, const std::string& call, BlockingHandler handler) {
  Handle(call, [&pool, handler = std::move(handler)](std::string body, Reply reply) {
    pool.Run([handler, body = std::move(body), reply = std::move(reply)] {
      std::string answer;
      try {
        answer = handler(body);
      } catch (...) {
        return reply({}, std::current_exception());
      }
      reply(std::move(answer), nullptr);
    });
  });
}

void Switchboard::HandleStream(const std::string& call, StreamHandler handler) {
  const std::unique_lock lock(mutex_);
  streams_[call] = std::move(handler);
}

void Switchboard::Close() {
  const std::unique_lock lock(mutex_);
  handlers_.clear();
  streams_.clear();
}

void Switchboard::Dispatch(const std::string& call, std::string body, const Reply& reply) {
  try {
    const std::shared_lock lock(mutex_);
    const auto handler = handlers_.find(call);
    if (handler == handlers_.end()) throw NotAnswered(call);
    handler->second(std::move(body), reply);
  } catch (...) {
    reply({}, std::current_exception());
  }
}

void Switchboard::Answer(std::string_view call, std::string_view body, const Listener::Send& send) {
  if (call == kBatchCall) return AnswerBatch(DecodeFields<std::vector<BatchedRequest>>(body), send);
  std::shared_lock lock(mutex_);
  const auto found = streams_.find(call);
  if (found == streams_.end()) throw NotAnswered(call);
  const StreamHandler handler = found->second;
  lock.unlock();
  handler(body, send);
}

void Switchboard::AnswerBatch(std::vector<BatchedRequest> requests, const Listener::Send& send) {
  const auto answers = std::make_shared<Answers>();
  for (size_t index = 0; index < requests.size(); ++index) {
    Dispatch(requests[index].call, std::move(requests[index].body),
             [answers, index](std::string body, const std::exception_ptr& failure) {
               const std::scoped_lock lock(answers->mutex);
               answers->ready.push_back(failure ? BatchedAnswer{index, StateOf(failure), MessageOf(failure)}
                                                : BatchedAnswer{index, "", std::move(body)});
               answers->has_some.notify_one();
             });
  }
  for (size_t left = requests.size(); left > 0;) {
    std::unique_lock lock(answers->mutex);
    answers->has_some.wait(lock, [&] { return !answers->ready.empty(); });
    const std::vector<BatchedAnswer> ready = std::exchange(answers->ready, {});
    lock.unlock();
    left -= ready.size();
    send(EncodeFields(ready));
  }
}

}  // namespace fulmar::cluster
