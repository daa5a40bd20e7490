#include "catalog/prefetcher.h"

#include "base/log.h"
#include "catalog/tablet_files.h"
#include "format/tablet_reader.h"

namespace fulmar::catalog {
namespace {

// They mostly wait for the store.
constexpr size_t kThreads = 8;

void OpenColumns(const TabletFile& file, const std::vector<format::ColumnId>& columns) {
  try {
    const auto tablet = file.Open();
    for (const format::ColumnId column : columns) tablet->OpenAhead(column);
  } catch (const std::exception& error) {
    Log(LogLevel::kDebug, "a tablet was not read ahead: {}", error.what());
  }
}

}  // namespace

void Prefetcher::Start(uint64_t bytes_ahead) {
  const std::scoped_lock lock(mutex_);
  pool_ = std::make_unique<ElasticPool>(Priority::kNormal, kThreads);
  bytes_ahead_ = bytes_ahead;
}

void Prefetcher::Stop() {
  std::unique_lock lock(mutex_);
  bytes_ahead_ = 0;
  const std::unique_ptr<ElasticPool> pool = std::move(pool_);
  lock.unlock();
}

void Prefetcher::Fetch(std::weak_ptr<const TabletFile> file, std::vector<format::ColumnId> columns) {
  const std::scoped_lock lock(mutex_);
  if (!pool_) return;
  pool_->Run([this, file = std::move(file), columns = std::move(columns)] {
    if (const auto kept = file.lock(); kept && bytes_ahead_ > 0) OpenColumns(*kept, columns);
  });
}

}  // namespace fulmar::catalog
