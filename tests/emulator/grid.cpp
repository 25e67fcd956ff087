// The thread scheduler of the emulator, and the barriers and warp intrinsics that depend on it.
// Each GPU thread is a fiber that runs until its next barrier. Blocks, warps and lanes run in
// ascending order, or in descending order if LABELRANK_EMULATOR_ORDER is "backward". A missing
// barrier then gives a wrong result in at least one of the two orders.
#include "grid.hpp"

#include <sanitizer/asan_interface.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <memory>
#include <string_view>
#include <vector>

#include "cuda_pipeline.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace labelrank::cuda {
// The dynamic shared memory of the running block. AddressSanitizer detects accesses beyond the size
// that the launch requested.
alignas(128) char shared_memory[cudaDevAttrMaxSharedMemoryPerBlockOptin + 4096];
}  // namespace labelrank::cuda

namespace emulator {
namespace {

using labelrank::cuda::shared_memory;
constexpr unsigned kWarpSize = 32;

enum class State { ready, at_warp_barrier, at_block_barrier, sleeping, done };

struct Fiber {
  static constexpr std::size_t kStackBytes = 128 * 1024;
  std::unique_ptr<char[]> stack;
  void* jump_buffer[5];
  State state;
  int line;  // the source line of the barrier at which the fiber waits
  // The operands of the current __shfl_xor_sync() or mma_tf32(), which the other lanes read.
  double shuffle_value;
  const unsigned *mma_a, *mma_b;
  struct Copy {
    void* destination;
    const void* source;
    std::size_t bytes;
  };
  std::vector<Copy> pending_copies;
};

void* scheduler_jump_buffer[5];
Fiber* current_fiber;
Fiber* current_block;
const std::function<void()>* current_thread_function;
bool is_backward;

unsigned get_scheduled_index(unsigned i, unsigned count) { return is_backward ? count - 1 - i : i; }

// swapcontext() makes a system call, so ucontext only starts a fiber. Later switches use setjmp and
// longjmp.
[[gnu::noipa]] void jump_to(void** destination) { __builtin_longjmp(destination, 1); }
[[gnu::noipa]] void suspend_fiber(State state, int line) {
  current_fiber->state = state;
  current_fiber->line = line;
  if (!__builtin_setjmp(current_fiber->jump_buffer)) jump_to(scheduler_jump_buffer);
}

void start_fiber(Fiber& fiber) {
  fiber.stack.reset(new char[Fiber::kStackBytes]);
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack.get(), 0, Fiber::kStackBytes};
  makecontext(
      &context,
      [] {
        for (;;) {
          (*current_thread_function)();
          abort_unless(current_fiber->pending_copies.empty(),
                       "a thread exited with pending asynchronous copies");
          suspend_fiber(State::done, 0);
        }
      },
      0);
  setcontext(&context);
}

[[gnu::noipa]] void resume_fiber(Fiber& fiber) {
  current_fiber = &fiber;
  if (!__builtin_setjmp(scheduler_jump_buffer))
    fiber.stack ? jump_to(fiber.jump_buffer) : start_fiber(fiber);
}

// If any of `count` threads waits in the state `barrier`, marks all as ready and returns true.
// Aborts unless all of them wait at the same source line.
bool release_barrier(Fiber* threads, unsigned count, State barrier) {
  const auto is_waiting = [&](const Fiber& fiber) { return fiber.state == barrier; };
  if (std::none_of(threads, threads + count, is_waiting)) return false;
  for (unsigned i = 0; i < count; ++i) {
    abort_unless(is_waiting(threads[i]) && threads[i].line == threads[0].line,
                 "the threads of a warp or block did not all reach the same barrier");
    threads[i].state = State::ready;
  }
  return true;
}

// Runs a block until it finishes or a thread calls __nanosleep(). Returns whether it finished.
bool run_block(Fiber* threads) {
  current_block = threads;
  do {
    for (unsigned warp_index = 0; warp_index < blockDim.x / kWarpSize; ++warp_index) {
      const unsigned first = get_scheduled_index(warp_index, blockDim.x / kWarpSize) * kWarpSize;
      do {
        for (unsigned lane = 0; lane < kWarpSize; ++lane) {
          Fiber& fiber = threads[threadIdx.x = first + get_scheduled_index(lane, kWarpSize)];
          if (fiber.state == State::ready || fiber.state == State::sleeping) resume_fiber(fiber);
          if (fiber.state == State::sleeping) return false;
        }
      } while (release_barrier(threads + first, kWarpSize, State::at_warp_barrier));
    }
  } while (release_barrier(threads, blockDim.x, State::at_block_barrier));
  return true;
}

struct Block {
  dim3 index;
  Fiber* threads;
  std::vector<char> saved_shared_memory;  // the block's shared memory while another block runs
};

// Runs `blocks` to completion in round-robin order, switching whenever a thread sleeps.
void run_resident_blocks(std::deque<Block>& blocks) {
  constexpr int kMaxBlockSwitches = 10'000'000;
  for (int switch_count = 0; !blocks.empty(); ++switch_count) {
    abort_unless(switch_count < kMaxBlockSwitches,
                 "deadlock: blocks are still waiting after kMaxBlockSwitches context switches");
    Block block = std::move(blocks.front());
    blocks.pop_front();
    blockIdx = block.index;
    ASAN_UNPOISON_MEMORY_REGION(shared_memory, block.saved_shared_memory.size());
    std::copy(block.saved_shared_memory.begin(), block.saved_shared_memory.end(), shared_memory);
    if (run_block(block.threads)) continue;
    abort_unless(!blocks.empty(), "deadlock: a block waits for blocks that are not resident");
    std::copy_n(shared_memory, block.saved_shared_memory.size(), block.saved_shared_memory.begin());
    blocks.push_back(std::move(block));
  }
}

}  // namespace

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread_function) {
  constexpr unsigned kMaxThreads = 512;
  static std::deque<std::array<Fiber, kMaxThreads>> fibers;
  const char* order = std::getenv("LABELRANK_EMULATOR_ORDER");
  is_backward = order && std::string_view(order) == "backward";
  current_thread_function = &thread_function, gridDim = config.gridDim, blockDim = config.blockDim;
  const unsigned n_blocks = gridDim.x * gridDim.y;
  const bool cooperative = config.numAttrs > 0;
  abort_unless(
      n_blocks > 0 && gridDim.y < 65536 && blockDim.x % kWarpSize == 0 && blockDim.x <= kMaxThreads,
      "gridDim or blockDim is out of range, or blockDim.x is not a multiple of 32");
  const unsigned resident_count =
      cudaDevAttrMultiProcessorCount * count_resident_blocks(blockDim.x, config.dynamicSmemBytes);
  abort_unless(!cooperative || n_blocks <= resident_count,
               "a cooperative launch has more blocks than can be resident");

  ASAN_POISON_MEMORY_REGION(shared_memory, sizeof shared_memory);
  std::deque<Block> blocks;
  for (unsigned i = 0; i < n_blocks; ++i) {
    const unsigned block_index = get_scheduled_index(i, n_blocks);
    if (fibers.size() == blocks.size()) fibers.emplace_back();
    Fiber* threads = fibers[blocks.size()].data();
    for (unsigned t = 0; t < blockDim.x; ++t) threads[t].state = State::ready;
    blocks.push_back({{block_index % gridDim.x, block_index / gridDim.x},
                      threads,
                      std::vector<char>(config.dynamicSmemBytes, static_cast<char>(kPoisonByte))});
    if (!cooperative || i + 1 == n_blocks) run_resident_blocks(blocks);
  }
}

}  // namespace emulator

