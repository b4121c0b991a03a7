//go:build !linux

package tuning

func loosenTimers() {}
