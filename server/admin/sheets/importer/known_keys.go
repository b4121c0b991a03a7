package importer

import (
	"encoding/hex"
	"strings"

	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// knownKeys recognises the API keys that the service has, and those that an import brings.
type knownKeys struct {
	state *store.State
	// arriving has the names of the import's keys, by their hashes in hexadecimal.
	arriving map[string]string
	// foundUnnamed is set once a text has been an arriving key that has no id yet.
	foundUnnamed bool
}

func (r *review) knownKeys() *knownKeys {
	known := &knownKeys{state: r.state, arriving: map[string]string{}}
	for _, account := range r.request.GetState().GetAccounts() {
		for _, key := range account.GetKeys() {
			hash := strings.ToLower(key.GetSha256())
			if hash == "" {
				hash = hashInHex(key.GetSecret())
			}
			known.arriving[hash] = ""
			if key.GetId() != "" {
				known.arriving[hash] = store.NameOfKey(account.GetId(), key.GetId())
			}
		}
	}
	return known
}

func (k *knownKeys) KeyName(text string) (name string, ours bool) {
	if name, ours := k.state.KeyName(text); ours {
		return name, true
	}
	name, ours = k.arriving[hashInHex(text)]
	k.foundUnnamed = k.foundUnnamed || ours && name == ""
	return name, ours
}

func hashInHex(secret string) string {
	hash := tiers.HashSecret(secret)
	return hex.EncodeToString(hash[:])
}
