package ops_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

// The name in the replicas' certificate is not their address, as with pods.
const serviceName = "rlsd.test"

func mutualTLS(authority, own *identity, caFile string) harness.RlsdOptions {
	return harness.RlsdOptions{
		Env: []string{
			"RLSD_TLS_CERT=" + own.cert, "RLSD_TLS_KEY=" + own.key,
			"RLSD_TLS_CA=" + caFile, "RLSD_TLS_CLIENT_CA=" + caFile, "RLSD_TLS_SERVER_NAME=" + serviceName,
		},
		Flags: patientPeers(), TLS: authority.client(serviceName, own), AdminTLS: authority.client(serviceName, nil),
	}
}

func TestThreeReplicasKeepOneCountOverMutualTLS(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(time.Minute)
	authority, stranger := newAuthority(t), newAuthority(t)
	options := mutualTLS(authority, authorityUnder(t, authority).issue(t, serviceName), authority.cert)
	options.Etcd = harness.StartEtcd(t, 1).Endpoints()
	var replicas []*harness.Rlsd
	for range 3 {
		replica := harness.NewRlsd(t, options)
		// The chart puts brackets around a pod's address, which may be IPv6.
		replica.Env = append(replica.Env, "RLSD_ADVERTISE=["+strings.Replace(replica.Address, ":", "]:", 1))
		replica.Start(t)
		replicas = append(replicas, replica)
	}
	waitForOwners(t, replicas...)
	// The commands run with the replica's own variables, as they would in its container.
	limitAcme(t, replicas[0], "10")
	key := replicas[0].CreateKey(t, "acme")
	for _, replica := range replicas {
		harness.WaitFor(t, "the key to spread", func() bool {
			view, err := replica.Admin().ListKeys(t.Context(), &adminv1.ListKeysRequest{Account: "acme"})
			return err == nil && len(view.GetKeys()) == 1
		})
	}

	upstream := harness.StartUpstream(t)
	gatewayWith := func(settings envoy.TLS) *harness.Envoy {
		config := harness.EnvoyConfig(t, upstream, replicas...)
		config.TLS = settings
		return harness.StartPatientEnvoy(t, config)
	}
	right, wrong := authority.issue(t, "envoy"), stranger.issue(t, "envoy")
	for name, settings := range map[string]envoy.TLS{
		"a certificate from another authority": {CA: authority.cert, ServerName: serviceName, Cert: wrong.cert, Key: wrong.key},
		"no certificate":                       {CA: authority.cert, ServerName: serviceName},
		"no TLS":                               {},
	} {
		require.Equal(t, http.StatusServiceUnavailable, gatewayWith(settings).Get(t, "/listings", key).Status, name)
	}
	waitForLog(t, replicas[0], "a client's TLS handshake failed")

	gateway := gatewayWith(envoy.TLS{CA: authority.cert, ServerName: serviceName, Cert: right.cert, Key: right.key})
	gateway.WaitHealthy(t, 3)
	statuses := map[int]int{}
	for range 25 {
		statuses[gateway.Get(t, "/listings", key).Status]++
	}
	require.Equal(t, map[int]int{http.StatusOK: 10, http.StatusTooManyRequests: 15}, statuses)
	require.Equal(t, 10, upstream.Served())
	var forwarded float64
	for _, replica := range replicas {
		forwarded += replica.Metric(t, "rlsd_forwarded_calls_total")
		require.Zero(t, replica.Metric(t, "rlsd_ownerless_decisions_total"))
	}
	require.Positive(t, forwarded)
}

// greeted reports whether a server speaks to this client. In TLS 1.3 a refusal comes only after the handshake.
func greeted(address string, config *tls.Config) bool {
	config.NextProtos = []string{"h2"}
	conn, err := tls.Dial("tcp", address, config)
	if err != nil {
		return false
	}
	defer conn.Close()
	_, _ = conn.Write([]byte("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")) // The read shows any failure.
	_, err = conn.Read(make([]byte, 1))
	return err == nil
}

func TestAuthorityAndCertificateChangeWithoutARestart(t *testing.T) {
	t.Parallel()
	old, next := newAuthority(t), newAuthority(t)
	files, renewed := old.issue(t, serviceName), next.issue(t, serviceName)
	caFile := writeFile(t, readFile(t, old.cert))
	etcd := harness.StartEtcd(t, 1)
	options := mutualTLS(old, files, caFile)
	options.Etcd = etcd.Endpoints()
	first := harness.StartRlsd(t, options)
	harness.WaitFor(t, "the expiry to be reported", func() bool {
		return first.Metric(t, "rlsd_tls_certificate_expiry_timestamp_seconds", "use=grpc") == float64(files.Leaf.NotAfter.Unix())
	})

	// Halfway through a renewal the certificate does not match the key.
	replaceFile(t, files.cert, readFile(t, renewed.cert))
	harness.WaitFor(t, "the bad files to be noticed", func() bool { return first.Metric(t, "rlsd_tls_reload_failing", "use=grpc") == 1 })
	require.True(t, greeted(first.Address, old.client(serviceName, files)))
	require.False(t, greeted(first.Address, old.client(serviceName, renewed)))

	replaceFile(t, files.key, readFile(t, renewed.key))
	waitForLog(t, first, "the other replicas would refuse")
	require.True(t, greeted(first.Address, old.client(serviceName, files)))

	replaceFile(t, caFile, readFile(t, next.cert))
	harness.WaitFor(t, "both ports to change", func() bool {
		return greeted(first.Address, next.client(serviceName, renewed)) && greeted(first.AdminAddress, next.client(serviceName, nil))
	})
	require.False(t, greeted(first.Address, next.client(serviceName, files)), "the old authority is still trusted")

	// A replica that never knew the old authority shows that dialling changed too.
	options = mutualTLS(next, renewed, next.cert)
	options.Etcd = etcd.Endpoints()
	second := harness.StartRlsd(t, options)
	first.HTTP = second.HTTP
	waitForOwners(t, first, second)
	require.Zero(t, first.Metric(t, "rlsd_tls_reload_failing"))
}

