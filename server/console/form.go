package console

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"connectrpc.com/connect"

	"example.com/rlsd/server/console/forms"
)

// formFlow takes a form through its steps: fill in, review a dry run, save. All
// that is between the steps travels in the page, so each may reach another replica.
type formFlow struct{ *forms.Form }

type formPage struct {
	*forms.Form
	forms.Subject
	Action string
	Fields []forms.Field
	// Version is the one that the subject had when the form was opened, and Opened is that time.
	Version, Opened int64
	RequestID       string
	Error           string
	Conflict        *conflict
	Review          *forms.Review
}

// open builds the form for its subject as that is now.
func (f formFlow) open(v *visit) (*formPage, error) {
	subject := forms.Subject{Topic: f.About, ID: v.value("id"), Submitted: slices.Collect(maps.Keys(v.r.PostForm))}
	if err := subject.Load(v.ctx, v.api, v.value("account")); err != nil {
		return nil, err
	}
	page := &formPage{
		Form: f.Form, Subject: subject, Action: link("/"+f.Name, "account", subject.Account(), "id", subject.ID),
		Version: subject.CurrentVersion(), Opened: v.now().Unix(),
	}
	if f.NewFields != nil {
		page.Fields = f.NewFields(subject)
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
		return refusal{http.StatusNotFound, fmt.Sprintf("there is no %s %.70q; go back and reload the page to see what there is now", page.Topic, page.ID)}
	}
	if len(page.Rules) > maxEditedRulesBytes {
		return refusal{http.StatusRequestEntityTooLarge, "this domain has too many rules to edit here; use the commands rlsd rules show and rlsd rules apply"}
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
	if v.value("step") == "edit" {
		return v.render(http.StatusOK, "form", f.Title, page)
	}
	saving := v.value("step") == "save"
	if !saving {
		// Each review has an id of its own, which makes saving it twice add nothing.
		page.RequestID = rand.Text()
	}
	send := f.Prepare(page.input(v, &page.Version, !saving))
	if forms.HasFault(page.Fields) {
		return v.render(http.StatusBadRequest, "form", f.Title, page)
	}

	result, err := send(v.ctx, v.api)
	switch {
	case connect.CodeOf(err) == connect.CodeAborted, err == nil && saving && result.Idle:
		return page.showConflict(v, fresh)
	case err != nil:
		return page.showRefusal(v, err)
	case !saving:
		page.Review = forms.NewReview(result)
		return v.render(http.StatusOK, "review", f.Title, page)
	case result.Secret != "":
		// A new secret is shown in this very response. To show it after a redirect, the console would have to
		// store it somewhere.
		v.revisit = page.Home()
		if result.Account != "" {
			v.revisit = link("/account", "id", result.Account)
		}
		return v.render(http.StatusOK, "secret", f.Done, result)
	default:
		return page.showDone(v, cmp.Or(result.Change.GetAfter().GetAccount().GetVersion(), fresh.Version))
	}
}

func (p *formPage) input(v *visit, version *int64, dryRun bool) *forms.Input {
	return &forms.Input{Subject: p.Subject, Fields: p.Fields, Version: version, RequestID: p.RequestID, DryRun: dryRun, Now: v.now()}
}

// Home is the address of the page that shows the subject, with these further names and values.
func (p *formPage) Home(query ...string) string {
	switch {
	case p.Topic == forms.AboutRules:
		return link("/rules", append(query, "domain", p.ID)...)
	case p.Topic.IsOfService():
		return link("/settings", query...)
	case p.View == nil:
		return "/"
	}
	return link("/account", append(query, "id", p.Account())...)
}

// showDone names the version that was saved, because an account's page says "done" only while it shows that version.
func (p *formPage) showDone(v *visit, version int64) error {
	return v.redirect(p.Home("done", p.Name, "version", strconv.FormatInt(version, 10)))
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
