package merge

import (
	"cmp"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/adminmsg"
	"example.com/rlsd/tiers"
)

// checkAccounts checks the accounts of an import, and gathers the rows of each.
func checkAccounts(c *tiers.Checker, rows []*adminv1.Account, plans *tiers.Catalog, now int64) []patch {
	var patches []patch
	byID := make(map[string]*accountPatch, len(rows))
	seen := rowsSeen{}
	for _, row := range rows {
		c.Line, c.Account = row.GetLine(), ""
		c.AccountID(row.Id)
		p := byID[row.Id]
		if p == nil {
			p = &accountPatch{id: row.Id, line: row.GetLine(), plans: plans}
			// The rest of a row with a bad id is checked, and goes no further.
			if c.Account != "" {
				byID[row.Id], patches = p, append(patches, p)
			}
		}
		addRow(c, p, row, plans, seen, now)
	}
	return patches
}

// rowsSeen holds the line of everything that a file may give only once.
type rowsSeen map[rowIdentity]int32

type rowIdentity struct {
	kind, account, name string
	from                int64
}

func once(c *tiers.Checker, seen rowsSeen, field string, identity rowIdentity) {
	switch first, repeated := seen[identity]; {
	case !repeated:
		seen[identity] = c.Line
	case first == 0:
		c.Fault(field, "the same %s is given twice: give it once", identity.kind)
	default:
		c.Fault(field, "the same %s is on line %d: give it once", identity.kind, first)
	}
}

func addRow(c *tiers.Checker, p *accountPatch, row *adminv1.Account, plans *tiers.Catalog, seen rowsSeen, now int64) {
	p.suspended = p.suspended || row.GetSuspended()
	p.shadow, p.expires = cmp.Or(row.Shadow, p.shadow), cmp.Or(adminmsg.ReadSecond(c, "expires", row.Expires), p.expires)
	for _, given := range row.Subscriptions {
		c.Line = cmp.Or(given.GetLine(), row.GetLine())
		subscription := adminmsg.ReadSubscription(c, given)
		subscription.Product, subscription.Origin = cmp.Or(subscription.Product, plans.Settings.DefaultProduct), importedOrigin(given.Origin)
		c.Subscription(subscription, plans, now)
		if c.Account != "" && given.Id == "" {
			once(c, seen, "product", rowIdentity{"product and start", p.id, subscription.Product, subscription.From})
		}
		p.subscriptions = append(p.subscriptions, subscriptionRow{subscription, given.Trial != nil})
	}
	for _, given := range row.Contracts {
		c.Line = cmp.Or(given.GetLine(), row.GetLine())
		if given.Id != "" {
			once(c, seen, "id", rowIdentity{kind: "contract id", account: p.id, name: c.Name("id", given.Id)})
		}
		contract := adminmsg.ReadContract(c, given)
		contract.Origin = importedOrigin(given.Origin)
		c.Contract(contract, now)
		p.contracts = append(p.contracts, contract)
	}
	for _, given := range row.Keys {
		c.Line = cmp.Or(given.GetLine(), row.GetLine())
		if given.Id != "" {
			once(c, seen, "id", rowIdentity{kind: "key id", account: p.id, name: c.Name("id", given.Id)})
		}
		if key := checkKey(c, given); key.Sha256 != nil {
			once(c, seen, keyField(given), rowIdentity{kind: "key", name: string(key.Sha256)})
			p.keys = append(p.keys, keyRow{key, c.Line, keyField(given)})
		}
	}
}

// importedOrigin keeps the origin that an export recorded.
func importedOrigin(given adminv1.Origin) tiersv1.Origin {
	if given == adminv1.Origin_ORIGIN_UNKNOWN {
		return tiersv1.Origin_ORIGIN_UNSPECIFIED
	}
	return cmp.Or(tiersv1.Origin(given), tiersv1.Origin_ORIGIN_IMPORT)
}

func keyField(given *adminv1.Key) string {
	if given.GetSecret() != "" {
		return "secret"
	}
	return "sha256"
}

// checkKey leaves the hash nil if it is at fault. No message repeats the secret.
func checkKey(c *tiers.Checker, given *adminv1.Key) *tiersv1.Key {
	key := &tiersv1.Key{
		Id: given.Id, Suffix: given.GetSuffix(), Note: c.Text("note", given.Note),
		Created: adminmsg.ReadSecond(c, "created", given.Created), Until: adminmsg.ReadSecond(c, "until", given.Until), Revoked: adminmsg.ReadSecond(c, "revoked", given.Revoked),
	}
	switch secret := given.GetSecret(); {
	case (secret == "") == (given.GetSha256() == ""):
		c.Fault("secret", "give either the key itself as secret, or its hash as sha256")
	case secret == "":
		key.Sha256 = c.Hash(given.GetSha256())
	case len(secret) < tiers.MinSecretBytes || len(secret) > tiers.MaxSecretBytes || strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }):
		c.Fault("secret", "a key must be %d to %d visible ASCII characters, with no space", tiers.MinSecretBytes, tiers.MaxSecretBytes)
	default:
		hash := tiers.HashSecret(secret)
		key.Sha256, key.Suffix = hash[:], tiers.KeySuffix(secret)
	}
	return key
}
