package tuning

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

// timerSlack is how late the kernel may end a thread's sleep.
const timerSlack = time.Millisecond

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
