#pragma once

#include <string>
#include <string_view>

#include "copy/yarn/answer.h"
#include "copy/yarn/credentials.h"
#include "copy/yarn/settings.h"

namespace fulmar::copy::yarn {

// The files of a job's staging folder. YARN puts the first in each container's working folder.
inline constexpr std::string_view kJobFile = "job";
inline constexpr std::string_view kProgressFile = "progress";
inline constexpr std::string_view kAnswerFile = "answer";

// What kAnswerFile holds.
struct Ending {
  Answer answer;
  std::string last_progress;  // Empty if there was none.
};

// What a submitter asks for.
struct Request {
  std::string kind;     // Chooses the Work that the containers run.
  std::string payload;  // For that Work to read.
  std::vector<store::Url> stores;
  unsigned tasks_at_once = 1;  // In each worker.
  bool is_watched = false;     // Whether the submitter wants progress.
  bool is_detached = false;    // If so, nobody waits, and the master removes the staging folder.
};

// All that the containers know of a job. Users' text and secrets travel here, where no shell or web page sees them.
struct JobFile {
  Request request;
  Settings settings;
  store::Url staging;
  std::string secret;
  Credentials credentials;
};

}  // namespace fulmar::copy::yarn
