package admin

import (
	"time"

	"example.com/rlsd/cluster"
	"example.com/rlsd/server/admin/backup"
	"example.com/rlsd/server/admin/throttling"
	"example.com/rlsd/server/webhooks"
	"example.com/rlsd/tiers/store"
)

// methods is the AdminService. Each method reads its request, calls the model
// or the cluster, and converts the answer.
type methods struct {
	webhooks   *webhooks.Notifier
	store      *store.Store
	cluster    *cluster.Cluster
	throttling throttling.Reader
	rules      Rules
	backups    *backup.Service
	etcdState  func() EtcdState
	now        func() time.Time
}

// writeRequest is what every write's request has.
type writeRequest interface {
	GetReason() string
	GetDryRun() bool
}

func intent(action string, request writeRequest) store.Intent {
	return store.Intent{Action: action, Reason: request.GetReason(), DryRun: request.GetDryRun()}
}
