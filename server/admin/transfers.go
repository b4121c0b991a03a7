package admin

import (
	"fmt"
	"net/http"
	"time"

	"connectrpc.com/connect"
)

const (
	// maxTransfers bounds the imports, and the exports, that are whole in memory.
	maxTransfers = 2
	// transferTimeout frees the place of a client that stalls.
	transferTimeout = 15 * time.Minute
)

// atOnce refuses a request past the limit before its body is read. It does not
// queue: over HTTP/2, unread bodies could starve the one whose turn it is.
func atOnce(limit int, what string, next http.Handler) http.Handler {
	places, refusals := make(chan struct{}, limit), connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
		default:
			_ = refusals.Write(w, r, connect.NewError(connect.CodeResourceExhausted,
				fmt.Errorf("this replica is already running %d %s, which is the most; try again when one has finished", limit, what)))
			return
		}
		// A call from within the process has no connection to stall, and no deadlines.
		connection, deadline := http.NewResponseController(w), time.Now().Add(transferTimeout)
		_, _ = connection.SetReadDeadline(deadline), connection.SetWriteDeadline(deadline)
		next.ServeHTTP(w, r)
	})
}
