package server

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"example.com/rlsd/server/httpapi"
	"example.com/rlsd/server/limiter"
)

// httpHandler answers a request, or returns why it cannot.
type httpHandler func(w http.ResponseWriter, r *http.Request, body []byte) error

// NewHTTP returns an HTTP server for the gateways that do not speak gRPC.
func (s *Server) NewHTTP(log *slog.Logger) *http.Server {
	api := httpapi.New(s.config.Limiter, s.config.Headers, s.config.TrustedProxies)
	mux := http.NewServeMux()
	guarded := func(handle httpHandler, isProxied bool) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := s.serveHTTP(w, r, handle, isProxied); err != nil {
				api.Fail(w, r, s.countRefusal(err), err.Error())
			}
		})
	}
	// On loopback the port may have no guard, and a web page must not refund quota through a browser there.
	mux.Handle("POST /json", http.NewCrossOriginProtection().Handler(guarded(api.JSON, false)))
	mux.Handle("POST /cost", guarded(api.Cost, false))
	mux.Handle("/auth", guarded(httpapi.Auth{API: api}.Serve, true))
	mux.Handle("/auth/public", guarded(httpapi.Auth{API: api, Public: true}.Serve, true))
	mux.Handle("/auth/nginx", guarded(httpapi.Auth{API: api, Nginx: true}.Serve, true))
	mux.Handle("/auth/nginx/public", guarded(httpapi.Auth{API: api, Nginx: true, Public: true}.Serve, true))
	mux.Handle("GET /quota", guarded(api.Quota, true))
	mux.HandleFunc("GET /healthcheck", func(w http.ResponseWriter, r *http.Request) {
		if !s.Serving(r.Context()) {
			http.Error(w, "not ready: starting or stopping", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, "OK")
	})
	return &http.Server{
		Handler: mux, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadTimeout: 10 * time.Second, WriteTimeout: 20 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeaderBytes,
	}
}

// serveHTTP guards and sheds as the gRPC port does. A proxied request is a copy
// of the client's: its Authorization is not the gateway's, and its body is not for rlsd.
func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request, handle httpHandler, isProxied bool) error {
	var authorizations []string
	if !isProxied {
		authorizations = r.Header["Authorization"]
	}
	// This is TokenHeader as net/http spells it.
	if err := s.checkToken(r.Header["X-Rlsd-Gateway-Token"], authorizations); err != nil {
		return err
	}
	if s.shedder.full() {
		return errBusy
	}
	var body []byte
	if !isProxied {
		var err error
		if body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, MaxRequestBytes)); err != nil {
			return fmt.Errorf("%w: the body must be complete, and at most %d KiB: %w", limiter.ErrInvalid, MaxRequestBytes>>10, err)
		}
	}
	pass, err := s.admit(r.Context(), loadOf(len(body), bytesPerCall))
	if err != nil {
		return err
	}
	defer s.shedder.leave(pass)
	return handle(w, r, body)
}
