// Package tuning fits the Go runtime and the kernel to work that leaves much garbage and little else.
package tuning

// ForServing tunes this process for answering many small calls.
func ForServing() {
	CollectLazily()
	loosenTimers()
}
