// The C library keeps the memory that a thread or a burst has freed, many megabytes of it, until it is asked for it.
import { DataType, define, open } from 'ffi-rs';

const CHECK_MS = 10_000;
/** Of the time since the last check, the most that the event loop of an idle process has been at work. */
const IDLE_UTILIZATION = 0.01;

/** Gives freed memory back to the system whenever the process falls idle, or a thread ends while it is. */
export function trimMemoryWhenIdle(): { close(): void } {
  const trim = findMallocTrim();
  let lastUse = performance.eventLoopUtilization();
  let bytesWhenTrimmed = 0;
  const timer = setInterval(() => {
    const { utilization } = performance.eventLoopUtilization(lastUse);
    lastUse = performance.eventLoopUtilization();
    if (utilization > IDLE_UTILIZATION || process.memoryUsage.rss() === bytesWhenTrimmed) return;
    trim();
    bytesWhenTrimmed = process.memoryUsage.rss();
  }, CHECK_MS).unref();
  return { close: () => clearInterval(timer) };
}

function findMallocTrim(): () => void {
  // An empty path names this program, and so whichever C library it was linked with.
  open({ library: 'libc', path: '' });
  const libc = define({ malloc_trim: { library: 'libc', retType: DataType.I32, paramsType: [DataType.I64] } });
  return () => {
    try {
      libc.malloc_trim([0]);
    } catch {
      // Only glibc has it. The others give memory back by themselves.
    }
  };
}
