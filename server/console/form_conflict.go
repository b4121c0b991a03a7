package console

import (
	"context"
	"net/http"
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/forms"
)

// conflict is what was saved while a form was open.
type conflict struct {
	Theirs []*adminv1.AuditEntry
	// Same says that it left everything as this form asks.
	Same bool
}

// showConflict reports what another person saved meanwhile. Fields that this
// user did not touch take the new values, so that going on undoes none of it.
func (p *formPage) showConflict(v *visit, fresh *formPage) error {
	onAnyVersion, err := p.Prepare(p.input(v, nil, true))(v.ctx, v.api)
	fresh.Conflict = &conflict{Theirs: p.changesSinceOpened(v), Same: err == nil && onAnyVersion.Idle}

	// If the audit trail has the same change with this user's name and reason, the form was just saved
	// twice. Otherwise someone else made the change. This user's reason is then not on record, and the
	// page must not say that it is.
	isOwn := func(entry *adminv1.AuditEntry) bool {
		return entry.Actor == v.user.Name && entry.Reason == v.value("reason")
	}
	if fresh.Conflict.Same && v.value("step") == "save" && slices.ContainsFunc(fresh.Conflict.Theirs, isOwn) {
		return p.showDone(v, fresh.Version)
	}
	for i, typed := range p.Fields {
		if typed.Touched() || fresh.Gone() {
			fresh.Fields[i].Value = typed.Value
		}
	}
	return v.render(http.StatusConflict, "form", p.Title, fresh)
}

// changesSinceOpened is empty if the trail cannot be read, since the conflict is worth reporting all the same.
func (p *formPage) changesSinceOpened(v *visit) (entries []*adminv1.AuditEntry) {
	action := map[forms.Topic]string{forms.AboutPlan: "plan", forms.AboutSettings: "settings", forms.AboutRules: "rules"}[p.Topic]
	ctx, cancel := context.WithTimeout(v.ctx, etcdPatience)
	defer cancel()
	trail, _ := v.api.ListAudit(ctx, &adminv1.ListAuditRequest{Account: p.Account(), Action: action, PageSize: recentChanges})
	for i, entry := range trail.GetEntries() {
		// Replicas' clocks differ a little, so the newest audit entry is shown whatever its time.
		if i == 0 || entry.Time.Seconds > p.Opened {
			entries = append(entries, entry)
		}
	}
	return entries
}
