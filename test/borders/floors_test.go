package borders_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestImportsRunOnlyDownward(t *testing.T) {
	// Each floor is listed with the floors that it may not import.
	barred := map[string][]string{
		"server":   {module + "cmd"},
		"tiers":    {module + "cmd", module + "server", module + "cluster"},
		"cluster":  {module + "cmd", module + "server", module + "tiers"},
		"internal": {module + "cmd", module + "server", module + "tiers", module + "cluster"},
	}
	for name, p := range packages(t) {
		floor, _, _ := strings.Cut(name, "/")
		assert.Empty(t, within(p.Imports, barred[floor]), "what %s imports", name)
	}
}

// The API can then change without changing what is stored.
func TestWhatIsStoredDoesNotDependOnTheAdminAPI(t *testing.T) {
	for name, p := range packages(t) {
		if within([]string{name}, []string{"tiers", "cluster", "internal", "gen/rlsd/audit", "gen/rlsd/storage"}) != nil {
			assert.Empty(t, within(p.Deps, []string{adminAPI}), "what %s depends on", name)
		}
	}
}
