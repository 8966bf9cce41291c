#include <array>
#include <bit>
#include <utility>

#include "nembed/matrix.hpp"
#include "nembed/usage.hpp"
#include "runtime/system.hpp"

namespace nembed {
namespace {

constexpr std::align_val_t cache_line{64};
// The C library reuses smaller blocks by itself; larger ones are graphs, which are made once.
constexpr std::size_t least_spare = 256 << 10, greatest_spare = 256 << 20;

struct Block {
  void* memory = nullptr;
  std::size_t bytes = 0;
};

thread_local bool keeps_spares = false;
thread_local std::array<Block, 12> spares;  // the newest first

// A grid's size changes a little from step to step. In eighths of an octave, it mostly stays.
std::size_t rounded_up(std::size_t bytes) {
  const std::size_t step = std::bit_floor(bytes) / 8;
  return bytes < least_spare || bytes > greatest_spare ? bytes : (bytes + step - 1) / step * step;
}

}  // namespace

void* allocate_block(std::size_t bytes) {
  bytes = rounded_up(bytes);
  for (auto spare = spares.begin(); bytes >= least_spare && spare != spares.end(); ++spare) {
    if (spare->bytes != bytes) continue;
    void* memory = std::exchange(*spare, {}).memory;
    std::rotate(spare, spare + 1, spares.end());
    return memory;
  }
  // A spare of nearly this size is the same array before it grew or shrank, and has had its use.
  for (Block& spare : spares) {
    if (bytes >= least_spare && 3 * spare.bytes < 4 * bytes && 3 * bytes < 4 * spare.bytes) {
      ::operator delete(std::exchange(spare, {}).memory, cache_line);
    }
  }
  if (bytes >= least_spare) {
    ++usage().fresh_blocks;
    usage().fresh_bytes += bytes;
  }
  void* memory = ::operator new(bytes, cache_line);
  prefer_huge_pages(memory, bytes);
  return memory;
}

void free_block(void* memory, std::size_t bytes) noexcept {
  bytes = rounded_up(bytes);
  if (bytes >= least_spare && bytes <= greatest_spare && keeps_spares) {
    std::rotate(spares.begin(), spares.end() - 1, spares.end());
    memory = std::exchange(spares[0], {memory, bytes}).memory;
  }
  ::operator delete(memory, cache_line);
}

void keep_spare_blocks(bool keep) {
  keeps_spares = keep;
  for (Block& spare : spares) ::operator delete(std::exchange(spare, {}).memory, cache_line);
}

}  // namespace nembed
