#include "nembed/usage.hpp"

namespace nembed {
namespace {

thread_local Usage own_usage;
thread_local bool in_region = false;

}  // namespace

Usage& usage() { return own_usage; }

RegionClock::RegionClock(Index tasks) : tasks_(in_region || tasks < 2 ? 0 : tasks) {
  if (tasks_ == 0) return;
  in_region = true;
  start_ = std::chrono::steady_clock::now();
}

RegionClock::~RegionClock() {
  if (tasks_ == 0) return;
  const std::chrono::duration<double> lifetime = std::chrono::steady_clock::now() - start_;
  own_usage.region_seconds[std::min(tasks_, Usage::most_tasks)] += lifetime.count();
  ++own_usage.regions;
  in_region = false;
}

}  // namespace nembed
