package fileformat

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// A part ends at either of these, which keeps a request well within what the admin API takes.
const (
	partRecords = 25_000
	partBytes   = 8 << 20
)

// ErrStale is returned for a file whose records were changed since its review.
var ErrStale = errors.New("records in the file were changed since it was reviewed; review it again")

// Sender makes one call to the admin API's Import, and passes on its reports of progress, if any.
type Sender func(request *adminv1.ImportRequest, progress func(done, total int)) (*adminv1.ImportResponse, error)

// Import is Bundle.Import for this file alone.
func (f *File) Import(request *adminv1.ImportRequest, send Sender, progress func(done, total int)) (*adminv1.ImportResponse, error) {
	return Join(f).Import(request, send, progress)
}

// Import sends the files with the reason, dry-run mark and so on of request, in
// as many parts as they need. If any has a fault, nothing is written and the
// error is their Faults. progress may be nil.
func (b *Bundle) Import(request *adminv1.ImportRequest, send Sender, progress func(done, total int)) (*adminv1.ImportResponse, error) {
	if progress == nil {
		progress = func(int, int) {}
	}
	return (&sending{b, splitAccounts(b.state.GetAccounts(), b.partRecords()), request, send, progress}).run()
}

// Changes counts the records that an import creates, updates or removes.
func Changes(result *adminv1.ImportResponse) int {
	return int(result.GetCreated() + result.GetUpdated() + result.GetRemoved())
}

// sending is one import of a bundle.
type sending struct {
	*Bundle
	parts    [][]*adminv1.Account
	request  *adminv1.ImportRequest
	send     Sender
	progress func(done, total int)
}

func (s *sending) run() (*adminv1.ImportResponse, error) {
	// The server checks a request whole, so one part with no known fault needs no check first.
	if len(s.parts) == 1 && len(s.allFaults(nil)) == 0 {
		return s.sendParts(s.request.GetDryRun(), false)
	}
	checked, err := s.sendParts(true, false)
	switch {
	case err != nil || s.request.GetDryRun():
		return checked, err
	case s.request.GetReviewed() != "" && s.request.GetReviewed() != checked.GetReview() && Changes(checked) > 0:
		return nil, ErrStale
	}
	result, err := s.sendParts(false, true)
	if err == nil {
		result.Notices, result.NoticeCount = checked.GetNotices(), checked.GetNoticeCount()
	}
	return result, err
}

func (s *sending) sendParts(dryRun, checked bool) (*adminv1.ImportResponse, error) {
	total := &adminv1.ImportResponse{}
	if dryRun && len(s.parts) > 1 {
		total.Problems = s.keysInTwoParts()
	}
	// The review of a file is the reviews of its parts, joined by commas.
	reviewed, reviews := strings.Split(s.request.GetReviewed(), ","), make([]string, len(s.parts))
	var sent int
	for i := range s.parts {
		request := s.partRequest(i)
		request.DryRun, request.Reviewed, request.Part.Checked, request.Part.ImportId = dryRun, reviewed[min(i, len(reviewed)-1)], checked, total.GetImportId()
		result, err := s.send(request, func(done, needed int) {
			if len(s.parts) == 1 {
				s.progress(done, needed)
			}
		})
		if err != nil {
			return nil, err
		}
		reviews[i] = result.GetReview()
		addResult(total, result, int(cmp.Or(s.request.GetMaxDifferences(), MaxFaults)))
		if found := len(total.GetProblems()); found > 0 && checked {
			return nil, fmt.Errorf("the import stopped part of the way, since a record was changed meanwhile; run it again: %s", s.allFaults(total.GetProblems())[0])
		} else if found >= MaxFaults {
			break
		}
		if checked {
			sent += len(s.parts[i])
			s.progress(sent, len(s.state.GetAccounts()))
		}
	}
	if faults := s.allFaults(total.GetProblems()); len(faults) > 0 {
		return nil, faults
	}
	total.Review = strings.Join(reviews, ",")
	return total, nil
}

