package importer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/rowmatch"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules/stored"
	"example.com/rlsd/tiers/store"
)

const (
	// An export's parts stay within gRPC's usual 4 MiB.
	exportPartBytes = 256 << 10
	// maxWholeAccounts bounds the memory of one request to import, and of an export that is not streamed.
	maxWholeAccounts = 200_000
)

// ExportParts sends the state at one moment, in a fixed order. The first part
// has everything but the accounts.
func ExportParts(ctx context.Context, s *store.Store, withoutSecrets bool, send func(*adminv1.StreamExportResponse) error) error {
	if !withoutSecrets {
		if err := tiers.CallerOf(ctx).Need(tiers.Admin, "an export with the hashes of keys and tokens"); err != nil {
			return err
		}
	}
	state, err := s.Sync(ctx)
	if err != nil {
		return err
	}
	first := &adminv1.StreamExportResponse{State: exportCatalog(state, withoutSecrets), Damaged: state.Damaged()}
	domains, err := stored.Export(state)
	if err != nil {
		return err
	}
	first.State.Rules = adminmsg.Each(domains, exportRules)
	if err := send(first); err != nil {
		return err
	}
	var accounts []*adminv1.Account
	size, left := 0, state.AccountCount()
	for e := range state.Accounts("", "") {
		accounts = append(accounts, exportAccount(state, e.Name, e.Value, withoutSecrets))
		size, left = size+proto.Size(accounts[len(accounts)-1]), left-1
		if size < exportPartBytes && left > 0 {
			continue
		}
		if err := send(&adminv1.StreamExportResponse{State: &adminv1.State{Accounts: accounts}}); err != nil {
			return err
		}
		accounts, size = nil, 0
	}
	return nil
}

// Export is ExportParts in one message.
func Export(ctx context.Context, s *store.Store, request *adminv1.ExportRequest) (*adminv1.ExportResponse, error) {
	if count := s.Accounts(); count > maxWholeAccounts {
		return nil, tiers.Fail(tiers.ErrRefused, "there are %d accounts, and one answer holds up to %d; use StreamExport", count, maxWholeAccounts)
	}
	var whole *adminv1.ExportResponse
	err := ExportParts(ctx, s, request.WithoutSecrets, func(part *adminv1.StreamExportResponse) error {
		if whole == nil {
			whole = &adminv1.ExportResponse{State: part.State, Damaged: part.Damaged}
		} else {
			whole.State.Accounts = append(whole.State.Accounts, part.State.Accounts...)
		}
		return nil
	})
	return whole, err
}

func exportCatalog(s *store.State, withoutSecrets bool) *adminv1.State {
	state := &adminv1.State{Settings: adminmsg.Settings(s.Settings), Plans: adminmsg.Each(s.RankedPlans(), adminmsg.Plan)}
	state.Settings.ZoneChanges = adminmsg.Each(s.Settings.ZoneChanges, adminmsg.BillingChange)
	for _, plan := range state.Plans {
		plan.Version, plan.Source = 0, adminmsg.IfSet(*cmp.Or(s.PlanSource(plan.Name), new("")))
	}
	if withoutSecrets {
		return state
	}
	exportToken := func(name string, stored *tiersv1.Token) {
		message := adminmsg.Token(name, stored)
		message.Sha256, message.Source = new(hex.EncodeToString(stored.Sha256)), adminmsg.IfSet(stored.GetSource())
		state.Tokens = append(state.Tokens, message)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Tokens())) {
		exportToken(name, s.Tokens()[name])
	}
	for revoked := range s.RevokedTokens() {
		exportToken(revoked.Value.Name, revoked.Value)
	}
	for revoked := range s.RevokedKeys("") {
		if s.AccountVersion(revoked.Account) == 0 {
			state.RevokedKeys = append(state.RevokedKeys, &adminv1.RevokedKey{Account: revoked.Account, Key: exportKey(revoked.Key)})
		}
	}
	return state
}

func exportAccount(state *store.State, id string, stored *tiersv1.Account, withoutSecrets bool) *adminv1.Account {
	keys := stored.Keys
	stored.Keys = nil
	account := adminmsg.Account(id, stored)
	account.ImportedRows = adminmsg.Each(rowmatch.ExportedRows(stored), exportRow)
	account.BillingChanges = adminmsg.Each(stored.BillingChanges, adminmsg.BillingChange)
	for i, topUp := range stored.TopUps {
		account.TopUps[i].Source = adminmsg.IfSet(topUp.GetSource())
	}
	if withoutSecrets {
		return account
	}
	var revoked []*tiersv1.Key
	for r := range state.RevokedKeys(id) {
		revoked = append(revoked, r.Key)
	}
	slices.SortFunc(revoked, func(a, b *tiersv1.Key) int {
		return cmp.Or(cmp.Compare(a.Revoked, b.Revoked), bytes.Compare(a.Sha256, b.Sha256))
	})
	account.Keys = adminmsg.Each(append(keys, revoked...), exportKey)
	return account
}

func exportKey(stored *tiersv1.Key) *adminv1.Key {
	key := adminmsg.Key(stored)
	key.Sha256, key.Source = new(hex.EncodeToString(stored.Sha256)), adminmsg.IfSet(stored.GetSource())
	if stored.UntilBeforeRotation != nil {
		key.UntilBeforeRotation = adminmsg.Timestamp(cmp.Or(*stored.UntilBeforeRotation, tiers.MaxSecond))
	}
	return key
}

func exportRow(stored *tiersv1.ImportedRow) *adminv1.ImportedRow {
	row := &adminv1.ImportedRow{
		Contract: adminmsg.Contract(stored.Contract), Subscription: adminmsg.Subscription(stored.Subscription),
		Source: adminmsg.IfSet(stored.Source), Pruned: adminmsg.IfSet(stored.Pruned), Paired: adminmsg.IfSet(stored.Paired), ById: adminmsg.IfSet(stored.ById),
	}
	// A row has no origin of its own.
	if row.Contract != nil {
		row.Contract.Origin = adminv1.Origin_ORIGIN_UNSPECIFIED
	} else {
		row.Subscription.Origin = adminv1.Origin_ORIGIN_UNSPECIFIED
	}
	return row
}
