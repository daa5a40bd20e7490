#include "copy/yarn/master_link.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

namespace fulmar::copy::yarn {

void MasterLink::Listen(EndHandler on_end) {
  std::cin.tie(nullptr);
  listener_ = std::thread([on_end = std::move(on_end)] {
    for (std::string word, container, reason; std::cin >> word;) {
      if (word == "released") return;
      if (std::getline(std::cin >> container >> std::ws, reason)) on_end(container, reason);
    }
    std::_Exit(EXIT_FAILURE);
  });
}

void MasterLink::ReportProgress(double fraction) { Say(fmt::format("progress\t{:.4f}", fraction)); }

void MasterLink::RequestWorkers(unsigned count, unsigned megabytes, unsigned cores, const std::string& address) {
  Say(fmt::format("workers\t{}\t{}\t{}\t{}", count, megabytes, cores, address));
}

void MasterLink::Finish(bool succeeded, std::string diagnostics) {
  std::ranges::replace_if(diagnostics, [](unsigned char letter) { return letter < ' '; }, ' ');
  Say(fmt::format("finish\t{}\t{}", succeeded ? "SUCCEEDED" : "FAILED", diagnostics));
  listener_.join();
}

void MasterLink::Say(const std::string& line) {
  const std::scoped_lock lock(mutex_);
  std::cout << line << '\n' << std::flush;
}

}  // namespace fulmar::copy::yarn
