package stored_test

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/test/admintest"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/rules/source"
	"example.com/rlsd/tiers/rules/stored"
)

func file(domain string, limit int) string {
	return fmt.Sprintf("domain: %s\ndescriptors: [{key: k, metadata: {a: [1, x]}, rate_limit: {unit: day, requests_per_unit: %d}}]\n", domain, limit)
}

func apply(f *admintest.Fixture, prune bool, documents ...string) error {
	files := map[string][]byte{"f.yaml": []byte(strings.Join(documents, "---\n"))}
	return admintest.ErrOf(f.ApplyRules(f.Ctx, &adminv1.ApplyRulesRequest{Files: files, Prune: prune}))
}

func names(t *testing.T, f *admintest.Fixture) (domains []string) {
	exported, err := stored.Export(admintest.Must(f.Sync(f.Ctx)))
	require.NoError(t, err)
	for _, each := range exported {
		domains = append(domains, each.Domain)
	}
	return domains
}

func TestAnotherReplicaFollowsAndKeepsTheLastGoodRules(t *testing.T) {
	f := admintest.Start(t)
	registry := rules.NewRegistry()
	go source.OpenEtcd(f.Replica().Store, source.Config{Registry: registry, Log: slog.New(slog.DiscardHandler)}).Run(t.Context()) //nolint:errcheck // It only ends with the test.
	waitFor := func(limit uint32, failing bool) {
		t.Helper()
		require.Eventually(t, func() bool {
			domain := registry.Domain([]byte("a"))
			return domain != nil && domain.Rules[0].Limits[0].Requests == limit && (registry.Status()[0].Err != nil) == failing
		}, admintest.Patience, admintest.Poll)
	}
	require.NoError(t, apply(f, false, file("a", 1)))
	waitFor(1, false)

	admintest.Must(f.Etcd.Put(f.Ctx, layout.Tiers+"rules/a", "damaged"))
	waitFor(1, true)
	admintest.Must(f.DeleteRules(f.Ctx, &adminv1.DeleteRulesRequest{Domain: "a"}))
	require.NoError(t, apply(f, false, file("a", 2)))
	waitFor(2, false)
}

func TestPruneSeesADomainThatAnotherWriterAddsMeanwhile(t *testing.T) {
	f := admintest.Start(t)
	other := f.Replica()
	f.BeforeNextCommit(func() { require.NoError(t, apply(other, false, file("late", 1))) })
	require.NoError(t, apply(f, true, file("a", 1)))
	assert.Equal(t, []string{"a"}, names(t, f))
}

func TestManyDomainsGoInOneWriteAndTooMuchIsRefusedWhole(t *testing.T) {
	f := admintest.Start(t)
	var documents []string
	for i := range 300 {
		documents = append(documents, file(fmt.Sprint("team/", i), i))
	}
	before := f.EtcdRevision()
	require.NoError(t, apply(f, false, documents...))
	assert.Equal(t, before+1, f.EtcdRevision())
	require.NoError(t, apply(f, true, documents...))
	assert.Equal(t, before+1, f.EtcdRevision(), "applying the same rules again writes nothing")

	var huge strings.Builder
	huge.WriteString("domain: huge\ndescriptors:\n")
	for range 20_000 {
		fmt.Fprintf(&huge, "- {key: %s, value: %s}\n", rand.Text()+rand.Text(), rand.Text()+rand.Text())
	}
	admintest.RequireFails(t, apply(f, true, file("a", 1), huge.String()), tiers.ErrInvalid, "too large for etcd")
	assert.Len(t, names(t, f), 300)
}

func TestAnExportImportsAsUnchanged(t *testing.T) {
	f := admintest.Start(t)
	require.NoError(t, apply(f, false, file("a", 1)))
	exported := admintest.Must(stored.Export(f.State()))
	updates := admintest.Must(stored.PrepareImport(exported, rules.Options{AccountKey: "account"}))
	assert.Equal(t, stored.Unchanged, stored.Put(f.State().Draft(0), updates[0]).Action)

	exported[0].Domain = "b"
	admintest.RequireFails(t, admintest.ErrOf(stored.PrepareImport(exported, rules.Options{AccountKey: "account"})), tiers.ErrInvalid, "must hold that one domain")
}

func TestAnImportedKeyLeavesNoTraceInExportsOrTheAuditTrail(t *testing.T) {
	f := admintest.Start(t)
	naming := func(domain, value string) string {
		return fmt.Sprintf("domain: %s\ndescriptors: [{key: k, value: %q, rate_limit: {unit: day, requests_per_unit: 1}}]\n", domain, value)
	}
	importWith := func(key *adminv1.Key, yaml string) *adminv1.ImportResponse {
		return admintest.Must(f.Import(f.Ctx, &adminv1.ImportRequest{State: &adminv1.State{
			Accounts: []*adminv1.Account{{Id: "acme", Keys: []*adminv1.Key{key}}}, Rules: []*adminv1.DomainRules{{Domain: "new", Yaml: yaml}},
		}}))
	}
	require.NoError(t, apply(f, false, naming("old", "Imported-Key")))
	assert.Contains(t, fmt.Sprint(importWith(&adminv1.Key{Secret: new("Imported-Key")}, naming("new", "Imported-Key")).Problems), "give that key an id")
	named := &adminv1.Key{Id: "k-1", Secret: new("Imported-Key")}
	assert.Contains(t, fmt.Sprint(importWith(named, naming("new", "Imported-Key*")).Problems), "holds an API key")
	require.Empty(t, importWith(named, naming("new", "Imported-Key")).Problems)

	state := admintest.Must(f.Sync(f.Ctx))
	record, _ := stored.Domains.Get(state, "new")
	assert.Equal(t, "k=(key acme/k-1)", admintest.Must(stored.Decode(record)).Rules[0].ID)
	assert.NotContains(t, fmt.Sprint(admintest.Must(stored.Export(state))), "Imported-Key")
	deleted := admintest.Must(f.DeleteRules(f.Ctx, &adminv1.DeleteRulesRequest{Domain: "old"}))
	assert.Equal(t, []string{"- k=(key acme/k-1): 1 per day"}, deleted.Change.Changes)
}
