package access

import (
	"context"
	"fmt"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

// WrapUnary is the second gate.
func (g *Guard) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		caller := tiers.CallerOf(ctx)
		if err := g.checkRequest(caller, request.Spec().Procedure, request.Any()); err != nil {
			return nil, err
		}
		response, err := next(ctx, request)
		if err != nil {
			return nil, err
		}
		if trail, isTrail := response.Any().(*adminv1.ListAuditResponse); isTrail && caller.Account != "" {
			confineTrail(trail, caller.Account)
		}
		if caller.Role == tiers.Keys {
			withholdStaffNotes(response.Any().(proto.Message))
		}
		return response, nil
	}
}

// WrapStreamingHandler is the second gate for a stream.
func (g *Guard) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, stream connect.StreamingHandlerConn) error {
		return next(ctx, guardedStream{stream, g, tiers.CallerOf(ctx)})
	}
}

// WrapStreamingClient changes nothing.
func (*Guard) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

type guardedStream struct {
	connect.StreamingHandlerConn
	guard  *Guard
	caller tiers.Caller
}

func (s guardedStream) Receive(request any) error {
	if err := s.StreamingHandlerConn.Receive(request); err != nil {
		return err
	}
	return s.guard.checkRequest(s.caller, s.Spec().Procedure, request)
}

// checkRequest also fills in a confined caller's account, where the request names none.
func (g *Guard) checkRequest(caller tiers.Caller, procedure string, request any) error {
	if g.policy[methodOf(procedure)].scope != namedAccount {
		return nil
	}
	if caller.Account != "" {
		message := request.(proto.Message).ProtoReflect()
		field := message.Descriptor().Fields().ByName("account")
		if named := message.Get(field).String(); named != "" && named != caller.Account {
			return confinedTo(caller)
		}
		message.Set(field, protoreflect.ValueOfString(caller.Account))
	}
	if caller.Role == tiers.Keys {
		return g.checkKeysRole(caller, request)
	}
	return nil
}

func (g *Guard) checkKeysRole(caller tiers.Caller, request any) error {
	switch request := request.(type) {
	case interface {
		GetAccount() string
		GetBy() adminv1.Period
	}:
		if request.GetAccount() == "" {
			return denied(caller.Need(tiers.Viewer, "the history of all accounts"))
		}
	case interface{ GetLimits() *adminv1.Limits }:
		for _, meter := range adminmsg.ReadLimitsOver(new(tiers.Checker), request.GetLimits(), nil).Meters() {
			if !g.mayName(caller, meter) {
				return denied(caller.Need(tiers.Editor, fmt.Sprintf("naming a new meter, such as %q,", meter)))
			}
		}
	}
	return nil
}

// mayName reports whether a keys token may limit a key on a meter. It may add no meter, because
// the service has a cap on them, which a portal's users could use up. For a confined token, a meter
// that only other accounts have counts as new. Otherwise it could guess its way to their names.
func (g *Guard) mayName(caller tiers.Caller, meter string) bool {
	state := g.config.Store.State()
	if caller.Account == "" || meter == quota.Requests {
		return state.KnownMeter(meter)
	}
	account, _ := state.Account(caller.Account)
	inForce := g.config.Store.Grant(caller.Account, g.config.Now()).Limits
	return slices.Contains(inForce.Meters(), meter) || slices.Contains(tiers.MetersOf(account), meter)
}

// withholdStaffNotes takes out what staff wrote about an account for each other. A keys token
// serves a customer's portal, which needs only the limits, the usage and the keys.
func withholdStaffNotes(response proto.Message) {
	_ = protorange.Range(response.ProtoReflect(), func(path protopath.Values) error {
		message, isMessage := path.Index(-1).Value.Interface().(protoreflect.Message)
		if !isMessage {
			return nil
		}
		switch part := message.Interface().(type) {
		case *adminv1.Account:
			part.SuspensionReason = nil
		case *adminv1.Contract:
			part.Note = ""
		case *adminv1.Subscription:
			part.Note = ""
		case *adminv1.TopUp:
			part.Note = ""
		}
		return nil
	})
}

// confineTrail takes out the two things that an account's trail can say about other accounts.
// If the account has no entries, ListAudit gives those of an id that differs only in case.
// And the reason for an import is about all the accounts in its file.
func confineTrail(trail *adminv1.ListAuditResponse, account string) {
	if slices.ContainsFunc(trail.Entries, func(entry *adminv1.AuditEntry) bool { return entry.Account != account }) {
		trail.Reset()
	}
	for _, entry := range trail.Entries {
		if entry.ImportId != "" {
			entry.Reason = ""
		}
	}
}
