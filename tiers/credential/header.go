package credential

import (
	"bytes"
	"encoding/base64"
)

// InHeader returns what may be the API key in the value of an Authorization or
// X-Api-Key header. Only Basic has two candidates: APIs differ on whether the
// key goes in the user or the password.
func InHeader(value []byte) (keys [2][]byte) {
	scheme, rest, hasScheme := bytes.Cut(bytes.TrimSpace(value), []byte(" "))
	if !hasScheme {
		return [2][]byte{scheme}
	}
	rest = bytes.TrimSpace(rest)
	is := func(name string) bool { return bytes.EqualFold(scheme, []byte(name)) }
	switch {
	case is("Bearer"), is("API"), is("Token"), is("ApiKey"), is("Api-Key"), is("Key"):
		keys[0] = rest
	case is("Basic"):
		if pair, err := base64.StdEncoding.AppendDecode(nil, rest); err == nil {
			keys[0], keys[1], _ = bytes.Cut(pair, []byte(":"))
		}
	}
	return keys
}
