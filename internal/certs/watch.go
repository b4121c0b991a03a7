package certs

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/rlsd/internal/wait"
)

// Reading the files again, unlike watching them, also sees a swapped symlink, which is how Kubernetes renews a secret.
const rereadEvery = time.Second

// Watch rereads the sources until ctx ends. Their names are the label "use" of its metrics.
func Watch(ctx context.Context, sources map[string]*Source, log *slog.Logger, metrics prometheus.Registerer) {
	factory := promauto.With(metrics)
	expiry := factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "rlsd_tls_certificate_expiry_timestamp_seconds", Help: "When the certificate in use expires.",
	}, []string{"use"})
	failing := factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "rlsd_tls_reload_failing", Help: "1 while the TLS files on disk are unusable and the last good ones stay in use.",
	}, []string{"use"})

	reported := map[string]string{}
	for len(sources) > 0 {
		for use, source := range sources {
			changed, err := source.reload()
			if err != nil {
				if reported[use] != err.Error() {
					log.Warn("keeping the last good TLS files", "use", use, "error", err)
				}
				reported[use] = err.Error()
				failing.WithLabelValues(use).Set(1)
			} else {
				delete(reported, use)
				failing.WithLabelValues(use).Set(0)
			}
			if changed {
				log.Info("loaded new TLS files", "use", use)
			}
			if pair := source.current.Load().Pair; pair != nil {
				expiry.WithLabelValues(use).Set(float64(pair.Leaf.NotAfter.Unix()))
			}
		}
		if !wait.Sleep(ctx, rereadEvery) {
			return
		}
	}
}
