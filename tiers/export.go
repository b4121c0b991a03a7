package tiers

import (
	"context"
	"encoding/hex"
	"maps"
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

const (
	// An export's parts stay within gRPC's usual 4 MiB.
	exportPartBytes = 256 << 10
	// maxWholeExport bounds the memory of an export that is not streamed.
	maxWholeExport = 200_000
)

// ExportParts sends the state at one moment, in a fixed order. The first part
// has everything but the accounts.
func (s *Store) ExportParts(ctx context.Context, withoutSecrets bool, send func(*adminv1.StreamExportResponse) error) error {
	if !withoutSecrets {
		if err := CallerOf(ctx).Need(adminv1.Role_ROLE_ADMIN, "an export with the hashes of keys and tokens"); err != nil {
			return err
		}
	}
	state, err := s.begin(ctx)
	if err != nil {
		return err
	}
	if err := send(&adminv1.StreamExportResponse{State: state.exportCatalog(withoutSecrets), Damaged: state.damagedKeys()}); err != nil {
		return err
	}
	var accounts []*adminv1.Account
	size, left := 0, state.accounts.count
	for e := range state.accounts.all {
		accounts = append(accounts, exportAccount(e, withoutSecrets))
		if size, left = size+len(e), left-1; size < exportPartBytes && left > 0 {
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
func (s *Store) Export(ctx context.Context, request *adminv1.ExportRequest) (*adminv1.ExportResponse, error) {
	if count := s.Accounts(); count > maxWholeExport {
		return nil, fail(ErrRefused, "there are %d accounts, and one answer holds up to %d; use StreamExport", count, maxWholeExport)
	}
	var whole *adminv1.ExportResponse
	err := s.ExportParts(ctx, request.WithoutSecrets, func(part *adminv1.StreamExportResponse) error {
		if whole == nil {
			whole = &adminv1.ExportResponse{State: part.State, Damaged: part.Damaged}
		} else {
			whole.State.Accounts = append(whole.State.Accounts, part.State.Accounts...)
		}
		return nil
	})
	return whole, err
}

func (s *snapshot) exportCatalog(withoutSecrets bool) *adminv1.State {
	state := &adminv1.State{Settings: &adminv1.Settings{Shadow: s.shadow}, Plans: mapSlice(s.rankedPlans(), (*plan).message)}
	for _, plan := range state.Plans {
		plan.Version = 0
	}
	if withoutSecrets {
		return state
	}
	exportToken := func(name string, stored *tiersv1.Token) {
		message := tokenMessage(name, stored)
		message.Sha256 = new(hex.EncodeToString(stored.Sha256))
		state.Tokens = append(state.Tokens, message)
	}
	for _, name := range slices.Sorted(maps.Keys(s.tokens)) {
		exportToken(name, s.tokens[name].Token)
	}
	s.revoked.Ascend(func(r revokedToken) bool {
		exportToken(r.Name, r.Token)
		return true
	})
	return state
}

func exportAccount(e entry, withoutSecrets bool) *adminv1.Account {
	stored := e.account()
	if withoutSecrets {
		stored.Keys = nil
	}
	account := accountMessage(e.id(), stored)
	for i, key := range stored.Keys {
		account.Keys[i].Sha256 = new(hex.EncodeToString(key.Sha256))
	}
	return account
}
