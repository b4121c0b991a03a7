package console

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/sheets/fileformat"
	"example.com/rlsd/server/console/forms"
)

// These limits keep the worst upload within a few hundred megabytes, and only one is read at a time.
const (
	maxUploadBytes = 8 << 20
	maxUploadRows  = 100_000
	// A form may hold the last file, in base64, and a new one.
	maxUploadFormBytes = 3 * maxUploadBytes
	// uploadTimeout bounds the wait for a turn, and then the time to send the form.
	uploadTimeout = time.Minute

	maxListed = 200
)

// uploadPage carries the file from the dry run to the import, which may reach another replica.
type uploadPage struct {
	Fields []forms.Field
	// Columns has a choice for each of the sheet's headings, once it has been read.
	Columns           []forms.Field
	MaxBytes          int64
	FileName, Content string
	Error             string
	Remarks           []string
	Problems          fileformat.Faults
	// Result is that of the dry run, or if Applied of the import.
	Result  *adminv1.ImportResponse
	Applied bool
	// Unlisted counts the problems or differences past maxListed, and UnlistedNotices the notices.
	Unlisted, UnlistedNotices int64
	// Conflict is set if the accounts were changed since the review, and Theirs says how.
	Conflict bool
	Theirs   []*adminv1.AuditEntry
}

func newUploadPage(v *visit) *uploadPage {
	return &uploadPage{MaxBytes: maxUploadBytes, Fields: uploadFields(v)}
}

func (p *uploadPage) render(v *visit, status int) error {
	return v.render(status, "upload", "Upload a sheet", p)
}

// uploads serves the form and takes its files. The role is checked before any of a file is read.
func (c *console) uploads() http.Handler {
	turn := make(chan struct{}, 1)
	return c.signedIn(adminv1.Role_ROLE_EDITOR, func(v *visit) error {
		if v.r.Method != http.MethodPost {
			return newUploadPage(v).render(v, http.StatusOK)
		}
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-time.After(uploadTimeout):
			return refusal{http.StatusServiceUnavailable, "this replica is busy with other uploads; send the file again in a minute"}
		case <-v.ctx.Done():
			return v.ctx.Err()
		}
		// A client that stalls, in sending or in reading, must not keep the turn.
		connection := http.NewResponseController(v.w)
		_ = connection.SetReadDeadline(time.Now().Add(uploadTimeout))
		v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxUploadFormBytes)
		err := v.r.ParseMultipartForm(maxUploadFormBytes)
		if isTooLarge(err) {
			return fileTooLarge()
		} else if err := v.checkForm(err); err != nil {
			return err
		}
		_ = connection.SetReadDeadline(time.Time{})
		page, status := submitUpload(v)
		_ = connection.SetWriteDeadline(time.Now().Add(uploadTimeout))
		return page.render(v, status)
	})
}

func submitUpload(v *visit) (page *uploadPage, status int) {
	page, status = newUploadPage(v), http.StatusOK
	err := page.run(v)
	if problems, ok := errors.AsType[fileformat.Faults](err); ok {
		page.Problems = problems[:min(len(problems), maxListed)]
		for i, problem := range page.Problems {
			if problem.Option != "" {
				page.Problems[i].Message += " in the form below"
			}
		}
		status, page.Unlisted = http.StatusBadRequest, int64(len(problems)-len(page.Problems))
	} else if err != nil {
		status, page.Error = explain(err)
	} else if page.Conflict {
		status = http.StatusConflict
	}
	return page, status
}

