package importer

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWorkersPanicReachesItsCaller(t *testing.T) {
	defer func() { require.Contains(t, recover(), "bad row") }()
	inParallel(3*draftsPerWorker, func(i int) {
		if i > draftsPerWorker {
			panic("bad row")
		}
	})
}
