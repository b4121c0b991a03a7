//go:build kubernetes

package kubernetes_test

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// podTemplate holds the fields of a Deployment's template that the tests act on.
type podTemplate struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		Containers []struct {
			Args []string
			Env  []struct {
				Name, Value string
				ValueFrom   struct {
					FieldRef     struct{ FieldPath string }
					SecretKeyRef struct{ Name, Key string }
				}
			}
			VolumeMounts []struct{ Name, MountPath string }
		}
		Volumes []struct {
			Name      string
			Secret    struct{ SecretName string }
			ConfigMap struct{ Name string }
		}
	}
}

// pod is the first container of a Deployment, ready to run with a program of this machine.
type pod struct {
	labels map[string]string
	// wrapper is the command that gives a program the container's variables and volumes.
	wrapper, args []string
}

// pod waits for the Deployment that has the label.
func (c cluster) pod(namespace, label, ip string) pod {
	var deployments struct {
		Items []struct {
			Spec struct{ Template podTemplate }
		}
	}
	harness.WaitFor(c, "a Deployment with "+label, func() bool {
		c.get(&deployments, "deployments", "--namespace", namespace, "--selector", label)
		return len(deployments.Items) > 0
	})
	template := deployments.Items[0].Spec.Template
	container := template.Spec.Containers[0]
	p := pod{labels: template.Metadata.Labels, wrapper: []string{"bwrap", "--dev-bind", "/", "/", "--die-with-parent"}}

	fields := map[string]string{"status.podIP": ip, "metadata.namespace": namespace, "metadata.name": "pod"}
	var references []string
	for _, variable := range container.Env {
		value := strings.NewReplacer(references...).Replace(variable.Value) + fields[variable.ValueFrom.FieldRef.FieldPath]
		if secret := variable.ValueFrom.SecretKeyRef; secret.Name != "" {
			value = c.secret(namespace, secret.Name)[secret.Key]
		}
		references = append(references, "$("+variable.Name+")", value)
		p.wrapper = append(p.wrapper, "--setenv", variable.Name, value)
	}
	for _, arg := range container.Args {
		p.args = append(p.args, strings.NewReplacer(references...).Replace(arg))
	}

	directories := map[string]string{}
	for _, volume := range template.Spec.Volumes {
		var files struct{ Data map[string]string }
		if volume.Secret.SecretName != "" {
			files.Data = c.secret(namespace, volume.Secret.SecretName)
		} else if volume.ConfigMap.Name != "" {
			c.get(&files, "configmap", "--namespace", namespace, volume.ConfigMap.Name)
		}
		directories[volume.Name] = c.TempDir()
		for name, content := range files.Data {
			c.write(filepath.Join(directories[volume.Name], name), content)
		}
	}
	for _, mount := range container.VolumeMounts {
		p.wrapper = append(p.wrapper, "--bind", directories[mount.Name], mount.MountPath)
	}
	return p
}

func (c cluster) secret(namespace, name string) map[string]string {
	var secret struct{ Data map[string][]byte }
	c.get(&secret, "secret", "--namespace", namespace, name)
	files := map[string]string{}
	for key, content := range secret.Data {
		files[key] = string(content)
	}
	return files
}

// command runs the program in place of the container's image.
func (p pod) command(program string, args ...string) []string {
	return slices.Concat(p.wrapper, []string{program}, args)
}

const chart = "../../deploy/helm/rlsd"

func (c cluster) helmInstall(release, chart, namespace string, flags ...string) {
	c.Helper()
	c.run("helm", append([]string{"install", release, chart, "--namespace", namespace, "--create-namespace"}, flags...)...)
}

// replica is the chart's pod, running.
type replica struct {
	*harness.Process
	// exec is `kubectl exec ... -- rlsd`.
	exec func(args ...string) string
}

// installRlsd installs the chart, and runs one replica as its Deployment says.
func (c cluster) installRlsd(namespace string, flags ...string) replica {
	etcd := harness.NewEtcd(c, 1)
	member := etcd.Members[0]
	member.Args = append(member.Args, "--listen-client-urls", "http://"+member.Address+",http://"+c.etcd)
	etcd.Start(c.T)
	c.helmInstall("rlsd", chart, namespace, append(flags, "--set=image.repository=rlsd,image.tag=v1,etcd.endpoints={"+c.etcd+"}")...)

	p := c.pod(namespace, "app.kubernetes.io/instance=rlsd", rlsdIP)
	// The image sets these two.
	p.wrapper = slices.Concat([]string{"nsenter", rlsdNetwork}, p.wrapper,
		[]string{"--setenv", "RLSD_LISTEN", ":8081", "--setenv", "RLSD_ADMIN_LISTEN", ":8082"})
	program := harness.RlsdBinary(c)
	process := c.start(p.command(program, p.args...)...)
	status := p.command(program, "plan", "list")
	c.retry(status[0], status[1:]...)
	require.True(c, process.Running())
	c.publish(namespace, p.labels, rlsdIP, 8081)
	return replica{process, func(args ...string) string {
		command := p.command(program, args...)
		return strings.TrimSpace(c.run(command[0], command[1:]...))
	}}
}
