package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/store"
)

const (
	defaultMaxDifferences = 1000
	// maxListed bounds the notices, and the records that changed since a review.
	maxListed = 1000
	// maxListedLines bounds the differences even when all are asked for, since a
	// small request that prunes can change every account.
	maxListedLines = 100_000
)

// review stages each patch in a transaction that is never committed, so a dry
// run shows what the real one does.
type review struct {
	ctx      context.Context
	request  *adminv1.ImportRequest
	state    *store.State
	now      int64
	check    tiers.Checker
	response adminv1.ImportResponse
	// versions is a digest of the records that would change, and their versions.
	versions hash.Hash
	// newest is the highest version of any record in the import, and newestReviewed what it was at the earlier review.
	newest, newestReviewed int64
	listedLines            int
	// newMeters are those that the import names and the service does not have yet.
	newMeters map[string]bool
	// leavingPlans are those that an exact import removes.
	leavingPlans map[string]*planUse
}

func newReview(ctx context.Context, request *adminv1.ImportRequest, state *store.State, now int64) *review {
	r := &review{ctx: ctx, request: request, state: state, now: now, versions: sha256.New(), newMeters: map[string]bool{}}
	newest, _, _ := strings.Cut(request.GetReviewed(), ".")
	r.newestReviewed, _ = strconv.ParseInt(newest, 10, 64)
	return r
}

// finish names the versions that the review rests on, so that an import can be held to them.
func (r *review) finish() *adminv1.ImportResponse {
	r.response.Review = fmt.Sprintf("%d.%x", r.newest, r.versions.Sum(nil)[:16])
	return &r.response
}

// isStale is false if nothing would change, as when a reviewed import is sent twice.
func (r *review) isStale() bool {
	_, reviewed, _ := strings.Cut(r.request.GetReviewed(), ".")
	_, present, _ := strings.Cut(r.response.Review, ".")
	return r.request.GetReviewed() != "" && reviewed != present && r.response.Created+r.response.Updated+r.response.Removed > 0
}

// stopped is true once going on could add nothing to the answer.
func (r *review) stopped() bool {
	return r.check.Full() || r.ctx.Err() != nil
}

// explains is false for a part that an earlier dry run has already explained.
func (r *review) explains() bool { return !r.request.GetPart().GetChecked() }

// isFirstPart and isLastPart are both true of an import that is one request.
func (r *review) isFirstPart() bool { return r.request.GetPart().GetFrom() == "" }
func (r *review) isLastPart() bool  { return r.request.GetPart().GetBefore() == "" }

// needed returns the patches that change something.
func (r *review) needed(patches []patch) (pending []pendingPatch) {
	for d := range r.drafts(patches) {
		r.check.Merge(d.check)
		if r.check.Failed() {
			continue
		}
		listed := len(r.response.Notices)
		r.notice(d.record.name, d.check.Line, d.notices...)
		for _, notice := range r.response.Notices[listed:] {
			notice.TimeZone = d.zone
		}
		if d.account != nil {
			r.check.Line, r.check.Account = d.check.Line, d.record.name
			r.checkMeters(tiers.MetersOf(d.account))
			r.notePlansOf(d.record.name, d.account)
		}
		if d.creates || d.tx.Changed() {
			pending = append(pending, pendingPatch{d.patch, d.record.version})
		}
		r.newest = max(r.newest, d.record.version)
		if d.creates || len(d.tx.Entries()) > 0 {
			r.count(d)
		} else if d.record.kind != keyKind {
			r.response.Unchanged++
		}
	}
	return pending
}

// checkMeters holds the import as a whole to the cap on meters, since each draft sees only its own.
// A misspelt meter would limit nothing, so the first mention of a new one gets a notice.
func (r *review) checkMeters(meters []string) {
	for _, meter := range meters {
		if r.state.KnownMeter(meter) || r.newMeters[meter] {
			continue
		}
		r.newMeters[meter] = true
		if len(r.state.Meters())-1+len(r.newMeters) > tiers.MaxMeters {
			r.check.Fault("limits", "%q would be one meter too many, since the most is %d: use one that exists", meter, tiers.MaxMeters)
		} else if r.explains() {
			r.notice(r.check.Account, r.check.Line, tiers.Notice{Kind: tiers.NewName, Message: fmt.Sprintf(
				"No plan, contract or key names the meter %q yet, so check its spelling.", meter)})
		}
	}
}

func (r *review) count(d *draft) {
	record := d.record
	_, _ = fmt.Fprintf(r.versions, "%s %q %d\n", record.kind, record.name, record.version)
	if r.request.GetReviewed() != "" && record.version > r.newestReviewed && len(r.response.ChangedSinceReview) < maxListed {
		r.response.ChangedSinceReview = append(r.response.ChangedSinceReview, &adminv1.Difference{Kind: record.kind, Name: record.name})
	}
	created := d.creates || audit.Creates(d.entry())
	switch {
	case d.removes:
		r.response.Removed++
	case created:
		r.response.Created++
	default:
		r.response.Updated++
	}
	if len(r.response.Differences) != cmp.Or(int(r.request.GetMaxDifferences()), defaultMaxDifferences) && r.listedLines < maxListedLines {
		entry := adminmsg.AuditEntry(d.entry())
		r.listedLines += 1 + len(entry.Changes)
		r.response.Differences = append(r.response.Differences, &adminv1.Difference{
			Kind: record.kind, Name: record.name, Created: created, Removed: d.removes, Changes: entry.Changes, Details: entry.Details, TimeZone: d.zone,
		})
	}
}

func (r *review) notice(account string, line int32, notices ...tiers.Notice) {
	r.response.NoticeCount += int32(len(notices))
	for _, notice := range adminmsg.Notices(notices[:min(len(notices), maxListed-len(r.response.Notices))]) {
		r.response.Notices = append(r.response.Notices, &adminv1.ImportNotice{Account: account, Line: line, Notice: notice})
	}
}

// flagSimilarIDs finds the new ids that differ from another only in case, or in how
// an accent is encoded. They are allowed, since ids are compared byte by byte, but are mostly slips.
func (r *review) flagSimilarIDs(patches []*accountPatch) {
	added := map[string]*accountPatch{}
	looks := func(id string) string { return strings.ToLower(norm.NFKC.String(id)) }
	flag := func(p *accountPatch, other string) {
		r.notice(p.id, p.line, tiers.Notice{Kind: tiers.SimilarID, Message: fmt.Sprintf(
			"The new account %q differs from %q only in case or encoding. They are separate accounts, so correct the id if they should be one.", p.id, other)})
	}
	for _, p := range patches {
		if r.state.AccountVersion(p.id) != 0 {
			continue
		}
		if first := added[looks(p.id)]; first != nil {
			flag(p, first.id)
		} else {
			added[looks(p.id)] = p
		}
	}
	for id := range r.state.Timelines() {
		if len(added) == 0 {
			break
		}
		if p := added[looks(id)]; p != nil {
			flag(p, id)
			delete(added, looks(id))
		}
	}
}
