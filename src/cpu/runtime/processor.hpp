// Asks the processor for the features that cmake/instruction_sets.cmake turns on.
#pragma once

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace nembed {

// Their names, the best last, with semicolons between.
inline const char* supported_instruction_sets() {
#if defined(__x86_64__)
  // Not __builtin_cpu_supports, which needs a library that clang-cl does not link.
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA))
    return "baseline";
  // The system must also save the wide registers when it switches threads.
  constexpr unsigned ymm = 0x06, zmm = 0xE6;
  unsigned saved;
  asm volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!has(saved, ymm) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has(b, bit_AVX2)) {
    return "baseline";
  }
  if (!has(saved, zmm) || !has(b, bit_AVX512F | bit_AVX512VL | bit_AVX512BW | bit_AVX512DQ)) {
    return "baseline;avx2";
  }
  return has(c, bit_AVX512VNNI) ? "baseline;avx2;avx512bw;avx512" : "baseline;avx2;avx512bw";
#elif defined(__aarch64__) && defined(__APPLE__)
  return "baseline;dotprod";
#elif defined(__aarch64__) && defined(__linux__)
  constexpr unsigned long dot_product = 1 << 20;  // HWCAP_ASIMDDP, which old C libraries lack
  return getauxval(AT_HWCAP) & dot_product ? "baseline;dotprod" : "baseline";
#else
  return "baseline";
#endif
}

}  // namespace nembed
