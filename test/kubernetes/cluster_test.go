//go:build kubernetes

// Package kubernetes_test runs the chart and the gateway recipes against a real
// API server. The script named run starts it, in a network of its own.
package kubernetes_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// Kubernetes refuses loopback addresses as endpoints. rlsd has a network
// namespace to itself, since Envoy Gateway also listens on port 8081.
const hostIP, rlsdIP, rlsdNetwork = "10.0.0.1", "10.0.0.2", "--net=/run/netns/rlsd"

// TestPrograms lets the harness fetch what it needs, before the sandbox takes the network away.
func TestPrograms(t *testing.T) {
	require.FileExists(t, harness.EnvoyBinary(t))
	require.FileExists(t, harness.RlsdBinary(t))
}

// cluster is an API server with no nodes. The tests do the work of the kubelet,
// of DNS and of the endpoint controller themselves.
type cluster struct {
	*testing.T
	// certificates is the directory of the API server's self-signed certificate.
	certificates string
	// etcd is the address for rlsd, which has an etcd of its own.
	etcd string
}

func startCluster(t *testing.T) cluster {
	require.NotEmpty(t, os.Getenv("IN_SANDBOX"), "start these tests with test/kubernetes/run")
	c := cluster{t, t.TempDir(), hostIP + ":2379"}
	c.connectNetwork()

	address, tokens, config := harness.FreeAddress(t), filepath.Join(c.certificates, "tokens"), filepath.Join(t.TempDir(), "config")
	_, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	c.write(tokens, "test,test,test,system:masters\n")
	key := filepath.Join(c.certificates, "accounts.key")
	c.run("openssl", "genrsa", "-out", key, "2048")
	c.start("kube-apiserver", "--etcd-servers=http://"+harness.StartEtcd(t, 1).Endpoints()[0],
		"--bind-address=127.0.0.1", "--secure-port="+port, "--advertise-address="+hostIP, "--cert-dir="+c.certificates,
		"--token-auth-file="+tokens, "--service-cluster-ip-range=10.96.0.0/16", "--service-account-issuer=https://kubernetes.default",
		"--service-account-key-file="+key, "--service-account-signing-key-file="+key)
	c.write(config, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
		users: [{name: c, user: {token: test}}], clusters: [{name: c, cluster: {server: "https://%s", certificate-authority: %s/apiserver.crt}}]}`,
		address, c.certificates))
	t.Setenv("KUBECONFIG", config)
	t.Setenv("KUBECACHEDIR", t.TempDir())
	t.Setenv("KUBECTL_KUBERC", "false")
	c.retry("kubectl", "get", "--raw=/readyz")
	c.retry("kubectl", "get", "namespace", "default")
	return c
}

func (c cluster) connectNetwork() {
	c.run("ip", "netns", "add", "rlsd")
	c.Cleanup(func() {
		c.run("ip", "link", "delete", "host")
		c.run("ip", "netns", "delete", "rlsd")
	})
	c.run("sh", "-ec", `
		ip link add host type veth peer name pod netns rlsd
		ip address add `+hostIP+`/24 dev host
		ip link set host up
		nsenter `+rlsdNetwork+` sh -ec 'ip address add `+rlsdIP+`/24 dev pod; ip link set pod up; ip link set lo up'`)
	c.write("/etc/resolv.conf", "nameserver 127.0.0.1\n")
	c.write("/etc/hosts", "127.0.0.1 localhost\n"+
		hostIP+" envoy-gateway envoy-gateway.envoy-gateway-system.svc.cluster.local envoy-gateway.envoy-gateway-system.svc.cluster.local.\n"+
		rlsdIP+" rlsd.rlsd.svc.cluster.local rlsd.envoy-gateway-system.svc.cluster.local\n")
}

func (c cluster) write(path, content string) {
	require.NoError(c, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(c, os.WriteFile(path, []byte(content), 0o600))
}

// run returns the standard output of a program that must succeed.
func (c cluster) run(program string, args ...string) string {
	c.Helper()
	command := exec.Command(program, args...)
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	require.NoError(c, err, "%s\n%s", command, &stderr)
	return string(output)
}

// retry runs a program until it succeeds.
func (c cluster) retry(program string, args ...string) {
	c.Helper()
	harness.WaitFor(c, fmt.Sprint(program, args), func() bool { return exec.Command(program, args...).Run() == nil })
}

func (c cluster) start(args ...string) *harness.Process {
	process := harness.NewProcess(c, filepath.Base(args[0]), args...)
	process.Launch(c)
	return process
}

func (c cluster) apply(path string) {
	c.Helper()
	c.run("kubectl", "apply", "--server-side", "--validate=strict", "--filename", path)
}

func (c cluster) get(into any, args ...string) {
	c.Helper()
	require.NoError(c, json.Unmarshal([]byte(c.run("kubectl", append([]string{"get", "--output=json"}, args...)...)), into))
}

// publish makes a pod the endpoint of each Service that selects it.
func (c cluster) publish(namespace string, labels map[string]string, ip string, port int) {
	var services struct {
		Items []struct {
			Metadata struct{ Name string }
			Spec     struct {
				Selector map[string]string
				Ports    []struct{ Name string }
			}
		}
	}
	c.get(&services, "services", "--namespace", namespace)
	for _, service := range services.Items {
		selects := len(service.Spec.Selector) > 0
		for name, value := range service.Spec.Selector {
			selects = selects && labels[name] == value
		}
		if !selects {
			continue
		}
		slice := filepath.Join(c.TempDir(), "slice.yaml")
		c.write(slice, fmt.Sprintf(`---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
 metadata: {name: %[1]s, namespace: %s, labels: {kubernetes.io/service-name: %[1]s}},
 endpoints: [{addresses: [%[3]s], conditions: {ready: true}}], ports: [{name: %s, port: %d}]}`,
			service.Metadata.Name, namespace, ip, service.Spec.Ports[0].Name, port))
		c.apply(slice)
	}
}

// startAPI serves the Service "api". It answers with the account that it was told.
func (c cluster) startAPI() {
	api := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, strings.Join(r.Header.Values("X-Account-Id"), ","))
	}))
	require.NoError(c, api.Listener.Close())
	var err error
	api.Listener, err = net.Listen("tcp", hostIP+":8090")
	require.NoError(c, err)
	api.Start()
	c.Cleanup(api.Close)
	c.apply("testdata/api.yaml")
	c.publish("default", map[string]string{"app": "api"}, hostIP, 8090)
}

func given(t *testing.T, variable string) string {
	require.NotEmpty(t, os.Getenv(variable), "set %s, as test/kubernetes/run explains", variable)
	return os.Getenv(variable)
}
