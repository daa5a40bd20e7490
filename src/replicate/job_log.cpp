#include "replicate/job_log.h"

#include <utility>

#include "base/struct_codec.h"
#include "base/version.h"

namespace fulmar::replicate {
namespace {

// Raised whenever Header or Job changes.
constexpr uint64_t kJobLogVersion = 1;
constexpr uint64_t kHeaderRecord = 0;

struct Header {
  uint64_t version = kJobLogVersion;
  std::string settings;
  std::string cursor;
};

}  // namespace

JobLog::JobLog(std::unique_ptr<RecordStore> records, std::string settings)
    : records_(std::move(records)), settings_(std::move(settings)) {
  RecordStore::Records stored = records_->Load();
  Header header;
  if (const auto record = stored.extract(kHeaderRecord)) {
    if (const uint64_t version = ByteReader(record.mapped()).Number(); version > kJobLogVersion) {
      throw Error(sqlstate::kUnsupported, "{} has job log version {}, but Fulmar {} reads only up to {}",
                  records_->Location(), version, Version(), kJobLogVersion);
    }
    header = DecodeFields<Header>(record.mapped());
  }
  if (header.settings == settings_) {
    contents_.cursor = header.cursor;
    for (const auto& [id, body] : stored) contents_.added.emplace(id, DecodeFields<Job>(body));
    return;
  }
  Update reset{.cursor = ""};
  for (const auto& [id, body] : stored) reset.done.push_back(id);
  Commit(reset);
}

void JobLog::Commit(const Update& update) {
  RecordStore::Records put;
  if (update.cursor) put[kHeaderRecord] = EncodeFields(Header{.settings = settings_, .cursor = *update.cursor});
  for (const auto& [id, job] : update.added) put[id] = EncodeFields(job);
  if (put.empty() && update.done.empty()) return;
  const std::scoped_lock lock(mutex_);
  records_->Write(put, update.done);
}

void JobLog::Hold() {
  const std::scoped_lock lock(mutex_);
  records_->Hold();
}

}  // namespace fulmar::replicate
