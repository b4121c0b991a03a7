package replica

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"example.com/rlsd/internal/certs"
)

// TLS has the certificates of each use. A nil source leaves that use without TLS.
type TLS struct {
	// GRPC serves Config.Listener, and dials the other replicas.
	GRPC, Admin, Etcd, XDS *certs.Source
	// PeerName is the name to expect in another replica's certificate. Empty is the host that it advertises.
	PeerName string
	// AdminNeedsClientCert applies to all of the admin port but probes and metrics.
	AdminNeedsClientCert bool
}

// wireTLS follows renewals of the certificates.
func (r *Replica) wireTLS(context.Context) error {
	sources := map[string]*certs.Source{"grpc": r.config.TLS.GRPC, "admin": r.config.TLS.Admin, "etcd": r.config.TLS.Etcd, "xds": r.config.TLS.XDS}
	maps.DeleteFunc(sources, func(_ string, source *certs.Source) bool { return source == nil })
	r.run(func(ctx context.Context) error {
		certs.Watch(ctx, sources, r.log, r.metrics)
		return nil
	})
	return nil
}

func (r *Replica) grpcCredentials() credentials.TransportCredentials {
	return r.credentials(r.config.TLS.GRPC, "grpc", r.config.TLS.PeerName)
}

func (r *Replica) credentials(source *certs.Source, use, serverName string) credentials.TransportCredentials {
	if source == nil {
		return insecure.NewCredentials()
	}
	return source.Credentials(serverName, r.log.With("use", use))
}

// secureAdmin takes a client with no certificate, since a kubelet's probe has none. See requireClientCert.
func (t TLS) secureAdmin(plain net.Listener) net.Listener {
	if t.Admin == nil {
		return plain
	}
	return tls.NewListener(plain, t.Admin.ServerConfig(tls.VerifyClientCertIfGiven))
}

// requireClientCert enforces AdminNeedsClientCert.
func (t TLS) requireClientCert(next http.Handler) http.Handler {
	if !t.AdminNeedsClientCert {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.TLS == nil || len(request.TLS.VerifiedChains) == 0 {
			http.Error(w, "this port needs a client certificate from the authority in --admin-tls-client-ca; the commands take it as --tls-cert and --tls-key", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, request)
	})
}
