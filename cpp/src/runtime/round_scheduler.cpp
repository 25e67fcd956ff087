// Implements the barrier wait of RoundScheduler. A round is one execution of all of its tasks.
#include "runtime/round_scheduler.hpp"

#include <thread>

namespace labelrank {

void RoundScheduler::wait_for_round(Index round, const std::atomic<bool>& cancelled) const {
  // Typical waits end within the spin. A longer wait yields, since the awaited thread may need this
  // core.
  constexpr int kMaxSpinCount = 1000;
  for (int spin_count = 0; round != kFinished && get_round() == round && !cancelled;) {
    if (spin_count == kMaxSpinCount) {
      std::this_thread::yield();
      continue;
    }
    ++spin_count;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
}

}  // namespace labelrank
