package console

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
)

// form is one kind of change. Each goes the same way: fill in, review a dry
// run, save. All that is between the steps travels in the page, so each step
// may reach another replica.
type form struct {
	// Name is the path.
	Name, Title, Intro, Save string
	// Drastic marks what takes something away.
	Drastic bool
	// done is what the account's page says afterwards.
	done  string
	about topic
	// fields gives the fields with their first values.
	fields func(subject) []field
	// prepare reads the fields. Its call is made only if they have no fault.
	prepare func(*input) call
}

type api = adminv1connect.AdminServiceClient

type call func(context.Context, api) (outcome, error)

func forms() []*form {
	return []*form{
		addContractForm(), boostForm(), editContractForm(), endContractForm(),
		subscribeForm(), unsubscribeForm(), resetForm(), createKeyForm(), revokeKeyForm(), dayPassForm(),
	}
}

type formPage struct {
	*form
	subject
	Action, Cancel string
	Fields         []field
	// Version is the account's at the time Opened.
	Version, Opened int64
	RequestID       string
	Error           string
	Conflict        bool
	// Theirs are the changes behind a conflict.
	Theirs []*adminv1.AuditEntry
	Review *review
}

// open builds the form for the account as it is now.
func (f *form) open(v *visit) (*formPage, error) {
	page := &formPage{form: f, subject: subject{topic: f.about, ID: v.value("id"), start: v.value("start")}, Cancel: "/", Opened: time.Now().Unix()}
	if f.about != aboutNewAccount {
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
	page.plans = plans.Plans
	page.Action = link("/"+f.Name, "account", page.View.GetAccount().GetId(), "id", page.ID, "start", page.start)
	if f.fields != nil {
		page.Fields = f.fields(page.subject)
	}
	page.Fields = append(page.Fields, reasonField())
	for i := range page.Fields {
		page.Fields[i].Was = page.Fields[i].Value
	}
	return page, nil
}

func (f *form) show(v *visit) error {
	page, err := f.open(v)
	if err != nil {
		return err
	}
	if page.gone() {
		return refusal{http.StatusNotFound, "the account has no " + strconv.Quote(page.ID) + "; open its page to see what it has now"}
	}
	return v.render(http.StatusOK, "form", f.Title, page)
}

func (f *form) submit(v *visit) error {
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
	in := page.input(step != "save")
	send := f.prepare(in)
	if slices.ContainsFunc(page.Fields, func(f field) bool { return f.Error != "" }) {
		return v.render(http.StatusBadRequest, "form", f.Title, page)
	}

	result, err := send(v.ctx, v.api)
	switch {
	case connect.CodeOf(err) == connect.CodeAborted:
		return page.showConflict(v, fresh)
	case err != nil:
		return page.showRefusal(v, err)
	case in.dryRun:
		page.Review = newReview(result)
		return v.render(http.StatusOK, "review", f.Title, page)
	case result.Secret != "":
		// A redirect would have to keep the key somewhere.
		return v.render(http.StatusOK, "secret", f.done, result)
	default:
		return v.redirect(link("/account", "id", in.account, "done", f.Name))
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
	name, detail, _ := strings.Cut(message, ": ")
	if named := fieldNamed(p.Fields, name); named != nil {
		named.Error = detail
	} else {
		p.Error = message
	}
	return v.render(status, "form", p.Title, p)
}

// showConflict reports what another person saved meanwhile. Fields that this
// user did not touch take the new values, so that going on undoes none of it.
func (p *formPage) showConflict(v *visit, fresh *formPage) error {
	unguarded := p.input(true)
	unguarded.version = nil
	if result, err := p.prepare(unguarded)(v.ctx, v.api); err == nil && v.value("step") == "save" && !result.Change.GetChanged() {
		// Saved twice, or two people wanted the same.
		return v.redirect(link("/account", "id", unguarded.account, "done", p.Name))
	}

	// The conflict is worth reporting even if the trail cannot be read.
	trail, _ := v.recentChanges(unguarded.account)
	for i, entry := range trail.GetEntries() {
		if i == 0 || entry.Time.Seconds > p.Opened {
			fresh.Theirs = append(fresh.Theirs, entry)
		}
	}
	for i, typed := range p.Fields {
		if typed.touched() || fresh.gone() {
			fresh.Fields[i].Value = typed.Value
		}
	}
	fresh.Conflict = true
	return v.render(http.StatusConflict, "form", p.Title, fresh)
}
