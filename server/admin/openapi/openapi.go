// Package openapi holds the admin API's description in OpenAPI 3, which `make generate` writes.
package openapi

import _ "embed"

//go:embed openapi.json
var document string

// Document is the description, as JSON.
func Document() string { return document }
