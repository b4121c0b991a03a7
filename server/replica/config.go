package replica

import (
	"log/slog"
	"net"
	"net/netip"
	"time"

	"example.com/rlsd/server/answer"
	"example.com/rlsd/server/console/identity"
)

// Config is everything that a replica needs. The replica closes the listeners.
type Config struct {
	// Listener takes the gateways' gRPC calls and the other replicas.
	Listener net.Listener
	// HTTPListener, unless nil, takes the gateways' HTTP calls.
	HTTPListener net.Listener
	// GatewayToken, unless empty, is what gateways must send to either listener.
	GatewayToken string
	// TrustedProxies are the load balancers in front of a proxy that calls HTTPListener.
	TrustedProxies []netip.Prefix
	// AdminListener takes the admin API, the console, probes and metrics.
	AdminListener net.Listener
	// Advertise is the address at which the other replicas reach Listener.
	Advertise string
	TLS       TLS
	Etcd      Etcd
	Rules     Rules

	// RootToken has the admin role. RootTokenSource tells a person where to find it.
	RootToken, RootTokenSource string
	// OIDC lets people sign in to the console with the company's login.
	OIDC identity.Config

	// AccountKey names the descriptor entry that holds the account.
	AccountKey string
	Headers    answer.HeaderStyle
	// Shadow lets every request pass.
	Shadow bool

	// MaxUnregistered is the memory budget of unregistered accounts, in counters of ordinary size.
	MaxUnregistered uint32
	// RuleMemory is the memory budget of each rule's counters, in bytes. 0 means the default.
	RuleMemory uint64
	// PeerTimeout is the silence after which a replica's accounts go to the others.
	PeerTimeout time.Duration
	// Drain is how long a stopping replica answers after it has reported not serving.
	Drain time.Duration

	Version string
	Log     *slog.Logger
	// Now is the clock of windows, terms and the audit trail. Nil is the system's.
	Now func() time.Time
	// Uptime is a clock that cannot be set, by which a jump of Now is noticed. If it is nil, it comes from Now.
	Uptime func() time.Duration
}
