// Package borders_test holds the borders between packages that CONTRIBUTING.md describes.
package borders_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

const module = "example.com/rlsd/"

// Each of these stands for a package and all below it.
const (
	etcd     = "go.etcd.io"
	protobuf = "google.golang.org/protobuf"
	grpc     = "google.golang.org/grpc"
	envoyAPI = "github.com/envoyproxy"
	flags    = "github.com/spf13"
	adminAPI = module + "gen/rlsd/admin"
	cluster  = module + "cluster"
	store    = module + "tiers/store"
	counters = module + "internal/counters"
)

type goPackage struct {
	ImportPath, Dir, Doc   string
	GoFiles, Imports, Deps []string
}

// packages lists the module's packages by their path within it.
func packages(t *testing.T) map[string]goPackage {
	list := exec.CommandContext(t.Context(), "go", "list", "-json=ImportPath,Dir,Doc,GoFiles,Imports,Deps", "./...")
	list.Dir = harness.Root(t)
	output, err := list.Output()
	require.NoError(t, err)
	found := map[string]goPackage{}
	for decoder := json.NewDecoder(strings.NewReader(string(output))); decoder.More(); {
		var p goPackage
		require.NoError(t, decoder.Decode(&p))
		found[strings.TrimPrefix(p.ImportPath, module)] = p
		// Reading the directory tells go test to run this again when a file in it changes.
		_, err := os.ReadDir(p.Dir)
		require.NoError(t, err)
	}
	return found
}

func within(paths, trees []string) (found []string) {
	for _, path := range paths {
		if slices.ContainsFunc(trees, func(tree string) bool { return path == tree || strings.HasPrefix(path, tree+"/") }) {
			found = append(found, path)
		}
	}
	return found
}

func TestBorders(t *testing.T) {
	all := packages(t)
	for name, border := range map[string]struct {
		// unreached may not be imported even through another package.
		unreached, unimported []string
	}{
		"tiers":             {unreached: []string{etcd, adminAPI, cluster, grpc}},
		"tiers/rules":       {unreached: []string{etcd, cluster, counters}},
		"internal/counters": {unreached: []string{etcd, protobuf, grpc, "net"}, unimported: []string{"os", "io", module + "tiers"}},
		"server/limiter":    {unreached: []string{etcd, cluster, store}, unimported: []string{protobuf + "/encoding", grpc, envoyAPI, "net/http"}},
		"server":            {unreached: []string{etcd, cluster, store}},
		"server/answer":     {unreached: []string{etcd, cluster, store}, unimported: []string{protobuf, grpc, envoyAPI}},
		"server/envoy":      {unreached: []string{etcd, cluster, store}},
		"server/httpapi":    {unreached: []string{etcd, cluster, store}},
		"server/admin":      {unimported: []string{etcd}},
		"server/console":    {unreached: []string{etcd, cluster, store}},
		"cluster":           {unreached: []string{store}, unimported: []string{envoyAPI, module + "tiers"}},
		"cluster/ownership": {unreached: []string{etcd, grpc, "net"}, unimported: []string{"os", "io", "sync", "context", "log"}},
		"server/replica":    {unimported: []string{flags, module + "cmd/rlsd/cli"}},
		"cmd/rlsd-demo":     {unimported: []string{module + "test", "testing", "github.com/stretchr"}},
	} {
		require.Contains(t, all, name)
		assert.Empty(t, within(all[name].Deps, border.unreached), "what %s depends on", name)
		assert.Empty(t, within(all[name].Imports, border.unimported), "what %s imports", name)
	}
	assert.Equal(t, []string{module + "cmd/rlsd/cli"}, within(all["cmd/rlsd"].Imports, []string{"example.com"}))

	for name, p := range all {
		if !strings.HasPrefix(name, "test/") {
			assert.Empty(t, within(p.Imports, []string{module + "test"}), "%s is not a test", name)
		}
	}
}

func TestEachPackageIsSmallAndSaysItsJob(t *testing.T) {
	all := packages(t)
	for name, p := range all {
		if len(p.GoFiles) > 0 && !strings.HasPrefix(name, "gen/") {
			assert.LessOrEqual(t, len(p.GoFiles), 20, "source files in %s", name)
			assert.NotEmpty(t, p.Doc, "the opening comment of %s", name)
		}
	}
	lines := 0
	for _, file := range all["cmd/rlsd"].GoFiles {
		source, err := os.ReadFile(filepath.Join(all["cmd/rlsd"].Dir, file))
		require.NoError(t, err)
		lines += strings.Count(string(source), "\n")
	}
	assert.Less(t, lines, 100, "lines in cmd/rlsd")
}
