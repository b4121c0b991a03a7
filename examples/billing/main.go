// Command billing takes one customer from sign-up to invoice, as a billing system
// and a customer portal would, through a client that is generated from /openapi.json.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"
)

const account = "example-customer"

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: billing ADMIN_URL HTTP_URL, with BILLING_TOKEN and PORTAL_TOKEN in the environment")
	}
	billing, billingErr := newBillingSystem(os.Args[1], os.Getenv("BILLING_TOKEN"))
	portal, portalErr := newPortal(os.Args[1], os.Getenv("PORTAL_TOKEN"))
	if err := errors.Join(billingErr, portalErr); err != nil {
		log.Fatal(err)
	}
	s := &story{billing: billing, portal: portal, httpURL: os.Args[2]}
	for _, step := range []func(context.Context) error{s.signUp, s.upgrade, s.topUp, s.failPayment, s.rotateKey, s.invoice} {
		if err := step(context.Background()); err != nil {
			log.Fatal(err)
		}
	}
}

// story is what happens to the customer.
type story struct {
	billing billingSystem
	portal  portal
	httpURL string
	key     apiKey
}

func (s *story) signUp(ctx context.Context) (err error) {
	if err := s.billing.signUp(ctx, account, "starter", "Asia/Tokyo", "event-1"); err != nil {
		return err
	}
	if s.key, err = s.portal.createKey(ctx, account); err != nil {
		return err
	}
	return s.try(ctx, "Signed up", s.key, 5)
}

func (s *story) upgrade(ctx context.Context) error {
	if err := s.billing.changePlan(ctx, account, "team", "event-2"); err != nil {
		return err
	}
	return s.try(ctx, "Upgraded", s.key, 10)
}

func (s *story) topUp(ctx context.Context) error {
	// A payment provider may deliver an event twice. The second adds nothing.
	for range 2 {
		if err := s.billing.topUp(ctx, account, 5, "event-3"); err != nil {
			return err
		}
	}
	return s.try(ctx, "Bought 5 more", s.key, 1)
}

func (s *story) failPayment(ctx context.Context) error {
	if err := s.billing.paymentFailed(ctx, account, 7*24*time.Hour); err != nil {
		return err
	}
	if err := s.try(ctx, "A payment failed, with a week's grace", s.key, 1); err != nil {
		return err
	}
	return s.billing.paymentMade(ctx, account)
}

func (s *story) rotateKey(ctx context.Context) (err error) {
	old := s.key
	if s.key, err = s.portal.rotateKey(ctx, account, old.id, 0); err != nil {
		return err
	}
	return errors.Join(s.try(ctx, "Rotated; the old key", old, 1), s.try(ctx, "Rotated; the new key", s.key, 1))
}

func (s *story) invoice(ctx context.Context) error {
	csv, err := s.billing.invoice(ctx, account)
	fmt.Printf("\n%s", csv)
	return err
}

// try stands in for the gateway. It asks rlsd about so many requests, and prints what the portal then shows.
func (s *story) try(ctx context.Context, event string, key apiKey, requests int) error {
	admitted := 0
	for range requests {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.httpURL+"/auth", nil)
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+key.secret)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		response.Body.Close()
		if response.StatusCode == http.StatusOK {
			admitted++
		}
	}
	usage, err := s.portal.monthsUsage(ctx, account)
	fmt.Printf("%s: %d of %d admitted, %s\n", event, admitted, requests, usage)
	return err
}
