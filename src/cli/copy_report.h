#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <thread>

#include "cli/interrupt.h"
#include "copy/summary.h"

namespace fulmar::cli {

// While it lives, Ctrl-C and SIGTERM request a stop, and a terminal on standard error shows a job's progress.
class CopyWatcher {
 public:
  // `progress` is called on another thread. Without it, the owner calls ShowProgress.
  CopyWatcher(std::stop_source stop, std::function<copy::Summary()> progress);
  // Removes the bar.
  ~CopyWatcher();

 private:
  void Watch(const std::stop_token& done);

  std::stop_source stop_;
  std::function<copy::Summary()> progress_;
  std::atomic<bool> is_interrupted_ = false;
  InterruptHandler interrupt_;
  std::jthread watcher_;
};

// Draws the bar, if standard error is a terminal.
void ShowProgress(const copy::Summary& progress);

// Writes a line to standard error, over the bar if there is one.
void PrintNote(const std::string& line);

// For standard output: a few lines, or one JSON object. `error` is empty for a job that succeeded.
std::string FormatSummary(const copy::Summary& summary, bool is_json, bool is_dry_run, const std::string& error = "");

}  // namespace fulmar::cli
