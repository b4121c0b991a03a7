// Package kit holds what the groups of commands share: the client of the admin
// API, common flags, and printing as a table or as JSON.
package kit

import "fmt"

// Where a server listens unless told otherwise, and so where the commands look for it.
const (
	DefaultListen      = "127.0.0.1:8081"
	DefaultAdminListen = "127.0.0.1:8082"
)

// NoAnswer explains a failure to reach a server. It names the answer that is
// missing, the cause, and the address that the user may need to correct.
func NoAnswer(missing, cause, address string) error {
	const tlsAdvice = "for TLS add --tls-ca, and --tls-server-name if the certificate has another name; for mutual TLS --tls-cert and --tls-key"
	return fmt.Errorf("no %s: %s\nStart the service with 'rlsd serve', or give its %s (%s)", missing, cause, address, tlsAdvice)
}
