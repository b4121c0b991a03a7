// Package ticket writes and reads what passes between the two calls for one request:
// the signed ticket that says what the first call holds, and the report of the true cost.
//
// A ticket carries all that settling needs, so any replica can take the second call, and
// nothing is stored for a request in flight but its holds.
package ticket

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	ticketv1 "example.com/rlsd/gen/rlsd/ticket/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
)

const (
	signatureBytes = 16
	// purpose is mixed into the signing key, so that a ticket's signature is not valid for any other
	// use of the cluster's secret.
	purpose = "rlsd ticket 1"
)

// The errors of Open.
var (
	ErrForged  = errors.New("the ticket is not one that this cluster gave out")
	ErrExpired = errors.New("the ticket has expired")
)

// Ticket describes what one admitted request has taken from its account.
type Ticket struct {
	// ID makes each report apply once.
	ID uint64
	// Issued is the second of the first call, and Expires is the second from which reports are refused.
	Issued, Expires int64
	Account         string
	// KeyID and KeyLine are set if the request's API key has limits of its own.
	KeyID, KeyLine string
	// SlotSeconds is the lifetime that the slots were given.
	SlotSeconds uint32
	Holds       []Hold
	// OverageLimits are those of the account's limits that had an overage at the first call.
	OverageLimits quota.Limits
}

// Hold is what the request has taken from one counter.
type Hold struct {
	Meter string
	// OfKey is set if the counter is the API key's, and IsSlot if it counts requests in flight.
	OfKey, IsSlot bool
	// IsEstimate is set if the amount was reserved, and so goes back if the request never reaches the API.
	IsEstimate bool
	// Shadowed is set if the amount did not fit, and shadow mode let it pass uncharged.
	Shadowed bool
	Receipt  counters.Receipt
}

// Sign returns the ticket as a text that fits a header.
func (t *Ticket) Sign(secret string) string {
	message := &ticketv1.Ticket{
		Id: t.ID, Issued: t.Issued, Life: t.Expires - t.Issued, Account: t.Account, KeyId: t.KeyID, KeyLine: t.KeyLine, SlotSeconds: t.SlotSeconds,
	}
	for _, h := range t.Holds {
		message.Holds = append(message.Holds, &ticketv1.Hold{
			Meter: h.Meter, OfKey: h.OfKey, IsSlot: h.IsSlot, IsEstimate: h.IsEstimate, Shadowed: h.Shadowed, SinceIssued: h.Receipt.Second - t.Issued,
			Amount: h.Receipt.Amount, Month: billingMessage(h.Receipt.Month), Year: billingMessage(h.Receipt.Year),
		})
	}
	for _, l := range t.OverageLimits {
		message.OverageLimits = append(message.OverageLimits, &ticketv1.Limit{Meter: l.Meter, Window: uint64(l.Window), Amount: l.Amount, Overage: l.Overage})
	}
	content, _ := proto.Marshal(message) // Accounts' keys, meters and ids are all valid UTF-8.
	return base64.RawURLEncoding.EncodeToString(append(content, signature(content, secret)...))
}

// Open checks and reads a ticket.
func Open(text []byte, secret string, now int64) (Ticket, error) {
	signed, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err != nil || len(signed) < signatureBytes || secret == "" {
		return Ticket{}, ErrForged
	}
	content, message := signed[:len(signed)-signatureBytes], &ticketv1.Ticket{}
	if !hmac.Equal(signed[len(content):], signature(content, secret)) || proto.Unmarshal(content, message) != nil {
		return Ticket{}, ErrForged
	}
	t := Ticket{
		ID: message.Id, Issued: message.Issued, Expires: message.Issued + message.Life,
		Account: message.Account, KeyID: message.KeyId, KeyLine: message.KeyLine, SlotSeconds: message.SlotSeconds,
	}
	if now >= t.Expires {
		return Ticket{}, fmt.Errorf("%w: it was good for %v", ErrExpired, time.Duration(message.Life)*time.Second)
	}
	for _, h := range message.Holds {
		t.Holds = append(t.Holds, Hold{
			Meter: h.Meter, OfKey: h.OfKey, IsSlot: h.IsSlot, IsEstimate: h.IsEstimate, Shadowed: h.Shadowed,
			Receipt: counters.Receipt{Second: t.Issued + h.SinceIssued, Amount: h.Amount, Month: billingOf(h.Month), Year: billingOf(h.Year)},
		})
	}
	for _, l := range message.OverageLimits {
		t.OverageLimits = append(t.OverageLimits, quota.Limit{Meter: l.Meter, Window: quota.Window(l.Window), Amount: l.Amount, Overage: l.Overage})
	}
	return t, nil
}

// billingMessage is nil for a hold without an overage, which keeps its ticket short.
func billingMessage(b counters.Billing) *ticketv1.Billing {
	if b == (counters.Billing{}) {
		return nil
	}
	return &ticketv1.Billing{Included: b.Included, Overage: b.Overage, Epoch: b.Epoch}
}

func billingOf(message *ticketv1.Billing) counters.Billing {
	return counters.Billing{Included: message.GetIncluded(), Overage: message.GetOverage(), Epoch: message.GetEpoch()}
}

func signature(content []byte, secret string) []byte {
	mac := hmac.New(sha256.New, []byte(purpose+secret))
	mac.Write(content)
	return mac.Sum(nil)[:signatureBytes]
}
