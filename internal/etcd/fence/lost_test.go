package fence

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/record"
)

func TestDataInUseGivesWayOnlyIfItBeganAroundTheLoss(t *testing.T) {
	noticed := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	notice, err := record.Encode(&storagev1.Notice{Dataset: "held", Since: timestamppb.New(noticed)})
	require.NoError(t, err)
	for name, test := range map[string]struct {
		id      string
		origin  storagev1.Origin
		age     time.Duration
		giveWay bool
	}{
		"begun just before":  {id: "new", age: time.Minute, giveWay: true},
		"begun afterwards":   {id: "new", age: -24 * time.Hour, giveWay: true},
		"long in use":        {id: "new", age: 2 * time.Hour},
		"restored":           {id: "new", age: time.Minute, origin: storagev1.Origin_ORIGIN_RESTORED},
		"the held data's id": {id: "held", age: time.Minute},
	} {
		stored := &storagev1.Marker{Id: test.id, Origin: test.origin, Written: timestamppb.New(noticed.Add(-test.age))}
		found := reading{marker: &marker{Marker: stored}, notices: []*mvccpb.KeyValue{{Value: notice}}}
		giveWay, err := (&Fence{sawAccountsOrRules: true}).mustGiveWay(t.Context(), found)
		require.NoError(t, err)
		require.Equal(t, test.giveWay, giveWay, name)
	}
}