func (s *sending) partRequest(index int) *adminv1.ImportRequest {
	request := proto.CloneOf(s.request)
	request.State, request.Part = withoutAccounts(s.state), &adminv1.ImportPart{}
	if index > 0 {
		// Every part carries the plans and settings that its accounts rest on.
		request.State = &adminv1.State{Settings: s.state.GetSettings(), Plans: s.state.GetPlans()}
		request.Part.From = s.parts[index][0].GetId()
	}
	if index+1 < len(s.parts) {
		request.Part.Before = s.parts[index+1][0].GetId()
	}
	s.describe(request)
	// What could not be read is missing from the state, and must not be reported as something to take away.
	if len(s.allFaults(nil)) > 0 {
		request.Exact, request.Prune = false, request.GetPrune() || request.GetExact()
	}
	request.State.Accounts = s.parts[index]
	return request
}

// addResult lists all differences if maxDifferences is negative.
func addResult(total, part *adminv1.ImportResponse, maxDifferences int) {
	total.ImportId = cmp.Or(part.GetImportId(), total.ImportId)
	total.Created += part.GetCreated()
	total.Updated += part.GetUpdated()
	total.Removed += part.GetRemoved()
	total.Unchanged += part.GetUnchanged()
	total.NoticeCount += part.GetNoticeCount()
	total.Problems = append(total.Problems, part.GetProblems()...)
	total.Notices = appendUpTo(total.Notices, part.GetNotices(), MaxFaults)
	total.ChangedSinceReview = appendUpTo(total.ChangedSinceReview, part.GetChangedSinceReview(), MaxFaults)
	total.Differences = appendUpTo(total.Differences, part.GetDifferences(), maxDifferences)
}

func appendUpTo[T any](list, more []T, limit int) []T {
	if limit >= 0 {
		more = more[:min(len(more), limit-len(list))]
	}
	return append(list, more...)
}

// splitAccounts gives at least one part, and keeps an account's rows in one.
// Several parts are in order of id, so that each can prune its own range.
func splitAccounts(accounts []*adminv1.Account, maxRecords int) [][]*adminv1.Account {
	var records, size int
	isFull := func() bool { return records >= maxRecords || size >= partBytes }
	add := func(a *adminv1.Account) {
		records += 1 + len(a.GetSubscriptions()) + len(a.GetContracts()) + len(a.GetTopUps()) + len(a.GetKeys()) + len(a.GetImportedRows())
		size += proto.Size(a)
	}
	if !slices.ContainsFunc(accounts, func(a *adminv1.Account) bool { add(a); return isFull() }) {
		return [][]*adminv1.Account{accounts}
	}
	sorted := slices.Clone(accounts)
	slices.SortStableFunc(sorted, func(a, b *adminv1.Account) int { return strings.Compare(a.GetId(), b.GetId()) })
	var parts [][]*adminv1.Account
	start := 0
	records, size = 0, 0
	for i, account := range sorted {
		if isFull() && account.GetId() != sorted[i-1].GetId() {
			parts, start, records, size = append(parts, sorted[start:i]), i, 0, 0
		}
		add(account)
	}
	return append(parts, sorted[start:])
}

// keysInTwoParts finds the one fault that the server cannot see in any single part.
func (s *sending) keysInTwoParts() (faults []*adminv1.Problem) {
	partOf := map[string]int{}
	for i, part := range s.parts {
		for _, account := range part {
			for _, key := range account.GetKeys() {
				hash := strings.ToLower(key.GetSha256())
				if hash == "" {
					sum := sha256.Sum256([]byte(key.GetSecret()))
					hash = hex.EncodeToString(sum[:])
				}
				if first, seen := partOf[hash]; seen && first != i && len(faults) < MaxFaults {
					faults = append(faults, &adminv1.Problem{Line: key.GetLine(), Account: account.GetId(), Message: "another account in the file has the same key: give it once"})
				}
				partOf[hash] = i
			}
		}
	}
	return faults
}
