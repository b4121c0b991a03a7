package migrate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/layout"
)

// Format 2 left an account of format 1 as it was until somebody edited it. So data
// of either format may hold the accounts that these steps convert.

func identifySubscriptions(ctx context.Context, d *data) error {
	return each(ctx, d, layout.Accounts, smallRecords, func(id string, account *tiersv1.Account) error {
		if !Format1Subscriptions(id, account.Subscriptions) {
			return nil
		}
		return d.put(ctx, layout.Accounts+id, account)
	})
}

// Format1Subscriptions brings an account's subscriptions up to date, as format 1
// stored or exported them, and reports whether any needed it. The account keeps
// its limits at every date.
//
// Format 1 gave subscriptions no ids. It kept them in order, and let no two of one product overlap.
func Format1Subscriptions(account string, subscriptions []*tiersv1.Subscription) (changed bool) {
	for i, s := range subscriptions {
		if s.Id != "" {
			continue
		}
		changed = true
		// Format 2 derived this same id at every read, so users may have noted it down.
		hash := sha256.Sum256(fmt.Appendf(nil, "s-%s\x00%s\x00%d", account, s.Product, s.From))
		s.Id = "s-" + hex.EncodeToString(hash[:6])

		// When an account moved to another plan, format 1 ended the earlier subscription
		// on that date. That end would now stay behind if the move were postponed or cancelled.
		movesOnAtItsEnd := slices.ContainsFunc(subscriptions[i+1:], func(move *tiersv1.Subscription) bool {
			return move.Product == s.Product && !move.Trial && move.From == s.Until
		})
		if movesOnAtItsEnd && !s.Trial {
			s.Until = 0
		}
	}
	return changed
}

// moveOutRevokedKeys writes each revocation before the account that no longer holds
// it, so that an interruption cannot lose one.
func moveOutRevokedKeys(ctx context.Context, d *data) error {
	return each(ctx, d, layout.Accounts, smallRecords, func(id string, account *tiersv1.Account) error {
		var working []*tiersv1.Key
		for _, key := range account.Keys {
			if key.Revoked == 0 {
				working = append(working, key)
				continue
			}
			revocation := layout.Record(layout.KindRevokedKeys, hex.EncodeToString(key.Sha256))
			if err := d.put(ctx, revocation, &tiersv1.RevokedKey{Account: id, Key: key}); err != nil {
				return err
			}
		}
		if len(working) == len(account.Keys) {
			return nil
		}
		account.Keys = working
		return d.put(ctx, layout.Accounts+id, account)
	})
}
