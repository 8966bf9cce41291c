// A fork-safe thread pool. Callers cut their work into tasks that do not depend on the thread count
// and reduce the results in task order, so that every thread count gives the same bits.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace nembed {

using Index = std::int64_t;

// Threads that kernels called from the current thread may use; 1 until it is set.
int thread_count();
void set_thread_count(int threads);

// Called about every 50 ms from the thread that started a long loop. It stops the loop by throwing.
void set_interrupt_check(void (*check)());

// Runs task(0) ... task(count - 1), fewer than 2^31, in any order, and rethrows the first
// exception. While the pool serves another caller, the tasks run on the calling thread.
void parallel_for(Index count, const std::function<void(Index)>& task);

constexpr Index chunk_count(Index size, Index chunk) { return (size + chunk - 1) / chunk; }

// Runs body(begin, end) over [0, size) in ranges of `chunk`.
template <class Body>
void parallel_chunks(Index size, Index chunk, const Body& body) {
  parallel_for(chunk_count(size, chunk),
               [&](Index task) { body(task * chunk, std::min(size, (task + 1) * chunk)); });
}

}  // namespace nembed
