// Package adminapi is the client that oapi-codegen makes from rlsd's /openapi.json.
package adminapi
