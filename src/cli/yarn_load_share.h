#pragma once

#include <string>
#include <vector>

#include "cli/yarn_load.h"
#include "copy/stores.h"
#include "ingest/files.h"
#include "ingest/survey.h"

namespace fulmar::cli {

// An empty database in a container's working folder, and what a load on YARN does with one. For one thread.
class ScratchLoad final : private ingest::LoadObserver {
 public:
  // The arguments outlive it.
  ScratchLoad(const LoadRequest& request, const copy::yarn::Settings& settings, copy::Stores& stores);

  std::vector<std::string> ExpandOnDisk(const std::string& pattern) const;
  std::vector<ingest::SurveyedFile> Survey(const std::vector<std::string>& files);
  // With a create statement and notes, but no rows.
  LoadResult Decide(const std::vector<ingest::SurveyedFile>& files);
  // Without a create statement, a missing table is made from these files alone.
  LoadResult MakeTablets(const std::vector<std::string>& files, const std::string& create_statement,
                         const copy::yarn::StagingFolder& staging);

 private:
  void Stage(const std::string& description) override;
  void Note(const std::string& message) override { notes_.push_back(WithUrls(message)); }
  bool IsCancelled() const override { return false; }

  // Calls `read` with the options for a load of local copies of the files.
  template <typename Read>
  auto Fetching(const std::vector<std::string>& files, Read read);
  std::string Fetch(const std::string& file) const;
  std::string WithUrls(std::string text) const;

  const LoadRequest& request_;
  copy::Stores& stores_;
  ingest::ScratchFolder folder_;
  std::string download_prefix_;
  sql::Database database_;
  std::unique_ptr<sql::Session> session_;
  std::vector<std::string> notes_;
};

}  // namespace fulmar::cli
