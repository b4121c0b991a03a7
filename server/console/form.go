package console

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/console/forms"
)

// formFlow takes a form through its steps: fill in, review a dry run, save. All
// that is between the steps travels in the page, so each may reach another replica.
type formFlow struct{ *forms.Form }

type formPage struct {
	*forms.Form
	forms.Subject
	Action, Cancel string
	Fields         []forms.Field
	// Version is the account's at the time Opened.
	Version, Opened int64
	RequestID       string
	Error           string
	Conflict        bool
	// Theirs are the changes behind a conflict.
	Theirs []*adminv1.AuditEntry
	Review *forms.Review
}

// open builds the form for the account as it is now.
func (f formFlow) open(v *visit) (*formPage, error) {
	page := &formPage{Form: f.Form, Subject: forms.Subject{Topic: f.About, ID: v.value("id")}, Cancel: "/", Opened: v.now().Unix()}
	if f.About != forms.AboutNewAccount {
		found, err := v.api.GetAccount(v.ctx, &adminv1.GetAccountRequest{Account: v.value("account")})
		if err != nil {
			return nil, err
		}
		page.View, page.Version, page.Cancel = found.View, found.View.Account.Version, link("/account", "id", found.View.Account.Id)
	}
	plans, err := v.api.ListPlans(v.ctx, &adminv1.ListPlansRequest{})
	if err != nil {
		return nil, err
	}
	settings, err := v.api.GetSettings(v.ctx, &adminv1.GetSettingsRequest{})
	if err != nil {
		return nil, err
	}
	page.Plans, page.DefaultProduct = plans.Plans, settings.Settings.GetDefaultProduct()
	page.Action = link("/"+f.Name, "account", page.View.GetAccount().GetId(), "id", page.ID)
	if f.NewFields != nil {
		page.Fields = f.NewFields(page.Subject)
	}
	page.Fields = append(page.Fields, forms.ReasonField())
	for i := range page.Fields {
		page.Fields[i].Was = page.Fields[i].Value
	}
	return page, nil
}

func (f formFlow) show(v *visit) error {
	page, err := f.open(v)
	if err != nil {
		return err
	}
	if page.Gone() {
		return refusal{http.StatusNotFound, "the account has no " + strconv.Quote(page.ID) + "; open its page to see what it has now"}
	}
	return v.render(http.StatusOK, "form", f.Title, page)
}

func (f formFlow) submit(v *visit) error {
	fresh, err := f.open(v)
	if err != nil {
		return err
	}
	page, err := fresh.asSubmitted(v)
	if err != nil {
		return err
	}
	step := v.value("step")
	if step == "edit" {
		return v.render(http.StatusOK, "form", f.Title, page)
	}
	if step != "save" {
		// Each review has an id of its own, which makes saving it twice add nothing.
		page.RequestID = rand.Text()
	}
	send := f.Prepare(forms.NewInput(page.Subject, page.Fields, &page.Version, page.RequestID, step != "save", v.now()))
	if forms.HasFault(page.Fields) {
		return v.render(http.StatusBadRequest, "form", f.Title, page)
	}

	result, err := send(v.ctx, v.api)
	switch {
	case connect.CodeOf(err) == connect.CodeAborted:
		return page.showConflict(v, fresh)
	case err != nil:
		return page.showRefusal(v, err)
	case step != "save":
		page.Review = forms.NewReview(result)
		return v.render(http.StatusOK, "review", f.Title, page)
	case result.Secret != "":
		// A redirect would have to keep the key somewhere.
		v.revisit = link("/account", "id", result.Account)
		return v.render(http.StatusOK, "secret", f.Done, result)
	default:
		return v.redirect(link("/account", "id", page.View.GetAccount().GetId(), "done", f.Name))
	}
}

// asSubmitted is the form as its user has it.
func (p formPage) asSubmitted(v *visit) (*formPage, error) {
	var badVersion, badOpened error
	p.Version, badVersion = strconv.ParseInt(v.value("version"), 10, 64)
	p.Opened, badOpened = strconv.ParseInt(v.value("opened"), 10, 64)
	if badVersion != nil || badOpened != nil {
		return nil, refusal{http.StatusBadRequest, "the form is incomplete; open it again"}
	}
	p.RequestID, p.Fields = v.value("request_id"), slices.Clone(p.Fields)
	for i := range p.Fields {
		field := &p.Fields[i]
		field.Value, field.Was = v.value(field.Name), v.value("was_"+field.Name)
	}
	return &p, nil
}

// showRefusal puts the admin API's message beside the field that it names, if any.
func (p *formPage) showRefusal(v *visit, err error) error {
	status, message := explain(err)
	if !forms.MarkFaults(p.Fields, err) {
		p.Error = message
	}
	return v.render(status, "form", p.Title, p)
}

// showConflict reports what another person saved meanwhile. Fields that this
// user did not touch take the new values, so that going on undoes none of it.
func (p *formPage) showConflict(v *visit, fresh *formPage) error {
	account, unguarded := p.View.GetAccount().GetId(), forms.NewInput(p.Subject, p.Fields, nil, p.RequestID, true, v.now())
	if result, err := p.Prepare(unguarded)(v.ctx, v.api); err == nil && v.value("step") == "save" && !result.Change.GetChanged() {
		// Saved twice, or two people wanted the same.
		return v.redirect(link("/account", "id", account, "done", p.Name))
	}

	// The conflict is worth reporting even if the trail cannot be read.
	trail, _ := v.recentChanges(account)
	for i, entry := range trail.GetEntries() {
		if i == 0 || entry.Time.Seconds > p.Opened {
			fresh.Theirs = append(fresh.Theirs, entry)
		}
	}
	for i, typed := range p.Fields {
		if typed.Touched() || fresh.Gone() {
			fresh.Fields[i].Value = typed.Value
		}
	}
	fresh.Conflict = true
	return v.render(http.StatusConflict, "form", p.Title, fresh)
}
