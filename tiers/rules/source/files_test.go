package source

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/tiers/rules"
)

func rulesText(domain string, limit int) string {
	return fmt.Sprintf("domain: %s\ndescriptors:\n  - key: k\n    rate_limit:\n      unit: hour\n      requests_per_unit: %d", domain, limit)
}

// limitIn returns the limit of a domain that rulesText wrote, or -1 if it is not in force.
func limitIn(registry *rules.Registry, domain string) int {
	if d := registry.Domain([]byte(domain)); d != nil {
		return int(d.Rules[0].Limits[0].Requests)
	}
	return -1
}

func write(t *testing.T, path, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func follow(t *testing.T, dir string) (*rules.Registry, *bytes.Buffer) {
	registry, log := rules.NewRegistry(), &bytes.Buffer{}
	files, err := OpenFiles(dir, Config{Registry: registry, Log: slog.New(slog.NewTextHandler(log, nil))})
	require.NoError(t, err)
	go files.Run(t.Context()) //nolint:errcheck // It only ends with the test.
	return registry, log
}

func settle() {
	time.Sleep(3 * rereadEvery)
	synctest.Wait()
}

func TestFilesAreReloadedAndABadReloadKeepsTheLastGoodRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		a := filepath.Join(dir, "a.yaml")
		write(t, a, rulesText("a", 1))
		registry, log := follow(t, dir)
		assert.Equal(t, 1, limitIn(registry, "a"))

		write(t, a, rulesText("a", 2))
		settle()
		assert.Equal(t, 2, limitIn(registry, "a"), "after a write")

		write(t, a+".tmp", rulesText("a", 3))
		settle()
		require.NoError(t, os.Rename(a+".tmp", a))
		write(t, filepath.Join(dir, "team", "b"), rulesText("b", 4))
		settle()
		assert.Equal(t, []int{3, 4}, []int{limitIn(registry, "a"), limitIn(registry, "b")}, "after a rename, and a new file")
		assert.Zero(t, registry.Status()[0].Failures)

		for _, spoil := range []func(){
			func() { write(t, a, "") },
			func() { write(t, a, rulesText("a", 5)+"\n      shadow_mode: true") },
			func() { require.NoError(t, os.RemoveAll(dir)) },
		} {
			spoil()
			settle()
			assert.Equal(t, 3, limitIn(registry, "a"))
			assert.Error(t, registry.Status()[0].Err)
		}
		assert.Contains(t, log.String(), "a.yaml:7: shadow_mode is misplaced")

		write(t, a, rulesText("a", 6))
		settle()
		assert.Equal(t, []int{6, -1}, []int{limitIn(registry, "a"), limitIn(registry, "b")})
		assert.NoError(t, registry.Status()[0].Err)
	})
}

func TestAFileThatIsStillBeingWrittenIsNotLoaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "a.yaml")
		write(t, path, rulesText("a", 7))
		registry, _ := follow(t, path)
		for _, digits := range []int{1, 10, 100, 1000} {
			write(t, path, rulesText("a", digits))
			time.Sleep(rereadEvery)
			synctest.Wait()
			assert.Equal(t, 7, limitIn(registry, "a"))
		}
		settle()
		assert.Equal(t, 1000, limitIn(registry, "a"))
	})
}

// The kubelet writes each version in a directory of its own, and swaps the link ..data.
func TestAConfigMapIsFollowedThroughItsLinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		publish := func(limit int) {
			version := fmt.Sprint("..version-", limit)
			write(t, filepath.Join(dir, version, "a.yaml"), rulesText("a", limit))
			require.NoError(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
			require.NoError(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
		}
		publish(1)
		require.NoError(t, os.Symlink("..data/a.yaml", filepath.Join(dir, "a.yaml")))
		require.NoError(t, os.Symlink(".", filepath.Join(dir, "circle")))
		registry, _ := follow(t, dir)
		publish(2)
		settle()
		assert.Equal(t, 2, limitIn(registry, "a"))
	})
}

func TestBadFilesFailTheStart(t *testing.T) {
	dir := t.TempDir()
	config := Config{Registry: rules.NewRegistry(), Log: slog.New(slog.DiscardHandler)}
	_, err := OpenFiles(filepath.Join(dir, "missing"), config)
	require.ErrorIs(t, err, os.ErrNotExist)
	write(t, filepath.Join(dir, "a.yml"), "domain: a\ndescriptor: []")
	_, err = OpenFiles(dir, config)
	assert.ErrorContains(t, err, `a.yml:2: unknown key "descriptor"`)
}
