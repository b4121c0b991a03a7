package main

import (
	"fmt"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const patience = time.Minute

func freeAddresses(count int) (addresses []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func (s *system) waitFor(what string, done func() bool) error {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if err := s.ctx.Err(); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %v for %s", patience, what)
		}
	}
	return nil
}

func (s *system) waitForAll(what string, knows func(*replica) bool) error {
	for _, r := range s.replicas {
		if err := s.waitFor("the replicas to know "+what, func() bool { return knows(r) }); err != nil {
			return err
		}
	}
	return nil
}

func answersOK(url string) bool {
	response, err := http.Get(url)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (r *replica) metric(name string) float64 { return metric("http://"+r.admin+"/metrics", name) }

// metric reads a Prometheus metric that has one series. Until there is one it
// gives NaN, for which every comparison is false.
func metric(url, name string) float64 {
	response, err := http.Get(url)
	if err != nil {
		return math.NaN()
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, _ := parser.TextToMetricFamilies(response.Body)
	for _, series := range families[name].GetMetric() {
		return series.GetCounter().GetValue() + series.GetGauge().GetValue()
	}
	return math.NaN()
}
