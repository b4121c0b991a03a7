package server

import (
	"crypto/subtle"
	"errors"
	"os"
	"strings"
)

const (
	// TokenHeader carries the gateway token, as gRPC metadata or as an HTTP header.
	TokenHeader = "x-rlsd-gateway-token"
	// TokenVariable is where the server and its clients find that token.
	TokenVariable = "RLSD_GATEWAY_TOKEN"
)

var errNoToken = errors.New("this port is for gateways: send the server's " + TokenVariable + " as " + TokenHeader)

// TokenFromEnvironment leaves off the newline that a secret from a file often ends in.
func TokenFromEnvironment() string { return strings.TrimSpace(os.Getenv(TokenVariable)) }

// checkToken takes the values of TokenHeader, and those of an Authorization
// header that is the gateway's own and not its client's.
func (s *Server) checkToken(tokens, authorizations []string) error {
	want := s.config.GatewayToken
	if want == "" {
		return nil
	}
	matches := func(token string) bool { return subtle.ConstantTimeCompare([]byte(token), []byte(want)) == 1 }
	// A proxy may add its token after one that the client made up.
	if len(tokens) > 0 && matches(tokens[len(tokens)-1]) {
		return nil
	}
	if len(authorizations) > 0 {
		if scheme, token, _ := strings.Cut(authorizations[0], " "); strings.EqualFold(scheme, "Bearer") && matches(token) {
			return nil
		}
	}
	return errNoToken
}
