#include "cli/command.h"
#include "cli/yarn_copy.h"
#include "cli/yarn_load.h"
#include "cli/yarn_transfer.h"

namespace fulmar::cli {
namespace {

std::unique_ptr<copy::yarn::Work> MakeWork(const copy::yarn::JobFile& job, const copy::yarn::StagingFolder& staging) {
  if (job.request.kind == kLoadKind) return MakeLoadWork(job, staging);
  if (job.request.kind == kTransferKind) return MakeTransferWork(job);
  return job.request.kind == kDistcpKind ? MakeDistcpWork(job, staging) : MakeCopyWork(job);
}

class YarnContainerCommand final : public Command {
 public:
  std::string Name() const override { return "yarn-container"; }
  std::string Summary() const override { return "What YARN runs for a job with --engine yarn; not for people"; }

  std::vector<Flag> Flags() override {
    return {{"ROLE", "", &role_, "The container's part in the job", {"coordinator", "worker"}}};
  }

  void Run() override {
    if (role_ == "worker") copy::yarn::RunWorker(MakeWork);
    copy::yarn::RunCoordinator(MakeWork);
  }

 private:
  std::string role_;
};

}  // namespace

std::unique_ptr<Command> MakeYarnContainerCommand() { return std::make_unique<YarnContainerCommand>(); }

}  // namespace fulmar::cli