using namespace emulator;

void __syncthreads(int line) { suspend_fiber(State::at_block_barrier, line); }
void __syncwarp(int line) { suspend_fiber(State::at_warp_barrier, line); }
void __nanosleep(unsigned) { suspend_fiber(State::sleeping, 0); }

// Poisons `destination`, whose contents are undefined until __pipeline_wait_prior().
void __pipeline_memcpy_async(void* destination, const void* source, std::size_t bytes) {
  const auto addresses =
      reinterpret_cast<std::uintptr_t>(destination) | reinterpret_cast<std::uintptr_t>(source);
  abort_unless(addresses % bytes == 0,
               "an address of an asynchronous copy is not aligned to its size");
  std::memset(destination, kPoisonByte, bytes);
  current_fiber->pending_copies.push_back({destination, source, bytes});
}

void __pipeline_wait_prior(int) {
  for (const auto& [destination, source, bytes] : current_fiber->pending_copies)
    std::memcpy(destination, source, bytes);
  current_fiber->pending_copies.clear();
}

bool has_tf32() {
  static const bool is_set = std::getenv("LABELRANK_EMULATOR_TF32");
  return is_set;
}

// Emulates PTX's mma.m16n8k8. Each lane reads the operand fragments of the other lanes of its warp.
void mma_tf32(const unsigned (&a)[4], const unsigned (&b)[2], float (&sums)[4], int line) {
  const auto tf32_to_float = [](unsigned bits) { return std::bit_cast<float>(bits & 0xffffe000u); };
  current_fiber->mma_a = a, current_fiber->mma_b = b;
  __syncwarp(line);
  const Fiber* warp = current_block + threadIdx.x / kWarpSize * kWarpSize;
  const unsigned lane = threadIdx.x % kWarpSize;
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned column = lane % 4 * 2 + i % 2;
    for (unsigned k = 0; k < 8; ++k) {
      sums[i] += tf32_to_float(warp[lane / 4 * 4 + k % 4].mma_a[i / 2 + k / 4 * 2]) *
                 tf32_to_float(warp[column * 4 + k % 4].mma_b[k / 4]);
    }
  }
  __syncwarp(line);
}

double __shfl_xor_sync(unsigned mask, double value, int offset, int line) {
  abort_unless(mask == ~0u && offset < static_cast<int>(kWarpSize),
               "__shfl_xor_sync requires a full mask and an offset below 32");
  current_fiber->shuffle_value = value;
  __syncwarp(line);
  value = current_block[threadIdx.x ^ offset].shuffle_value;
  __syncwarp(line);
  return value;
}
