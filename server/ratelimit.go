package server

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/rlsd/internal/meter"
)

func (s *Server) shouldRateLimit(ctx context.Context, decode func(any) error) (any, error) {
	x := s.exchanges.Get().(*exchange)
	defer s.exchanges.Put(x)
	if err := s.receive(decode, x); err != nil {
		return nil, err
	}
	if x.refusal != "" {
		return nil, s.refuse(codes.InvalidArgument, x.refusal)
	}
	if !s.started.Load() {
		return nil, s.refuse(codes.Unavailable, notReady)
	}

	now := s.config.Now()
	for i := range x.charges {
		c := &x.charges[i]
		c.grant = s.config.Tiers.Limits(c.Key, now)
		c.Limits = c.grant.Limits
	}
	if err := s.decide(ctx, x, now); err != nil {
		if ctx.Err() != nil {
			return nil, status.FromContextError(ctx.Err()).Err()
		}
		return nil, s.refuse(codes.Unavailable, err.Error())
	}
	for i := range x.charges {
		s.metrics.count(&x.charges[i])
	}
	response := x.respond(ctx, s.config.Headers, now.Unix())
	s.metrics.latency.Observe(time.Since(now).Seconds())
	return response, nil
}

func (s *Server) decide(ctx context.Context, x *exchange, now time.Time) (err error) {
	switch len(x.charges) {
	case 0:
		s.metrics.withoutAccount.Inc()
		s.noAccount.Do(func() {
			s.config.Log.Warn("a request names no account, so it passes unmetered; check Envoy's rate_limits or --account-key",
				"wanted", s.config.AccountKey, "keys", x.otherKeys)
		})
		return nil
	case 1:
		x.charges[0].decision, err = s.config.Cluster.Take(ctx, &x.charges[0].Request, now)
		return err
	}

	// A denial in shadow lets the request pass, so it must not spare the enforced accounts.
	var enforced, shadowed []*charge
	for i := range x.charges {
		if c := &x.charges[i]; c.grant.Shadow {
			shadowed = append(shadowed, c)
		} else {
			enforced = append(enforced, c)
		}
	}
	denied, err := s.decideTogether(ctx, enforced, false, now)
	if err == nil {
		_, err = s.decideTogether(ctx, shadowed, denied, now)
	}
	return err
}

func (s *Server) decideTogether(ctx context.Context, charges []*charge, alreadyDenied bool, now time.Time) (denied bool, err error) {
	requests := make([]meter.Request, len(charges))
	for i, c := range charges {
		if requests[i] = c.Request; alreadyDenied && c.Kind == meter.Charge {
			requests[i].Kind = meter.Look
		}
	}
	decisions, err := s.config.Cluster.TakeAll(ctx, requests, now)
	if err != nil {
		return false, err
	}
	for i, c := range charges {
		c.Key, c.decision = requests[i].Key, decisions[i]
		denied = denied || !c.decision.Allowed
	}
	return denied, nil
}
