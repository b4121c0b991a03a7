package stored

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	rulesv1 "example.com/rlsd/gen/rlsd/rules/v1"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/store"
)

// The actions of a Change.
const (
	Created   = "created"
	Updated   = "updated"
	Deleted   = "deleted"
	Unchanged = "unchanged"
)

const (
	// maxWriteBytes keeps a write, with its audit entries, within one etcd transaction.
	maxWriteBytes  = 1 << 20
	maxDomainBytes = 256
)

// Change is what a write did to one domain.
type Change struct {
	Domain, Action string
	// Rules is how many rules the domain has afterwards.
	Rules int
	// Lines are the first differences, each led by "+", "~" or "-".
	Lines []string
}

// size is about how many bytes the change takes in the audit trail.
func (c *Change) size() int {
	size := len(c.Domain)
	for _, line := range c.Lines {
		size += len(line)
	}
	return size
}

// Update is a domain that is ready to be stored. Encoding a large one takes a
// while, so it is done before the transaction begins.
type Update struct {
	// Source is set if an import claims the domain. Otherwise the stored one is kept.
	Source *string
	domain *rules.Domain
	json   []byte
	record *rulesv1.StoredDomain
}

// Prepare encodes a domain.
func Prepare(domain *rules.Domain) (u Update, err error) {
	if len(domain.Name) > maxDomainBytes || strings.ContainsFunc(domain.Name, unicode.IsControl) {
		return u, tiers.Fail(tiers.ErrInvalid, "%s: the name of a domain in etcd has up to %d bytes, and no control characters", domain.Config.At, maxDomainBytes)
	}
	if d := rules.PatternWithKey(domain.Config.Descriptors); d != nil {
		return u, tiers.Fail(tiers.ErrInvalid, "%s: the pattern %.200q holds an API key; give that key limits of its own with 'rlsd key edit'", d.At, d.Value)
	}
	u.domain = domain
	if u.json, err = json.Marshal(domain.Config); err != nil {
		return u, err
	}
	if u.record, err = compress(u.json); err == nil && (len(u.json) > maxJSONBytes || len(u.record.GetConfig()) > maxWriteBytes) {
		err = tiers.Fail(tiers.ErrInvalid, "%s: domain %q is too large for etcd, which takes %d MiB once compressed; serve it from files",
			domain.Config.At, domain.Name, maxWriteBytes>>20)
	}
	return u, err
}

// Apply stores all the updates. With prune, it deletes every other domain.
func Apply(tx *store.Tx, updates []Update, prune bool) (changes []*Change, err error) {
	var size int
	applied := map[string]bool{}
	for _, update := range updates {
		change := Put(tx, update)
		changes, applied[change.Domain] = append(changes, change), true
		if change.Action != Unchanged {
			size += proto.Size(update.record) + change.size()
		}
	}
	if prune {
		tx.Exclusive()
		for record := range Domains.All(tx.State) {
			if !applied[record.Name] {
				changes = append(changes, remove(tx, record.Name))
				size += changes[len(changes)-1].size()
			}
		}
	}
	if size > maxWriteBytes+maxWriteBytes/4 {
		return nil, tiers.Fail(tiers.ErrInvalid, "these changes are too large for one write to etcd; apply fewer domains at a time")
	}
	slices.SortFunc(changes, func(a, b *Change) int { return strings.Compare(a.Domain, b.Domain) })
	return changes, nil
}

// Put stores one update, unless etcd has these very rules.
func Put(tx *store.Tx, update Update) *Change {
	name := update.domain.Name
	change := &Change{Domain: name, Action: Created, Rules: len(update.domain.Rules)}
	var before *rules.Domain
	next := &rulesv1.StoredDomain{Config: update.record.Config, Source: update.Source}
	if record, found := Domains.Get(tx.State, name); found {
		next.Source = cmp.Or(update.Source, record.Value.Source)
		// A record that cannot be read is replaced, as if it had held no rules.
		if text, _ := expand(record.Value); bytes.Equal(text, update.json) {
			if update.Source != nil {
				Domains.Put(tx, name, next)
			}
			change.Action = Unchanged
			return change
		}
		before = toCompare(tx, record)
		change.Action = Updated
	}
	change.Lines = rules.Differences(before, update.domain)
	if change.Lines == nil && before != nil {
		change.Lines = []string{"~ order, exemptions, metadata or metrics"}
	}
	Domains.Put(tx, name, next)
	auditChange(tx, change)
	return change
}

// Delete deletes one domain, even a damaged one.
func Delete(tx *store.Tx, name string) (*Change, error) {
	if _, found := Domains.Get(tx.State, name); !found && !Domains.Damaged(tx.State, name) {
		return nil, tiers.Fail(tiers.ErrNotFound, "etcd has no rules for domain %.80q", name)
	}
	return remove(tx, name), nil
}

func remove(tx *store.Tx, name string) *Change {
	change := &Change{Domain: name, Action: Deleted}
	if record, found := Domains.Get(tx.State, name); found {
		change.Lines = rules.Differences(toCompare(tx, record), nil)
	}
	Domains.Delete(tx, name)
	auditChange(tx, change)
	return change
}

// toCompare returns a record's rules as the audit trail may list them. A record that cannot be read has none.
func toCompare(tx *store.Tx, record store.Record[*rulesv1.StoredDomain]) *rules.Domain {
	domain, err := Decode(record)
	if err != nil {
		return nil
	}
	return domain.Concealing(tx.State)
}

func auditChange(tx *store.Tx, change *Change) {
	mark := map[string]string{Created: "+", Updated: "~", Deleted: "-"}[change.Action]
	heading := fmt.Sprintf("%s rules of domain %s", mark, change.Domain)
	tx.Audit(audit.Lines("", append([]string{heading}, change.Lines...)...))
}
