// Package admin serves the admin API, over gRPC and HTTP/JSON from one
// definition. It converts messages, and leaves who may call to package access,
// and every rule to the model in tiers.
package admin

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpcreflect"

	"example.com/rlsd/cluster"
	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
	"example.com/rlsd/internal/denials"
	"example.com/rlsd/server/admin/access"
	"example.com/rlsd/server/admin/backup"
	"example.com/rlsd/server/admin/openapi"
	"example.com/rlsd/server/admin/throttling"
	"example.com/rlsd/server/webhooks"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

const (
	maxRequestBytes = 1 << 20
	maxImportBytes  = 32 << 20
	// Smaller answers cost more to compress than to send.
	compressFromBytes = 4 << 10
)

// Config is what a Service needs. Log and Now have defaults.
type Config struct {
	Tiers   *store.Store
	Cluster *cluster.Cluster
	// Denials are those of this replica's limiter. It may be nil.
	Denials *denials.Log
	// Rules defaults to those that this service stores in Tiers.
	Rules   Rules
	Backups *backup.Service
	// EtcdState may be nil, which stands for an etcd with no problems.
	EtcdState func() EtcdState
	Webhooks  *webhooks.Notifier
	// RootToken has the admin role. If empty, only named tokens work.
	RootToken string
	Log       *slog.Logger
	Now       func() time.Time
}

// Service is the admin API.
type Service struct {
	config Config
	guard  *access.Guard
}

// New returns a service.
func New(config Config) *Service {
	config.Log = cmp.Or(config.Log, slog.Default())
	if config.Now == nil {
		config.Now = config.Tiers.Now
	}
	if config.Rules.Registry == nil {
		config.Rules = rulesOf(config.Tiers, config.Log)
	}
	s := &Service{config, newGuard(config)}
	if config.Cluster != nil {
		s.throttling().Serve(cmp.Or(config.Denials, denials.NewLog()))
	}
	return s
}

func (s *Service) throttling() throttling.Reader {
	return throttling.Reader{Cluster: s.config.Cluster, Store: s.config.Tiers, Rules: s.config.Rules.Registry, Now: s.config.Now}
}

func newGuard(config Config) *access.Guard {
	guard := access.Config{RootToken: config.RootToken, Store: config.Tiers, Now: config.Now, NoteUse: func([]byte) {}}
	if config.Cluster != nil {
		guard.NoteUse = func(hash []byte) { config.Cluster.NoteUse("", string(hash), config.Now().Unix()) }
	}
	return access.New(guard)
}

// Require lets through only the requests of a caller with the role.
func (s *Service) Require(role tiers.Role, next http.Handler) http.Handler {
	return s.guard.Require(role, next)
}

// Methods is the API with no transport and no check of the token's role. The
// caller is whoever tiers.WithCaller names.
func (s *Service) Methods() adminv1connect.AdminServiceHandler { return s.methods() }

func (s *Service) methods() *methods {
	return &methods{
		store: s.config.Tiers, webhooks: s.config.Webhooks, cluster: s.config.Cluster, rules: s.config.Rules, backups: s.config.Backups,
		throttling: s.throttling(), etcdState: s.config.EtcdState, now: s.config.Now,
	}
}

// Register adds the API, gRPC reflection and /openapi.json, all behind a token.
func (s *Service) Register(mux *http.ServeMux) {
	interceptors := []connect.Interceptor{errorCodes{s.config.Log}, s.guard}
	handler := func(maxBytes, maxValues int) http.Handler {
		_, handler := adminv1connect.NewAdminServiceHandler(
			s.Methods(),
			connect.WithReadMaxBytes(maxBytes),
			connect.WithCompressMinBytes(compressFromBytes),
			codecs(maxValues),
			connect.WithInterceptors(interceptors...),
		)
		return withPlainPosts(handler, interceptors, s.methods())
	}
	ordinary := handler(maxRequestBytes, maxRequestValues)
	importing := atOnce("imports", handler(maxImportBytes, maxImportValues))
	special := map[string]http.Handler{
		adminv1connect.AdminServiceImportProcedure:             importing,
		adminv1connect.AdminServiceStreamImportProcedure:       importing,
		adminv1connect.AdminServiceApplyRulesProcedure:         atOnce("uploads of rules", handler(maxApplyBytes, maxRequestValues)),
		adminv1connect.AdminServiceExportProcedure:             atOnce("exports", ordinary),
		adminv1connect.AdminServiceStreamExportProcedure:       atOnce("streamed exports", ordinary),
		adminv1connect.AdminServiceExportUsageHistoryProcedure: atOnce("exports of usage history", ordinary),
		adminv1connect.AdminServiceBackupProcedure:             atOnce("backups", ordinary),
		adminv1connect.AdminServiceRestoreProcedure:            atOnce("restores", ordinary),
	}
	mux.Handle("/"+adminv1connect.AdminServiceName+"/", s.guard.Methods(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cmp.Or(special[r.URL.Path], ordinary).ServeHTTP(w, r)
	})))

	forAnyToken := func(pattern string, next http.Handler) { mux.Handle(pattern, s.guard.AnyToken(next)) }
	reflector := grpcreflect.NewStaticReflector(adminv1connect.AdminServiceName)
	forAnyToken(grpcreflect.NewHandlerV1(reflector, connect.WithReadMaxBytes(maxRequestBytes)))
	forAnyToken(grpcreflect.NewHandlerV1Alpha(reflector, connect.WithReadMaxBytes(maxRequestBytes)))
	forAnyToken("GET /openapi.json", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, openapi.Document())
	}))
}
