// Follows a run's training: its progress on a bar, and the reports that its folder keeps.
#pragma once

#include <string>

#include "report/progress_bar.h"
#include "train/observer.h"

namespace hastu::report {

class Reporter : public train::Observer {
 public:
  // `name` is the run's, for the report's title. The other arguments must outlive it.
  Reporter(const train::Run& run, std::string name, ProgressBar& bar)
      : run_(run), name_(std::move(name)), bar_(bar) {}

  void began(const config::Config& config, const train::Split& split, int64_t parameters,
             const std::string& device) override;
  void advanced(const train::Pace& pace) override;
  void ended_interval(const store::Record& interval) override;
  void overflowed(const std::string& table, const embedding::Counts& counts) override;
  store::Reports reports_on(const train::Summary& summary) const override;

 private:
  const train::Run& run_;
  std::string name_;
  ProgressBar& bar_;
  bool has_begun_ = false;
};

}  // namespace hastu::report
