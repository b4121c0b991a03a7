package transfer

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// partBytes keeps a request well within the size that the admin API takes.
const partBytes = 64 << 20

// Sender makes one call to the admin API's Import.
type Sender func(*adminv1.ImportRequest) (*adminv1.ImportResponse, error)

// Import sends the file with the reason, dry-run mark and so on of request. If
// the file has any fault, nothing is written and the error is all its Problems.
func (f *File) Import(request *adminv1.ImportRequest, send Sender) (*adminv1.ImportResponse, error) {
	return f.importParts(splitAccounts(f.State.GetAccounts(), partBytes), request, send)
}

func (f *File) importParts(parts [][]*adminv1.Account, request *adminv1.ImportRequest, send Sender) (*adminv1.ImportResponse, error) {
	// The server checks a request whole, so one part with no known fault needs no check first.
	if request.GetDryRun() || len(parts) > 1 || len(f.Problems) > 0 {
		check := proto.CloneOf(request)
		check.DryRun = true
		if result, err := f.sendParts(parts, check, send); err != nil || request.GetDryRun() {
			return result, err
		}
	}
	return f.sendParts(parts, request, send)
}

func (f *File) sendParts(parts [][]*adminv1.Account, request *adminv1.ImportRequest, send Sender) (*adminv1.ImportResponse, error) {
	sendState := func(state *adminv1.State) (*adminv1.ImportResponse, error) {
		part := proto.CloneOf(request)
		part.State = state
		return send(part)
	}
	total, err := sendState(&adminv1.State{Settings: f.State.GetSettings(), Plans: f.State.GetPlans(), Tokens: f.State.GetTokens(), Accounts: parts[0]})
	if err != nil {
		return nil, err
	}
	for _, accounts := range parts[1:] {
		// Every part carries the plans that its accounts name, but they count once.
		plansAlone, err := sendState(&adminv1.State{Plans: f.State.GetPlans()})
		if err != nil {
			return nil, err
		}
		result, err := sendState(&adminv1.State{Plans: f.State.GetPlans(), Accounts: accounts})
		if err != nil {
			return nil, err
		}
		total.Created += result.GetCreated() - plansAlone.GetCreated()
		total.Updated += result.GetUpdated() - plansAlone.GetUpdated()
		total.Unchanged += result.GetUnchanged() - plansAlone.GetUnchanged()
		total.Problems = append(total.Problems, result.GetProblems()...)
		total.Differences = append(total.Differences, slices.DeleteFunc(result.GetDifferences(), func(d *adminv1.Difference) bool { return d.GetKind() == "plan" })...)
	}
	if problems := f.allProblems(total.GetProblems()); len(problems) > 0 {
		return nil, problems
	}
	return total, nil
}

// splitAccounts gives at least one part, and keeps an account's rows in one.
func splitAccounts(accounts []*adminv1.Account, limit int) [][]*adminv1.Account {
	if proto.Size(&adminv1.State{Accounts: accounts}) <= limit {
		return [][]*adminv1.Account{accounts}
	}
	sorted := slices.SortedStableFunc(slices.Values(accounts), func(a, b *adminv1.Account) int { return cmp.Compare(a.GetId(), b.GetId()) })
	var parts [][]*adminv1.Account
	var start, size int
	for i, account := range sorted {
		if size >= limit && account.GetId() != sorted[i-1].GetId() {
			parts, start, size = append(parts, sorted[start:i]), i, 0
		}
		size += proto.Size(account)
	}
	return append(parts, sorted[start:])
}

// allProblems joins the file's own problems with the server's, one for each place.
func (f *File) allProblems(found []*adminv1.Problem) Problems {
	problems := slices.Clone(f.Problems)
	unread := map[Position]bool{}
	for _, problem := range problems {
		unread[problem.Position] = true
	}
	for _, problem := range found {
		if at := f.locate(problem); at.Column == 0 || !unread[at] {
			problems.add(at, problem.GetField(), "%s", problem.GetMessage())
		}
	}
	problems.sort()
	return slices.Compact(problems)
}

// locate finds a field from the line on which its record starts. If several
// records on that line have the field, the line alone has to do.
func (f *File) locate(problem *adminv1.Problem) Position {
	at := Position{Line: int(problem.GetLine())}
	var matches []Position
	for _, place := range f.places[problem.GetLine()] {
		if place.field == problem.GetField() || (place.field == "id" && problem.GetField() == "account") {
			matches = append(matches, Position{cmp.Or(place.Line, at.Line), place.Column})
		}
	}
	if len(matches) == 1 {
		return matches[0]
	}
	return at
}
