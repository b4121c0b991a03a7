package console

import (
	"net/http"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/forms"
)

type auditPage struct {
	Filters  []forms.Field
	Filtered bool
	// Import is set on the page that one import opens to.
	Import  string
	Entries []*adminv1.AuditEntry
	Pager   pager
}

func showAudit(v *visit) error {
	page := auditPage{Import: v.value("import"), Filters: []forms.Field{
		{Name: "account", Label: "Account", Kind: "text"},
		{Name: "actor", Label: "Person", IfEmpty: "A name or an e-mail address", Kind: "text"},
		{Name: "from", Label: "From", IfEmpty: "As 1 Mar 2030, or 7d ago", Kind: "time"},
		{Name: "until", Label: "Until", IfEmpty: "As 31 Mar 2030", Kind: "time"},
	}}
	filters := []string{"import", page.Import}
	for i, f := range page.Filters {
		page.Filters[i].Value = v.value(f.Name)
		filters, page.Filtered = append(filters, f.Name, v.value(f.Name)), page.Filtered || v.value(f.Name) != ""
	}
	from, until := forms.ReadPastDates(page.Filters, v.now())
	if forms.HasFault(page.Filters) {
		return v.render(http.StatusBadRequest, "audit", "Audit trail", page)
	}
	found, err := v.api.ListAudit(v.ctx, &adminv1.ListAuditRequest{
		Account: v.value("account"), Actor: v.value("actor"), From: from, Until: until,
		ImportId: page.Import, FoldImports: page.Import == "", PageSize: listRows, PageToken: v.value("page"),
	})
	if forms.MarkFaults(page.Filters, err) {
		return v.render(http.StatusBadRequest, "audit", "Audit trail", page)
	} else if err != nil {
		return err
	}
	if v.posted() && len(found.Entries) > 0 {
		return v.redirect(link("/audit", append(filters, "page", v.value("page"))...))
	}
	page.Entries, page.Pager = found.Entries, v.pager(found.NextPageToken, filters...)
	return v.render(http.StatusOK, "audit", "Audit trail", page)
}
