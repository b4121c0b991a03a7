package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
	"example.com/rlsd/server"
	"example.com/rlsd/server/admin"
	"example.com/rlsd/server/console"
	"example.com/rlsd/tiers"
)

// wireAdmin serves the admin API, the console, the probes and the metrics.
func (r *Replica) wireAdmin(context.Context) error {
	managed := http.NewServeMux()
	rules := admin.Rules{Registry: r.rules, Etcd: r.storedRules, AccountKey: r.config.AccountKey}
	api := admin.New(admin.Config{
		Tiers: r.tiers, Cluster: r.cluster, Denials: r.denials, Webhooks: r.webhooks, Rules: rules, Backups: r.newBackups(), EtcdState: r.etcdState,
		RootToken: r.config.RootToken, Log: r.log,
	})
	api.Register(managed)
	managed.Handle("/debug/pprof/", api.Require(tiers.Admin, profiles()))
	managed.Handle("/", console.New(console.Config{API: managed, Secret: r.config.RootToken, OIDC: r.config.OIDC, Log: r.log, Now: r.config.Now}))

	mux := http.NewServeMux()
	mux.Handle("/", r.config.TLS.requireClientCert(r.onceReady(managed)))
	// A restore is the way out of some states in which a replica cannot become ready.
	mux.Handle(adminv1connect.AdminServiceRestoreProcedure, r.config.TLS.requireClientCert(managed))
	mux.Handle("GET /metrics", promhttp.HandlerFor(r.metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, request *http.Request) {
		if !r.server.Serving(request.Context()) {
			http.Error(w, "not ready: starting or stopping; the log says why", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})

	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true) // for gRPC
	r.admin = &http.Server{
		Handler: mux, Protocols: &protocols, ErrorLog: slog.NewLogLogger(r.log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	r.run(func(context.Context) error {
		return unless(r.admin.Serve(r.config.TLS.secureAdmin(server.LimitConnections(r.config.AdminListener))), http.ErrServerClosed)
	})
	return nil
}

func (r *Replica) onceReady(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !r.isReady() {
			why := cmp.Or(r.fence.Refusal(), errors.New("it is still loading from etcd; its log says if it cannot"))
			_ = connect.NewErrorWriter().Write(w, request, connect.NewError(connect.CodeUnavailable, fmt.Errorf("rlsd is not ready: %w", why)))
			return
		}
		next.ServeHTTP(w, request)
	})
}
