#include "replicate/hive/survey.h"

#include <mutex>

namespace fulmar::replicate::hive {

Survey SurveyFolder(Transfers& transfers, const store::Url& source, const store::Url& target,
                    copy::Comparison comparison) {
  using Kind = copy::Event::Kind;
  Survey survey;
  std::mutex mutex;
  const auto note = [&](const copy::Event& event) {
    std::string path = event.target.substr(target.path.size());
    const std::scoped_lock lock(mutex);
    if (event.kind == Kind::kSkipped) {
      survey.kept.push_back(std::move(path));
      survey.kept_bytes += event.status.size;
    } else if (event.kind == Kind::kCopied) {
      (event.old_status != nullptr ? survey.changed : survey.missing).push_back(std::move(path));
      survey.wanted_bytes += event.status.size;
    } else if (event.kind == Kind::kDeleted) {
      survey.extra.push_back(std::move(path));
    }
  };
  transfers.DryRun({.target = target,
                    .roots = {{source, target.path}},
                    .comparison = comparison,
                    .delete_extra = true,
                    .is_table_data = true},
                   note);
  return survey;
}

}  // namespace fulmar::replicate::hive
