// All that the kernels ask of the operating system.
#pragma once

#include <cstddef>
#include <cstdint>

#if !defined(_WIN32)
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace nembed {

// Huge pages spare random access most address translations.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#if defined(MADV_HUGEPAGE)
  constexpr std::size_t huge_page = 2 << 20;
  if (bytes < huge_page) return;
  const std::uintptr_t page = sysconf(_SC_PAGESIZE);  // up to 64 KB on Arm
  const auto address = reinterpret_cast<std::uintptr_t>(memory);
  madvise(reinterpret_cast<void*>(address & -page), bytes, MADV_HUGEPAGE);
#endif
}

inline void call_in_forked_children([[maybe_unused]] void (*function)()) {
#if !defined(_WIN32)
  pthread_atfork(nullptr, nullptr, function);
#endif
}

}  // namespace nembed
