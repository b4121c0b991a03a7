package tiers

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// accountPatches checks the accounts of an import, and gathers the rows of each.
func (c *checker) accountPatches(rows []*adminv1.Account, plans map[string]*plan) []patch {
	var patches []patch
	byID := make(map[string]*accountPatch, len(rows))
	seen := rowsSeen{}
	for _, row := range rows {
		c.line, c.account = row.GetLine(), ""
		c.accountID(row.Id)
		p := byID[row.Id]
		if p == nil {
			p = &accountPatch{id: row.Id, line: row.GetLine()}
			// The rest of a row with a bad id is checked, and goes no further.
			if c.account != "" {
				byID[row.Id], patches = p, append(patches, p)
			}
		}
		c.addRow(p, row, plans, seen)
	}
	return patches
}

// rowsSeen holds the line of everything that a file may give only once.
type rowsSeen map[rowIdentity]int32

type rowIdentity struct {
	kind, account, name string
	from                int64
}

func (c *checker) once(seen rowsSeen, field string, identity rowIdentity) {
	switch first, repeated := seen[identity]; {
	case !repeated:
		seen[identity] = c.line
	case first == 0:
		c.fault(field, "the same %s is given twice: give it once", identity.kind)
	default:
		c.fault(field, "the same %s is on line %d: give it once", identity.kind, first)
	}
}

func (c *checker) addRow(p *accountPatch, row *adminv1.Account, plans map[string]*plan, seen rowsSeen) {
	p.shadow, p.expires = cmp.Or(row.Shadow, p.shadow), cmp.Or(c.second("expires", row.Expires), p.expires)
	for _, given := range row.Subscriptions {
		c.line = cmp.Or(given.GetLine(), row.GetLine())
		if given.Product == "" {
			given = proto.CloneOf(given)
			given.Product = DefaultProduct
		}
		subscription := c.subscription(given, plans)
		if c.account != "" {
			c.once(seen, "product", rowIdentity{"product and start", p.id, subscription.Product, subscription.From})
		}
		p.subscriptions = append(p.subscriptions, subscriptionRow{subscription, given.Trial != nil})
	}
	for _, given := range row.Contracts {
		c.line = cmp.Or(given.GetLine(), row.GetLine())
		if given.Id != "" {
			c.once(seen, "id", rowIdentity{kind: "contract id", account: p.id, name: c.name("id", given.Id)})
		}
		p.contracts = append(p.contracts, c.contract(given))
	}
	for _, given := range row.Keys {
		c.line = cmp.Or(given.GetLine(), row.GetLine())
		if given.Id != "" {
			c.once(seen, "id", rowIdentity{kind: "key id", account: p.id, name: c.name("id", given.Id)})
		}
		if key := c.key(given); key.Sha256 != nil {
			c.once(seen, keyField(given), rowIdentity{kind: "key", name: string(key.Sha256)})
			p.keys = append(p.keys, keyRow{key, c.line, keyField(given)})
		}
	}
}

func keyField(given *adminv1.Key) string {
	if given.GetSecret() != "" {
		return "secret"
	}
	return "sha256"
}

// key leaves the hash nil if it is at fault. No message repeats the secret.
func (c *checker) key(given *adminv1.Key) *tiersv1.Key {
	key := &tiersv1.Key{
		Id: given.Id, Note: c.text("note", given.Note),
		Created: c.second("created", given.Created), Until: c.second("until", given.Until), Revoked: c.second("revoked", given.Revoked),
	}
	switch secret := given.GetSecret(); {
	case (secret == "") == (given.GetSha256() == ""):
		c.fault("secret", "give either the key itself as secret, or its hash as sha256")
	case secret == "":
		key.Sha256 = c.hash(given.GetSha256())
	case len(secret) < minSecretBytes || len(secret) > maxSecretBytes || strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }):
		c.fault("secret", "a key must be %d to %d visible ASCII characters, with no space", minSecretBytes, maxSecretBytes)
	default:
		hash := hashSecret(secret)
		key.Sha256 = hash[:]
	}
	return key
}
