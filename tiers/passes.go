package tiers

import (
	"context"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

const (
	passIDPrefix = "pass-"
	passSeconds  = int64(day / time.Second)
)

// StartDayPass creates an account on the sandbox plan, with a key, for 24 hours.
func (s *Store) StartDayPass(ctx context.Context, request *adminv1.StartDayPassRequest) (*adminv1.StartDayPassResponse, error) {
	id := newID(passIDPrefix, "", request.RequestId)
	secret, key := newKey(newID(keyIDPrefix, id, ""))
	change, err := s.changeAccount(ctx, accountWrite{
		action: "pass.start", id: id, intent: intentOf(request), creates: true,
		apply: func(tx *transaction, account *tiersv1.Account) error {
			if tx.entry(id) != "" {
				return fail(ErrExists, "this request already started the day pass %s, whose key cannot be shown again; start another with a new request id", id)
			}
			var check checker
			account.Expires = tx.now + passSeconds
			subscribe(account, check.subscription(&adminv1.Subscription{
				Product: DefaultProduct, Plan: sandboxPlan, Until: timestamp(account.Expires), Note: request.Note,
			}, tx.plans))
			key.Created, key.Until = tx.now, account.Expires
			account.Keys = []*tiersv1.Key{key}
			return check.err()
		},
	})
	if err != nil {
		return nil, err
	}
	return &adminv1.StartDayPassResponse{Account: id, Secret: unlessDryRun(request, secret), Key: keyMessage(key), InForce: change.After.InForce}, nil
}

// keepAfterPass makes a day pass an ordinary account, so that what was sold to
// it is not removed with it. The pass's key still ends on time.
func keepAfterPass(account *tiersv1.Account) {
	account.Expires = 0
}