func (p *uploadPage) run(v *visit) error {
	content, err := p.take(v)
	if err != nil {
		return err
	}
	options := uploadOptions(v, p.FileName)
	file, unreadable := fileformat.Read(bytes.NewReader(content), options)
	remembered, err := v.rememberedColumns(file.Columns)
	if err != nil {
		return err
	}
	if len(remembered) > 0 {
		options.Columns = remembered
		file, unreadable = fileformat.Read(bytes.NewReader(content), options)
		p.Remarks = append(p.Remarks, "the columns are read as they were chosen for the last sheet with these headings; the form shows how")
	}
	plans, err := v.api.ListPlans(v.ctx, &adminv1.ListPlansRequest{})
	if err != nil {
		return err
	}
	p.Columns = columnFields(file.Columns, options.Columns, columnOptions(plans.Meters))
	if v.value("step") == "edit" {
		return nil
	}
	if unreadable != nil {
		return unreadable
	}
	p.Remarks = append(p.Remarks, file.Remarks...)
	if err := p.importFile(v, file); err != nil {
		return err
	}
	// The choice of columns is remembered once a sheet is saved. A sheet that changes nothing is never saved, so
	// its choice is remembered at the review.
	if (p.Applied || p.Changes() == 0) && v.rememberColumns(file.Columns, options.Columns) != nil {
		p.Remarks = append(p.Remarks, "the choice of columns could not be kept for the next upload")
	}
	return nil
}

// importFile makes a dry run, unless the user has confirmed the review of one.
func (p *uploadPage) importFile(v *visit, file *fileformat.File) (err error) {
	request := &adminv1.ImportRequest{
		DryRun: v.value("step") != "save", Reviewed: v.value("reviewed"), Reason: v.value("reason"), FileName: p.FileName,
		Source: v.value("source"), Prune: v.value("prune") != "", MaxDifferences: maxListed,
	}
	if request.Prune && request.Source == "" {
		return refusal{http.StatusBadRequest, "give the source whose terms to end, or untick the box"}
	}
	// Nothing is saved that has not been reviewed.
	request.DryRun = request.DryRun || request.Reviewed == ""
	send := func(part *adminv1.ImportRequest, _ func(int, int)) (*adminv1.ImportResponse, error) {
		return v.api.Import(v.ctx, part)
	}
	p.Result, err = file.Import(request, send, nil)
	p.Conflict = errors.Is(err, fileformat.ErrStale) || connect.CodeOf(err) == connect.CodeAborted
	if p.Conflict {
		request.DryRun = true
		p.Result, err = file.Import(request, send, nil)
		p.Theirs = v.lastChanges(p.Result.GetChangedSinceReview())
	}
	if err != nil {
		return err
	}
	p.Applied, p.Unlisted = !request.DryRun, p.Changes()-int64(len(p.Result.Differences))
	p.Result.Notices = p.Result.Notices[:min(len(p.Result.Notices), maxListed)]
	p.UnlistedNotices = int64(p.Result.NoticeCount) - int64(len(p.Result.Notices))
	return nil
}

// lastChanges gives the newest entry of each of the first few accounts. The conflict is shown with or without them.
func (v *visit) lastChanges(accounts []*adminv1.Difference) (entries []*adminv1.AuditEntry) {
	for _, account := range accounts[:min(len(accounts), recentChanges)] {
		trail, _ := v.api.ListAudit(v.ctx, &adminv1.ListAuditRequest{Account: account.Name, PageSize: 1})
		entries = append(entries, trail.GetEntries()...)
	}
	return entries
}

// Changes counts the accounts that the file creates or updates.
func (p *uploadPage) Changes() int64 { return int64(p.Result.GetCreated() + p.Result.GetUpdated()) }

// take reads the file just chosen, or else the one from the step before.
func (p *uploadPage) take(v *visit) ([]byte, error) {
	name, source := v.value("file_name"), base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(v.value("content")))
	if chosen, header, err := v.r.FormFile("file"); err == nil {
		defer chosen.Close()
		name, source = strings.ToValidUTF8(header.Filename, "?"), chosen
	}
	content, err := io.ReadAll(io.LimitReader(source, maxUploadBytes+1))
	switch {
	case err != nil || name == "":
		return nil, refusal{http.StatusBadRequest, "choose a CSV or .xlsx file"}
	case len(content) > maxUploadBytes:
		return nil, fileTooLarge()
	}
	p.FileName, p.Content = name, base64.RawURLEncoding.EncodeToString(content)
	return content, nil
}

func fileTooLarge() error {
	return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the file is larger than %d MiB; split it, or use the command rlsd import", maxUploadBytes>>20)}
}
