package console

import (
	"net/http"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/forms"
)

type settingsPage struct {
	Done     string
	Plans    *adminv1.ListPlansResponse
	Settings *adminv1.Settings
	// Webhooks are read only for an admin.
	Webhooks []*adminv1.Webhook
}

func showSettings(v *visit) error {
	plans, err := v.api.ListPlans(v.ctx, &adminv1.ListPlansRequest{})
	if err != nil {
		return err
	}
	settings, err := v.api.GetSettings(v.ctx, &adminv1.GetSettingsRequest{})
	if err != nil {
		return err
	}
	page := settingsPage{Done: forms.DoneText(v.value("done")), Plans: plans, Settings: settings.Settings}
	if v.isAdmin() {
		listed, err := v.api.ListWebhooks(v.ctx, &adminv1.ListWebhooksRequest{})
		if err != nil {
			return err
		}
		page.Webhooks = listed.Webhooks
	}
	return v.render(http.StatusOK, "settings", "Settings", page)
}
