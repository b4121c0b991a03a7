//go:build !linux

package tuning

func loosenTimers()    {}
func preferHugePages() {}
