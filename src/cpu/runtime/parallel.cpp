#include "nembed/parallel.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "nembed/usage.hpp"
#include "runtime/system.hpp"

namespace nembed {
namespace {

using Clock = std::chrono::steady_clock;

// An optimiser calls kernels tens of microseconds apart, and waking a thread costs as much again.
constexpr auto spin_before_sleep = std::chrono::microseconds(500);
constexpr auto interrupt_interval = std::chrono::milliseconds(50);

thread_local int allowed_threads = 1;
std::atomic<void (*)()> interrupt_check{nullptr};

template <class Condition>
bool holds_soon(const Condition& condition) {
  for (int spin = 0; spin < 256; ++spin) {
    if (condition()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");  // `yield` waits no time on most cores
#endif
  }
  return condition();
}

// A worker that shares its core can lose it in the middle of a task, and then the caller waits for
// whole time slices. So it keeps out of short jobs for a while, the longer the more it is crowded.
class Crowding {
 public:
  bool lasts() const { return Clock::now() < until_; }

  // How long a job must have run before it is worth joining.
  Clock::duration patience() const { return std::min(span_, 8 * time_slice); }

  // Offers the core to other threads, and notes whether one took it.
  bool found_by_yielding() {
    const auto offered = Clock::now();
    std::this_thread::yield();
    const auto back = Clock::now();
    if (back - offered < time_slice) return false;
    const bool again = offered - until_ < 64 * time_slice;
    span_ = again ? std::min(4 * span_, 256 * time_slice) : time_slice;
    until_ = back + span_;
    return true;
  }

 private:
  static constexpr auto time_slice = std::chrono::milliseconds(1);  // few are shorter

  std::chrono::milliseconds span_ = time_slice;
  Clock::time_point until_;
};

// A run of tasks. Its owners take them from the front, and other threads from the back.
class alignas(128) Share {
 public:
  void assign(Index begin, Index end) {
    begin_ = begin;
    end_ = end;
  }

  // -1 if none is left.
  Index take(bool is_own) {
    const auto is_empty = [&](std::uint64_t taken) {
      return Index(taken % from_back + taken / from_back) >= end_ - begin_;
    };
    // Looking first spares the other cores a write.
    if (is_empty(taken_)) return -1;
    const std::uint64_t taken = taken_.fetch_add(is_own ? 1 : from_back);
    if (is_empty(taken)) return -1;
    return is_own ? begin_ + Index(taken % from_back) : end_ - 1 - Index(taken / from_back);
  }

 private:
  static constexpr std::uint64_t from_back = std::uint64_t{1} << 32;

  Index begin_ = 0, end_ = 0;
  std::atomic<std::uint64_t> taken_{0};  // two counts of 32 bits: from the back, and the front
};

// Each thread starts on the same part of every loop, so that it finds the results of the last loop
// in its own cache. Fetching them from another chiplet or socket can cost more than the arithmetic.
class Job {
 public:
  Job(Index count, int threads, const std::function<void(Index)>& task)
      : task_(task),
        threads_(threads),
        share_count_(int(std::clamp<Index>(count, 1, std::min(threads, most_shares)))) {
    for (int s = 0; s < share_count_; ++s)
      shares_[s].assign(count * s / share_count_, count * (s + 1) / share_count_);
  }

  // The caller is thread 0.
  void work(int thread, void (*check)()) noexcept {
    try {
      // Kept from job to job, so that a run of short ones is checked too.
      thread_local auto checked = Clock::now();
      const int own = thread * share_count_ / threads_;
      for (int turn = 0; turn < share_count_; ++turn) {
        Share& share = shares_[(own + turn) % share_count_];
        for (Index task; !failed_ && (task = share.take(turn == 0)) >= 0;) {
          task_(task);
          if (check && Clock::now() - checked > interrupt_interval) {
            check();
            checked = Clock::now();
          }
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  int threads() const { return threads_; }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  // A thread looks at every share before it stops, so beyond this many, threads own one together.
  static constexpr int most_shares = 16;

  const std::function<void(Index)>& task_;
  const int threads_, share_count_;
  std::atomic<bool> failed_{false};
  std::exception_ptr error_;
  Share shares_[most_shares];
};

class Pool {
 public:
  bool try_run(Job& job) {
    if (busy_.exchange(true)) return false;
    hire(job.threads() - 1);
    helpers_wanted_ = job.threads() - 1;
    job_ = &job;
    ++generation_;
    if (sleepers_ > 0) {
      const std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    job.work(0, interrupt_check);
    // A worker that wakes after this line finds no job, so nobody waits for a late one.
    job_ = nullptr;
    await_visitors();
    busy_ = false;
    return true;
  }

 private:
  void hire(int helpers) {
    try {
      for (; workers_ < helpers; ++workers_) std::thread(&Pool::serve, this, workers_).detach();
    } catch (const std::system_error&) {
      // At the process's thread limit, the workers we have give the same result.
    }
  }

  // The caller never yields: that would give its core to another program for a time slice.
  void await_visitors() {
    const auto gone = [&] { return visitors_ == 0; };
    for (const auto start = Clock::now(); Clock::now() - start < spin_before_sleep;) {
      if (holds_soon(gone)) return;
    }
    std::unique_lock lock(mutex_);
    caller_sleeps_ = true;
    left_.wait(lock, gone);
    caller_sleeps_ = false;
  }

  void serve(int rank) {
    Crowding crowding;
    for (std::uint64_t seen = 0;;) {
      if (crowding.lasts()) {
        sleep_until_change(seen);
        if (!job_lasts(crowding.patience())) continue;
      } else if (!await_change(seen, rank < helpers_wanted_, crowding)) {
        continue;
      }
      seen = generation_;
      ++visitors_;
      if (Job* job = job_; job && rank + 1 < job->threads()) job->work(rank + 1, nullptr);
      if (--visitors_ == 0 && caller_sleeps_) {
        const std::lock_guard lock(mutex_);
        left_.notify_one();
      }
    }
  }

  bool job_lasts(Clock::duration time) const {
    const std::uint64_t before = generation_;
    std::this_thread::sleep_for(time);
    return generation_ == before;
  }

  // False if it finds its core crowded first.
  bool await_change(std::uint64_t seen, bool spin, Crowding& crowding) {
    const auto changed = [&] { return generation_ != seen; };
    for (const auto start = Clock::now(); spin && Clock::now() - start < spin_before_sleep;) {
      if (crowding.found_by_yielding()) return false;
      if (holds_soon(changed)) return true;
    }
    sleep_until_change(seen);
    return true;
  }

  void sleep_until_change(std::uint64_t seen) {
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, [&] { return generation_ != seen; });
    --sleepers_;
  }

  std::atomic<bool> busy_{false}, caller_sleeps_{false};
  std::atomic<Job*> job_{nullptr};
  std::atomic<std::uint64_t> generation_{0};
  std::atomic<int> helpers_wanted_{0}, visitors_{0}, sleepers_{0};
  int workers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_, left_;
};

// Never destroyed, since its workers outlive main. A forked child has none of them and starts anew.
Pool* pool = [] {
  call_in_forked_children([] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

int thread_count() { return allowed_threads; }
void set_thread_count(int threads) { allowed_threads = std::max(threads, 1); }
void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void parallel_for(Index count, const std::function<void(Index)>& task) {
  const RegionClock clock(count);
  Job job(count, allowed_threads, task);
  const bool alone = allowed_threads == 1 || count <= 1;
  if (alone || !pool->try_run(job)) job.work(0, interrupt_check);
  job.rethrow();
}

}  // namespace nembed
