//go:build !linux

package harness

import "syscall"

// dieWithParent needs Linux. Elsewhere only the test's cleanup ends a child.
func dieWithParent() *syscall.SysProcAttr { return nil }
