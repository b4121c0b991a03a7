package replica

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// After Config.Drain, a replica has stopped within the sum of these.
const (
	handOverTimeout  = 3 * time.Second
	lastCallsTimeout = 2 * time.Second
	lastFlushTimeout = time.Second
)

// leave stops in the order that loses no call and no count.
func (r *Replica) leave(ctx context.Context) error {
	r.log.Info("stopping")
	if r.isReady() {
		r.server.Drain()
		time.Sleep(r.config.Drain)
	}
	r.space.UseDiskReserve(ctx)
	handOver, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	if err := r.cluster.Leave(handOver); err != nil {
		r.log.Warn("leaving without a handover", "error", err)
	}

	lastCalls, cancel := context.WithTimeout(ctx, lastCallsTimeout)
	defer cancel()
	context.AfterFunc(lastCalls, r.grpc.Stop)
	r.grpc.GracefulStop()
	// Shutdown fails only if some requests outlast lastCalls, and the replica stops without waiting for those.
	_ = r.http.Shutdown(lastCalls)
	_ = r.admin.Shutdown(lastCalls)

	lastFlush, cancel := context.WithTimeout(ctx, lastFlushTimeout)
	defer cancel()
	if err := r.cluster.Flush(lastFlush); err != nil {
		return fmt.Errorf("stopped without writing the latest usage to etcd: %w", err)
	}
	return nil
}

func unless(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
