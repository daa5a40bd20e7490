#include "cli/copy_report.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <iostream>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/log_fields.h"
#include "base/pause.h"

namespace fulmar::cli {
namespace {

constexpr std::chrono::milliseconds kInterval{100};
constexpr size_t kBarWidth = 20;
constexpr std::string_view kEraseLine = "\r\033[K";

bool IsBarShown() { return isatty(STDERR_FILENO) != 0; }

void WriteError(std::string_view text) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::cerr << text;
}

std::string Bytes(double bytes) {
  constexpr std::array kUnits{"B", "kB", "MB", "GB", "TB", "PB"};
  size_t unit = 0;
  for (; bytes >= 1000 && unit + 1 < kUnits.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, kUnits.at(unit));
}

std::string Files(uint64_t count) { return fmt::format("{} file{}", count, count == 1 ? "" : "s"); }

// The total has a '+' while listing may still raise it.
std::string Bar(const copy::Summary& now) {
  const double done = now.bytes_queued > 0 ? static_cast<double>(now.bytes_settled) / now.bytes_queued : 0;
  return fmt::format("{}[{:<{}}] {:3.0f}% of {}{}, {}, {}/s", kEraseLine,
                     std::string(static_cast<size_t>(done * kBarWidth), '='), kBarWidth, done * 100,
                     Bytes(now.bytes_queued), now.is_listed ? "" : "+", Files(now.files_copied + now.files_skipped),
                     Bytes(now.bytes_settled / now.total_seconds));
}

std::string AsJson(const copy::Summary& summary, bool is_dry_run, const std::string& error) {
  const nlohmann::ordered_json object{
      {"succeeded", error.empty()},
      {"error", error.empty() ? nlohmann::ordered_json() : nlohmann::ordered_json(error)},
      {"dry_run", is_dry_run},
      {"files_copied", summary.files_copied},
      {"files_skipped", summary.files_skipped},
      {"files_ignored", summary.files_ignored},
      {"files_failed", summary.files_failed},
      {"folders", summary.folders},
      {"deleted", summary.deleted},
      {"bytes_copied", summary.bytes_copied},
      {"bytes_skipped", summary.bytes_skipped},
      {"bytes_failed", summary.bytes_failed},
      {"submission_seconds", summary.submission_seconds},
      {"listing_seconds", summary.listing_seconds},
      {"commit_seconds", summary.commit_seconds},
      {"throttled_seconds", summary.throttled_seconds},
      {"total_seconds", summary.total_seconds},
      {"bytes_per_second", summary.BytesPerSecond()},
      {"retries", summary.retries},
      {"peak_memory_bytes", summary.peak_memory_bytes},
  };
  // A file's name need not be UTF-8.
  return object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace

CopyWatcher::CopyWatcher(std::stop_source stop, std::function<copy::Summary()> progress)
    : stop_(std::move(stop)),
      progress_(std::move(progress)),
      interrupt_([this] { is_interrupted_ = true; }),
      watcher_([this](const std::stop_token& done) { Watch(done); }) {}

CopyWatcher::~CopyWatcher() {
  watcher_ = {};
  if (IsBarShown()) WriteError(kEraseLine);
}

// A signal handler can't request the stop itself, since that takes locks.
void CopyWatcher::Watch(const std::stop_token& done) {
  while (Pause(kInterval, done)) {
    if (is_interrupted_) stop_.request_stop();
    if (progress_ && IsBarShown()) ShowProgress(progress_());
  }
}

void ShowProgress(const copy::Summary& progress) {
  if (IsBarShown()) WriteError(Bar(progress));
}

void PrintNote(const std::string& line) {
  if (IsBarShown()) WriteError(kEraseLine);
  TellUser(LogLevel::kInfo, line);
}

std::string FormatSummary(const copy::Summary& summary, bool is_json, bool is_dry_run, const std::string& error) {
  if (is_json) return AsJson(summary, is_dry_run, error);
  std::string text = fmt::format("{} {} ({}); {} unchanged", is_dry_run ? "Would copy" : "Copied",
                                 Files(summary.files_copied), Bytes(summary.bytes_copied), summary.files_skipped);
  if (summary.deleted > 0) text += fmt::format(", {} {}", summary.deleted, is_dry_run ? "to delete" : "deleted");
  if (summary.files_ignored > 0) text += fmt::format(", {} left out", summary.files_ignored);
  if (summary.files_failed > 0) text += fmt::format(", {} failed", summary.files_failed);
  if (is_dry_run) return text + ".\n";
  return text +
         fmt::format(
             ".\n{:.2f} s at {}/s: submission {:.2f} s, listing {:.2f} s, commit {:.2f} s; {} retr{}; {} of memory.\n",
             summary.total_seconds, Bytes(summary.BytesPerSecond()), summary.submission_seconds,
             summary.listing_seconds, summary.commit_seconds, summary.retries, summary.retries == 1 ? "y" : "ies",
             Bytes(summary.peak_memory_bytes));
}

}  // namespace fulmar::cli
