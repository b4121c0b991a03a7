package tuning

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

const (
	// timerSlack is how late the kernel may end a thread's sleep. Go's own timers are no more precise than this.
	timerSlack = time.Millisecond
	// hugeBytes holds the collector's headroom and the live heap of most replicas.
	hugeBytes = headroom + 128<<20
)

// loosenTimers spares the process most of the wake-ups of Go's monitor thread. While there are
// system calls to watch, that thread sleeps for only 20 µs at a time, which makes a third of a
// replica's wake-ups. No call is delayed, because a socket wakes its reader at once.
//
// The setting belongs to each thread, so psx makes the request on all of them. New threads inherit it.
func loosenTimers() {
	_, _, _ = psx.Syscall3(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0) // a sandbox may refuse
}

// preferHugePages asks the kernel to back the start of the heap with huge pages. Many systems give
// those only on request, and Go never asks. Every call touches fresh memory, and with small pages
// the processor spends much of its time on looking them up.
//
// The request is made for a slice that is never touched, and so takes no memory. It stays in force
// for those addresses after the collector has given them to other objects.
func preferHugePages() {
	_ = unix.Madvise(make([]byte, hugeBytes), unix.MADV_HUGEPAGE) // a kernel without huge pages refuses
	runtime.GC()
}
