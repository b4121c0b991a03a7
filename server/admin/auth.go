package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"path"
	"strings"

	"connectrpc.com/connect"

	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
	"example.com/rlsd/tiers"
)

const (
	viewer = tiers.Viewer
	editor = tiers.Editor
	admin  = tiers.Admin
)

// roles gives the least role for each method. Import and export ask for more
// according to what they carry.
func roles() map[string]tiers.Role {
	return map[string]tiers.Role{
		adminv1connect.AdminServiceListPlansProcedure:          viewer,
		adminv1connect.AdminServiceGetAccountProcedure:         viewer,
		adminv1connect.AdminServiceListAccountsProcedure:       viewer,
		adminv1connect.AdminServiceListContractsProcedure:      viewer,
		adminv1connect.AdminServiceListKeysProcedure:           viewer,
		adminv1connect.AdminServiceFindKeyProcedure:            viewer,
		adminv1connect.AdminServiceGetUsageProcedure:           viewer,
		adminv1connect.AdminServiceGetUsageHistoryProcedure:    viewer,
		adminv1connect.AdminServiceExportUsageHistoryProcedure: viewer,
		adminv1connect.AdminServiceListOftenLimitedProcedure:   viewer,
		adminv1connect.AdminServiceTopUsageProcedure:           viewer,
		adminv1connect.AdminServiceGetClusterStatusProcedure:   viewer,
		adminv1connect.AdminServiceGetSettingsProcedure:        viewer,
		adminv1connect.AdminServiceListAuditProcedure:          viewer,
		adminv1connect.AdminServiceListRuleDomainsProcedure:    viewer,
		adminv1connect.AdminServiceListRulesProcedure:          viewer,
		adminv1connect.AdminServiceGetRulesProcedure:           viewer,
		adminv1connect.AdminServiceExplainRulesProcedure:       viewer,
		adminv1connect.AdminServiceCheckSessionProcedure:       viewer,
		adminv1connect.AdminServiceEndSessionProcedure:         viewer,
		adminv1connect.AdminServiceTopRuleUsageProcedure:       viewer,
		adminv1connect.AdminServiceWhoAmIProcedure:             viewer,
		adminv1connect.AdminServiceExportProcedure:             viewer,
		adminv1connect.AdminServiceStreamExportProcedure:       viewer,

		adminv1connect.AdminServiceSubscribeProcedure:           editor,
		adminv1connect.AdminServiceEditSubscriptionProcedure:    editor,
		adminv1connect.AdminServiceEndSubscriptionProcedure:     editor,
		adminv1connect.AdminServiceSetAccountSuspendedProcedure: editor,
		adminv1connect.AdminServiceUnsubscribeProcedure:         editor,
		adminv1connect.AdminServiceSetAccountShadowProcedure:    editor,
		adminv1connect.AdminServiceDeleteAccountProcedure:       editor,
		adminv1connect.AdminServiceAddContractProcedure:         editor,
		adminv1connect.AdminServiceEditContractProcedure:        editor,
		adminv1connect.AdminServiceRenewContractProcedure:       editor,
		adminv1connect.AdminServiceEndContractProcedure:         editor,
		adminv1connect.AdminServiceCreateKeyProcedure:           editor,
		adminv1connect.AdminServiceSetAccountProcedure:          editor,
		adminv1connect.AdminServiceTopUpProcedure:               editor,
		adminv1connect.AdminServiceEditKeyProcedure:             editor,
		adminv1connect.AdminServiceRotateKeyProcedure:           editor,
		adminv1connect.AdminServiceRevokeKeyProcedure:           editor,
		adminv1connect.AdminServiceStartDayPassProcedure:        editor,
		adminv1connect.AdminServiceResetRuleUsageProcedure:      editor,
		adminv1connect.AdminServiceResetUsageProcedure:          editor,
		adminv1connect.AdminServiceGetColumnMappingProcedure:    viewer,
		adminv1connect.AdminServiceSetColumnMappingProcedure:    editor,
		adminv1connect.AdminServiceImportProcedure:              viewer,
		adminv1connect.AdminServiceStreamImportProcedure:        viewer,

		adminv1connect.AdminServiceSetPlanProcedure:          admin,
		adminv1connect.AdminServiceDeletePlanProcedure:       admin,
		adminv1connect.AdminServiceSetSettingsProcedure:      admin,
		adminv1connect.AdminServiceSetServiceShadowProcedure: admin,
		adminv1connect.AdminServiceApplyRulesProcedure:       admin,
		adminv1connect.AdminServiceDeleteRulesProcedure:      admin,
		adminv1connect.AdminServiceCreateTokenProcedure:      admin,
		adminv1connect.AdminServiceListTokensProcedure:       admin,
		adminv1connect.AdminServiceRevokeTokenProcedure:      admin,
		adminv1connect.AdminServiceAddWebhookProcedure:       admin,
		adminv1connect.AdminServiceListWebhooksProcedure:     admin,
		adminv1connect.AdminServiceTestWebhookProcedure:      admin,
		adminv1connect.AdminServiceDeleteWebhookProcedure:    admin,
		adminv1connect.AdminServicePruneAuditProcedure:       admin,
		adminv1connect.AdminServiceBackupProcedure:           admin,
		adminv1connect.AdminServiceRestoreProcedure:          admin,
	}
}

// Identify says whose token this is.
func (s *Service) Identify(token string) (tiers.Caller, bool) {
	// Comparing hashes hides the root token's length too.
	given, root := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(s.config.RootToken))
	if token != "" && subtle.ConstantTimeCompare(given[:], root[:]) == 1 {
		return tiers.Caller{Name: tiers.RootName, Role: admin}, true
	}
	return s.config.Tiers.Identify(token)
}

// Require lets through only requests whose token has at least the role, before
// any of the body is read. next finds the caller with tiers.CallerOf.
func (s *Service) Require(role tiers.Role, next http.Handler) http.Handler {
	refusals := connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		caller, err := s.authorize(r, role)
		if err != nil {
			if connect.CodeOf(err) == connect.CodeUnauthenticated {
				w.Header().Set("WWW-Authenticate", "Bearer")
			}
			_ = refusals.Write(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(tiers.WithCaller(r.Context(), caller)))
	})
}

// authenticate finds the caller by the request's token. Only the console, which calls
// within the process, can instead put a person into the request's context.
func (s *Service) authenticate(r *http.Request) (tiers.Caller, error) {
	if caller := tiers.CallerOf(r.Context()); caller.Person {
		return caller, nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
		return tiers.Caller{}, errors.New(`an admin token is needed: send the header "Authorization: Bearer TOKEN"`)
	}
	caller, known := s.Identify(token)
	if !known {
		return caller, errors.New("the admin token is unknown or revoked; use the service's own, or ask an admin for a named one")
	}
	return caller, nil
}

func (s *Service) authorize(r *http.Request, role tiers.Role) (tiers.Caller, error) {
	caller, err := s.authenticate(r)
	if err != nil {
		return caller, connect.NewError(connect.CodeUnauthenticated, err)
	}
	if err := caller.Need(role, path.Base(r.URL.Path)); err != nil {
		return caller, connect.NewError(connect.CodePermissionDenied, err)
	}
	return caller, nil
}
