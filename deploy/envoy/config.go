// Package envoy renders the Envoy configurations that put rlsd in front of an
// API. The YAML files beside it are its output for the default addresses.
package envoy

import (
	"path"
	"slices"
	"strings"
	"time"
)

// Variant says where the account comes from.
type Variant string

const (
	// Keys has rlsd check an API key.
	Keys Variant = "keys"
	// JWT takes the account from a claim of a token that Envoy verifies.
	JWT Variant = "jwt"
	// Minimal authenticates nobody, and passes on rlsd's own error bodies.
	Minimal Variant = "minimal"
)

// Config is what differs between gateways. Addresses are HOST:PORT, and files
// are paths on Envoy's machine.
type Config struct {
	Variant  Variant
	Listen   string
	Upstream string
	// UpstreamTimeout is how long the API may take to begin an answer. Zero is no limit.
	UpstreamTimeout time.Duration
	// Rlsd lists the replicas. A DNS name stands for all of its addresses.
	Rlsd []string
	// Admin is Envoy's own admin port, which has no authentication. Empty is off.
	Admin string
	// AccountKey is the descriptor entry that rlsd reads the account from.
	AccountKey string
	// Domain selects the rules that apply.
	Domain string
	// GatewayToken is sent with every call to rlsd. Empty sends none.
	GatewayToken string
	// DocURL is the page that errors link to when Envoy writes them without rlsd.
	DocURL string
	// TrustedHops is how many proxies in front of Envoy append to X-Forwarded-For.
	TrustedHops uint
	// Public lists the paths that need no key and cost nothing. One that ends
	// in a slash covers everything below it.
	Public []string
	// QuotaPath, if set, shows customers their quota. RlsdHTTP lists the
	// replicas' HTTP ports, which serve it.
	QuotaPath string
	RlsdHTTP  []string
	// CORSOrigins lists the origins whose pages may call the API. "*" is any.
	CORSOrigins []string
	// StripKey keeps the Authorization and X-Api-Key headers from the API.
	StripKey bool
	// KeepQuotaHeaders passes on the API's own quota headers.
	KeepQuotaHeaders bool
	// FailOpen lets a request through when its rate-limit call fails.
	FailOpen bool
	// AdmitUnchecked also lets it through, with any key or none, when its key check fails.
	AdmitUnchecked bool
	TLS            TLS
	JWT            Tokens
}

// TLS secures the connections to rlsd. CA turns it on; Cert and Key make it mutual.
type TLS struct {
	CA, Cert, Key string
	// ServerName must be in rlsd's certificate. It defaults to the replicas' host.
	ServerName string
}

// Tokens says which JWTs the JWT variant accepts.
type Tokens struct {
	Issuer, Audience string
	// JWKS is the file of the issuer's public keys.
	JWKS string
	// Claim holds the account, as a string or a number.
	Claim string
}

// ClaimPaths returns each way to read the claim's name, as the keys that lead to
// it. "org.id" may be one name or a nested one. The dots of a URL are part of
// its name, except for those after its last slash.
func (t Tokens) ClaimPaths() [][]string {
	directory, last := path.Split(t.Claim)
	nested := strings.Split(last, ".")
	if len(nested) == 1 || slices.Contains(nested, "") {
		return [][]string{{t.Claim}}
	}
	nested[0] = directory + nested[0]
	return [][]string{{t.Claim}, nested}
}

// Default is the configuration of envoy.yaml.
func Default() Config {
	return Config{
		Variant:         Keys,
		Listen:          "127.0.0.1:10000",
		Upstream:        "127.0.0.1:8080",
		UpstreamTimeout: time.Minute,
		Rlsd:            []string{"127.0.0.1:8081"},
		AccountKey:      "account",
		Domain:          "api",
		DocURL:          "https://listingsapi.com/docs/error-codes",
		JWT: Tokens{
			Issuer:   "https://auth.example.com",
			Audience: "listings-api",
			JWKS:     "jwks.json",
			Claim:    "sub",
		},
	}
}
