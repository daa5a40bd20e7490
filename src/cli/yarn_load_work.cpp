#include <algorithm>
#include <atomic>
#include <iterator>
#include <thread>

#include "base/struct_codec.h"
#include "cli/yarn_load_share.h"
#include "copy/distcp/glob.h"
#include "copy/yarn/answer.h"

namespace fulmar::cli {
namespace {

namespace yarn = copy::yarn;

// A share is downloaded whole, and is what a lost worker costs.
constexpr uint64_t kLargestShareBytes = uint64_t{2} << 30;

using Share = std::vector<std::string>;

struct SizedFile {
  std::string name;
  uint64_t bytes = 0;
};

struct Plan {
  bool is_small = false;
  std::vector<Share> shares;
};

struct LoadTask {
  enum class Step : uint8_t { kSurvey, kMakeTablets };

  Step step = Step::kSurvey;
  std::string create_statement;
  Share files;
};

// Runs of files in their order, since a later row replaces an earlier one that has its key.
std::vector<Share> Split(const std::vector<SizedFile>& files, uint64_t share_bytes) {
  std::vector<Share> shares;
  uint64_t filled = 0;
  for (const SizedFile& file : files) {
    if (shares.empty() || filled + file.bytes / 2 >= share_bytes) {
      shares.emplace_back();
      filled = 0;
    }
    shares.back().push_back(file.name);
    filled += file.bytes;
  }
  return shares;
}

void AddShare(LoadResult share, LoadResult& all) {
  all.summary.rows += share.summary.rows;
  all.summary.files += share.summary.files;
  if (share.summary.created_table) {
    all.summary.created_table = true;
    all.summary.create_statement = std::move(share.summary.create_statement);
  }
  std::ranges::move(share.parcels, std::back_inserter(all.parcels));
  for (std::string& note : share.notes) {
    if (std::ranges::find(all.notes, note) == all.notes.end()) all.notes.push_back(std::move(note));
  }
}

class LoadWork final : public yarn::Work {
 public:
  LoadWork(const yarn::JobFile& job, const yarn::StagingFolder& staging)
      : settings_(job.settings),
        staging_(staging),
        request_(DecodeFields<LoadRequest>(job.request.payload)),
        stores_({settings_.properties}) {}

  std::string Coordinate(const yarn::Coordination& coordination) override {
    const auto plan = DecodeFields<Plan>(staging_.Remembered("plan", [&] { return EncodeFields(MakePlan()); }));
    LoadResult all;
    if (!request_.description && plan.shares.size() > 1) {
      std::vector<ingest::SurveyedFile> files;
      for (const std::string& surveyed : DoShares(plan, {LoadTask::Step::kSurvey}, coordination)) {
        std::ranges::move(DecodeFields<decltype(files)>(surveyed), std::back_inserter(files));
      }
      all = Scratch().Decide(files);
    }
    const LoadTask task{LoadTask::Step::kMakeTablets, all.summary.create_statement};
    for (const std::string& share : DoShares(plan, task, coordination)) AddShare(DecodeFields<LoadResult>(share), all);
    return EncodeFields(all);
  }

  std::string Perform(std::string_view encoded, const copy::Meter& /*meter*/) override {
    const auto task = DecodeFields<LoadTask>(encoded);
    if (task.step == LoadTask::Step::kSurvey) return EncodeFields(Scratch().Survey(task.files));
    return EncodeFields(Scratch().MakeTablets(task.files, task.create_statement, staging_));
  }

 private:
  ScratchLoad Scratch() { return {request_, settings_, stores_}; }

  std::vector<SizedFile> Expand(const store::Url& pattern, const ScratchLoad& scratch) {
    std::vector<SizedFile> files;
    if (pattern.scheme == "file") {
      for (const std::string& path : scratch.ExpandOnDisk(pattern.path)) {
        files.push_back({path, std::filesystem::file_size(path)});
      }
      return files;
    }
    if (const std::optional<store::FileStatus> status = stores_.Of(pattern).Stat(pattern.path)) {
      if (status->kind == store::FileKind::kFile) return {{ToString(pattern), status->size}};
      throw Error(sqlstate::kBadParameter, "{0} is a folder; name its files, as in '{0}/*.csv'", ToString(pattern));
    }
    for (const copy::distcp::Source& match : copy::distcp::ExpandGlob(stores_, pattern)) {
      if (!match.IsFolder()) files.push_back({ToString(match.url), match.status.size});
    }
    if (files.empty()) throw Error(sqlstate::kUndefinedFile, "no file matches {}", ToString(pattern));
    std::ranges::sort(files, {}, &SizedFile::name);
    return files;
  }

  Plan MakePlan() {
    const ScratchLoad scratch = Scratch();
    std::vector<SizedFile> files;
    for (const std::string& pattern : request_.options.files) {
      std::ranges::move(Expand(store::ParseUrl(pattern), scratch), std::back_inserter(files));
    }
    uint64_t bytes = 0;
    for (const SizedFile& file : files) bytes += file.bytes;
    const bool is_small = settings_.IsSmall(files.size(), bytes);
    // A query may need all rows at once.
    const bool is_one_share = is_small || !request_.options.select.empty();
    return {is_small,
            Split(files, is_one_share ? UINT64_MAX : std::min(bytes / settings_.workers + 1, kLargestShareBytes))};
  }

  std::string DoShare(const Plan& plan, size_t index, LoadTask task, yarn::WorkerPool& workers) {
    task.files = plan.shares[index];
    const std::string name = fmt::format("{}-{}", task.step == LoadTask::Step::kSurvey ? "survey" : "tablets", index);
    return staging_.Remembered(name, [&] {
      if (plan.is_small) return Perform(EncodeFields(task), {});
      workers.Grow(std::min<size_t>(settings_.workers, plan.shares.size()));
      return workers.Call(EncodeFields(task), {});
    });
  }

  // Shares start in order and none starts after a failure, so the error is that of the first bad file.
  std::vector<std::string> DoShares(const Plan& plan, const LoadTask& task, const yarn::Coordination& coordination) {
    std::vector<yarn::Answer> answers(plan.shares.size());
    std::atomic<size_t> next = 0;
    std::atomic<size_t> done = 0;
    const auto work = [&] {
      for (size_t index = next++; index < answers.size(); index = next++) {
        answers[index] = yarn::Answer::Of([&] { return DoShare(plan, index, task, coordination.workers); });
        if (answers[index].Failed()) next = answers.size();
        const size_t count = ++done;
        coordination.show_progress(
            static_cast<double>(count) / static_cast<double>(answers.size()),
            fmt::format("{} {} of {} shares", task.step == LoadTask::Step::kSurvey ? "read" : "loaded", count,
                        answers.size()));
      }
    };
    std::vector<std::jthread> threads(settings_.workers);
    for (std::jthread& thread : threads) thread = std::jthread(work);
    threads.clear();
    std::vector<std::string> results;
    results.reserve(answers.size());
    for (yarn::Answer& answer : answers) results.push_back(std::move(answer).ValueOrThrow());
    return results;
  }

  const yarn::Settings& settings_;
  const yarn::StagingFolder& staging_;
  const LoadRequest request_;
  copy::distcp::Files stores_;
};

}  // namespace

std::unique_ptr<yarn::Work> MakeLoadWork(const yarn::JobFile& job, const yarn::StagingFolder& staging) {
  return std::make_unique<LoadWork>(job, staging);
}

}  // namespace fulmar::cli
