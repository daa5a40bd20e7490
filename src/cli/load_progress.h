#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "ingest/load.h"
#include "sql/session.h"

namespace fulmar::cli {

// Writes a load's notes to standard error and, if that is a terminal, keeps a progress bar on its last line.
class LoadProgress final : public ingest::LoadObserver {
 public:
  static bool IsShown();

  explicit LoadProgress(const sql::Session& session);
  // Removes the bar.
  ~LoadProgress() override;

  void Stage(const std::string& description) override;
  void Note(const std::string& message) override;
  bool IsCancelled() const override { return is_cancelled_; }
  // Safe in a signal handler.
  void Cancel() { is_cancelled_ = true; }

 private:
  void DrawUntil(const std::stop_token& stop);
  void Erase();

  const sql::Session& session_;
  std::atomic<bool> is_cancelled_ = false;
  std::mutex mutex_;
  std::condition_variable_any never_;
  std::string stage_;
  double done_ = 0;
  bool is_drawn_ = false;
  std::jthread drawer_;
};

}  // namespace fulmar::cli
