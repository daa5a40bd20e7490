#include "cli/yarn_transfer.h"

#include <algorithm>

#include "base/struct_codec.h"
#include "cli/yarn_copy.h"
#include "copy/bandwidth.h"
#include "copy/yarn/application.h"
#include "copy/yarn/copy_work.h"

namespace fulmar::cli {
namespace {

namespace yarn = copy::yarn;

struct Payload {
  replicate::Transfer transfer;
  double bytes_per_second = 0;
};

class TransferWork final : public yarn::CopyWork {
 public:
  explicit TransferWork(const yarn::JobFile& job) : CopyWork(job), file_(job) {}

 private:
  std::string Direct(const JobRunner& run) override {
    const auto payload = DecodeFields<Payload>(file_.request.payload);
    copy::Job job = replicate::MakeJob(payload.transfer);
    job.properties = file_.settings.properties;
    if (payload.bytes_per_second > 0) job.bandwidth = std::make_shared<copy::Bandwidth>(payload.bytes_per_second);
    return EncodeFields(run(std::move(job)));
  }

  const yarn::JobFile& file_;
};

// One URL in each.
std::vector<store::Url> StoresOf(const replicate::Transfer& transfer) {
  std::vector<store::Url> stores{transfer.target};
  for (const copy::Root& root : transfer.roots) {
    const auto is_same = [&](const store::Url& url) {
      return url.scheme == root.source.scheme && url.authority == root.source.authority;
    };
    if (std::ranges::none_of(stores, is_same)) stores.push_back(root.source);
  }
  return stores;
}

}  // namespace

YarnTransfers::YarnTransfers(const yarn::Properties& overrides)
    : settings(yarn::ReadSettings(overrides, kCopyContainer)) {}

copy::Summary YarnTransfers::Copy(const replicate::Transfer& transfer, double bytes_per_second,
                                  const std::stop_token& stop) {
  yarn::Application application(settings,
                                {.kind = std::string(kTransferKind),
                                 .payload = EncodeFields(Payload{transfer, bytes_per_second}),
                                 .stores = StoresOf(transfer),
                                 .tasks_at_once = settings.worker_threads},
                                breaker, stop);
  submission_seconds += application.SubmissionSeconds();
  return DecodeFields<copy::Summary>(application.Wait([](std::string_view /*progress*/) {}, stop));
}

std::unique_ptr<yarn::Work> MakeTransferWork(const yarn::JobFile& job) { return std::make_unique<TransferWork>(job); }

}  // namespace fulmar::cli