func TestAdminClientCertificateSparesProbesAndPrometheus(t *testing.T) {
	t.Parallel()
	authority, staff := newAuthority(t), newAuthority(t)
	own, operator := authority.issue(t, "127.0.0.1"), staff.issue(t, "operator")
	replica := harness.StartRlsd(t, harness.RlsdOptions{
		Flags:    []string{"--admin-tls-cert", own.cert, "--admin-tls-key", own.key, "--admin-tls-client-ca", staff.cert},
		AdminTLS: authority.client("", nil),
	})
	for path, want := range map[string]int{
		"/healthz": http.StatusOK, "/readyz": http.StatusOK, "/metrics": http.StatusOK,
		"/": http.StatusForbidden, "/openapi.json": http.StatusForbidden, "/debug/pprof/": http.StatusForbidden,
	} {
		status, _ := get(t, replica.HTTP, replica.AdminURL+path, harness.AdminToken)
		require.Equal(t, want, status, path)
	}
	require.False(t, greeted(replica.AdminAddress, authority.client("", own)), "another authority's client got in")
	require.Contains(t, replica.Run(t, "plan", "list", "--tls-ca", authority.cert, "--tls-cert", operator.cert, "--tls-key", operator.key), "growth")

	certified := &http.Client{Transport: &http.Transport{TLSClientConfig: authority.client("", operator)}}
	status, _ := get(t, certified, replica.AdminURL+"/openapi.json", "")
	require.Equal(t, http.StatusUnauthorized, status, "a certificate does not replace the token")
}

func TestAdminPortMayStayPlain(t *testing.T) {
	t.Parallel()
	authority := newAuthority(t)
	own := authority.issue(t, "127.0.0.1")
	replica := harness.StartRlsd(t, harness.RlsdOptions{
		Flags: []string{"--tls-cert", own.cert, "--tls-key", own.key, "--admin-plaintext"}, TLS: authority.client("", nil),
	})
	require.True(t, replica.Hit(t, "acme"))
}

func TestSettingsThatWouldSecureLessThanTheySeemStopTheStart(t *testing.T) {
	t.Parallel()
	authority, stranger := newAuthority(t), newAuthority(t)
	own, named := authority.issue(t, "127.0.0.1"), authority.issue(t, serviceName)
	serverOnly := authority.issue(t, "127.0.0.1", x509.ExtKeyUsageServerAuth)
	etcd := harness.FreeAddress(t)
	for cause, flags := range map[string][]string{
		"--tls-cert and --tls-key go together":   {"--tls-cert", own.cert},
		"need --tls-cert and --tls-key":          {"--tls-client-ca", authority.cert},
		"--admin-tls-client-ca needs a":          {"--admin-tls-client-ca", authority.cert},
		"--admin-plaintext or the --admin-tls":   {"--admin-plaintext", "--admin-tls-cert", own.cert, "--admin-tls-key", own.key},
		"are not a PEM certificate and its key":  {"--tls-cert", own.cert, "--tls-key", named.key},
		"holds no certificate":                   {"--etcd-ca", own.key},
		"no such file":                           {"--etcd-ca", own.cert + ".missing"},
		"signed by unknown authority":            {"--tls-cert", own.cert, "--tls-key", own.key, "--tls-ca", stranger.cert},
		"cannot validate certificate for 127.0.": {"--tls-cert", named.cert, "--tls-key", named.key, "--tls-ca", authority.cert},
		"must allow client authentication":       {"--tls-cert", serverOnly.cert, "--tls-key", serverOnly.key, "--tls-client-ca", authority.cert},
		"has an http:// address":                 {"--etcd-ca", authority.cert, "--etcd", "http://" + etcd},
		"--etcd-user and a password go together": {"--etcd-user", "rlsd"},
		"takes no user or password":              {"--etcd", "https://rlsd:hunter2@" + etcd},
	} {
		replica := harness.NewRlsd(t, harness.RlsdOptions{Etcd: []string{etcd}, Flags: flags})
		replica.Launch(t)
		require.NotZero(t, replica.Wait(t), cause)
		require.Contains(t, replica.Logs(), cause)
		require.NotContains(t, replica.Logs(), "hunter2")
	}
}
