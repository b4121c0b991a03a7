// Package envoy renders the Envoy configurations that put rlsd in front of an
// API. The YAML files beside it are its output for the default addresses.
package envoy

// Variant says where the account comes from.
type Variant string

const (
	// Keys has rlsd check an API key.
	Keys Variant = "keys"
	// JWT takes the account from a claim of a token that Envoy verifies.
	JWT Variant = "jwt"
	// Minimal is the rate-limit filter alone, and passes on rlsd's own 429.
	Minimal Variant = "minimal"
)

// Config is what differs between gateways. Addresses are HOST:PORT, and files
// are paths on Envoy's machine.
type Config struct {
	Variant  Variant
	Listen   string
	Upstream string
	// Rlsd lists the replicas. A DNS name stands for all of its addresses.
	Rlsd []string
	// Admin is Envoy's own admin port, which has no authentication. Empty is off.
	Admin string
	// AccountKey is the descriptor entry that rlsd reads the account from.
	AccountKey string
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
	// Claim holds the account. It is at the top level, so a dot is part of its name.
	Claim string
}

// Default is the configuration of envoy.yaml.
func Default() Config {
	return Config{
		Variant:    Keys,
		Listen:     "127.0.0.1:10000",
		Upstream:   "127.0.0.1:8080",
		Rlsd:       []string{"127.0.0.1:8081"},
		AccountKey: "account",
		JWT: Tokens{
			Issuer:   "https://auth.example.com",
			Audience: "listings-api",
			JWKS:     "jwks.json",
			Claim:    "sub",
		},
	}
}
