// Package layout spells every key that rlsd keeps in etcd. docs/storage.md describes their values.
//
// A constant that ends in a slash is a prefix, and its comment shows what follows it.
// A "run" is one start of one replica.
package layout

// Root begins every key, and is the default of --etcd-prefix. Any other prefix goes
// before it: with /staging/ the keys are under /staging/rlsd/.
const Root = "/rlsd/"

// These keys belong to the storage itself.
const (
	// Marker names the data and its format. Every write is conditional on it.
	Marker = Root + "format"
	// Holders has a leased key for each replica that holds data which etcd has lost.
	Holders = Root + "holders/"
	// Readers has a leased key for each listing under way. rlsd compacts no further than the oldest.
	Readers = Root + "readers/"
	// LastBackup has the summary of the last whole backup that was saved.
	LastBackup = Root + "last-backup"
)

// Head is the last part of a key that every write beside it replaces with random
// text. By that text a mirror knows that it is current.
const Head = "head"

// Every replica holds all that is under Tiers in memory.
const (
	Tiers     = Root + "tiers/" // KIND/NAME
	TiersHead = Tiers + Head
	Settings  = Tiers + "settings"
	Accounts  = Tiers + KindAccounts + "/" // ID
	Rules     = Tiers + KindRules + "/"    // DOMAIN
)

// These are the kinds of record under Tiers.
const (
	KindAccounts       = "accounts"
	KindPlans          = "plans"
	KindTokens         = "tokens"
	KindRevokedTokens  = "revoked-tokens"
	KindRevokedKeys    = "revoked-keys"
	KindRules          = "rules"
	KindWebhooks       = "webhooks"
	KindEndedSessions  = "ended-sessions"
	KindColumnMappings = "column-mappings"
)

// Record returns the key of a record under Tiers.
func Record(kind, name string) string { return Tiers + kind + "/" + name }

// The audit trail is a log of batches of entries, with an index by account.
const (
	Audit         = Root + "audit/"
	AuditLog      = Audit + "log/"      // BATCH
	AuditAccounts = Audit + "accounts/" // ACCOUNT, a zero byte, BATCH
	AuditSeries   = Audit + "runs/"     // SERIES
	AuditRanges   = Audit + "ranges/"   // SERIES/LAST ACCOUNT OF A BATCH
)

// Every replica watches all that is under Cluster. The members and the journal share
// that one watch, so that a replica's departure is seen after its last record.
const (
	Cluster     = Root + "cluster/"
	ClusterHead = Cluster + Head
	Members     = Cluster + "members/" // ADDRESS
	Secret      = Cluster + "secret"
	Journal     = Cluster + "journal/" // RUN/SEQUENCE
	Snapshot    = Cluster + "snapshot"
)

// These parts of the journal are outside the watch, since a running replica has no use for them.
const (
	SnapshotChunks = Root + "snapshots/" // GENERATION/NUMBER
	// RunProgress has the number of each run's last journal record, so that a resent one counts once.
	// The key's spelling is part of the stored format, and is older than the word "run".
	RunProgress = Root + "writers/" // RUN
)

// History holds the usage of closed days, and the terms of the billing months that have ended.
const (
	History       = Root + "history/"
	HistoryDays   = History + "days/"   // DAY/GENERATION
	HistoryChunks = History + "chunks/" // PREVIOUS GENERATION/GENERATION/DAY/LAST ACCOUNT
	// HistoryPruned is the end of the last day that was deleted.
	HistoryPruned = History + "pruned"

	TermsParts  = History + "terms/"        // END OF THE MONTH
	TermsChunks = History + "terms-chunks/" // END OF THE MONTH/LAST ACCOUNT
	// TermsRecorded is the time up to which the terms of every month that ended are stored.
	TermsRecorded = History + "terms-recorded"
)

// Outboxes has each webhook's Outbox.
const Outboxes = Root + "notify/" // WEBHOOK/...

// Outbox is the id of a webhook, whose methods spell the keys of its events.
type Outbox string

// Prefix covers all the webhook's keys.
func (o Outbox) Prefix() string { return Outboxes + string(o) + "/" }

// Pending is followed by SECOND ADDED-EVENT, for each event that awaits delivery.
func (o Outbox) Pending() string { return o.Prefix() + "pending/" }

// Seen is followed by SECOND OBSOLETE-EVENT, for each event that was added once.
func (o Outbox) Seen() string { return o.Prefix() + "seen/" }

// Status is the key that says how the last deliveries went.
func (o Outbox) Status() string { return o.Prefix() + "status" }

// Usage returns the prefixes that hold the counters.
func Usage() []string { return []string{Cluster, SnapshotChunks, RunProgress} }

// Local returns the keys and prefixes that belong to the running replicas and not to
// the data. A backup omits them, and a restore leaves them alone.
func Local() []string {
	return []string{Marker, Holders, Readers, LastBackup, TiersHead, ClusterHead, Members, Secret}
}

// Under returns where a key is in an installation whose keys begin with root instead of Root.
func Under(root, key string) string { return root + key[len(Root):] }
