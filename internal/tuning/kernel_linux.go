package tuning

import (
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

const (
	// timerSlack is how late the kernel may end a thread's sleep.
	timerSlack = time.Millisecond
	// hugeBytes holds the collector's headroom and the live heap of most replicas.
	hugeBytes = headroom + 128<<20
	// pieceBytes is small because Go clears a whole slice if any of its pages has been used before.
	pieceBytes = 4 << 20
)

// loosenTimers spares the process most wake-ups of Go's monitor thread, and so a tenth of its CPU.
// While there are system calls to watch, that thread sleeps for only 20 µs at a time.
//
// A socket still wakes its reader at once. The price is that timers fire later, and that an idle
// processor may wait as long before it takes over a goroutine from a busy one.
func loosenTimers() {
	// The setting belongs to each thread. In a build with cgo, psx finds the threads in /proc,
	// and ends the process if it cannot.
	if self, _ := os.Readlink("/proc/self"); self == strconv.Itoa(os.Getpid()) {
		_, _, _ = psx.Syscall3(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0) // a sandbox may refuse
	}
}

// preferHugePages asks the kernel to back the start of the heap with huge pages. Many systems give
// those only on request, and Go never asks. Every call touches fresh memory, and with small pages
// the processor spends much of its time on looking them up.
//
// The request is made for slices that are never touched, and so take no memory. It stays in force
// for those addresses after the collector has given them to other objects.
func preferHugePages() {
	// The kernel may fill up a huge page of which Go has released a part. A tight limit has no room for that.
	if debug.SetMemoryLimit(-1) < 2*hugeBytes {
		return
	}
	pieces := make([][]byte, hugeBytes/pieceBytes)
	for i := range pieces {
		pieces[i] = make([]byte, pieceBytes)
		_ = unix.Madvise(pieces[i], unix.MADV_HUGEPAGE) // a kernel without huge pages refuses
	}
	clear(pieces)
	runtime.GC()
}
