package replica

import (
	"context"
	"net/http"
	"net/http/pprof"
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"example.com/rlsd/internal/gauge"
)

// wireMetrics begins with the metrics of the process itself.
func (r *Replica) wireMetrics(context.Context) error {
	r.metrics = prometheus.NewRegistry()
	r.metrics.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "rlsd_build_info", Help: "Always 1, with the versions as labels.",
			ConstLabels: prometheus.Labels{"version": r.config.Version, "go_version": runtime.Version()},
		}, func() float64 { return 1 }),
	)
	gauge.Flag(r.metrics, "rlsd_ready", "1 once this replica has loaded its data and can decide.", r.isReady)
	return nil
}

// profiles serves pprof. Importing it also fills http.DefaultServeMux, which nothing serves.
func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
