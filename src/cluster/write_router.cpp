#include "cluster/write_router.h"

#include <thread>

#include "base/log.h"
#include "base/struct_codec.h"

namespace fulmar::cluster {
namespace {

constexpr std::chrono::milliseconds kRetryDelay{50};

}  // namespace

struct WriteRouter::Write {
  WriteRequest request;
  table::Sharing::Done done;
  JournalPosition sent_after = 0;
  // Set by the first setback.
  std::optional<Clock::time_point> deadline;
};

void WriteRouter::Forward(std::string writes, table::Sharing::Done done) {
  const auto write =
      std::make_shared<Write>(WriteRequest{0, NewTicket(), std::move(writes)}, std::move(done), follower_.Position());
  const auto view = membership_.LastView();
  if (const Member* writer = view->Find(view->writer)) return Send(write, *writer);
  recovering_.Run([this, write] { Recover(write, /*is_in_doubt=*/false); });
}

Member WriteRouter::AwaitWriter(Clock::time_point deadline) {
  for (;; std::this_thread::sleep_for(kRetryDelay)) {
    if (Clock::now() > deadline) throw Error(kUnavailable, "no server with the role ingest is taking writes");
    const auto view = membership_.LastView();
    if (const Member* writer = view->Find(view->writer)) return *writer;
    membership_.Hurry();
  }
}

void WriteRouter::Send(const std::shared_ptr<Write>& write, const Member& writer) {
  write->request.term = writer.term;
  peers_.Ask(writer, Lane::kWrites, WriteRequest::kCall, EncodeFields(write->request),
             [this, write](const std::string& answer, const std::exception_ptr& failure) {
               if (!failure) return Finish(write, DecodeFields<JournalPosition>(answer));
               const std::string state = StateOf(failure);
               if (state != kUnreachable && state != kRefused) return write->done(failure);
               recovering_.Run([this, write, state] { Recover(write, /*is_in_doubt=*/state == kUnreachable); });
             });
}

void WriteRouter::Recover(const std::shared_ptr<Write>& write, bool is_in_doubt) {
  if (!write->deadline) write->deadline = Clock::now() + options_.Patience();
  try {
    if (const std::optional<JournalPosition> position = is_in_doubt ? FindOutcome(*write) : std::nullopt) {
      announcer_.Announce(*position);
      return announcer_.WhenVisible([this, write, position] { Finish(write, *position); });
    }
    std::this_thread::sleep_for(kRetryDelay);
    Send(write, AwaitWriter(*write->deadline));
  } catch (const Error&) {
    write->done(std::current_exception());
  }
}

// Nothing once the writer's row has gone, since it then has no commit under way and can begin none.
std::optional<JournalPosition> WriteRouter::FindOutcome(const Write& write) {
  while (Clock::now() < *write.deadline) {
    try {
      const bool has_gone = membership_.HasGone(write.request.term);
      const std::optional<JournalPosition> position = journal_.FindTicket(write.request.ticket, write.sent_after);
      if (position || has_gone) return position;
    } catch (const Error& error) {
      Log(LogLevel::kDebug, "{}", error.what());
    }
    std::this_thread::sleep_for(2 * kRetryDelay);
  }
  throw Error(kOutcomeUnknown, "the commit may or may not have been made, since the writer did not answer");
}

// A root has been waited for, or else will catch up before it reads.
void WriteRouter::Finish(const std::shared_ptr<Write>& write, JournalPosition position) {
  if (options_.roles.root) return write->done(nullptr);
  follower_.When(position, [write](bool /*is_reached*/) { write->done(nullptr); });
}

}  // namespace fulmar::cluster
